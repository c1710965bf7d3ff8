"""What the run takes place on: a control plane of its own, the simulator, a receiver and two operators."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.services import Operator, Service
from ppaflow_sandbox.simulator import Simulator
from ppaflow_sandbox.stack import SimulatedSubscription, Stack
from ppaflow_sandbox.subscription import job_stage
from ppaflow_sandbox.tokens import credentials_file
from qa.chaos.chat import Chat

SUBSCRIPTIONS = 4
SUCCESS_STAGES = ("smoke", "install")
FAILURE_STAGE = "page"


@dataclass(frozen=True)
class Site:
    plane: ControlPlane
    stack: Stack
    operators: tuple[Operator, Operator]
    chat: Chat
    subscriptions: list[SimulatedSubscription]
    secrets: dict[str, str]
    """Each secret value, by what it is."""

    @property
    def services(self) -> list[Service]:
        return [self.stack.receiver, *self.operators]


@contextmanager
def open_site() -> Iterator[Site]:
    # With no controllers, the run itself ends Jobs and deletes them, and so sees every one that starts.
    with ControlPlane(controllers=False) as plane, Chat() as chat:
        simulator = Simulator(plane.workspace).start()
        kube = plane.create_namespace("chaos")
        stack = Stack(plane.workspace, kube, simulator, {"PPAFLOW_LOG_LEVEL": "debug"}).start()
        standby = stack.new_operator("second-operator")
        standby.start_as_standby()
        values = {name: secrets.token_hex(16) for name in ("token", "token secret", "chat URL", "chat header")}
        stack.create_secret("launchpad", credentials=credentials_file(values["token"], values["token secret"]))
        stack.create_secret("chat", url=f"{chat.url}/{values['chat URL']}")
        stack.create_secret("chat-headers", Authorization=values["chat header"])
        subscriptions = [_subscribe(stack, f"ppa{number}") for number in range(SUBSCRIPTIONS)]
        values |= {f"webhook secret of {each.name}": each.secret for each in subscriptions}
        yield Site(plane, stack, (stack.operator, standby), chat, subscriptions, values)


def _subscribe(stack: Stack, name: str) -> SimulatedSubscription:
    smoke, install = SUCCESS_STAGES
    notify = {
        "urlSecretRef": {"name": "chat", "key": "url"},
        "headersSecretRef": {"name": "chat-headers"},
        "format": "CloudEvents",
    }
    stages = [
        job_stage(smoke, "Built"),
        job_stage(install, "Published", needs=[smoke]),
        {"name": FAILURE_STAGE, "when": "BuildFailed", "notify": notify},
    ]
    credentials = {"name": "launchpad", "key": "credentials"}
    return stack.subscribe(name, stages, sweepInterval="10s", credentialsSecretRef=credentials)
