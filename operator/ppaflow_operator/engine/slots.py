"""Counting Jobs for `maxConcurrentJobs`. The count comes from stored runs, so it outlives a restart."""

from collections.abc import Callable, Collection
from datetime import timedelta

from ppaflow.rules.actions import is_job
from ppaflow.rules.slots import Slots
from ppaflow_operator.engine.queue import Item, Kind
from ppaflow_operator.engine.scope import Scope

OFFER_AGAIN = timedelta(seconds=1)


class SlotCounter:
    def __init__(self, scope: Scope, busy: Collection[str], occupied: Callable[[], Collection[str]]) -> None:
        """`busy` and `occupied` are the executor's."""
        self._scope, self._cache, self._busy, self._occupied = scope, scope.cache, busy, occupied
        self._offered: set[str] = set()

    async def load(self) -> None:
        if self._cap:
            await self._cache.load_open_runs()
            # A run whose last write had no clear answer may be running.
            await self._cache.load(list(self._cache.doubtful.values()))

    def offer(self) -> None:
        """Queues the packages whose runs are next, whatever has freed their slots."""
        slots = self.count() if self._cache.awaiting_slot else None
        runs, now = slots.next() if slots else [], self._scope.services.clock()
        for run in runs:
            # It cannot take the slot while Launchpad does not answer.
            at = now + OFFER_AGAIN if run.name in self._offered else now
            self._scope.queue.add(Item(Kind.DECIDE, run.spec.package), at=at)
        self._offered = {run.name for run in runs}

    @property
    def _cap(self) -> int | None:
        pipeline = self._scope.config.pipeline
        return pipeline.spec.max_concurrent_jobs if pipeline else None

    def count(self) -> Slots | None:
        if not self._cap:
            return None
        cache = self._cache
        active = filter(None, map(cache.run, {*cache.running, *self._busy}))
        taken = {run.name for run in active if is_job(run) and not run.phase.final}
        occupied = self._occupied()
        queue = [run for name, run in cache.awaiting_slot.items() if name not in occupied]
        troubled = {item.package for item in self._scope.queue.faults() if item.kind in (Kind.READ, Kind.DECIDE)}
        return Slots(self._cap - len(taken), queue, troubled | cache.unreadable.keys())
