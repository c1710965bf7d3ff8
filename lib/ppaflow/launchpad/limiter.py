"""The one gate that every Launchpad request passes."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from ppaflow.base.backoff import backoff

FIRST_BACKOFF = 0.1
LONGEST_BACKOFF = 10.0
FORGET_AFTER = 3600.0
SLOW_AFTER = 1.0
OVERBOOKING = 3
"""However many requests are slow, no more than this many times the slots are in flight."""

Turn = asyncio.Future[None]


class Limiter:
    """Bounds the requests in flight, takes lanes in turn, and holds back those that Launchpad fails on.

    A lane is an archive's name, which a space and a suffix may follow. An archive's lanes share its room.
    A slow request lends its slot to an archive that has nothing in flight, so those that hang hold up no other.
    """

    def __init__(self, slots: int, count: Callable[[], None] = lambda: None) -> None:
        """`count` is called for each request."""
        self._count = count
        self.most = slots * OVERBOOKING
        self._slots = slots
        self._share = max(1, slots * 2 // 3)
        self._in_flight: dict[Turn, tuple[str, float]] = {}
        """The archive of each, and when it will count as slow."""
        self._queues: dict[str, deque[Turn]] = {}
        self._failures: Counter[str] = Counter()
        self._paused: dict[str | None, float] = {}
        self._alarm: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def slot(self, lane: str) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._queues.setdefault(lane, deque()).append(turn)
        self._admit()
        try:
            await turn
            self._count()
            yield
        finally:
            if self._in_flight.pop(turn, None):
                self._admit()

    def succeeded(self, lane: str) -> None:
        self._failures.pop(lane, None)
        if self._paused.pop(lane, None):
            self._admit()

    def failed(self, lane: str, everyone: bool = False, at_least: float = 0) -> None:
        """A 5xx may be one lane's fault. A 429 is about us all."""
        # A lane whose subscription was deleted during an outage never gets the success that would clear it.
        for each in [each for each in self._failures if self._pause(each) < -FORGET_AFTER]:
            del self._failures[each]
            self._paused.pop(each, None)
        self._failures[lane] += 1
        until = time.monotonic() + max(backoff(self._failures[lane], FIRST_BACKOFF, LONGEST_BACKOFF), at_least)
        who = None if everyone else lane
        self._paused[who] = max(until, self._paused.get(who, 0))

    def _pause(self, lane: str) -> float:
        return max(self._paused.get(lane, 0), self._paused.get(None, 0)) - time.monotonic()

    def _admit(self) -> None:
        """A pause also holds back the requests that were queued before it began."""
        if self._alarm:
            self._alarm.cancel()
        while len(self._in_flight) < self.most and (lane := self._next_lane()) is not None:
            queue = self._queues.pop(lane)
            turn = queue.popleft()
            if queue:
                self._queues[lane] = queue
            if not turn.cancelled():
                self._in_flight[turn] = _archive(lane), time.monotonic() + SLOW_AFTER
                turn.set_result(None)

    def _next_lane(self) -> str | None:
        """If none may go yet, it sets the alarm for when one may."""
        flying = list(self._in_flight.values())
        held = Counter(archive for archive, _ in flying)
        is_full = len(flying) >= self._slots
        # They are in the order of admission, so once this one is slow, fewer than the slots are not.
        until_lent = flying[-self._slots][1] - time.monotonic() if is_full else 0
        waits = [until_lent] if until_lent > 0 and self._queues else []
        for lane in () if waits else self._queues:
            if held[_archive(lane)] < (1 if is_full else self._share):
                if (pause := self._pause(lane)) <= 0:
                    return lane
                waits.append(pause)
        if waits:
            self._alarm = asyncio.get_running_loop().call_later(min(waits), self._admit)
        return None


def _archive(lane: str) -> str:
    return lane.partition(" ")[0]
