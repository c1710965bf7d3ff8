"""Gives each subscription a worker, and each change to its worker."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Self

from ppaflow.api.base import Json, Resource
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.subscription import PPASubscription
from ppaflow.clock import Clock, utc_now
from ppaflow.errors import Problem
from ppaflow.kube import JOBS, Kube
from ppaflow.launchpad.client import Client
from ppaflow.names import NOT_DONE, SUBSCRIPTION_LABEL
from ppaflow_operator.announcer import Announcer
from ppaflow_operator.inbox import BURST
from ppaflow_operator.janitor import Janitor
from ppaflow_operator.route_table import RouteTable
from ppaflow_operator.services import Services
from ppaflow_operator.settings import OperatorSettings
from ppaflow_operator.worker import Worker

SWEEP_SPACING = timedelta(milliseconds=100)
"""After a restart, subscriptions list their records and sweep one by one, so that no delivery queues behind them."""
LOOK_EVERY = 5.0


class Dispatcher:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.workers: dict[tuple[str, str], Worker] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._next_sweep = services.clock()
        self._closed = False

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: OperatorSettings, kube: Kube, clock: Clock = utc_now) -> AsyncIterator[Self]:
        async with Client.connect(settings, clock) as launchpad:
            routes, announcer = RouteTable(kube, settings.namespace), Announcer(kube, clock)
            dispatcher = cls(Services(settings, kube, launchpad, routes, announcer, clock))
            try:
                yield dispatcher
            finally:
                await dispatcher._close()

    async def run(self) -> None:
        janitor = Janitor(self.services, self.workers, self.worker)
        async with asyncio.TaskGroup() as group:
            group.create_task(self.services.announcer.run())
            group.create_task(janitor.run())
            group.create_task(self._look_for_deliveries())

    async def _look_for_deliveries(self) -> None:
        """A watch may be silent for a minute: while kopf lists a long journal, or before it finds a connection dead."""
        kube, events = self.services.kube, PackageUploadEvent.resource
        while True:
            for namespace in self.services.settings.scopes:
                # Listing a burst again would only slow it down.
                busy = ",".join({worker.name for worker in self.workers.values() if len(worker.inbox.events) > BURST})
                selector = f"{NOT_DONE},{SUBSCRIPTION_LABEL} notin ({busy})" if busy else NOT_DONE
                with suppress(Problem):
                    for body in await kube.cached(events, namespace, labelSelector=selector):
                        self.notice(events, body)
            await asyncio.sleep(LOOK_EVERY)

    def notice(self, resource: Resource, body: Json, gone: bool = False) -> None:
        """`gone`: it was deleted, or it is done and so has left the watch."""
        meta = body["metadata"]
        if resource == PPASubscription.resource:
            name = meta["name"]
        else:
            name = meta["labels"][SUBSCRIPTION_LABEL] if resource == JOBS else body["spec"]["subscription"]
        if not gone or (meta["namespace"], name) in self.workers:
            self.worker(meta["namespace"], name).inbox.put(resource, body, gone)

    def worker(self, namespace: str, name: str) -> Worker:
        if worker := self.workers.get((namespace, name)):
            return worker
        self._next_sweep = max(self._next_sweep + SWEEP_SPACING, self.services.clock())
        worker = self.workers[namespace, name] = Worker(self.services, namespace, name, self._next_sweep)
        if not self._closed:
            task = asyncio.create_task(self._work(worker))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return worker

    async def _work(self, worker: Worker) -> None:
        await worker.run()
        del self.workers[worker.namespace, worker.name]

    async def _close(self) -> None:
        """Any two writes may have a crash between them, so work can simply be dropped."""
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(self.services.announcer.flush(), 0.3)
