"""Pruning. The floor is raised first, then releases go, then their runs: at no point could a stage repeat."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import PackageRelease, ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.names import DONE_LABEL, package_selector
from ppaflow.records import Records
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.retention import is_below, is_prunable, keepers, next_floor, with_pruned_uploads
from ppaflow.rules.schemes import Scheme
from ppaflow_operator.inbox import Inbox
from ppaflow_operator.ledger import Ledger
from ppaflow_operator.memory import Memory
from ppaflow_operator.services import Services, in_parallel

LONGEST_INTERVAL = timedelta(hours=1)
BATCH = 32
"""Deliveries wait for a pass, so each pass prunes only so many."""


@dataclass
class Expired:
    floor: datetime
    releases: list[PackageRelease] = field(default_factory=list)
    runs: list[StageRun] = field(default_factory=list)
    events: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.releases or self.runs or self.events)


async def _find_expired(records: Records, floor: datetime, scheme: Scheme) -> Expired:
    expired = Expired(floor)
    kept: dict[str | None, list[ReleaseKey]] = {None: []}
    async for release in records.each(PackageRelease):
        if release.done and is_below(release.status.source, floor):
            expired.releases.append(release)
        else:
            kept.setdefault(release.spec.package, []).append(release.key)
            kept[None].append(release.key)
    snapshots = await records.cached(StageRun, package_selector([None]))
    async for run in records.each(StageRun, DONE_LABEL):
        if is_prunable(run, (), floor) and not keepers(run, kept.get(run.spec.package, ()), scheme, snapshots):
            expired.runs.append(run)
    selector = f"{records.selector},{DONE_LABEL}"
    async for event in records.kube.each(PackageUploadEvent.resource, records.namespace, labelSelector=selector):
        if datetime.fromisoformat(event["spec"]["receivedAt"]) <= floor:
            expired.events.append(event["metadata"]["name"])
    return expired


class Retention:
    def __init__(self, services: Services, inbox: Inbox, ledger: Ledger, memory: Memory) -> None:
        self._services = services
        self._inbox = inbox
        self._ledger = ledger
        self._memory = memory
        self.scan: asyncio.Task[Expired] | None = None
        self._expired: Expired | None = None
        self._scanned_at = services.clock()
        self.due: datetime | None = None

    async def close(self) -> None:
        if self.scan:
            self.scan.cancel()
            await asyncio.gather(self.scan, return_exceptions=True)

    async def step(self, pipeline: Pipeline) -> None:
        now, state = self._services.clock(), self._memory.state
        if self.scan and self.scan.done():
            scan, self.scan = self.scan, None
            self._expired = scan.result()
        if expired := self._expired:
            # After a failure the rest waits for the next scan, since runs must not go before their releases.
            self._expired = None
            await self._prune(expired, pipeline)
            self._expired = expired
        interval = min(max(pipeline.retention / 4, timedelta(seconds=1)), LONGEST_INTERVAL)
        floor = next_floor(state, now)
        is_idle = not self.scan and not self._expired
        if is_idle and floor and floor > state.started_at and abs(now - self._scanned_at) >= interval:
            self._scanned_at = now
            self.scan = asyncio.create_task(self._scan(floor, pipeline))
            self.scan.add_done_callback(lambda _: self._inbox.ring())
        self.due = now if self._expired else None

    async def _scan(self, floor: datetime, pipeline: Pipeline) -> Expired:
        # Groups are known by base versions, even if no stage has one any more.
        scheme = Scheme(await self._services.launchpad.series(), pipeline.spec.series_suffix)
        async with self._services.scanning:
            return await _find_expired(self._ledger.records, floor, scheme)

    async def _prune(self, expired: Expired, pipeline: Pipeline) -> None:
        kube, namespace, ledger = self._services.kube, self._ledger.records.namespace, self._ledger
        state = self._memory.state
        uploads = (int(run.spec.upload) for run in expired.runs if run.spec.upload and run.spec.upload.isdigit())
        floor = max(expired.floor, state.floor or expired.floor)
        await self._memory.save(with_pruned_uploads(state, uploads).but(floor=floor))
        await self._memory.verify()

        async def prune_release(release: PackageRelease) -> None:
            key = release.key
            runs = (run for package in (None, key.package) for run in ledger.histories[package].runs.values())
            observed = ledger.release(key)
            if observed and is_below(observed.source, floor) and not any(not r.done and key in r.members for r in runs):
                version = release.metadata.resource_version or ""
                await kube.delete(release.resource, namespace, release.name, resourceVersion=version)
                ledger.forget_release(key)

        async def prune_run(run: StageRun, scheme: Scheme) -> None:
            # A release may have been recorded since the scan.
            recorded = [key for package in packages_of(run) for key in ledger.histories[package].releases]
            # Its name would be free for a backfill, whose failure that handler would seem to have answered.
            has_handler = any(each.spec.cause == run.name for each in ledger.histories[run.spec.package].runs.values())
            if not has_handler and not keepers(run, recorded, scheme, ledger.histories[None].runs.values()):
                await kube.delete(
                    run.resource, namespace, run.name, resourceVersion=run.metadata.resource_version or ""
                )
                ledger.forget_run(run.name)

        def packages_of(run: StageRun) -> set[str | None]:
            if run.spec.package:
                return {run.spec.package}
            return {None, *pipeline.set_packages, *(member.package for member in run.members)}

        if expired.releases:
            releases, expired.releases = expired.releases[:BATCH], expired.releases[BATCH:]
            await ledger.load({None, *(release.spec.package for release in releases)})
            await in_parallel(map(prune_release, releases))
        elif expired.runs:
            runs, expired.runs = expired.runs[:BATCH], expired.runs[BATCH:]
            await ledger.load({None, *(package for run in runs for package in packages_of(run))})
            scheme = Scheme(await self._services.launchpad.series(), pipeline.spec.series_suffix)
            await in_parallel(prune_run(run, scheme) for run in runs)
        else:
            names, expired.events = expired.events[:BATCH], expired.events[BATCH:]
            await in_parallel(kube.delete(PackageUploadEvent.resource, namespace, name) for name in names)
