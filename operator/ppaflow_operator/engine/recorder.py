"""The writes that no stage waits for: PackageReleases, the status of deliveries, and finished Jobs' TTLs."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from ppaflow.api.base import dated
from ppaflow.api.event import EventStatus, PackageUploadEvent
from ppaflow.api.reasons import Reason
from ppaflow.api.release import Release, ReleaseFacts, ReleaseKey, ReleasePhase, ReleaseStatus
from ppaflow.base.names import DONE_LABEL
from ppaflow.kube import NotFound
from ppaflow.model.states import ACTIVE
from ppaflow.rules import progress
from ppaflow.rules.pipeline import Pipeline
from ppaflow.store.cache import NO_MANAGED_FIELDS
from ppaflow_operator.actions.job.cleanup import give_ttl
from ppaflow_operator.engine.index_watch import IndexWatch
from ppaflow_operator.engine.queue import Item, Items, Kind
from ppaflow_operator.engine.scope import Scope
from ppaflow_operator.metrics import EVENTS_PROCESSED
from ppaflow_operator.services import in_parallel

MAX_LINKED_RUNS = 20
POLL_STEPS = (10 / 3, 20 / 3, 10, 20, 40, 60, 120)
"""Each divides the last, so polls at different paces often fall together."""
POLL_ANYWAY = 600
"""For what InRelease does not show, such as the deletion of what was never published."""


class Recorder:
    BATCH = 64

    def __init__(self, scope: Scope, index_watch: IndexWatch) -> None:
        self._index_watch = index_watch
        self._scope, self._cache, self._queue = scope, scope.cache, scope.queue
        self.without_index: dict[ReleaseKey, tuple[datetime, str]] = {}
        """Releases that wait because the apt index cannot be read, since when, and why."""

    async def write(self, kind: Kind, items: Items) -> None:
        async def write(item: Item) -> None:
            try:
                if kind is Kind.TTL:
                    await give_ttl(self._scope.services, self._scope.config.subscription, items[item])
                elif kind is Kind.EVENT:
                    await self._save_event(item.what, items[item])
                else:
                    await self._save_releases(item.package, items[item])
                self._queue.succeeded(item)
            except Exception as error:
                self._scope.fail(item, error, items[item])

        await in_parallel(map(write, items))

    async def _save_releases(self, package: str | None, held: Collection[ReleaseKey]) -> None:
        """Also schedules the package's polls. A new version can reopen the one that it will supersede."""
        cache, pipeline, now = self._cache, self._scope.config.pipeline, self._scope.services.clock()
        assert pipeline
        await cache.load([package])
        releases = cache.histories[package].releases
        active = [release for release in releases.values() if release.source.status in ACTIVE]
        # One that was closed goes first: after a crash, only the others lead back to it.
        closed: list[tuple[Release, bool]] = []
        others: list[tuple[Release, bool]] = []
        for key in dict.fromkeys([*cache.open_releases(package), *(release.key for release in active)]):
            interval = None if pipeline.whole.refusal(*key) else progress.poll_interval(releases[key], active, now)
            if interval:
                seconds = min((each for each in POLL_STEPS if each >= interval.total_seconds()), default=POLL_STEPS[-1])
                if progress.awaits_publication(releases[key]):
                    self._index_watch.follow(releases[key])
                    seconds = POLL_ANYWAY if progress.awaits_only_index(releases[key]) else seconds
                # The first poll comes no sooner than its interval. Later ones keep to the clock.
                after = seconds / 2 if key in cache.stored else seconds
                self._queue.add(Item(Kind.POLL, package, key), at=self._scope.next_turn(seconds, after=after))
            done = not interval and key not in held
            if key in cache.unsaved or key not in cache.stored or cache.stored[key].done != done:
                (closed if key in cache.stored and cache.stored[key].done else others).append((releases[key], done))
        for writes in filter(None, (closed, others)):
            calls = (self._save_release(pipeline, *write) for write in writes)
            await (next(calls) if len(writes) == 1 else in_parallel(calls))

    async def _save_release(self, pipeline: Pipeline, release: Release, done: bool) -> None:
        old, services = self._cache.stored.get(release.key), self._scope.services
        conditions = progress.conditions(release, pipeline.whole)
        since, _ = self.without_index.pop(release.key, (services.clock(), ""))
        if not done and conditions[-1].reason == Reason.INDEX_UNREADABLE:
            self.without_index[release.key] = since, conditions[-1].message
        status = ReleaseStatus(
            **{name: getattr(release, name) for name in ReleaseFacts.model_fields},
            phase=progress.phase(release, pipeline.whole),
            conditions=dated(conditions, old.status.conditions if old else (), services.clock()),
        )
        if not (old and old.done == done and old.status == status):
            self._scope.listener.found(old.status if old else None, release)
            saved = await self._cache.save_release(release.key, status, done)
            if status.phase != (old.status.phase if old else ReleasePhase.BUILDING):
                is_trouble = status.phase in (ReleasePhase.FAILED, ReleasePhase.BLOCKED)
                services.events.add(saved, status.phase, conditions[-1].message, is_trouble)
        if self._cache.release(release.key) is release:
            self._cache.unsaved.discard(release.key)

    async def _save_event(self, name: str, status: EventStatus) -> None:
        deliveries, records = self._scope.inbox.deliveries, self._cache.records
        if not (body := deliveries.get(name)):
            return
        with suppress(ValueError):
            self._scope.listener.arrived(PackageUploadEvent.model_validate(body))
        status = self._linked(status, body["spec"].get("packageUpload", "").rpartition("/")[2])
        patch = {"metadata": {"labels": {DONE_LABEL: "true"}, **NO_MANAGED_FIELDS}, "status": status.dump()}
        with suppress(NotFound):
            await records.kube.patch(PackageUploadEvent.resource, records.namespace, name, patch)
        EVENTS_PROCESSED.labels(status.phase).inc()
        deliveries.pop(name, None)

    def _linked(self, status: EventStatus, upload: str) -> EventStatus:
        key = ReleaseKey(status.package or "", status.version or "", status.series or "")
        # A rejected upload is no release, even if the same version was accepted before.
        release = self._cache.stored.get(key) if status.observed else None
        histories = filter(None, map(self._cache.histories.get, {None, status.package}))
        runs = [
            run.name
            for history in histories
            for run in history.runs.values()
            if run.spec.upload == upload or (release and key in run.members)
        ]
        return status.but(release=release.name if release else None, runs=tuple(runs[:MAX_LINKED_RUNS]) or None)
