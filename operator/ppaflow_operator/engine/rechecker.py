"""Looks in on held promotions. While their indexes stand, that costs one conditional request for each InRelease."""

from datetime import timedelta
from functools import partial

from ppaflow.api.reasons import Reason
from ppaflow.api.run import StageRun
from ppaflow.base.errors import Problem
from ppaflow.launchpad.promotion.guard import Guard
from ppaflow.model.archive import Archive
from ppaflow.rules.pipeline import Step
from ppaflow_operator.actions.held import Held, HeldRuns
from ppaflow_operator.actions.promote.action import UNKNOWN, guard_for
from ppaflow_operator.engine.queue import Item, Kind, Limit
from ppaflow_operator.engine.scope import Scope

SHORTEST_WAIT = timedelta(seconds=2)
LONGEST_WAIT = timedelta(minutes=1)
CHECK_ANYWAY = timedelta(hours=1)
"""For what no PPA's index shows: Ubuntu's updates, and the dependencies that the destination declares."""


class Rechecker:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._busy: set[str] = set()
        self.held = HeldRuns(self._is_current, self._wake)
        self.limit = Limit(is_free=lambda item: item.what not in self._busy)

    def start(self) -> None:
        for item in self._scope.queue.take(Kind.RECHECK, self.limit):
            self._busy.add(item.what)
            self._scope.spawn(self._recheck(item), partial(self._busy.discard, item.what))

    def _is_current(self, run: StageRun, step: Step) -> bool:
        stored, pipeline = self._scope.cache.run(run.name), self._scope.config.pipeline
        is_same = stored is not None and stored.metadata.resource_version == run.metadata.resource_version
        return is_same and pipeline is not None and pipeline.steps.get(step.name) == step

    def _wake(self, held: Held) -> None:
        now, status = self._scope.services.clock(), held.run.status
        if held.is_released:
            self._scope.queue.add(Item(Kind.DECIDE, held.run.spec.package))
        else:
            waited = now - (status.decided_at or status.queued_at or now)
            at = now + min(max(waited / 4, SHORTEST_WAIT), LONGEST_WAIT)
            self._scope.queue.add(Item(Kind.RECHECK, None, held.run.spec.stage), at=at)

    async def _recheck(self, item: Item) -> None:
        """The runs of a stage share one look at the PPAs."""
        runs = [each for each in self.held.all() if each.run.spec.stage == item.what and not each.is_released]
        unreadable: set[str | None] = set()
        try:
            guard = None
            for each in runs:
                guard = guard or guard_for(each.attempt, each.start, each.copies)
                status = each.run.status
                if status.message not in unreadable and await self._has_news(guard, each):
                    self.held.release(each)
                    continue
                if status.reason == Reason.INDEX_UNREADABLE:
                    unreadable.add(status.message)
                self._wake(each)
        except Exception as error:
            self._scope.fail(item, error, longest=LONGEST_WAIT.total_seconds())
        else:
            self._scope.queue.succeeded(item)

    async def _has_news(self, guard: Guard, held: Held) -> bool:
        """Whether it would now start, or be held in other words. Only then is Launchpad asked about its releases."""
        services, status = self._scope.services, held.run.status
        try:
            in_flight = await services.destinations.in_flight(Archive.parse(held.copies[0].archive))
            if (
                status.reason != Reason.INDEX_UNREADABLE
                and services.clock() - held.checked_at < CHECK_ANYWAY
                and {copy.landing for copy in in_flight} == {copy.landing for copy in held.in_flight}
                and not await guard.has_changed(held.seen)
            ):
                return False
            if status.reason == Reason.WAITING_FOR_PUBLICATION:
                return True
            partners = [each.copies for each in self.held.partners(held.run, held.copies, services.clock())]
            judgement = await guard.check(held.copies, partners, in_flight)
        except Problem as problem:
            if problem.reason != Reason.INDEX_UNREADABLE:
                raise
            return status.message != f"{UNKNOWN} {problem.message}"
        held.seen, held.in_flight, held.checked_at = guard.seen, in_flight, services.clock()
        return bool(judgement.missing) or judgement.message != status.message
