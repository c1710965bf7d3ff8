"""A copy of the cluster's subscriptions, releases and runs: listed once, and then kept current by three watches."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from datetime import datetime

from ppaflow.api.base import Json, Kind
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.backoff import backoff
from ppaflow.base.clock import utc_now
from ppaflow.base.errors import Problem, Stall
from ppaflow.model.series import SeriesTable
from ppaflow.rules.state import State
from ppaflow.store.subscriptions import read_subscription
from ppaflow_cli.cluster.access import Cluster, Followed
from ppaflow_cli.overview.records import Overview

KINDS: tuple[type[Kind], ...] = (PPASubscription, PackageRelease, StageRun)
PING_SECONDS = 5
STATE_SECONDS = 600
SERIES_SECONDS = 3600
SERIES_RETRY_SECONDS = 300

Owner = tuple[str, str]
"""A subscription's namespace and name."""


class Mirror:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.revision = 0
        """Rises with each change to anything that a page shows."""
        self.series = SeriesTable()
        self.unreadable: dict[Owner, str] = {}
        self.faults: dict[str, str] = {}
        """Why the copy may be out of date."""
        self.heard_at: datetime = utc_now()
        """When it was last known to be current."""
        self._followed: dict[Owner, Followed] = {}
        self._bodies: dict[type[Kind], dict[Owner, dict[str, Json]]] = {kind: defaultdict(dict) for kind in KINDS}
        self._versions: dict[type[Kind], str] = {}
        self._overviews: dict[Owner, Overview] = {}
        self._states: dict[Owner, tuple[int, float, State | None]] = {}

    def overviews(self) -> list[Overview]:
        """Only those of subscriptions that have changed are worked out again."""
        for owner in self._followed.keys() - self._overviews.keys():
            releases, runs = (self._bodies[kind][owner].values() for kind in (PackageRelease, StageRun))
            self._overviews[owner] = Overview(self._followed[owner], releases, runs, self.series)
        return [self._overviews[owner] for owner in sorted(self._followed)]

    async def state(self, followed: Followed) -> State | None:
        """The horizons, if they can be read. They move only when the operator sees an edit."""
        owner, seen = (followed.namespace, followed.name), followed.subscription.status.observed_generation
        generation, expiry, state = self._states.get(owner, (seen, 0, None))
        if (generation != seen or expiry < time.monotonic()) and not self.faults:
            with suppress(Problem, TimeoutError, KeyError, ValueError):
                async with asyncio.timeout(PING_SECONDS):
                    state = await followed.records.state()
            self._states[owner] = seen, time.monotonic() + STATE_SECONDS, state
        return state

    async def load(self) -> None:
        await asyncio.gather(*map(self._list, KINDS))

    async def follow(self) -> None:
        await asyncio.gather(*map(self._watch, KINDS), self._ping())

    async def read_series(self) -> bool:
        """All that is asked of Launchpad. It takes the series' numbers to see that 1.0~24.04 goes with 1.0~22.04."""
        from ppaflow_cli import launchpad

        try:
            series = await launchpad.series()
        except Problem:
            return False
        if series.by_name != self.series.by_name:
            self.series = series
            self._overviews.clear()
            self.revision += 1
        return True

    async def follow_series(self) -> None:
        while True:
            await asyncio.sleep(SERIES_SECONDS if await self.read_series() else SERIES_RETRY_SECONDS)

    def _selector(self, kind: type[Kind]) -> dict[str, str]:
        field = "metadata.name" if kind is PPASubscription else "spec.subscription"
        return {"fieldSelector": f"{field}={name}"} if (name := self.cluster.where.subscription) else {}

    async def _list(self, kind: type[Kind]) -> None:
        """From the API server's cache. The watch that follows brings whatever that lacks."""
        path = kind.resource.path(self.cluster.namespace)
        listed = await self.cluster.kube.request("GET", path, None, resourceVersion="0", **self._selector(kind))
        bodies = listed["items"] or ()
        present = {body["metadata"]["uid"] for body in bodies}
        for body in [body for some in self._bodies[kind].values() for body in some.values()]:
            if body["metadata"]["uid"] not in present:
                await self._note(kind, "DELETED", body)
        for body in bodies:
            await self._note(kind, "ADDED", body)
        self._versions[kind] = listed["metadata"]["resourceVersion"]

    async def _note(self, kind: type[Kind], how: str, body: Json) -> None:
        meta = body["metadata"]
        meta.pop("managedFields", None)
        owner = meta["namespace"], meta["name"] if kind is PPASubscription else body["spec"]["subscription"]
        if kind is PPASubscription:
            await self._note_subscription(owner, None if how == "DELETED" else body)
        if how == "DELETED":
            self._bodies[kind][owner].pop(meta["name"], None)
        else:
            self._bodies[kind][owner][meta["name"]] = body
        self._overviews.pop(owner, None)
        self.revision += 1

    async def _note_subscription(self, owner: Owner, body: Json | None) -> None:
        self.unreadable.pop(owner, None)
        if body:
            try:
                subscription = await read_subscription(self.cluster.kube, body)
                self._followed[owner] = Followed(self.cluster.kube, subscription, self.cluster.where)
                return
            except Stall as stall:
                self.unreadable[owner] = stall.message
        self._followed.pop(owner, None)
        self._states.pop(owner, None)

    async def _watch(self, kind: type[Kind]) -> None:
        """Goes on from the last change that it saw. It lists again only if the API server has forgotten that."""
        kube, name, failures = self.cluster.kube, kind.resource.plural, 0
        while True:
            mended = None
            try:
                if kind not in self._versions:
                    await self._list(kind)
                # A watch does not say that it has begun, but one that is refused ends at once.
                mended = asyncio.get_running_loop().call_later(1, self._set_fault, name, None)
                query = self._selector(kind) | {"resourceVersion": self._versions[kind], "allowWatchBookmarks": "true"}
                async for how, body in kube.watch(kind.resource, self.cluster.namespace, **query):
                    if how != "BOOKMARK":
                        await self._note(kind, how, body)
                    self._versions[kind], failures = body["metadata"]["resourceVersion"], 0
            except Problem as problem:
                if problem.reason == "WatchExpired":
                    del self._versions[kind]
                if problem.reason != "WatchExpired" or failures:
                    self._set_fault(name, problem.message)
                failures += 1
            finally:
                if mended:
                    mended.cancel()
            await asyncio.sleep(backoff(failures + 1, 0.25, 10))

    async def _ping(self) -> None:
        """A watch on a dead connection looks the same as one on a quiet cluster."""
        path = PPASubscription.resource.path(self.cluster.namespace)
        while True:
            await asyncio.sleep(PING_SECONDS)
            try:
                async with asyncio.timeout(PING_SECONDS):
                    await self.cluster.kube.request("GET", path, None, limit="1")
                self._set_fault("ping", None)
            except TimeoutError:
                self._set_fault("ping", f"The API server did not answer within {PING_SECONDS} s.")
            except Problem as problem:
                self._set_fault("ping", problem.message)
            if not self.faults:
                self.heard_at = utc_now()

    def _set_fault(self, source: str, message: str | None) -> None:
        if self.faults.pop(source, None) != message:
            self.revision += 1
        if message:
            self.faults[source] = message
