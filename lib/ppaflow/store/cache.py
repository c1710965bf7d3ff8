"""One subscription's releases and runs: a cache of the packages in use, and the conditional writes behind it."""

import asyncio
import time
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from ppaflow.api.base import Json, Meta
from ppaflow.api.reasons import Reason
from ppaflow.api.release import PackageRelease, Release, ReleaseKey, ReleasePhase, ReleaseSpec, ReleaseStatus
from ppaflow.api.run import RunPhase, RunStatus, StageRun
from ppaflow.base.clock import Clock, utc_now
from ppaflow.base.errors import Stall
from ppaflow.base.names import (
    DONE_LABEL,
    NOT_DONE,
    PACKAGE_LABEL,
    STAGE_LABEL,
    SUBSCRIPTION_LABEL,
    package_label,
    package_selector,
)
from ppaflow.kube import Conflict, NotFound, Unreachable, merge_patch
from ppaflow.rules.attention import current_releases, unresolved_runs
from ppaflow.rules.facts import History
from ppaflow.store.records import R, Records, has_status, parse, status_copy

KEEP_IDLE = timedelta(minutes=2)
PACKAGES_PER_REQUEST = 250
NO_MANAGED_FIELDS: Json = {"managedFields": [{}]}
"""They are half of a small object's size, and only the operator writes these."""
_AT_REST = (ReleasePhase.PUBLISHED, ReleasePhase.REMOVED)


