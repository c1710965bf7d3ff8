"""Follows a PPA by polling, in Shadow mode: it only reads, and shows which stages would have run."""

import contextlib
import time
from collections.abc import Iterator

from ppaflow.base.settings import LaunchpadSettings
from ppaflow.base.text import one_line
from ppaflow.model.archive import Archive
from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.demo.screen import heading, say
from ppaflow_sandbox.kube import Object
from ppaflow_sandbox.services import Operator
from ppaflow_sandbox.subscription import Subscription, job_stage

STAGES = {"accepted": "SourceAccepted", "built": "Built", "published": "Published", "failed": "BuildFailed"}


def follow(archive: Archive, launchpad: LaunchpadSettings, interval: int) -> None:
    """Runs until Ctrl-C. There is no node, because a node's network does not reach Launchpad."""
    heading("Starting a control plane and the operator")
    with contextlib.suppress(KeyboardInterrupt), ControlPlane(controllers=False) as plane:
        operator = Operator(plane.workspace, plane.kube, as_environment(launchpad)).start()
        subscription = Subscription(plane.kube, "demo")
        stages = [job_stage(name, when) for name, when in STAGES.items()]
        subscription.create(
            {"archive": str(archive), "mode": "Shadow", "sweepInterval": f"{interval}s", "stages": stages}
        )
        heading(f"Following {archive} at {launchpad.launchpad_url} every {interval} s, until Ctrl-C")
        say("Shadow mode changes nothing. Stages fire only for what happens from now on.")
        say(f"To look around: {tools.program('kubectl')} --kubeconfig {plane.kubeconfig} get ppaflow\n")
        shown: dict[str, str] = {}
        while True:
            operator.check_running()
            for subject, state in _states(subscription):
                if shown.get(subject) != state:
                    shown[subject] = state
                    say(one_line(f"{time.strftime('%X')} {subject}: {state}", limit=500))
            time.sleep(1)


def as_environment(settings: LaunchpadSettings) -> dict[str, str]:
    return {f"PPAFLOW_{name.upper()}": str(value) for name, value in settings.model_dump(exclude_none=True).items()}


def _states(subscription: Subscription) -> Iterator[tuple[str, str]]:
    for condition in subscription.get().get("status", {}).get("conditions", []):
        if condition["type"] != "WebhookHealthy":
            problem = "" if condition["status"] == "True" else f" ({condition['reason']}) {condition['message']}"
            yield condition["type"], condition["status"] + problem
    for release in subscription.releases():
        yield _subject(release), release["status"]["phase"]
    for run in subscription.runs():
        phase = run["status"]["phase"]
        yield f"Stage {run['spec']['stage']} for {_subject(run)}", "would run now" if phase == "Shadowed" else phase


def _subject(record: Object) -> str:
    return "{package} {version} in {series}".format_map(record["spec"])
