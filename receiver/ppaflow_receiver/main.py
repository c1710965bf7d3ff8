"""`ppaflow receiver`: starting and stopping."""

import asyncio
import signal

import structlog
import uvloop
from aiohttp import web
from prometheus_client import Gauge

from ppaflow.base.errors import Stall
from ppaflow.base.health import listen, serve_health
from ppaflow.base.logs import configure_logs
from ppaflow.base.settings import load_settings
from ppaflow.kube import Kube
from ppaflow_receiver.connections import Server
from ppaflow_receiver.hooks import Hooks
from ppaflow_receiver.journal import Journal
from ppaflow_receiver.preflight import report_what_is_missing
from ppaflow_receiver.settings import ReceiverSettings
from ppaflow_receiver.table import RouteTable
from ppaflow_receiver.turns import Turns

_in_flight = Gauge("ppaflow_deliveries_in_flight", "Requests that are being read or stored.")
_routes = Gauge("ppaflow_routes", "Subscriptions that the receiver takes deliveries for.")
_ready = Gauge("ppaflow_receiver_ready", "1 while the receiver has its routes and takes deliveries.")
log = structlog.get_logger()


def run(port: int, metrics_port: int) -> None:
    configure_logs("info")
    try:
        settings = load_settings(ReceiverSettings).within_file_limit()
        configure_logs(settings.log_level)
        uvloop.run(_serve(settings, port, metrics_port))
    except Stall as stall:
        log.error("The receiver cannot start", reason=stall.reason, message=stall.message)
        raise SystemExit(1) from None
    except Exception:
        # Left to the command line's own handler, a traceback may show local variables, and so secrets.
        log.exception("The receiver failed")
        raise SystemExit(1) from None


async def _serve(settings: ReceiverSettings, port: int, metrics_port: int) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async with Kube.connect(timeout=settings.receiver_write_timeout) as kube:
        table = RouteTable(kube, settings.namespace)
        journal = Journal(kube, Turns(settings.receiver_queue), settings.receiver_write_timeout)
        server = Server(Hooks(table, journal, settings.receiver_read_timeout).handle, settings)
        _in_flight.set_function(lambda: server.in_flight)
        _routes.set_function(table.usable)
        runner = web.ServerRunner(server, shutdown_timeout=1)

        def is_ready() -> bool:
            return table.loaded and not stop.is_set()

        _ready.set_function(is_ready)
        async with serve_health(metrics_port, is_ready):
            await listen(runner, port)
            log.info("The receiver is listening", port=port, metrics_port=metrics_port, namespace=settings.namespace)
            # If one of these fails the process ends, rather than go on with routes that nothing updates.
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(table.follow()), group.create_task(report_what_is_missing(kube, table))]
                await stop.wait()
                await _shut_down(runner, server)
                for task in tasks:
                    task.cancel()


async def _shut_down(runner: web.ServerRunner, server: Server) -> None:
    log.info("The receiver is stopping", in_flight=server.in_flight)
    for site in runner.sites:
        await site.stop()
    await server.drain()
    await runner.cleanup()
