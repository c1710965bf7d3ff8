"""The board on loopback. A page asks every second whether it has changed, which costs the cluster nothing."""

import asyncio
import errno
import gc
import os
import secrets
import signal
import socket

from aiohttp import web
from aiohttp.typedefs import Handler

from ppaflow_cli.cluster import access
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.commands.board.mirror import Mirror
from ppaflow_cli.commands.board.pages import ASSETS, POLICY, Pages, compile_templates
from ppaflow_cli.output import Screen
from ppaflow_cli.running import Exit, Stop

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Cache-Control": "private, no-cache",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


async def serve(where: Where, port: int) -> Exit:
    with _listener(port) as listener:
        async with access.connect(where) as cluster:
            mirror = Mirror(cluster)
            if where.subscription:
                await cluster.subscriptions()
            series = asyncio.create_task(mirror.follow_series())
            # The records are very many objects and no garbage, which the collector would go through again and again.
            gc.disable()
            await asyncio.gather(mirror.load(), asyncio.to_thread(compile_templates))
            app = create_app(mirror)
            gc.freeze()
            gc.enable()
            runner = web.AppRunner(app, access_log=None)
            await runner.setup()
            await web.SockSite(runner, listener).start()
            stopped = asyncio.Event()
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stopped.set)
            Screen().verbatim(f"The board is at http://{LOOPBACK}:{listener.getsockname()[1]}/ (Ctrl-C ends it).")
            tasks = (series, asyncio.create_task(mirror.follow()), asyncio.create_task(stopped.wait()))
            ended, others = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in others:
                task.cancel()
            # A watch that has crashed must not leave a page that looks current.
            ended.pop().result()
    return Exit.OK


def _listener(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or errno.EIO)
        raise Stop(f"Cannot listen on port {port}: {cause}. Give another --port, or 0 for any.") from None


def create_app(mirror: Mirror) -> web.Application:
    pages, start = Pages(mirror, is_live=True), secrets.token_hex(4)
    # So that the address, once it is printed, opens at once.
    pages.index()

    async def page(request: web.Request) -> web.Response:
        tag = f'"{start}-{mirror.revision}"'
        if request.headers.get("If-None-Match") == tag:
            return web.Response(status=304, headers={"ETag": tag})
        name = request.match_info.get("name")
        text = await pages.release(name) if name else pages.index()
        status = 200 if text else 404
        return web.Response(
            text=text or pages.missing(), status=status, content_type="text/html", headers={"ETag": tag}
        )

    app = web.Application(middlewares=[_check_host])
    app.on_response_prepare.append(_add_headers)
    app.add_routes([web.get(path, page) for path in ("/", "/index.html", "/releases/{name}.html")])
    app.router.add_static("/assets", ASSETS)
    return app


@web.middleware
async def _check_host(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site can point its own name at 127.0.0.1, and then read the page. Any port will do, for tunnels."""
    host = request.headers.get("Host", "").lower()
    name, _, port = host.rpartition(":")
    if (name if port.isdecimal() else host) not in (LOOPBACK, "localhost", "[::1]"):
        raise web.HTTPForbidden(text=f"The board answers only as {LOOPBACK} or localhost.\n")
    return await handler(request)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
