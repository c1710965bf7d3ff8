"""Reading the sources that the next pass will need, while a burst of deliveries or of Jobs' ends is being taken in."""

import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Self

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.reasons import Reason
from ppaflow.api.release import ReleaseKey
from ppaflow.base.errors import Problem
from ppaflow.gather.look import Row, is_upload_of
from ppaflow.launchpad.rows import SourceRow
from ppaflow.launchpad.survey import Survey
from ppaflow.model.states import ACTIVE
from ppaflow.rules.brakes import brake
from ppaflow.rules.deliveries import claimed_key, without_asking
from ppaflow.rules.pipeline import Pipeline
from ppaflow_operator.engine.found import Found
from ppaflow_operator.engine.queue import Kind
from ppaflow_operator.engine.scope import Scope

MANY = 10
"""Reading ahead is for more packages than this. For a few, the pass waits for Launchpad only once anyway."""


class ReadAhead:
    def __init__(self, scope: Scope, keys: Collection[ReleaseKey]) -> None:
        self._cache, self._keys = scope.cache, keys
        self._began = time.monotonic()
        self._ended: float | None = None
        """None unless all was read. A failed read is none."""
        self._survey = Survey(scope.access.reader(), {key.package for key in keys})
        self._reading = scope.spawn(self._read())

    @classmethod
    def begin(cls, scope: Scope, keys: Iterable[ReleaseKey]) -> Self | None:
        wanted = set(keys)
        is_worth_it = len({key.package for key in wanted}) > MANY and not scope.access.is_resting
        return cls(scope, wanted) if is_worth_it else None

    async def _read(self) -> None:
        # The pass asks again, and deals with the failure.
        with suppress(Problem):
            await self._survey.releases(self._keys, {})
            self._ended = time.monotonic()

    async def rows(self, keys: set[ReleaseKey], events: Iterable[PackageUploadEvent]) -> dict[ReleaseKey, list[Row]]:
        """For those of these releases and deliveries that need not be asked about again.

        The first deliveries are about the oldest uploads, so the pages that led to those show the later ones too.
        """
        claims = [(event, key) for event in events if (key := claimed_key(event)) and not self._cache.release(key)]
        known = keys.intersection(self._keys)
        if known or any(key in self._keys for _, key in claims):
            await self._reading
        if self._ended is None:
            return {}
        for event, key in claims:
            # It may be newer than the pages, or have been copied back in a row that is bad.
            if (source := self._survey.source(key)) and is_upload_of(event, source) and source.status in ACTIVE:
                known.add(key)
        return {
            key: Found([SourceRow(key, source)], self._began, self._ended).current_rows(self._cache)
            for key in known
            if (source := self._survey.source(key))
        }


def announced(scope: Scope, pipeline: Pipeline) -> Iterator[ReleaseKey]:
    """The new releases that waiting deliveries name."""
    for item in scope.queue.items(Kind.DELIVERY):
        with suppress(KeyError, ValueError):
            event = PackageUploadEvent.model_validate(scope.inbox.deliveries[item.what])
            if (key := claimed_key(event)) and not (scope.cache.release(key) or without_asking(event, pipeline)):
                yield key


def next_to_start(scope: Scope, pipeline: Pipeline, ended: Iterable[str]) -> Iterator[ReleaseKey]:
    """The releases whose next stage may start once the outcomes of these runs are stored."""
    # A Job shows as ended once more when it leaves the watch.
    names = scope.cache.running.intersection(ended)
    for run in filter(None, map(scope.cache.run, names)):
        members = set(run.members)
        others = [each for each in scope.cache.open_runs([run.spec.package]) if not members.isdisjoint(each.members)]
        unfinished = {each.spec.stage for each in others if not (each.phase.final or each.name in names)}
        for other in others:
            step = pipeline.steps.get(other.spec.stage)
            if not step or step.stage.waits_long or brake(pipeline.spec, step.name, step.action):
                continue
            is_next = run.spec.stage in step.stage.needs and unfinished.isdisjoint(step.stage.needs)
            if is_next and other.status.reason == Reason.WAITING_FOR_NEED:
                yield from members.intersection(other.members)
