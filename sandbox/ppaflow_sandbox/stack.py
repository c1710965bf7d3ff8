"""A whole ppaflow in one namespace: the real receiver and operator, facing a simulator."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Self

from ppaflow_sandbox.deliveries import Answer, Event, deliver
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.kube import Kube, Object
from ppaflow_sandbox.services import Operator, Receiver, Settings
from ppaflow_sandbox.simulator import Archive, Simulator
from ppaflow_sandbox.subscription import Subscription
from ppaflow_sandbox.waiting import eventually
from ppaflow_sandbox.web import pool
from ppaflow_sandbox.workspace import Workspace


class SimulatedSubscription(Subscription):
    """A subscription together with its simulated PPA and its webhook. Nothing is delivered until you say so."""

    def __init__(self, kube: Kube, name: str, ppa: Archive, receiver: Receiver) -> None:
        super().__init__(kube, name)
        self.ppa = ppa
        self.url = f"{receiver.url}/hooks/{kube.namespace}/{name}"
        self.secret = secrets.token_hex(16)

    def post(self, event: Event, delivery_id: str | None = None) -> Answer:
        """Make one signed attempt, and return whatever the receiver answered."""
        return deliver(self.url, event, self.secret, delivery_id=delivery_id)

    def deliver(self, events: Iterable[Event]) -> list[str]:
        """Post each event, insist that it is stored, and return the delivery ids."""
        answers = [self.post(event) for event in events]
        if refused := [answer for answer in answers if answer.status != 202]:
            raise SandboxError(f"The receiver did not store every delivery: {refused}")
        return [answer.delivery_id for answer in answers]

    def register_webhook(self) -> None:
        """From now on the simulator delivers by itself, subject to its faults."""
        self.ppa.control("webhook", url=self.url, secret=self.secret)

    def wait_routed(self) -> None:
        """Wait until the receiver knows the route. It asks with empty requests, which count as refused."""
        eventually(lambda: pool.request("POST", self.url).status not in (404, 503), what=f"the route {self.url}")


class Stack:
    """The operator watches only `kube`'s namespace, so any number of stacks can share a cluster."""

    def __init__(
        self, workspace: Workspace, kube: Kube, simulator: Simulator, settings: Settings | None = None
    ) -> None:
        self.workspace = workspace
        self.kube = kube
        self.namespace = kube.namespace
        self.simulator = simulator
        self.receiver = Receiver(workspace, kube, {**simulator.settings, **(settings or {})})
        self.settings = {
            "PPAFLOW_WATCH_NAMESPACES": kube.namespace,
            "PPAFLOW_NOTIFY_ALLOW": "127.0.0.1/32",
            "PPAFLOW_PUBLIC_URL": self.receiver.url,
            **simulator.settings,
            **(settings or {}),
        }
        self.operator = self.new_operator("operator")

    def new_operator(self, name: str) -> Operator:
        """A further operator with the same settings, not yet started."""
        return Operator(self.workspace, self.kube, self.settings, name)

    def start(self) -> Self:
        for service in (self.operator, self.receiver):
            service.start(wait=False)
        for service in (self.operator, self.receiver):
            service.wait_ready()
        return self

    def subscribe(
        self, name: str, stages: Sequence[Object], *, wait: bool = True, **spec: object
    ) -> SimulatedSubscription:
        """Subscribe, Live and with a webhook Secret, to `ppa:<namespace>/<name>`.

        Keywords replace fields of the spec, and None removes one: `webhook=None` works by polling alone.
        """
        archive = str(spec.get("archive", f"ppa:{self.namespace}/{name}"))
        subscription = SimulatedSubscription(self.kube, name, self.simulator.archive(archive), self.receiver)
        webhook = {"secretRef": {"name": f"{name}-webhook", "key": "secret"}}
        if "webhook" not in spec:
            self.create_secret(f"{name}-webhook", secret=subscription.secret)
        spec = {"archive": archive, "mode": "Live", "webhook": webhook, "stages": list(stages), **spec}
        subscription.create({field: value for field, value in spec.items() if value is not None})
        if wait:
            subscription.wait_ready()
            if spec["webhook"]:
                subscription.wait_routed()
        return subscription

    def create_secret(self, name: str, /, **values: str) -> None:
        self.kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values})
