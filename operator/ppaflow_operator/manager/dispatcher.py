"""Gives each subscription a controller, and each change to its controller."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Self

from ppaflow.api.base import Json, Resource
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.clock import Clock, utc_now
from ppaflow.base.errors import Problem
from ppaflow.base.memo import clear_memos
from ppaflow.base.names import NOT_DONE, SUBSCRIPTION_LABEL
from ppaflow.kube import JOBS, Kube
from ppaflow.launchpad.client import Client
from ppaflow_operator.destinations import Destinations
from ppaflow_operator.engine.queue import BURST
from ppaflow_operator.kube_events import KubeEvents
from ppaflow_operator.manager.orphans import Orphans
from ppaflow_operator.services import Services
from ppaflow_operator.settings import OperatorSettings
from ppaflow_operator.subscription.controller import Controller
from ppaflow_operator.webhook.routes import RouteTable

SWEEP_SPACING = timedelta(milliseconds=100)
"""After a restart, subscriptions list their records and sweep one by one, so that no delivery queues behind them."""
LOOK_EVERY = 5.0
CLEAR_MEMOS_EVERY = 300.0
INDEX_PATIENCE: float | None = 0.3
"""Seconds for which a pass waits for an apt index."""


class Dispatcher:
    """Use it in a `task_scope`. Any two writes may have a crash between them, so work can simply be dropped."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self.routes = RouteTable(services.kube, services.settings.namespace)
        self.controllers: dict[tuple[str, str], Controller] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._next_sweep = services.clock()

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: OperatorSettings, kube: Kube, clock: Clock = utc_now) -> AsyncIterator[Self]:
        async with Client.connect(settings, clock, INDEX_PATIENCE) as launchpad:
            destinations = Destinations(kube, settings.scopes, clock)
            events = KubeEvents(kube, clock)
            yield cls(Services(settings, kube, launchpad, events, clock, destinations))
            with suppress(TimeoutError):
                async with asyncio.timeout(0.3):
                    await events.flush()

    def loops(self) -> list[Coroutine[object, object, None]]:
        """To be run side by side. None of them returns."""
        orphans = Orphans(self.services, self.routes, self.controllers, self.controller)
        return [self.services.events.run(), orphans.run(), self._look_for_deliveries(), _keep_clearing_memos()]

    async def _look_for_deliveries(self) -> None:
        """A watch may be silent for a minute before kopf finds its connection dead."""
        kube, events = self.services.kube, PackageUploadEvent.resource
        while True:
            for namespace in self.services.settings.scopes:
                # Listing a burst again would only slow it down.
                busy = ",".join(
                    {
                        controller.name
                        for controller in self.controllers.values()
                        if len(controller.inbox.deliveries) > BURST
                    }
                )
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
        if not gone or (meta["namespace"], name) in self.controllers:
            self.controller(meta["namespace"], name).inbox.put(resource, body, gone)

    def controller(self, namespace: str, name: str) -> Controller:
        if controller := self.controllers.get((namespace, name)):
            return controller
        self._next_sweep = max(self._next_sweep + SWEEP_SPACING, self.services.clock())
        controller = self.controllers[namespace, name] = Controller(
            self.services, self.routes, namespace, name, self._next_sweep
        )
        self._tasks.add(task := asyncio.create_task(self._work(controller)))
        task.add_done_callback(self._tasks.discard)
        return controller

    async def _work(self, controller: Controller) -> None:
        await controller.run()
        del self.controllers[controller.namespace, controller.name]


async def _keep_clearing_memos() -> None:
    """The caches have room for the longest history, and would take weeks to fill it with versions that are gone."""
    while True:
        await asyncio.sleep(CLEAR_MEMOS_EVERY)
        clear_memos()
