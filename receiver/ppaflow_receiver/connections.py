"""Bounds on what senders can hold before they have shown a signature: connections, bytes and time.

When room runs out, the connection that has waited longest goes. Refusing the newest instead would let anybody shut
Launchpad out by holding connections open; Launchpad sends its whole request at once, so it is never the oldest.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from http import HTTPStatus

from aiohttp import web

from ppaflow_receiver.answers import Answer, Refusal
from ppaflow_receiver.settings import MAX_UNVERIFIED_BYTES, ReceiverSettings

# Longer than proxies keep an idle connection, so that none sends a delivery into one that is closing.
IDLE_SECONDS = 95
# Closing with data unread resets the connection, and the sender might never see its answer.
LINGER_SECONDS = 2

Handler = Callable[[web.BaseRequest, "Connection"], Awaitable[web.Response]]


class Server(web.Server):
    def __init__(self, handler: Handler, settings: ReceiverSettings) -> None:
        super().__init__(self._serve)
        self.settings = settings
        self._handler = handler
        self._unverified: OrderedDict[Connection, int] = OrderedDict()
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
        while (
            len(self._unverified) > self.settings.receiver_connections or self._unverified_bytes > MAX_UNVERIFIED_BYTES
        ):
            oldest = next(iter(self._unverified))
            oldest.cut(Refusal("Overloaded", "Too many requests are unfinished, and this was the slowest."))

    def release(self, connection: "Connection") -> None:
        self._unverified_bytes -= self._unverified.pop(connection, 0)

    async def _serve(self, request: web.BaseRequest) -> web.Response:
        connection = request.protocol
        assert isinstance(connection, Connection)
        self.in_flight += 1
        self._idle.clear()
        connection.begin(request)
        try:
            response = await self._handler(request, connection)
        finally:
            connection.end()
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
            max_headers=64,
        )
        self._server = server
        self._request: web.BaseRequest | None = None
        self._header_timer: asyncio.TimerHandle | None = None
        self._has_sent = False
        self._verified = False
        self.refused = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._await_headers()
        self._server.charge(self, 0)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._stop_timer()
        self._server.release(self)
        super().connection_lost(exc)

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
        super().data_received(data)

    def begin(self, request: web.BaseRequest) -> None:
        self._request = request
        self._stop_timer()

    def trust(self) -> None:
        """The signature is right, so this request is no longer dropped to make room."""
        self._verified = True
        self._server.release(self)

    def end(self) -> None:
        """Only a verified sender keeps its connection, or pipelined requests could pile up uncharged."""
        self.refused = not self._verified
        self._request = None
        self._has_sent = self._verified = False
        self._server.release(self)
        if self.transport:
            self._server.charge(self, 0)

    def cut(self, refusal: Refusal) -> None:
        """Answers and closes at once, however much of the request has arrived."""
        self._server.release(self)
        self._stop_timer()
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
