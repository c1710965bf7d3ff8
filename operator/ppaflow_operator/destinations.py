"""The copies that this operator has under way, by destination. Subscriptions may share one."""

import asyncio
from datetime import datetime, timedelta
from weakref import WeakValueDictionary

from cachetools import TTLCache

from ppaflow.api.copy import Copy
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.base.clock import Clock
from ppaflow.kube import Kube
from ppaflow.model.archive import Archive
from ppaflow.store.records import parse

FORGET_AFTER = timedelta(minutes=10)
"""A running promotion is looked in on far more often, so its run must have been deleted."""


class Destinations:
    def __init__(self, kube: Kube, namespaces: list[str | None], clock: Clock) -> None:
        self._kube = kube
        self._unlisted = namespaces
        self._listing = asyncio.Lock()
        self._locks: WeakValueDictionary[Archive, asyncio.Lock] = WeakValueDictionary()
        self._copies: TTLCache[tuple[str, str], list[Copy], datetime] = TTLCache(100_000, FORGET_AFTER, clock)

    def lock(self, destination: Archive) -> asyncio.Lock:
        """Held from a check until its copies count as under way."""
        return self._locks.setdefault(destination, asyncio.Lock())

    def note(self, run: StageRun, archive: str | None) -> None:
        """`archive` is its subscription's."""
        if run.phase is RunPhase.RUNNING and run.status.copies and not run.leader:
            unfinished = (copy for copy in run.status.copies if not copy.is_finished)
            self._copies[run.namespace, run.name] = [copy.but(origin=copy.origin or archive) for copy in unfinished]
        else:
            self._copies.pop((run.namespace, run.name), None)

    async def in_flight(self, destination: Archive) -> list[Copy]:
        async with self._listing:
            # After a restart, another subscription may not have come to its own runs yet.
            while self._unlisted:
                query = {"fieldSelector": f"status.phase={RunPhase.RUNNING}"}
                async for body in self._kube.each(StageRun.resource, self._unlisted[-1], **query):
                    run = parse(StageRun, body) if "copies" in body["status"] else None
                    if isinstance(run, StageRun) and (run.namespace, run.name) not in self._copies:
                        self.note(run, run.spec.archive)
                self._unlisted.pop()
        return [copy for copies in self._copies.values() for copy in copies if copy.archive == str(destination)]
