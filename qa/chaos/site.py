"""What the run takes place on: a control plane of its own, the simulator, a receiver and two operators."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.services import Operator, Service
from ppaflow_sandbox.simulator import Archive, Simulator
from ppaflow_sandbox.stack import SimulatedSubscription, Stack
from ppaflow_sandbox.tokens import credentials_file
from qa.chaos.chat import Chat
from qa.chaos.pipeline import SLOTS, stages
from qa.chaos.starts import Starts

SUBSCRIPTIONS = 4
LIMITED = ("ppa0", "ppa1")
"""Those that have `maxConcurrentJobs`."""


@dataclass(frozen=True)
class Site:
    plane: ControlPlane
    stack: Stack
    operators: tuple[Operator, Operator]
    starts: Starts
    subscriptions: list[SimulatedSubscription]
    destinations: dict[str, Archive]
    """By subscription."""
    secrets: dict[str, str]
    """Each secret value, by what it is."""

    @property
    def services(self) -> list[Service]:
        return [self.stack.receiver, *self.operators]


@contextmanager
def open_site() -> Iterator[Site]:
    # With no controllers, the run itself ends Jobs and deletes them, and so sees every one that starts.
    starts = Starts()
    with ControlPlane(controllers=False) as plane, Chat(starts) as chat:
        simulator = Simulator(plane.workspace).start()
        kube = plane.create_namespace("chaos")
        stack = Stack(plane.workspace, kube, simulator, {"PPAFLOW_LOG_LEVEL": "debug"}).start()
        standby = stack.new_operator("second-operator")
        standby.start_as_standby()
        values = {name: secrets.token_hex(16) for name in ("token", "token secret", "chat URL", "chat header")}
        stack.create_secret("launchpad", credentials=credentials_file(values["token"], values["token secret"]))
        stack.create_secret("chat", url=f"{chat.url}/{values['chat URL']}")
        stack.create_secret("chat-headers", Authorization=values["chat header"])
        destinations = {f"ppa{n}": simulator.archive(f"ppa:chaos/stable{n}") for n in range(SUBSCRIPTIONS)}
        subscriptions = [_subscribe(stack, *each) for each in destinations.items()]
        values |= {f"webhook secret of {each.name}": each.secret for each in subscriptions}
        yield Site(plane, stack, (stack.operator, standby), starts, subscriptions, destinations, values)


def _subscribe(stack: Stack, name: str, destination: Archive) -> SimulatedSubscription:
    return stack.subscribe(
        name,
        stages(destination.name, suspend=True),
        sweepInterval="10s",
        credentialsSecretRef={"name": "launchpad", "key": "credentials"},
        maxConcurrentJobs=SLOTS if name in LIMITED else None,
    )
