"""The metrics port: /metrics, /healthz and /readyz."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import REGISTRY
from prometheus_client.aiohttp import make_aiohttp_handler

from ppaflow.base.errors import Stall


async def listen(runner: web.BaseRunner, port: int) -> None:
    await runner.setup()
    try:
        await web.TCPSite(runner, port=port, backlog=4096).start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise Stall("PortUnavailable", f"Cannot listen on port {port}: {cause}.") from None


@asynccontextmanager
async def serve_health(port: int, is_ready: Callable[[], bool]) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if is_ready() else web.Response(status=503, text="not ready\n")

    app = web.Application()
    app.add_routes(
        [web.get("/metrics", make_aiohttp_handler(REGISTRY)), web.get("/healthz", healthz), web.get("/readyz", readyz)]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    try:
        await listen(runner, port)
        yield
    finally:
        await runner.cleanup()
