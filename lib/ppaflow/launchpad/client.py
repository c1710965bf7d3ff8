"""Launchpad's API behind the limiter, with retries, shared reads, and smaller pages where large ones time out."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Hashable, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self, cast
from urllib.parse import urlencode

import aiohttp
from cachetools import TTLCache
from prometheus_client import Counter, Histogram

from ppaflow.base.clock import Clock, utc_now
from ppaflow.base.errors import Problem
from ppaflow.base.settings import LaunchpadSettings
from ppaflow.launchpad.apt import AptIndexes
from ppaflow.launchpad.budget import Budget
from ppaflow.launchpad.limiter import Limiter
from ppaflow.launchpad.listing import FULL_PAGE, Listing
from ppaflow.launchpad.network import Network
from ppaflow.launchpad.rows import parse_series
from ppaflow.launchpad.session import ANONYMOUS, Answer, Token, Unavailable, send
from ppaflow.model.series import SeriesTable

if TYPE_CHECKING:
    from ppaflow.apt.indexes import Indexes

READ_TRIES = 4
SHARE_SECONDS = 1.0
DOWNLOAD_TIMEOUTS = 4
"""A whole file may take this many times as long as an answer of the API."""
APT_PER_API = 2
"""The apt server's budget, as a multiple of the API's. Its answers are static files, and mostly 304."""
FEW_FOR_API, FEW_FOR_APT = 30, 10
"""About as many subscriptions as the default budgets serve at the default pace, each with an open release."""
SERIES_LIFETIME = timedelta(hours=1)
ANSWER_LIFETIME = timedelta(minutes=5)
SMALLEST_PAGE = 25
SMALLER_PAGES_FOR = timedelta(minutes=10)
# launchpadlib sends these as they are, and every other argument as JSON: a bare 1.10 would be read as 1.1.
_BARE = {"status", "build_state"}

REQUESTS = Counter("ppaflow_launchpad_requests", "Requests to Launchpad's API.", ["operation", "outcome"])
DURATION = Histogram("ppaflow_launchpad_request_duration_seconds", "Launchpad's answer time.")


def _in_utc(date: datetime) -> str:
    """Launchpad refuses any other zone."""
    return date.astimezone(UTC).isoformat()


def encode(arguments: Mapping[str, object]) -> str:
    def text(name: str, value: object) -> object:
        return value if name in _BARE or name.startswith("ws.") else json.dumps(value, default=_in_utc)

    return urlencode([(name, text(name, value)) for name, value in arguments.items() if value is not None])


def _with_query(path: str, arguments: Mapping[str, object]) -> str:
    return f"{path}?{encode(arguments)}".rstrip("?")


class Client:
    """Paths are under the API's root, and no link in an answer is followed with a token.

    A `lane` is a queue in the limiter: usually the archive that the request is about.
    """

    def __init__(
        self, settings: LaunchpadSettings, clock: Clock, index_patience: float | None = None, index_slots: int = 0
    ) -> None:
        seconds, slots, network = settings.launchpad_timeout, settings.launchpad_concurrency, Network()
        self.root = f"{settings.launchpad_url}devel"
        whole_file = aiohttp.ClientTimeout(DOWNLOAD_TIMEOUTS * seconds, sock_read=seconds)
        self.http = network.for_reads(whole_file, slots)
        """For files. The API, these and the apt server each have connections of their own, so none holds up another."""
        self.clock = clock
        self._timeout = seconds
        self.budget = Budget("api", settings.launchpad_budget, FEW_FOR_API, clock)
        self.apt_budget = Budget("apt", APT_PER_API * settings.launchpad_budget, FEW_FOR_APT, clock)
        self._limiter = Limiter(slots, self.budget.spend)
        apt_limiter = Limiter(index_slots or slots, self.apt_budget.spend)
        self._apt_http = network.for_reads(whole_file, apt_limiter.most)
        self.apt = AptIndexes(settings.apt_url, self._apt_http, apt_limiter, index_patience)
        self._index_http = network.for_reads(
            aiohttp.ClientTimeout(sock_connect=seconds, sock_read=seconds), self._limiter.most
        )
        self._settings = settings
        self.answers: TTLCache[Hashable, object, datetime] = TTLCache(2000, ANSWER_LIFETIME, clock)
        self._reading = network.for_reads(aiohttp.ClientTimeout(seconds), self._limiter.most)
        self._writing = network.for_writes(aiohttp.ClientTimeout(seconds))
        self._reads: dict[tuple[Token, str], tuple[float, asyncio.Task[Answer]]] = {}
        self._page_sizes: TTLCache[tuple[str, str, str], int, datetime] = TTLCache(10_000, SMALLER_PAGES_FOR, clock)
        self._series: tuple[datetime, SeriesTable] | None = None

    @classmethod
    @asynccontextmanager
    async def connect(
        cls,
        settings: LaunchpadSettings,
        clock: Clock = utc_now,
        index_patience: float | None = None,
        index_slots: int = 0,
    ) -> AsyncIterator[Self]:
        """After `index_patience` seconds, a file of the apt server is unreadable for now, while its fetch goes on.

        `index_slots` are for the apt server, which otherwise has as many as the API.
        """
        client = cls(settings, clock, index_patience, index_slots)
        async with client.http, client._apt_http, client._index_http, client._reading, client._writing:
            try:
                yield client
            finally:
                client.apt.background.close()
                for _, read in client._reads.values():
                    read.cancel()
                if "indexes" in vars(client):
                    await client.indexes.close()

    @cached_property
    def indexes(self) -> "Indexes":
        """Whole indexes, for the check of dependencies. Most commands need none, and start sooner without."""
        from ppaflow.apt.indexes import Indexes

        return Indexes(self._index_http, self._settings.cache_dir, self._settings.ubuntu_url)

    async def get(
        self, token: Token, lane: str, path: str, arguments: Mapping[str, object], since: float | None = None
    ) -> Answer:
        """May share an equal request that was made after the monotonic time `since`.

        A page may be smaller than its `ws.size` asks, so read collections through a Listing.
        """
        key = (token, _with_query(path, arguments))
        shared = self._reads.get(key)
        if shared is None or since is None or shared[0] < since:
            read = asyncio.create_task(self._read(token, lane, path, arguments))
            read.add_done_callback(partial(self._expire, key))
            shared = self._reads[key] = (time.monotonic(), read)
        return await asyncio.shield(shared[1])

    async def post(self, token: Token, lane: str, path: str, operation: str, **arguments: object) -> Answer:
        """Sent once. After Unavailable it may or may not have happened."""
        return await self._send(token, lane, operation, "POST", path, encode({"ws.op": operation, **arguments}))

    async def patch(self, token: Token, lane: str, path: str, **fields: object) -> Answer:
        return await self._send(token, lane, "patch", "PATCH", path, json.dumps(fields))

    async def delete(self, token: Token, lane: str, path: str) -> Answer:
        return await self._send(token, lane, "delete", "DELETE", path, None)

    async def series(self, max_age: timedelta = SERIES_LIFETIME) -> SeriesTable:
        if self._series is None or abs(self.clock() - self._series[0]) >= max_age:
            # Those who find no table yet share one request.
            since = None if self._series else time.monotonic() - min(max_age.total_seconds(), self._timeout)

            async def get(arguments: Mapping[str, object], _: float | None) -> Answer:
                return await self.get(ANONYMOUS, "series", "/ubuntu/series", arguments, since)

            rows = await Listing(get, {}, parse_series, FULL_PAGE).all()
            self._series = self.clock(), SeriesTable(rows)
        return self._series[1]

    def _expire(self, key: tuple[Token, str], read: asyncio.Task[Answer]) -> None:
        def forget() -> None:
            if key in self._reads and self._reads[key][1] is read:
                del self._reads[key]

        if read.cancelled() or read.exception():
            forget()
        else:
            asyncio.get_running_loop().call_later(SHARE_SECONDS, forget)

    async def _read(self, token: Token, lane: str, path: str, arguments: Mapping[str, object]) -> Answer:
        operation, wanted = str(arguments.get("ws.op", "load")), cast(int, arguments.get("ws.size", 0))
        collection, tries = (lane, path, operation), READ_TRIES
        while True:
            size = min(wanted, self._page_sizes.get(collection, wanted))
            url = _with_query(path, {**arguments, "ws.size": size or None})
            try:
                return (await self._send(token, lane, operation, "GET", url, None))._replace(page_size=size)
            except Unavailable as error:
                tries -= 1
                # A page costs Launchpad several queries a row, and it answers 503 when they take too long.
                if size > SMALLEST_PAGE and (error.timed_out or error.status in (503, 504)):
                    half = max(size // 2, SMALLEST_PAGE)
                    self._page_sizes[collection] = min(half, self._page_sizes.get(collection, half))
                elif error.timed_out:
                    raise
                if not tries:
                    raise

    async def _send(self, token: Token, lane: str, operation: str, method: str, path: str, body: str | None) -> Answer:
        http = self._reading if method == "GET" else self._writing
        async with self._limiter.slot(lane):
            try:
                with DURATION.time():
                    answer = await send(http, token, method, self.root + path, body)
            except Problem as problem:
                REQUESTS.labels(operation, problem.reason).inc()
                if isinstance(problem, Unavailable):
                    self._limiter.failed(lane, problem.status == 429, problem.retry_after)
                raise
        REQUESTS.labels(operation, "OK").inc()
        self._limiter.succeeded(lane)
        return answer
