"""`ppaflow operator`: starting, taking turns with a standby, and stopping."""

import asyncio
import gc
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager

import structlog
import uvloop
from prometheus_client import REGISTRY

from ppaflow.base.errors import Problem, Retry, Stall
from ppaflow.base.health import serve_health
from ppaflow.base.logs import configure_logs
from ppaflow.base.names import digest
from ppaflow.base.settings import load_settings
from ppaflow.base.text import one_line
from ppaflow.kube import Kube
from ppaflow_operator.manager import preflight
from ppaflow_operator.manager.dispatcher import Dispatcher
from ppaflow_operator.manager.gauges import Gauges
from ppaflow_operator.manager.lease import Lease
from ppaflow_operator.manager.streams import streams
from ppaflow_operator.manager.tasks import first_of, task_scope
from ppaflow_operator.manager.watches import start_watches
from ppaflow_operator.metrics import ACTIVE
from ppaflow_operator.settings import OperatorSettings
from ppaflow_operator.webhook.url import SHORT_RETRY, is_retried_briefly

REST_AFTER_FAILURE = 3.0
"""Long enough for a standby to take the Lease."""
HEALTHY_TURN = 60.0
MOST_FAILED_TURNS = 4
log = structlog.get_logger()


def run(metrics_port: int) -> None:
    configure_logs("info")
    try:
        settings = load_settings(OperatorSettings)
        configure_logs(settings.log_level)
        if settings.public_url and is_retried_briefly(settings.public_url):
            log.warning(SHORT_RETRY, reason="ShortRetryWindow", setting="PPAFLOW_PUBLIC_URL")
        # kopf leaves a cycle behind for each object. With the modules set aside, collecting those is cheap.
        gc.freeze()
        # At Python's own pace, collecting takes a sixth of a burst and finds little.
        gc.set_threshold(10_000, 4, 4)
        uvloop.run(_Operator(settings, metrics_port).serve())
    except Stall as stall:
        log.error("The operator cannot run", reason=stall.reason, message=stall.message)
        raise SystemExit(1) from None


class _Operator:
    def __init__(self, settings: OperatorSettings, metrics_port: int) -> None:
        self.settings = settings
        self.metrics_port = metrics_port
        self.stopping = asyncio.Event()
        self.has_passed = False
        self.is_ready = False
        self.failed_turns = 0

    def take_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.stopping.set)

    async def serve(self) -> None:
        self.take_signals()
        namespaces = sorted(self.settings.watch_namespaces)
        name = f"ppaflow-operator-{digest(*namespaces, length=8)}" if namespaces else "ppaflow-operator"
        async with Kube.connect() as kube, serve_health(self.metrics_port, lambda: self.is_ready):
            # No two live processes share a host and a port, so a restarted one takes its own Lease back at once.
            lease = Lease(kube, self.settings.namespace, name, f"{socket.gethostname()}:{self.metrics_port}")
            while not self.stopping.is_set():
                await first_of(self.stopping.wait(), self.campaign(kube, lease))
                if not self.stopping.is_set():
                    await self.lead(kube, lease)
            # It may hold the Lease without having led: a claim was cut short, or it gave up in an outage.
            await lease.release()

    async def campaign(self, kube: Kube, lease: Lease) -> None:
        while True:
            try:
                await preflight.check(kube, self.settings)
                break
            except Problem as problem:
                # A restarting API server may deny a right or a CRD for a moment, so only the first check is fatal.
                if isinstance(problem, Stall) and not self.has_passed:
                    raise
                self.is_ready = self.is_ready and isinstance(problem, Retry)
                log.warning("Waiting for the API server", reason=problem.reason, message=problem.message)
                await asyncio.sleep(1)
        self.has_passed = self.is_ready = True
        await lease.acquire()

    async def lead(self, kube: Kube, lease: Lease) -> None:
        """Until it is told to stop, loses the Lease or its watches fail. Nothing is kept for the next turn."""
        log.info("This operator is the active one")
        began = time.monotonic()
        async with (
            Dispatcher.open(self.settings, kube) as dispatcher,
            AsyncExitStack() as sessions,
            task_scope() as tasks,
        ):
            tasks += (watches := await start_watches(dispatcher, sessions))
            # kopf has just replaced the signal handlers with its own, which would end only the watches.
            self.take_signals()
            calls = self.stopping.wait(), lease.hold(), *dispatcher.loops(), *streams(dispatcher)
            tasks += map(asyncio.create_task, calls)
            with _shown_as_active(dispatcher):
                ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in ended.difference(watches):
            task.result()
        failed = ended.intersection(watches)
        log.info("This operator is no longer active")
        if not failed or time.monotonic() - began > HEALTHY_TURN:
            self.failed_turns = 0
        if failed and not self.stopping.is_set():
            await lease.release()
            failure, *_ = await asyncio.gather(*failed, return_exceptions=True)
            await self.rest_after(failure)

    async def rest_after(self, failure: BaseException | None) -> None:
        """Each turn follows a check of the API server and our rights, so an outage cannot end many turns in a row."""
        self.failed_turns += 1
        message = f"The watches ended: {one_line(repr(failure))}"
        if self.failed_turns >= MOST_FAILED_TURNS:
            raise Stall("WatchFailed", message)
        log.error(message)
        await first_of(self.stopping.wait(), asyncio.sleep(REST_AFTER_FAILURE))


@contextmanager
def _shown_as_active(dispatcher: Dispatcher) -> Iterator[None]:
    gauges = Gauges(dispatcher.controllers)
    REGISTRY.register(gauges)
    ACTIVE.set(1)
    try:
        yield
    finally:
        ACTIVE.set(0)
        REGISTRY.unregister(gauges)
