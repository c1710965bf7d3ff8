"""Bounds on what senders can hold before they have shown a signature: connections, bytes and time.

When connections run out, the one that has waited longest goes, and when bytes do, the one that has sent most. Refusing
the newest instead would let anybody shut Launchpad out by holding connections open. Launchpad sends a small request,
all at once, so it is neither.
"""

import asyncio
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from operator import itemgetter

from aiohttp import StreamReader, web

from ppaflow_receiver.answers import Answer, Refusal
from ppaflow_receiver.intake import Intake
from ppaflow_receiver.settings import MAX_UNVERIFIED_BYTES, ReceiverSettings

# Longer than proxies keep an idle connection, so that none sends a delivery into one that is closing.
IDLE_SECONDS = 95
# Closing with data unread resets the connection, and the sender might never see its answer.
LINGER_SECONDS = 2
MAX_HEADERS = 64
# About what the objects of a parsed header take, however short it is.
HEADER_BYTES = 256

Handler = Callable[[web.BaseRequest, "Connection"], Awaitable[web.Response]]


class Server(web.Server):
    def __init__(self, handler: Handler, settings: ReceiverSettings) -> None:
        super().__init__(self._serve)
        self.settings = settings
        self.intake = Intake()
        self._handler = handler
        self._unverified: dict[Connection, int] = {}
        self._unverified_bytes = 0
        self._closing = False
        self._idle = asyncio.Event()
        self._idle.set()
        self.in_flight = 0

    def __call__(self) -> "Connection":
        return Connection(self)

    async def drain(self) -> None:
        """Waits for the requests in flight. aiohttp's own shutdown would stop reading their bodies."""
        self._closing = True
        await self._idle.wait()

    def charge(self, connection: "Connection", size: int) -> None:
        self._unverified[connection] = self._unverified.get(connection, 0) + size
        self._unverified_bytes += size
        while len(self._unverified) > self.settings.receiver_connections:
            oldest = next(iter(self._unverified))
            oldest.cut(Refusal("Overloaded", "Too many requests are unfinished, and this was the slowest."))
        while self._unverified_bytes > MAX_UNVERIFIED_BYTES:
            largest, _ = max(self._unverified.items(), key=itemgetter(1))
            largest.cut(Refusal("Overloaded", "Too many requests are unfinished, and this was the largest."))

    def release(self, connection: "Connection") -> None:
        self._unverified_bytes -= self._unverified.pop(connection, 0)

    async def _serve(self, request: web.BaseRequest) -> web.Response:
        connection = request.protocol
        assert isinstance(connection, Connection)
        if not connection.transport:
            # It was closed before its turn came, so there is nobody to read from or to answer.
            return web.Response(status=503)
        self.in_flight += 1
        self._idle.clear()
        connection.begin(request)
        try:
            response = await self._handler(request, connection)
        finally:
            connection.end(request)
            self.in_flight -= 1
            if not self.in_flight:
                self._idle.set()
        if self._closing or connection.refused:
            response.force_close()
        return response


class Connection(web.RequestHandler):
    def __init__(self, server: Server) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            auto_decompress=False,
            keepalive_timeout=IDLE_SECONDS,
            lingering_time=LINGER_SECONDS,
            max_headers=MAX_HEADERS,
        )
        self._server = server
        self._request: web.BaseRequest | None = None
        self._refused_body: StreamReader | None = None
        self._header_timer: asyncio.TimerHandle | None = None
        self._lines = 0
        self._has_sent = False
        self._verified = False
        self.refused = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._await_headers()
        self._server.charge(self, 0)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._let_go()
        super().connection_lost(exc)
        if self._refused_body:
            # Or aiohttp would hold the request while it lingers for the rest.
            self._refused_body.feed_eof()
            self._refused_body = None

    def data_received(self, data: bytes) -> None:
        if self.refused:
            return
        if data and not self._verified:
            if not (self._has_sent or self._request):
                # A proxy's connection may have been idle for long, but its request is new.
                self._server.release(self)
                self._await_headers()
            self._has_sent = True
            self._server.charge(self, len(data))
        if self.transport:
            self._server.intake.feed(self._parse, data)

    def _parse(self, data: bytes) -> None:
        if not self._verified and (lines := min(data.count(b"\n"), MAX_HEADERS - self._lines)):
            self._lines += lines
            self._server.charge(self, lines * HEADER_BYTES)
        super().data_received(data)

    def begin(self, request: web.BaseRequest) -> None:
        self._request = request
        self._stop_timer()

    def trust(self) -> None:
        """The signature is right, so this request is no longer dropped to make room."""
        self._verified = True
        self._server.release(self)

    def end(self, request: web.BaseRequest) -> None:
        """Only a verified sender keeps its connection, or pipelined requests could pile up uncharged."""
        if error := request.content.exception():
            # Through it the request holds itself, and its bytes would wait for a full garbage collection.
            error.__traceback__ = None
        self.refused = not self._verified
        self._request = None
        self._lines = 0
        self._has_sent = self._verified = False
        if self.transport:
            self._refused_body = request.content if self.refused else None
            self._server.charge(self, 0)

    def cut(self, refusal: Refusal) -> None:
        """Answers and closes at once, however much of the request has arrived."""
        self._let_go()
        if self.transport and (self._has_sent or self._request):
            self.transport.write(_raw(refusal.answer))
            if self._request:
                self._request.content.set_exception(refusal)
            else:
                refusal.answer.record(peer=self.peer)
        if self.transport and self.transport.get_write_buffer_size():
            # Closing would wait for ever for a sender that does not read.
            self.transport.abort()
        self.force_close()

    @property
    def peer(self) -> str | None:
        return str(self.peername[0]) if self.peername else None

    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        if status != 400:
            return super().handle_error(request, status, exc, message)
        # aiohttp would log a traceback, and quote the request in it.
        self._stop_timer()
        answer = Answer.of("BadHeader", "The request is not valid HTTP, or its headers are too long or too many.")
        answer.record(peer=self.peer)
        response = answer.response()
        response.force_close()
        return response

    def _let_go(self) -> None:
        self._stop_timer()
        self._server.release(self)
        self._server.intake.drop(self._parse)

    def _await_headers(self) -> None:
        if not self._header_timer:
            seconds = self._server.settings.receiver_read_timeout
            self._header_timer = asyncio.get_running_loop().call_later(seconds, self._time_out, seconds)

    def _time_out(self, seconds: float) -> None:
        self.cut(Refusal("BodyTimeout", f"The headers did not arrive within {seconds:g} s."))

    def _stop_timer(self) -> None:
        if self._header_timer:
            self._header_timer.cancel()
            self._header_timer = None


def _raw(answer: Answer) -> bytes:
    body = answer.text.encode()
    status = f"HTTP/1.1 {answer.code} {HTTPStatus(answer.code).phrase}"
    headers = f"Content-Type: text/plain; charset=utf-8\r\nContent-Length: {len(body)}\r\nConnection: close"
    return f"{status}\r\n{headers}\r\n\r\n".encode() + body
