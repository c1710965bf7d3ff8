"""Reading what the operator has stored for one subscription."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable
from itertools import islice
from typing import NamedTuple, TypeVar

from ppaflow.api.base import Json
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import StageRun
from ppaflow.kube import CONFIG_MAPS, Kube
from ppaflow.names import SUBSCRIPTION_LABEL, package_selector, state_name
from ppaflow.rules.facts import History
from ppaflow.rules.state import State

STATE_KEY = "state.json"
PACKAGES_PER_REQUEST = 250

R = TypeVar("R", PackageRelease, StageRun)


class Records(NamedTuple):
    kube: Kube
    namespace: str
    subscription: str
    archive: str

    @property
    def selector(self) -> str:
        return f"{SUBSCRIPTION_LABEL}={self.subscription}"

    @property
    def state_name(self) -> str:
        return state_name(self.subscription, self.archive)

    async def state(self) -> State | None:
        stored = await self.kube.get(CONFIG_MAPS, self.namespace, self.state_name)
        return State.model_validate_json(stored["data"][STATE_KEY]) if stored else None

    async def each(self, kind: type[R], labels: str = "") -> AsyncIterator[R]:
        """As etcd has them, a page at a time."""
        async for body in self.kube.each(kind.resource, self.namespace, labelSelector=self._selector(labels)):
            if self.is_ours(body):
                yield kind.model_validate(body)

    async def cached(self, kind: type[R], labels: str = "", **query: str) -> list[R]:
        return [kind.model_validate(body) for body in await self.unparsed(kind, labels, **query)]

    async def unparsed(self, kind: type[R], labels: str = "", **query: str) -> list[Json]:
        """From the API server's cache. For choosing a few among many, where parsing all would take most of the time."""
        bodies = await self.kube.cached(kind.resource, self.namespace, labelSelector=self._selector(labels), **query)
        return [body for body in bodies if self.is_ours(body)]

    def is_ours(self, body: Json) -> bool:
        """A subscription of the same name may once have followed another archive."""
        return bool(body["spec"].get("archive", self.archive) == self.archive)

    def _selector(self, labels: str) -> str:
        return ",".join(filter(None, (self.selector, labels)))

    async def of_packages(self, packages: Collection[str | None]) -> tuple[list[PackageRelease], list[StageRun]]:
        pending = iter(packages)
        releases: list[PackageRelease] = []
        runs: list[StageRun] = []
        while chunk := list(islice(pending, PACKAGES_PER_REQUEST)):
            selector = package_selector(chunk)
            found = await asyncio.gather(self.cached(PackageRelease, selector), self.cached(StageRun, selector))
            releases += found[0]
            runs += found[1]
        return releases, runs


def histories(releases: Iterable[PackageRelease], runs: Iterable[StageRun]) -> dict[str | None, History]:
    found: dict[str | None, History] = {}
    for release in releases:
        found.setdefault(release.spec.package, History()).releases[release.key] = release.release
    for run in runs:
        found.setdefault(run.spec.package, History()).add_run(run)
    return found
