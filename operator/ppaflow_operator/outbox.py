"""A queue for each destination of notifications: one at a time, oldest first, and none while it rests."""

import asyncio
from bisect import insort
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from ppaflow.base.backoff import backoff

KEEP_SECONDS = 2.0
LONGEST_REST = 30
"""Seconds for which failures hold up a destination."""


@dataclass(order=True)
class Place:
    since: datetime
    name: str
    queue: "Queue" = field(compare=False)
    has_turn: asyncio.Event = field(default_factory=asyncio.Event, compare=False)

    async def wait(self, seconds: float) -> bool:
        """Whether its turn came by then."""
        try:
            async with asyncio.timeout(seconds):
                return await self.has_turn.wait()
        except TimeoutError:
            return False


class Queue:
    def __init__(self, forget: Callable[[], object]) -> None:
        self._forget = forget
        self._loop = asyncio.get_running_loop()
        self._waiting: list[Place] = []
        self._sending: Place | None = None
        self.failures = 0
        """In a row."""
        self._rests_until = 0.0
        self._kept_for: str | None = None
        self._timer: asyncio.TimerHandle | None = None

    def rest(self, seconds: float, keep_for: Place | None = None) -> None:
        """`keep_for` is about to leave and come back, and the others wait a little longer for it."""
        self._rests_until = self._loop.time() + seconds
        self._kept_for = keep_for.name if keep_for else None

    def rest_after_failure(self, at_least: float) -> None:
        """Brief while other messages get through, since the fault may be in that one."""
        self.failures += 1
        self.rest(max(backoff(self.failures, 0.5, LONGEST_REST), at_least))

    def enter(self, place: Place) -> None:
        insort(self._waiting, place)
        self._call_next()

    def leave(self, place: Place) -> None:
        if place is self._sending:
            self._sending = None
        else:
            self._waiting.remove(place)
        self._call_next()

    def _call_next(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._sending:
            return
        is_kept = self._kept_for and not (self._waiting and self._waiting[0].name == self._kept_for)
        if (opens := self._rests_until + (KEEP_SECONDS if is_kept else 0)) > self._loop.time():
            self._timer = self._loop.call_at(opens, self._call_next)
        elif self._waiting:
            self._sending, self._kept_for = self._waiting.pop(0), None
            self._sending.has_turn.set()
        else:
            self._forget()


class Outbox:
    """It need not outlast the operator: each run holds its own deadline and next attempt."""

    def __init__(self) -> None:
        self.queues: dict[Hashable, Queue] = {}

    @contextmanager
    def join(self, destination: Hashable, since: datetime, name: str) -> Iterator[Place]:
        if destination not in self.queues:
            self.queues[destination] = Queue(lambda: self.queues.pop(destination))
        place = Place(since, name, self.queues[destination])
        place.queue.enter(place)
        try:
            yield place
        finally:
            place.queue.leave(place)
