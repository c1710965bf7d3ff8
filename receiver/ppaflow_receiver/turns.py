"""The queue of verified deliveries, shared so that one subscription's burst neither delays nor shuts out another."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from operator import countOf

from ppaflow_receiver.answers import Refusal
from ppaflow_receiver.settings import CONCURRENT_WRITES, WRITES_PER_ROUTE


class Turns:
    """Routes take turns to write. One may fill the whole queue, but gives places back when another needs them."""

    def __init__(self, limit: int, writers: int = CONCURRENT_WRITES, share: int = WRITES_PER_ROUTE) -> None:
        self._limit = limit
        self._writers = writers
        self._share = share
        self._waiting: dict[str, deque[asyncio.Event]] = {}  # by route, the next to be served first
        self._writing: dict[asyncio.Event, str] = {}

    def require_room(self, route: str | None) -> None:
        """`route` is None for a request that has none, and so no claim to a place."""
        if self._is_full() and not (route and self._waiting_for(self._longest()) > self._waiting_for(route) + 1):
            raise Refusal("Overloaded", f"{self._limit} deliveries are waiting to be stored.")

    @asynccontextmanager
    async def turn(self, route: str) -> AsyncIterator[None]:
        self.require_room(route)
        if self._is_full():
            self._waiting[self._longest()].pop().set()
        called = asyncio.Event()
        self._waiting.setdefault(route, deque()).append(called)
        self._call_next()
        try:
            await called.wait()
            if called not in self._writing:
                raise Refusal("Overloaded", "The queue is full, and this subscription had the most places in it.")
            yield
        finally:
            if not called.is_set():
                self._waiting[route].remove(called)
                if not self._waiting[route]:
                    del self._waiting[route]
            self._writing.pop(called, None)
            self._call_next()

    def _is_full(self) -> bool:
        return len(self._writing) + sum(map(len, self._waiting.values())) >= self._limit

    def _waiting_for(self, route: str) -> int:
        return len(self._waiting.get(route, ()))

    def _longest(self) -> str:
        return max(self._waiting, key=self._waiting_for, default="")

    def _call_next(self) -> None:
        while len(self._writing) < self._writers:
            route = next((each for each in self._waiting if countOf(self._writing.values(), each) < self._share), None)
            if route is None:
                return
            line = self._waiting.pop(route)
            called = line.popleft()
            if line:
                self._waiting[route] = line
            self._writing[called] = route
            called.set()
