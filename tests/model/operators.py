"""An operator process in miniature: the real controller, with the change log in place of kopf."""

import asyncio
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from functools import partial

import orjson

from model.wire import LAUNCHPAD, Wire
from ppaflow.api.run import StageRun
from ppaflow.base.errors import Problem
from ppaflow.base.names import DONE_LABEL
from ppaflow_operator.manager.dispatcher import Dispatcher
from ppaflow_operator.manager.watches import RUNS_FOR_PEOPLE, SELECTORS
from ppaflow_operator.subscription.controller import Controller

REVISION = "model/revision"
MAX_PASSES = 60


class Operator:
    def __init__(self, world):
        self._world = world
        self._exit = AsyncExitStack()
        self._position = len(world.changes.log)
        self._watched = set()
        self._task = None
        self._clock_lag = timedelta()
        self.wire = Wire(world.kube.client, world.changes, meets_lasting=True)
        self.revision = len(world.revisions.specs) - 1
        """The subscription's revision in its last complete pass."""

    async def start(self):
        world = self._world
        opening = Dispatcher.open(world.settings, self.wire, lambda: world.clock() - self._clock_lag)
        dispatcher = await self._exit.enter_async_context(opening)
        services = dispatcher.services
        services.launchpad.post = partial(self._post, services.launchpad.post)
        self.worker = Controller(services, dispatcher.routes, world.namespace, world.name, world.clock())
        for resource in SELECTORS:
            for body in world.changes.of(resource):
                self._show(resource, body, deleted=False)
        return self

    async def _post(self, post, token, lane, path, operation, **arguments):
        async with self.wire.turn("POST", LAUNCHPAD):
            with self._world.writes.judging(self.wire, path, operation, arguments):
                return await post(token, lane, path, operation, **arguments)

    @property
    def is_paused(self):
        return self.wire.stopped.is_set()

    async def work(self, fault=None, watch_lag=0, clock_lag=timedelta()):
        """Resumes it if it is paused, and makes passes until it is idle or the fault stops it."""
        self.wire.fault = fault
        self.wire.stopped.clear()
        self.wire.resumed.set()
        self._task = self._task or asyncio.create_task(self._until_idle(watch_lag, clock_lag))
        stopped = asyncio.create_task(self.wire.stopped.wait())
        await asyncio.wait([self._task, stopped], return_when=asyncio.FIRST_COMPLETED)
        stopped.cancel()
        self.wire.fault = None
        if self._task.done():
            task, self._task = self._task, None
            task.result()

    async def kill(self):
        self.wire.is_dead = True
        if self._task:
            self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)
        await self.worker.drop_engine()
        # A killed process sends no last Events.
        self.worker.services.events._backlog.clear()
        await self._exit.aclose()

    async def _until_idle(self, watch_lag, clock_lag):
        inbox = self.worker.inbox
        self.wire.cache_lag = watch_lag
        self.wire.has_lagged |= bool(watch_lag)
        for _ in range(MAX_PASSES):
            self._watch(watch_lag)
            self.wire.began, self.wire.has_slept = len(self._world.ppa.states) - 1, False
            self.wire.began_at, self._clock_lag = self._world.clock(), clock_lag
            has_passed = await self._pass()
            self._clock_lag = timedelta()
            self._watch(watch_lag)
            if has_passed and not inbox.queue.changed.is_set() and not self._is_due():
                return
        assert watch_lag or clock_lag, f"The operator is still busy after {MAX_PASSES} passes."

    async def _pass(self):
        has_passed = False
        with suppress(Problem):
            await self.worker.step()
            has_passed = True
        while (engine := self.worker.engine) and engine.scope.tasks:
            await asyncio.wait(engine.scope.tasks)
            await asyncio.sleep(0)
        if has_passed and (subscription := self.worker.subscription):
            self.revision = int(subscription.metadata.labels[REVISION])
            self._world.acknowledge(self.revision)
        return has_passed

    def _is_due(self):
        worker = self.worker
        return worker.next_due() <= self._world.clock()

    def _watch(self, lag):
        log = self._world.changes.log
        for change in log[self._position : max(len(log) - lag, 0)]:
            self._show(*change)
            self._position += 1

    def _show(self, resource, body, deleted):
        """An object that stops matching a watch's selectors is shown once more, as gone."""
        body = orjson.loads(orjson.dumps(body))
        uid = body["metadata"]["uid"]
        if not deleted and _is_cancelled_while_running(resource, body):
            self.worker.inbox.put(resource, body)
        elif not deleted and _is_selected(resource, body):
            self._watched.add(uid)
            self.worker.inbox.put(resource, body)
        elif uid in self._watched:
            self._watched.remove(uid)
            self.worker.inbox.put(resource, body, gone=True)


def _is_cancelled_while_running(resource, body):
    """These have a watch of their own."""
    return resource == StageRun.resource and "cancellation" in body["spec"] and body["status"]["phase"] == "Running"


def _is_selected(resource, body):
    terms = RUNS_FOR_PEOPLE.split(",") if resource == StageRun.resource else ()
    unwanted = (term.removeprefix("status.").split("!=") for term in terms)
    is_done = DONE_LABEL in body["metadata"].get("labels", {})
    return not is_done and all(body.get("status", {}).get(field) != value for field, value in unwanted)
