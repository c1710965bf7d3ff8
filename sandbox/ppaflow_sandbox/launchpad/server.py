"""Puts the simulator together and serves it."""

from email.utils import format_datetime

from aiohttp import web

from . import controls, downloads
from .api import handler
from .login import Login
from .simulator import SIMULATOR, Simulator
from .traffic import count_and_disturb
from .world.state import Clock, system_clock

MAX_BODY_BYTES = 256 * 1024 * 1024  # years of history fit in one bulk control


def create_app(clock: Clock = system_clock) -> web.Application:
    """`clock` returns an aware datetime. It dates every row and every response."""
    simulator = Simulator(clock)

    async def set_date(request: web.Request, response: web.StreamResponse) -> None:
        response.headers["Date"] = format_datetime(simulator.world.now(), usegmt=True)

    async def stop_deliveries(app: web.Application) -> None:
        await simulator.courier.close()

    app = web.Application(middlewares=[count_and_disturb], client_max_size=MAX_BODY_BYTES)
    app[SIMULATOR] = simulator
    app.add_routes([*handler.routes, *controls.routes, *downloads.routes, *Login().routes()])
    app.on_response_prepare.append(set_date)
    app.on_cleanup.append(stop_deliveries)
    return app


def run(host: str, port: int) -> None:
    def announce(_: object) -> None:
        print(f"Launchpad simulator at http://{host}:{port}: API /devel/, apt /ppa/, controls /_sim/", flush=True)

    try:
        web.run_app(create_app(), host=host, port=port, access_log=None, shutdown_timeout=1, print=announce)
    except OSError as error:
        raise SystemExit(
            f"Cannot serve on port {port} of {host}: {error.strerror}. Choose another with --port."
        ) from error
