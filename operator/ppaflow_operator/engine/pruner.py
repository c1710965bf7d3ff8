"""Pruning. The floor is raised first, then releases go, then their runs: at no point could a stage repeat."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ppaflow.api.base import Resource
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import PackageRelease, ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.base.names import DONE_LABEL, NOT_DONE, package_selector
from ppaflow.kube import Refused
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.retention import is_below, is_prunable, keepers, next_floor, with_pruned_uploads
from ppaflow.rules.schemes import Scheme
from ppaflow.store.records import Records
from ppaflow_operator.engine.queue import Item, Kind
from ppaflow_operator.engine.scope import Scope
from ppaflow_operator.services import in_parallel

LONGEST_INTERVAL = timedelta(hours=1)
BATCH = 32
"""Deliveries wait for a step, so each prunes only so many."""


@dataclass
class Expired:
    floor: datetime
    scheme: Scheme
    releases: list[PackageRelease] = field(default_factory=list)
    runs: list[StageRun] = field(default_factory=list)
    events: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.releases or self.runs or self.events)


async def _find_expired(records: Records, floor: datetime, scheme: Scheme) -> Expired:
    """What it reads may lag, since each record is checked again before it goes."""
    expired = Expired(floor, scheme)
    kept: dict[str | None, list[ReleaseKey]] = {None: []}
    async for release in records.each(PackageRelease, may_lag=True):
        if release.done and is_below(release.status.source, floor):
            expired.releases.append(release)
        else:
            kept.setdefault(release.spec.package, []).append(release.key)
            kept[None].append(release.key)
    snapshots = await records.cached(StageRun, package_selector([None]))
    async for run in records.each(StageRun, DONE_LABEL, may_lag=True):
        if is_prunable(run, (), floor) and not keepers(run, kept.get(run.spec.package, ()), scheme, snapshots):
            expired.runs.append(run)
    if any(run.spec.upload for run in expired.runs):
        # Pruning one of a rejection's runs ends all that still wait.
        unfinished = {run.spec.upload for run in await records.cached(StageRun, NOT_DONE) if run.spec.upload}
        expired.runs = [run for run in expired.runs if run.spec.upload not in unfinished]
    selector = f"{records.selector},{DONE_LABEL}"
    async for event in records.kube.scan(PackageUploadEvent.resource, records.namespace, labelSelector=selector):
        if datetime.fromisoformat(event["spec"]["receivedAt"]) <= floor:
            expired.events.append(event["metadata"]["name"])
    return expired


class Pruner:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._scanned_at: datetime | None = scope.services.clock()
        """None from a scan's start until what it found has gone."""

    async def step(self, pipeline: Pipeline) -> None:
        """It depends on no pass, so a full quota is freed."""
        scope, now, state = self._scope, self._scope.services.clock(), self._scope.state.value
        for item, expired in scope.queue.take(Kind.PRUNE).items():
            try:
                if expired:
                    await self._prune(expired, pipeline)
            except Exception as error:
                # The rest waits for the next scan, since runs must not go before their releases.
                scope.fail(item, error)
                expired = None
            if expired:
                scope.queue.add(item, expired)
            else:
                self._scanned_at = now
        interval = min(max(pipeline.retention / 4, timedelta(seconds=1)), LONGEST_INTERVAL)
        floor = next_floor(state, now)
        if floor and floor > state.started_at and self._scanned_at and abs(now - self._scanned_at) >= interval:
            self._scanned_at = None
            scope.spawn(self._scan(floor, pipeline))

    async def _scan(self, floor: datetime, pipeline: Pipeline) -> None:
        scope, item = self._scope, Item(Kind.PRUNE)
        try:
            # Groups are known by their versions, even if no stage has one any more.
            scheme = Scheme(await scope.services.launchpad.series(), pipeline.spec.series_suffix)
            async with scope.services.scanning:
                expired = await _find_expired(scope.cache.records, floor, scheme)
        except Exception as error:
            scope.fail(item, error)
        else:
            scope.queue.succeeded(item)
            scope.queue.add(item, expired)

    async def _delete(self, resource: Resource, name: str, **precondition: str) -> bool:
        """A refusal holds up no other record. The runs of a release that stays are kept by their own check."""
        scope, records = self._scope, self._scope.cache.records
        try:
            await records.kube.delete(resource, records.namespace, name, **precondition)
        except Refused as refusal:
            message = f"{resource.kind} {name} cannot be deleted: {refusal.message}"
            scope.services.events.add(scope.config.subscription, "NotPruned", message, warning=True)
            return False
        return True

    async def _prune(self, expired: Expired, pipeline: Pipeline) -> None:
        cache, store = self._scope.cache, self._scope.state
        uploads = [int(run.spec.upload) for run in expired.runs if run.spec.upload and run.spec.upload.isdigit()]
        floor = max(expired.floor, store.value.floor or expired.floor)
        await store.change(lambda state: with_pruned_uploads(state, uploads).but(floor=floor))
        await store.verify()

        async def prune_release(release: PackageRelease) -> None:
            key = release.key
            runs = (run for package in (None, key.package) for run in cache.histories[package].runs.values())
            observed = cache.release(key)
            if observed and is_below(observed.source, floor) and not any(not r.done and key in r.members for r in runs):
                version = release.metadata.resource_version or ""
                if await self._delete(release.resource, release.name, resourceVersion=version):
                    cache.forget_release(key)

        async def prune_run(run: StageRun) -> None:
            # A release may have been recorded since the scan.
            recorded = [key for package in packages_of(run) for key in cache.histories[package].releases]
            # Its name would be free for a backfill, whose failure that handler would seem to have answered.
            has_handler = any(each.spec.cause == run.name for each in cache.histories[run.spec.package].runs.values())
            # A group's alert reads its causes when it starts.
            waiting = cache.open_runs({None, run.spec.package})
            is_awaited = any(run.name in (each.status.causes or ()) for each in waiting)
            is_unsure = has_handler or is_awaited or not cache.unreadable.keys().isdisjoint(packages_of(run))
            if not is_unsure and not keepers(run, recorded, expired.scheme, cache.histories[None].runs.values()):
                version = run.metadata.resource_version or ""
                if await self._delete(run.resource, run.name, resourceVersion=version):
                    cache.forget_run(run.name)

        def packages_of(run: StageRun) -> set[str | None]:
            if run.spec.package:
                return {run.spec.package}
            return {None, *pipeline.set_packages, *(member.package for member in run.members)}

        if expired.releases:
            releases, expired.releases = expired.releases[:BATCH], expired.releases[BATCH:]
            await cache.load({None, *(release.spec.package for release in releases)})
            await in_parallel(map(prune_release, releases))
        elif expired.runs:
            runs, expired.runs = expired.runs[:BATCH], expired.runs[BATCH:]
            await cache.load({None, *(package for run in runs for package in packages_of(run))})
            await in_parallel(map(prune_run, runs))
        else:
            names, expired.events = expired.events[:BATCH], expired.events[BATCH:]
            await in_parallel(self._delete(PackageUploadEvent.resource, name) for name in names)
