"""`maxConcurrentJobs`: who gets a free slot."""

from collections.abc import Collection, Iterable
from heapq import nsmallest
from typing import NamedTuple

from ppaflow.api.run import StageRun


class Slots(NamedTuple):
    free: int
    queue: Collection[StageRun]
    """The runs, of every package, that wait for nothing else."""
    troubled: Collection[str | None] = ()
    """Packages that cannot be read or written go last, or they would keep a slot empty."""

    def next(self, ready: Iterable[StageRun] = (), decided: Collection[str] = ()) -> list[StageRun]:
        """Of the `decided` runs, only the `ready` ones count."""
        others = (run for run in self.queue if run.name not in decided)
        return nsmallest(self.free, (*ready, *others), key=self._rank) if self.free > 0 else []

    def _rank(self, run: StageRun) -> tuple[object, ...]:
        queued = run.status.queued_at
        return run.spec.package in self.troubled, queued, run.status.triggered_at or queued, run.name