class Cache:
    """A package is loaded whole or not at all. That a run is absent here proves nothing: creating it settles that."""

    def __init__(self, records: Records | None, clock: Clock = utc_now) -> None:
        """With no `records`, it starts empty and holds only what is observed."""
        self._records = records
        self._clock = clock
        self.histories: dict[str | None, History] = {}
        """Releases here are as last observed, which may be ahead of `stored`."""
        self.stored: dict[ReleaseKey, PackageRelease] = {}
        self.unsaved: set[ReleaseKey] = set()
        """Releases that may have runs to create, or a record to write."""
        self.running: set[str] = set()
        self.awaiting_slot: dict[str, StageRun] = {}
        self._has_open_runs = False
        self.unreadable: dict[str | None, Stall] = {}
        """Packages with a record that cannot be read, about which nothing may be decided."""
        self.doubtful: dict[str, str | None] = {}
        """The packages of runs whose last write had no clear answer."""
        self.observed_at: dict[str | None, float] = {}
        self._runs: dict[str, StageRun] = {}
        self._without_status: dict[str, Meta] = {}
        self._used: dict[str | None, datetime] = {}

    @property
    def records(self) -> Records:
        assert self._records
        return self._records

    async def load(self, packages: Iterable[str | None]) -> None:
        wanted = dict.fromkeys(packages, self._clock())
        missing = list(wanted.keys() - self.histories.keys())
        for start in range(0, len(missing), PACKAGES_PER_REQUEST):
            await self._load(set(missing[start : start + PACKAGES_PER_REQUEST]))
        for name in [name for name, package in self.doubtful.items() if package in wanted]:
            await self.refresh(name)
        self._used.update(wanted)

    async def load_open_runs(self) -> None:
        """Of every package. Once is enough, since what has an open run stays loaded."""
        if not self._has_open_runs:
            await self.take_runs(await self.records.unparsed(StageRun, NOT_DONE))
            self._has_open_runs = True

    async def _load(self, packages: set[str | None]) -> None:
        records, labels = self._records, package_selector(packages)
        reads = (records.unparsed(PackageRelease, labels), records.unparsed(StageRun, labels)) if records else ()
        releases, runs = await asyncio.gather(*reads) if reads else ([], [])
        # Another load may have finished meanwhile, and what it cached may have been written to since.
        packages -= self.histories.keys()
        self.histories.update({package: History() for package in packages})
        for body in releases:
            if body["spec"]["package"] in packages:
                self.take_release(body)
        for body in runs:
            if body["spec"].get("package") in packages:
                self._take_run(body)

    def release(self, key: ReleaseKey) -> Release | None:
        return history.releases.get(key) if (history := self.histories.get(key.package)) else None

    def observe(self, releases: Iterable[Release]) -> None:
        for release in releases:
            self.histories[release.key.package].releases[release.key] = release
            self.unsaved.add(release.key)
            self.observed_at[release.key.package] = time.monotonic()

    def open_releases(self, package: str | None) -> list[ReleaseKey]:
        """Those that may still lead to a run."""
        keys = self.histories[package].releases
        return [key for key in keys if key in self.unsaved or key not in self.stored or not self.stored[key].done]

    def open_runs(self, packages: Iterable[str | None]) -> list[StageRun]:
        return [run for package in packages for run in self.histories[package].open_runs.values()]

    def run(self, name: str) -> StageRun | None:
        return self._runs.get(name)

    def take_release(self, body: Json) -> None:
        if record := self._parsed(PackageRelease, body):
            self.stored[record.key] = record
            self.histories[record.spec.package].releases.setdefault(record.key, record.release)

    async def take_runs(self, bodies: Iterable[Json]) -> set[str | None]:
        """Caches runs that a watch or a read has shown, unless a later version is cached. Returns their packages."""
        news = [body for body in bodies if self.records.is_ours(body) and self._is_news(body["metadata"])]
        packages = {body["spec"].get("package") for body in news}
        await self.load(packages)
        for body in news:
            self._take_run(body)
        return packages

    async def reread(self, stages: Iterable[str], packages: Iterable[str | None]) -> set[str | None]:
        """Returns the packages in which somebody else has written a run of these stages."""
        labels = f"{STAGE_LABEL} in ({','.join(stages)}),{package_selector(packages)}"
        return await self.take_runs(await self.records.unparsed(StageRun, labels))

    async def refresh(self, name: str) -> StageRun | None:
        body = await self.records.kube.get(StageRun.resource, self.records.namespace, name)
        self.doubtful.pop(name, None)
        if body:
            await self.take_runs([body])
        else:
            self.forget_run(name)
        return self._runs.get(name)

    async def save_run(self, run: StageRun, status: RunStatus, done: bool) -> StageRun:
        """Creates it, or changes the version that was read. On Conflict, the cache has the one that won."""
        new = run.with_status(status)
        labels = self._labels(run.spec.package, done) | {STAGE_LABEL: run.spec.stage}
        try:
            return self._remember(await self._write(run, new, {"labels": labels, "annotations": status_copy(new)}))
        except (Conflict, NotFound) as error:
            await self.refresh(run.name)
            raise Conflict(error.reason, error.message) from None
        except Unreachable:
            self.doubtful[run.name] = run.spec.package
            raise

    async def save_release(self, key: ReleaseKey, status: ReleaseStatus, done: bool) -> PackageRelease:
        kube, namespace, subscription, archive = self.records
        name = key.object_name(subscription, archive)
        old = self.stored.get(key) or PackageRelease(
            metadata=self._without_status.get(name) or Meta(name=name, namespace=namespace),
            spec=ReleaseSpec(subscription=subscription, archive=archive, **key._asdict()),
            status=status,
        )
        try:
            labels = self._labels(key.package, done)
            self.stored[key] = await self._write(old, old.but(status=status), {"labels": labels})
        except (Conflict, NotFound) as error:
            self.stored.pop(key, None)
            self._without_status.pop(name, None)
            if body := await kube.get(PackageRelease.resource, namespace, name):
                self.take_release(body)
            raise Conflict(error.reason, error.message) from None
        return self.stored[key]

    def changes_status(self, run: StageRun, body: Json) -> bool:
        return self._is_news(body["metadata"]) and has_status(body) and body["status"] != run.status.dump()

    def lacks_status(self, name: str) -> bool:
        return name in self._without_status

    def forget_run(self, name: str) -> None:
        self.running.discard(name)
        self.awaiting_slot.pop(name, None)
        if run := self._runs.pop(name, None):
            self.histories[run.spec.package].drop_run(name)

    def forget_release(self, key: ReleaseKey) -> None:
        self.stored.pop(key, None)
        self.unsaved.discard(key)
        self.histories[key.package].releases.pop(key, None)

    def forget(self, package: str | None) -> None:
        for name in list(self.histories[package].runs):
            self.forget_run(name)
        for key in list(self.histories[package].releases):
            self.forget_release(key)
        for table in (self.histories, self._used, self.observed_at, self.unreadable):
            table.pop(package, None)

    def forget_idle(self, is_kept: Callable[[str | None], bool]) -> None:
        """Memory follows the work in flight, and the failures that alerts report."""
        now = self._clock()
        for package in [package for package, used in self._used.items() if now - used > KEEP_IDLE]:
            history = self.histories[package]
            if (
                is_kept(package)
                or self.open_runs([package])
                or self.open_releases(package)
                or unresolved_runs(history)
                or any(self.stored[each.key].status.phase not in _AT_REST for each in current_releases(history))
            ):
                self._used[package] = now
            else:
                self.forget(package)

    def _parsed(self, kind: type[R], body: Json) -> R | None:
        if not has_status(body):
            self._without_status[body["metadata"]["name"]] = Meta.model_validate(body["metadata"])
        record = parse(kind, body)
        if isinstance(record, Stall):
            self.unreadable[body["spec"].get("package")] = record
            return None
        return record

    def _is_news(self, meta: Json) -> bool:
        known = self._runs.get(meta["name"])
        return not known or int(meta["resourceVersion"]) > int(known.metadata.resource_version or 0)

    def _take_run(self, body: Json) -> None:
        if self._is_news(body["metadata"]) and (run := self._parsed(StageRun, body)):
            self._remember(run)

    def _remember(self, run: StageRun) -> StageRun:
        known = self._runs.get(run.name)
        if known and int(known.metadata.resource_version or 0) > int(run.metadata.resource_version or 0):
            return run
        if known and known.spec is not run.spec and known.key != run.key:
            self.forget_run(run.name)
        self._runs[run.name] = run
        (self.running.add if run.phase is RunPhase.RUNNING else self.running.discard)(run.name)
        if run.status.reason == Reason.WAITING_FOR_SLOT:
            self.awaiting_slot[run.name] = run
        else:
            self.awaiting_slot.pop(run.name, None)
        self.histories[run.spec.package].add_run(run)
        return run

    def _labels(self, package: str | None, done: bool) -> Json:
        return {
            SUBSCRIPTION_LABEL: self.records.subscription,
            PACKAGE_LABEL: package_label(package),
            DONE_LABEL: "true" if done else None,
        }

    async def _write(self, old: R, new: R, metadata: Json) -> R:
        kube, namespace = self.records.kube, self.records.namespace
        if version := old.metadata.resource_version:
            before = {} if old.name in self._without_status else old.status.dump()
            patch = {"metadata": {"resourceVersion": version, **metadata, **NO_MANAGED_FIELDS}}
            patch["status"] = merge_patch(before, new.status.dump())
            if new.spec is not old.spec:
                patch["spec"] = merge_patch(old.spec.dump(), new.spec.dump())
            body = await kube.patch(old.resource, namespace, old.name, patch)
            self._without_status.pop(old.name, None)
        else:
            metadata |= {"name": new.name, "labels": {k: v for k, v in metadata["labels"].items() if v}}
            body = await kube.create(new.resource, namespace, new.dump() | {"metadata": metadata})
        return new.but(metadata=Meta.model_validate(body["metadata"]))
