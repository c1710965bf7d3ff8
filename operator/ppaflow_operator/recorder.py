"""Writing what was observed: PackageReleases, the status of events, and when to look at each release again."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta

from ppaflow.api.base import dated
from ppaflow.api.event import EventStatus, PackageUploadEvent
from ppaflow.api.release import Release, ReleaseFacts, ReleaseKey, ReleasePhase, ReleaseStatus
from ppaflow.kube import NotFound
from ppaflow.names import DONE_LABEL
from ppaflow.rules import progress
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.status import ACTIVE
from ppaflow_operator.audit import Audit
from ppaflow_operator.inbox import Inbox
from ppaflow_operator.ledger import NO_MANAGED_FIELDS, Ledger
from ppaflow_operator.metrics import EVENTS_PROCESSED
from ppaflow_operator.services import Services, in_parallel

MAX_LINKED_RUNS = 20


class Recorder:
    def __init__(self, services: Services, ledger: Ledger, audit: Audit) -> None:
        self._services = services
        self._ledger = ledger
        self._audit = audit
        self._polls: dict[ReleaseKey, timedelta] = {}
        self._observed: dict[ReleaseKey, datetime] = {}

    def observed(self, keys: Iterable[ReleaseKey]) -> None:
        self._observed.update(dict.fromkeys(keys, self._services.clock()))

    def next_poll(self) -> datetime | None:
        now = self._services.clock()
        return min(
            (self._observed[k] + wait if k in self._observed else now for k, wait in self._polls.items()), default=None
        )

    def due_polls(self, everything: bool) -> set[ReleaseKey]:
        """Those that are half due come along, so that polls stay in batches."""
        now, due = self._services.clock(), self.next_poll()
        if not everything and (due is None or due > now):
            return set()
        return {
            key
            for key, wait in self._polls.items()
            if everything or key not in self._observed or self._observed[key] + wait / 2 <= now
        }

    async def save_releases(
        self,
        pipeline: Pipeline,
        packages: Iterable[str | None],
        changed: Collection[ReleaseKey],
        held: Collection[ReleaseKey],
    ) -> None:
        """A new version can reopen the one that it will supersede, so the active ones are looked over too."""
        now, stored = self._services.clock(), self._ledger.stored
        writes: list[tuple[Release, bool]] = []
        for package in packages:
            releases = self._ledger.histories[package].releases.values()
            active = [release for release in releases if release.source.status in ACTIVE]
            for release in releases:
                key = release.key
                if key in changed or release.source.status in ACTIVE or key not in stored or not stored[key].done:
                    follows = not pipeline.whole.refusal(*key)
                    if interval := follows and progress.poll_interval(release, active, now):
                        self._polls[key] = interval
                    else:
                        self._polls.pop(key, None)
                    done = not interval and key not in held
                    if key in changed or key not in stored or stored[key].done != done:
                        writes.append((release, done))
        if packages:
            self._polls = {key: wait for key, wait in self._polls.items() if self._ledger.release(key)}
            self._observed = {key: time for key, time in self._observed.items() if key in self._polls}
        await in_parallel(self._save_release(pipeline, release, done) for release, done in writes)

    async def _save_release(self, pipeline: Pipeline, release: Release, done: bool) -> None:
        old = self._ledger.stored.get(release.key)
        conditions = progress.conditions(release, pipeline.whole)
        status = ReleaseStatus(
            **{name: getattr(release, name) for name in ReleaseFacts.model_fields},
            phase=progress.phase(release, pipeline.whole),
            conditions=dated(conditions, old.status.conditions if old else (), self._services.clock()),
        )
        if old and old.done == done and old.status == status:
            return
        self._audit.found(old.status if old else None, release)
        saved = await self._ledger.save_release(release.key, status, done)
        if status.phase != (old.status.phase if old else ReleasePhase.BUILDING):
            is_trouble = status.phase in (ReleasePhase.FAILED, ReleasePhase.BLOCKED)
            self._services.announcer.announce(saved, status.phase, conditions[-1].message, is_trouble)

    async def save_events(self, inbox: Inbox, statuses: Mapping[str, EventStatus]) -> None:
        async def save(name: str, status: EventStatus) -> None:
            if not (event := inbox.events.get(name)):
                return
            status = self._linked(event, status)
            patch = {"metadata": {"labels": {DONE_LABEL: "true"}, **NO_MANAGED_FIELDS}, "status": status.dump()}
            self._audit.arrived(event)
            with suppress(NotFound):
                await self._services.kube.patch(event.resource, event.namespace, name, patch)
            EVENTS_PROCESSED.labels(status.phase).inc()
            inbox.events.pop(name, None)

        await in_parallel(map(save, statuses, statuses.values()))

    def _linked(self, event: PackageUploadEvent, status: EventStatus) -> EventStatus:
        key = ReleaseKey(status.package or "", status.version or "", status.series or "")
        upload = (event.spec.package_upload or "").rpartition("/")[2]
        # A rejected upload is no release, even if the same version was accepted before.
        release = self._ledger.stored.get(key) if status.observed else None
        histories = filter(None, map(self._ledger.histories.get, {None, status.package}))
        runs = [
            run.name
            for history in histories
            for run in history.runs.values()
            if run.spec.upload == upload or (release and key in run.members)
        ]
        return status.but(release=release.name if release else None, runs=tuple(runs[:MAX_LINKED_RUNS]) or None)
