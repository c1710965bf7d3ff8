"""`ppaflow operator`: starting, taking turns with a standby, and stopping."""

import asyncio
import gc
import signal
import socket
from collections.abc import Coroutine

import structlog
import uvloop
from prometheus_client import REGISTRY

from ppaflow.errors import Retry, Stall
from ppaflow.health import serve_health
from ppaflow.kube import Kube
from ppaflow.logs import configure_logs
from ppaflow.names import digest
from ppaflow.settings import load_settings
from ppaflow_operator import preflight
from ppaflow_operator.dispatcher import Dispatcher
from ppaflow_operator.gauges import Gauges
from ppaflow_operator.lease import Lease
from ppaflow_operator.metrics import ACTIVE
from ppaflow_operator.settings import OperatorSettings
from ppaflow_operator.watches import watch

log = structlog.get_logger()


def run(metrics_port: int) -> None:
    configure_logs("info")
    try:
        settings = load_settings(OperatorSettings)
        configure_logs(settings.log_level)
        # A burst makes many small objects and few cycles, and the default threshold walks them all again and again.
        gc.freeze()
        gc.set_threshold(20_000)
        uvloop.run(_Operator(settings, metrics_port).serve())
    except Stall as stall:
        log.error("The operator cannot run", reason=stall.reason, message=stall.message)
        raise SystemExit(1) from None


class _Operator:
    def __init__(self, settings: OperatorSettings, metrics_port: int) -> None:
        self.settings = settings
        self.metrics_port = metrics_port
        self.stopping = asyncio.Event()
        self.checked = False

    def take_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.stopping.set)

    async def serve(self) -> None:
        self.take_signals()
        namespaces = sorted(self.settings.watch_namespaces)
        name = f"ppaflow-operator-{digest(*namespaces, length=8)}" if namespaces else "ppaflow-operator"
        async with Kube.connect() as kube, serve_health(self.metrics_port, lambda: self.checked):
            # No two live processes share a host and a port, so a restarted one takes its own Lease back at once.
            lease = Lease(kube, self.settings.namespace, name, f"{socket.gethostname()}:{self.metrics_port}")
            while not self.stopping.is_set():
                await _first_of(self.stopping.wait(), self.campaign(kube, lease))
                if not self.stopping.is_set():
                    await self.lead(kube, lease)

    async def campaign(self, kube: Kube, lease: Lease) -> None:
        while True:
            try:
                await preflight.check(kube, self.settings)
                break
            except Retry as problem:
                log.warning("Waiting for the API server", message=problem.message)
                await asyncio.sleep(1)
        self.checked = True
        await lease.acquire()

    async def lead(self, kube: Kube, lease: Lease) -> None:
        """Until it is told to stop, loses the Lease or its watches fail. Nothing is kept for the next turn."""
        log.info("This operator is the active one")
        stop_watching = asyncio.Event()
        async with Dispatcher.open(self.settings, kube) as dispatcher:
            gauges = Gauges(dispatcher.workers)
            REGISTRY.register(gauges)
            ACTIVE.set(1)
            watching = asyncio.create_task(watch(dispatcher, stop_watching, self.take_signals))
            try:
                await _first_of(self.stopping.wait(), lease.hold(), dispatcher.run(), asyncio.wait([watching]))
            finally:
                ACTIVE.set(0)
                REGISTRY.unregister(gauges)
        if self.stopping.is_set():
            await lease.release()
        stop_watching.set()
        (failure,) = await asyncio.gather(watching, return_exceptions=True)
        log.info("This operator is no longer active", cause=type(failure).__name__ if failure else None)


async def _first_of(*calls: Coroutine[object, object, object]) -> None:
    tasks = [asyncio.create_task(call) for call in calls]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    await asyncio.gather(*pending, return_exceptions=True)
    for task in done:
        task.result()
