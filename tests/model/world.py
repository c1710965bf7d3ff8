"""One subscription, its PPA, two operators and the people around them, all on one clock."""

import itertools
import json
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta

from aiohttp import web
from aiohttp.test_utils import TestServer

from harness.pipelines import CREDENTIALS
from model.causes import Causes
from model.launchpad_writes import LaunchpadWrites
from model.operators import REVISION, Operator
from model.ppa import ARCHIVE, Key, Ppa
from model.promises import Oracle, Start, context_of, key_of
from model.specs import Revisions
from model.wire import CREATED, Changes, Wire
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.clock import stamp
from ppaflow.base.names import SUBSCRIPTION_LABEL
from ppaflow.kube import JOBS, SECRETS, Kube, NotFound
from ppaflow.launchpad.payloads import journal_entry
from ppaflow.model.archive import Archive
from ppaflow_cli.cluster.access import Followed
from ppaflow_operator.settings import OperatorSettings
from ppaflow_receiver.answers import Refusal
from ppaflow_receiver.journal import Journal
from ppaflow_receiver.turns import Turns
from ppaflow_sandbox.launchpad.server import create_app
from ppaflow_sandbox.launchpad.simulator import SIMULATOR
from ppaflow_sandbox.services import launchpad_urls

_numbers = itertools.count(1)


class Clock:
    def __init__(self):
        self.now = datetime(2026, 6, 1, 12, tzinfo=UTC)

    def __call__(self):
        return self.now

    def tick(self, by=timedelta(seconds=2)):
        self.now += by


class World:
    def __init__(self, namespace):
        self.namespace = namespace
        self.name = f"model-{next(_numbers)}"
        self.clock = Clock()
        self.revisions = Revisions()
        self.changes = Changes(self._on_change)
        self.operators = {}
        self.deliveries = []
        """Every (ID, event) that Launchpad has made."""
        self._acknowledged = 0
        self._exit = AsyncExitStack()

    async def open(self):
        app = create_app(self.clock)
        app.router.add_post("/_sim/chat/room", self._on_notification)
        server = await self._exit.enter_async_context(TestServer(app))
        url = f"http://127.0.0.1:{server.port}"
        self.settings = OperatorSettings(namespace=self.namespace, **launchpad_urls(url), notify_allow="127.0.0.1/32")
        self.ppa = Ppa(app[SIMULATOR], self.clock)
        self.oracle = Oracle(self.ppa, self.revisions, self.clock)
        self.writes = LaunchpadWrites(self.oracle)
        self.causes = Causes(self.oracle)
        self.kube = Wire((await self._exit.enter_async_context(Kube.connect())).client, self.changes)
        await self.kube.delete(SECRETS, self.namespace, "model")
        secret = {
            "metadata": {"name": "model"},
            "stringData": {"url": f"{url}/_sim/chat/room", "credentials": CREDENTIALS},
        }
        await self.kube.create(SECRETS, self.namespace, secret)

    async def close(self):
        for index in list(self.operators):
            await self.kill(index)
        await self._exit.aclose()

    async def apply(self, spec):
        self.clock.tick()
        self.revisions.specs.append(spec)
        self._note_revisions()
        metadata = {"name": self.name, "labels": {REVISION: str(len(self.revisions.specs) - 1)}}
        body = {"metadata": metadata, "spec": spec.body()}
        try:
            await self.kube.patch(PPASubscription.resource, self.namespace, self.name, body)
        except NotFound:
            metadata["annotations"] = {CREATED: stamp(self.clock())}
            await self.kube.create(PPASubscription.resource, self.namespace, body)

    def acknowledge(self, revision):
        self._acknowledged = max(self._acknowledged, revision)
        self._note_revisions()

    def _note_revisions(self):
        oldest = min([self._acknowledged, *(each.revision for each in self.operators.values())])
        self.revisions.note(self.clock(), oldest)

    async def work(self, index=0, fault=None, **lags):
        self.clock.tick()
        self.ppa.take_stock()
        if index not in self.operators:
            self.operators[index] = await Operator(self).start()
        await self.operators[index].work(fault, **lags)
        if fault and fault.what == "crash":
            await self.kill(index)

    async def kill(self, index):
        if operator := self.operators.pop(index, None):
            await operator.kill()

    def announce(self, events):
        made = [(str(1000 * next(_numbers)), event) for event in events]
        self.deliveries += made
        return made

    async def deliver(self, delivery_id, event, fault=None):
        self.clock.tick()
        wire = Wire(self.kube.client, self.changes)
        wire.fault = fault
        entry = journal_entry(
            subscription=self.name,
            archive=Archive.parse(ARCHIVE),
            delivery_id=delivery_id,
            event_type=event["type"],
            body=json.dumps(event["payload"]).encode(),
            received_at=self.clock(),
        )
        with suppress(Refusal):
            await Journal(wire, Turns(1), write_timeout=60).store(self.namespace, entry)
            self.oracle.acknowledged.setdefault(delivery_id, self._first_stored(delivery_id) or self.clock())

    def _first_stored(self, name):
        bodies = (change.body for change in self.changes.log if change.body["metadata"]["name"] == name)
        return next((datetime.fromisoformat(body["spec"]["receivedAt"]) for body in bodies), None)

    async def followed(self):
        """The subscription as the `ppaflow` command sees it."""
        body = await self.kube.get(PPASubscription.resource, self.namespace, self.name)
        return Followed(self.kube, PPASubscription.model_validate(body))

    async def stored(self, kind):
        return await self.kube.list(kind.resource, self.namespace, labelSelector=f"{SUBSCRIPTION_LABEL}={self.name}")

    def _on_change(self, wire, resource, body):
        if resource == JOBS and not body["spec"]["suspend"]:
            context, uid = context_of(body), body["metadata"]["uid"]
            self._check_members(context)
            if context["cause"]:
                self.causes.on_start(context, uid)
            else:
                self.oracle.on_start(Start.of(context, uid, wire.began))
        elif resource == StageRun.resource:
            self.causes.on_run(body)
            if wire is not self.kube:
                self.writes.on_run(wire, body)
        elif resource == PackageUploadEvent.resource and body["spec"].get("status") == "REJECTED":
            spec = body["spec"]
            if "packageName" in spec:
                key = Key(spec["packageName"], spec["packageUpload"].rpartition("/")[2], "")
                self.oracle.rejections[key].add(datetime.fromisoformat(spec["receivedAt"]))

    def _check_members(self, context):
        """A release that the run lists and its Job was not told of would never get the stage."""
        runs = (run for run in self.changes.of(StageRun.resource) if run["metadata"]["name"] == context["run"])
        for run in runs:
            listed, told = ({key_of(each) for each in one.get("members", ())} for one in (run["status"], context))
            self.oracle.require(4, listed == told, f"{context['run']} lists {listed}, but its Job runs for {told}.")

    async def _on_notification(self, request):
        began = min(each.wire.began for each in self.operators.values())
        self.oracle.on_start(Start.of((await request.json())["data"], request.headers["Idempotency-Key"], began))
        return web.Response()
