"""One subscription's releases and runs: a cache of the packages in use, and the conditional writes behind it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar

from ppaflow.api.base import Json, Meta
from ppaflow.api.release import PackageRelease, Release, ReleaseKey, ReleasePhase, ReleaseSpec, ReleaseStatus
from ppaflow.api.run import RunPhase, RunStatus, StageRun
from ppaflow.clock import Clock
from ppaflow.kube import Conflict, NotFound, merge_patch
from ppaflow.names import DONE_LABEL, PACKAGE_LABEL, STAGE_LABEL, SUBSCRIPTION_LABEL, package_label, package_selector
from ppaflow.records import Records, histories
from ppaflow.rules.attention import current_releases, unresolved_runs
from ppaflow.rules.facts import History

KEEP_IDLE = timedelta(minutes=2)
_AT_REST = (ReleasePhase.PUBLISHED, ReleasePhase.REMOVED)
NO_MANAGED_FIELDS: Json = {"managedFields": [{}]}
"""They are half of a small object's size, and only the operator writes these."""

R = TypeVar("R", PackageRelease, StageRun)


class Ledger:
    """A package is loaded whole or not at all, so a run that is absent here is not taken as absent for that alone:
    creating it is what settles the question."""

    def __init__(self, records: Records, clock: Clock) -> None:
        self.records = records
        self.histories: dict[str | None, History] = {}
        """Releases here are as last observed, which may be ahead of `stored`."""
        self.stored: dict[ReleaseKey, PackageRelease] = {}
        self.doubtful: set[str] = set()
        """Runs whose last write had no clear answer."""
        self.running: set[str] = set()
        """The cached runs that are Running, whoever started them."""
        self._runs: dict[str, StageRun] = {}
        self._used: dict[str | None, datetime] = {}
        self._clock = clock

    async def load(self, packages: Iterable[str | None]) -> None:
        wanted = dict.fromkeys(packages, self._clock())
        if missing := wanted.keys() - self.histories.keys():
            releases, runs = await self.records.of_packages(missing)
            # Another load may have finished meanwhile, and what it cached may have been written to since.
            missing -= self.histories.keys()
            found = histories(releases, ())
            self.histories.update({package: found.get(package) or History() for package in missing})
            self.stored.update({each.key: each for each in releases if each.spec.package in missing})
            for run in runs:
                if run.spec.package in missing:
                    self._remember(run)
        self._used.update(wanted)

    def release(self, key: ReleaseKey) -> Release | None:
        return history.releases.get(key) if (history := self.histories.get(key.package)) else None

    def observe(self, release: Release) -> None:
        self.histories[release.key.package].releases[release.key] = release

    def run(self, name: str) -> StageRun | None:
        return self._runs.get(name)

    def is_news(self, body: Json) -> bool:
        known = self._runs.get(body["metadata"]["name"])
        return not known or int(body["metadata"]["resourceVersion"]) > int(known.metadata.resource_version or 0)

    async def take(self, bodies: Iterable[Json]) -> list[StageRun]:
        """Caches runs that a watch or a read has shown, unless a later version is cached. Returns what was news."""
        ours = [body for body in bodies if self.records.is_ours(body) and self.is_news(body)]
        await self.load(body["spec"].get("package") for body in ours)
        # The load may have cached these very versions, and they are news all the same.
        return [self._remember(StageRun.model_validate(body)) for body in ours]

    async def reread(self, stages: Iterable[str], packages: Iterable[str | None]) -> set[str | None]:
        """Returns the packages in which somebody else has written a run of these stages."""
        labels = f"{STAGE_LABEL} in ({','.join(stages)}),{package_selector(packages)}"
        bodies = await self.records.unparsed(StageRun, labels)
        return {run.spec.package for run in await self.take(bodies)}

    async def refresh(self, name: str) -> StageRun | None:
        if body := await self.records.kube.get(StageRun.resource, self.records.namespace, name):
            await self.take([body])
        else:
            self.forget_run(name)
        self.doubtful.discard(name)
        return self._runs.get(name)

    async def save_run(self, run: StageRun, status: RunStatus, done: bool) -> StageRun:
        """Creates it, or changes the version that was read. On Conflict, the cache has the one that won."""
        labels = self._labels(run.spec.package, done) | {STAGE_LABEL: run.spec.stage}
        self.doubtful.add(run.name)
        try:
            saved = await self._write(run, run.with_status(status), labels)
        except (Conflict, NotFound) as error:
            await self.refresh(run.name)
            raise Conflict(error.reason, error.message) from None
        self.doubtful.discard(run.name)
        return self._remember(saved)

    async def save_release(self, key: ReleaseKey, status: ReleaseStatus, done: bool) -> PackageRelease:
        _, namespace, subscription, archive = self.records
        old = self.stored.get(key) or PackageRelease(
            metadata=Meta(name=key.object_name(subscription, archive), namespace=namespace),
            spec=ReleaseSpec(subscription=subscription, archive=archive, **key._asdict()),
            status=status,
        )
        try:
            self.stored[key] = await self._write(old, old.but(status=status), self._labels(key.package, done))
        except (Conflict, NotFound) as error:
            self.stored.pop(key, None)
            if body := await self.records.kube.get(PackageRelease.resource, namespace, old.name):
                self.stored[key] = PackageRelease.model_validate(body)
            raise Conflict(error.reason, error.message) from None
        return self.stored[key]

    def forget_run(self, name: str) -> None:
        self.running.discard(name)
        if run := self._runs.pop(name, None):
            self.histories[run.spec.package].drop_run(name)

    def forget_release(self, key: ReleaseKey) -> None:
        self.stored.pop(key, None)
        with suppress(KeyError):
            del self.histories[key.package].releases[key]

    def evict_idle(self, is_kept: Callable[[str | None], bool]) -> None:
        """Memory follows the work in flight, and the failures that alerts report."""
        now = self._clock()
        for package in [package for package, used in self._used.items() if now - used > KEEP_IDLE]:
            history = self.histories[package]
            if is_kept(package) or self._is_of_concern(history):
                self._used[package] = now
                continue
            for name in list(history.runs):
                self.forget_run(name)
            for key in history.releases:
                self.stored.pop(key, None)
            del self.histories[package], self._used[package]

    def _is_of_concern(self, history: History) -> bool:
        return (
            any(not run.done for run in history.runs.values())
            or any(key not in self.stored or not self.stored[key].done for key in history.releases)
            or any(self.stored[each.key].status.phase not in _AT_REST for each in current_releases(history))
            or bool(unresolved_runs(history))
        )

    def _remember(self, run: StageRun) -> StageRun:
        known = self._runs.get(run.name)
        if known and int(known.metadata.resource_version or 0) > int(run.metadata.resource_version or 0):
            return run
        if known and known.key != run.key:
            self.forget_run(run.name)
        self._runs[run.name] = run
        if run.phase is RunPhase.RUNNING:
            self.running.add(run.name)
        else:
            self.running.discard(run.name)
        self.histories[run.spec.package].add_run(run)
        return run

    def _labels(self, package: str | None, done: bool) -> Json:
        return {
            SUBSCRIPTION_LABEL: self.records.subscription,
            PACKAGE_LABEL: package_label(package),
            DONE_LABEL: "true" if done else None,
        }

    async def _write(self, old: R, new: R, labels: Json) -> R:
        kube, namespace = self.records.kube, self.records.namespace
        if version := old.metadata.resource_version:
            metadata = {"resourceVersion": version, "labels": labels, **NO_MANAGED_FIELDS}
            # A run that a person made may have no status, and then its default phase is in no diff.
            status = merge_patch(old.status.dump(), new.status.dump()) | {"phase": new.status.phase}
            patch = {"metadata": metadata, "status": status}
            if new.spec is not old.spec:
                patch["spec"] = merge_patch(old.spec.dump(), new.spec.dump())
            body = await kube.patch(old.resource, namespace, old.name, patch)
        else:
            metadata = {"name": new.name, "labels": {name: value for name, value in labels.items() if value}}
            body = await kube.create(new.resource, namespace, new.dump() | {"metadata": metadata})
        return new.but(metadata=Meta.model_validate(body["metadata"]))
