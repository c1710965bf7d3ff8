"""The one gate that every Launchpad request passes."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ppaflow.backoff import backoff

FIRST_BACKOFF = 0.1
LONGEST_BACKOFF = 10.0
FORGET_AFTER = 3600.0


class Limiter:
    """Bounds the requests in flight, takes archives in turn, and holds back those that Launchpad fails on."""

    def __init__(self, slots: int) -> None:
        self._free = slots
        # An archive whose requests hang must leave room for the others.
        self._share = max(1, slots * 2 // 3)
        self._in_flight: Counter[str] = Counter()
        self._queues: dict[str, deque[asyncio.Future[None]]] = {}
        self._failures: Counter[str] = Counter()
        self._paused: dict[str | None, float] = {}
        self._alarm: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def slot(self, archive: str) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._queues.setdefault(archive, deque()).append(turn)
        self._admit()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._free += 1
                self._in_flight -= Counter([archive])
                self._admit()

    def succeeded(self, archive: str) -> None:
        self._failures.pop(archive, None)
        if self._paused.pop(archive, None):
            self._admit()

    def failed(self, archive: str, everyone: bool = False, at_least: float = 0) -> None:
        """A 5xx may be one archive's fault. A 429 is about us all."""
        # An archive whose subscription was deleted during an outage never gets the success that would clear it.
        for each in [each for each in self._failures if self._pause(each) < -FORGET_AFTER]:
            del self._failures[each]
            self._paused.pop(each, None)
        self._failures[archive] += 1
        until = time.monotonic() + max(backoff(self._failures[archive], FIRST_BACKOFF, LONGEST_BACKOFF), at_least)
        who = None if everyone else archive
        self._paused[who] = max(until, self._paused.get(who, 0))

    def _pause(self, archive: str) -> float:
        return max(self._paused.get(archive, 0), self._paused.get(None, 0)) - time.monotonic()

    def _admit(self) -> None:
        """A pause also holds back the requests that were queued before it began."""
        if self._alarm:
            self._alarm.cancel()
        while self._free:
            pauses = {each: self._pause(each) for each in self._queues if self._in_flight[each] < self._share}
            archive = next((each for each, pause in pauses.items() if pause <= 0), None)
            if archive is None:
                if pauses:
                    self._alarm = asyncio.get_running_loop().call_later(min(pauses.values()), self._admit)
                return
            queue = self._queues.pop(archive)
            turn = queue.popleft()
            if queue:
                self._queues[archive] = queue
            if not turn.cancelled():
                self._free -= 1
                self._in_flight[archive] += 1
                turn.set_result(None)
