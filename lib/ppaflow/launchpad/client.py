"""Launchpad for asyncio: a small pool of threads behind the limiter, with retries and shared reads."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Self
from urllib.parse import urlencode

import aiohttp
from prometheus_client import Counter, Histogram

from ppaflow.clock import Clock, utc_now
from ppaflow.errors import Problem
from ppaflow.launchpad.apt import AptIndexes
from ppaflow.launchpad.limiter import Limiter
from ppaflow.launchpad.rows import parse_series, parsed
from ppaflow.launchpad.session import ANONYMOUS, Answer, Session, Token, Unavailable, decoded, timed_out
from ppaflow.rules.series import SeriesTable
from ppaflow.settings import LaunchpadSettings

READ_TRIES = 4
SHARE_SECONDS = 1.0
DOWNLOAD_TIMEOUTS = 4
"""A whole file may take this many times as long as an answer of the API."""
SERIES_LIFETIME = timedelta(hours=1)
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


class Client:
    """Paths are under the API's root, and no link in an answer is followed with a token.

    A `lane` is a queue in the limiter: usually the archive that the request is about.
    """

    def __init__(self, settings: LaunchpadSettings, http: aiohttp.ClientSession, clock: Clock) -> None:
        self.root = f"{settings.launchpad_url}devel"
        self.http = http
        self.clock = clock
        self.apt = AptIndexes(settings.apt_url, http)
        self._timeout = settings.launchpad_timeout
        self._limiter = Limiter(settings.launchpad_concurrency)
        self._threads = ThreadPoolExecutor(settings.launchpad_concurrency, "launchpad")
        self._idle: list[Session] = []
        self._busy: set[Session] = set()
        self._reads: dict[tuple[Token, str], tuple[float, asyncio.Task[Answer]]] = {}
        self._series: tuple[datetime, SeriesTable] | None = None

    @classmethod
    @asynccontextmanager
    async def connect(cls, settings: LaunchpadSettings, clock: Clock = utc_now) -> AsyncIterator[Self]:
        seconds = settings.launchpad_timeout
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=settings.launchpad_concurrency),
            timeout=aiohttp.ClientTimeout(total=DOWNLOAD_TIMEOUTS * seconds, sock_read=seconds),
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=True,
        ) as http:
            client = cls(settings, http, clock)
            try:
                yield client
            finally:
                for _, read in client._reads.values():
                    read.cancel()
                client._threads.shutdown(wait=False, cancel_futures=True)
                for session in (*client._idle, *client._busy):
                    session.abort()

    async def get(
        self, token: Token, lane: str, path: str, arguments: Mapping[str, object], since: float | None = None
    ) -> Answer:
        """May share an equal request that was made after the monotonic time `since`."""
        query = encode(arguments)
        key = (token, f"{path}?{query}".rstrip("?"))
        shared = self._reads.get(key)
        if shared is None or since is None or shared[0] < since:
            read = asyncio.create_task(self._read(token, lane, key[1], str(arguments.get("ws.op", "load"))))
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
            answer = await self.get(ANONYMOUS, "series", "/ubuntu/series", {"ws.size": 300}, since)
            table = parsed(lambda page: SeriesTable(map(parse_series, page["entries"])), answer.body)
            self._series = self.clock(), table
        return self._series[1]

    def _expire(self, key: tuple[Token, str], read: asyncio.Task[Answer]) -> None:
        def forget() -> None:
            if key in self._reads and self._reads[key][1] is read:
                del self._reads[key]

        if read.cancelled() or read.exception():
            forget()
        else:
            asyncio.get_running_loop().call_later(SHARE_SECONDS, forget)

    async def _read(self, token: Token, lane: str, path: str, operation: str) -> Answer:
        for _ in range(READ_TRIES - 1):
            try:
                return await self._send(token, lane, operation, "GET", path, None)
            except Unavailable as error:
                if error.timed_out:
                    raise
        return await self._send(token, lane, operation, "GET", path, None)

    async def _send(self, token: Token, lane: str, operation: str, method: str, path: str, body: str | None) -> Answer:
        async with self._limiter.slot(lane):
            try:
                with DURATION.time():
                    answer = decoded(await self._call(token, method, path, body), method)
            except Problem as problem:
                REQUESTS.labels(operation, problem.reason).inc()
                if isinstance(problem, Unavailable):
                    self._limiter.failed(lane, problem.status == 429, problem.retry_after)
                raise
        REQUESTS.labels(operation, "OK").inc()
        self._limiter.succeeded(lane)
        return answer

    async def _call(self, token: Token, method: str, path: str, body: str | None) -> Answer:
        # The session that was used last is the likeliest to have its connection still open.
        session = self._idle.pop() if self._idle else Session(self._timeout)
        self._busy.add(session)
        call = self._threads.submit(session.send, token, method, self.root + path, body)
        try:
            # A socket's timeout alone would let an answer that trickles in hold its slot for ever.
            return await asyncio.wait_for(asyncio.wrap_future(call), self._timeout)
        except TimeoutError:
            raise timed_out() from None
        finally:
            self._busy.remove(session)
            if call.done():
                self._idle.append(session)
            else:
                session.abort()
