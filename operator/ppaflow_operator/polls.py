"""When to read each unfinished release again. Launchpad announces neither publication nor dependency waits."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from ppaflow.api.release import ReleaseKey
from ppaflow.clock import Clock


class Polls:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._intervals: dict[ReleaseKey, timedelta] = {}
        self._observed: dict[ReleaseKey, datetime] = {}

    def observed(self, keys: Iterable[ReleaseKey]) -> None:
        self._observed.update(dict.fromkeys(keys, self._clock()))

    def schedule(self, key: ReleaseKey, interval: timedelta | None) -> None:
        if interval:
            self._intervals[key] = interval
        else:
            self._intervals.pop(key, None)

    def keep_only(self, is_known: Callable[[ReleaseKey], object]) -> None:
        self._intervals = {key: wait for key, wait in self._intervals.items() if is_known(key)}
        self._observed = {key: time for key, time in self._observed.items() if key in self._intervals}

    def next_due(self) -> datetime | None:
        now, observed = self._clock(), self._observed
        return min(
            (observed[key] + wait if key in observed else now for key, wait in self._intervals.items()), default=None
        )

    def due(self, everything: bool) -> set[ReleaseKey]:
        """Those that are half due come along, so that polls stay in batches."""
        now, first = self._clock(), self.next_due()
        if not everything and (first is None or first > now):
            return set()
        return {
            key
            for key, wait in self._intervals.items()
            if everything or key not in self._observed or self._observed[key] + wait / 2 <= now
        }
