"""A release from upload to stable, through the real receiver and operator. Each step is seen before it is reported."""

import sys
import textwrap

from ppaflow_sandbox.cluster.access import Cluster
from ppaflow_sandbox.cluster.debian import import_debian
from ppaflow_sandbox.cluster.launch import INTERRUPTED
from ppaflow_sandbox.demo.keep import stay_up
from ppaflow_sandbox.demo.screen import command, heading, say
from ppaflow_sandbox.demo.team import NIGHTLY, PIPELINE, STABLE, Team
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.workspace import Workspace

PACKAGES = ("libgreet", "hello")


def play(cluster: Cluster, keep: bool) -> None:
    heading("Starting a simulated Launchpad, and ppaflow's receiver and operator")
    if cluster.has_node:
        import_debian(cluster)
    with Workspace() as workspace:
        team = Team(cluster, workspace)
        say("Both of acme's PPAs have hello 1.0 and its library, libgreet 1.0. The pipeline is:\n")
        print(textwrap.indent(PIPELINE, "    "), end="", flush=True)
        try:
            _test(team)
            _hold(team)
            _approve(team)
            if keep:
                stay_up(team)
            else:
                heading("Cleaning up. `make demo KEEP=1` stays up instead, with the board and commands to try.")
        except TimeoutError as error:
            raise SandboxError(f"{error}\nThe operator's log ends:\n{team.stack.operator.log_tail()}") from None


def _test(team: Team) -> None:
    heading(f"1. Version 2.0 of both is published in {NIGHTLY}, and tested")
    for package in PACKAGES:
        team.release(package, "2.0")
    runs = [team.wait_for("install", package, "2.0", "Succeeded") for package in PACKAGES]
    if team.cluster.has_node:
        say("In a Pod for each, apt installed stable's version and upgraded it. Debian stands in for Ubuntu here.")
        logs = ["logs", "--tail=6", f"job/{runs[-1]['status']['job']['name']}"]
        command(["kubectl", *logs], team.cluster.kube.kubectl(*logs))
    else:
        say("ppaflow started an install Job for each. No Pod ran, since that takes a node, which needs root:")
        say("the demo marked both Jobs as passed.")


def _hold(team: Team) -> None:
    heading("2. hello is held: it needs libgreet 2.0, and stable has 1.0")
    team.wait_for("to-stable", "libgreet", "2.0", "AwaitingApproval")
    _show(team, "approve", "hello=2.0")
    team.wait_for("to-stable", "hello", "2.0", "Uninstallable")
    heading("Even approved, it stays where it is, since nobody could install it from stable.")
    _show(team, "status", "nightly")


def _approve(team: Team) -> None:
    heading("3. libgreet is approved, and both reach stable")
    _show(team, "approve", "libgreet=2.0")
    for package in PACKAGES:
        team.wait_for("to-stable", package, "2.0", "Succeeded")
    _show(team, "show", NIGHTLY, STABLE)


def _show(team: Team, *arguments: str) -> None:
    command(["ppaflow", *arguments], team.ppaflow(*arguments))


if __name__ == "__main__":
    try:
        if not (inherited := Cluster.inherited()):
            raise SandboxError("Start the tour with `ppaflow sandbox demo`.")
        play(inherited, keep="--keep" in sys.argv)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except SandboxError as error:
        sys.exit(f"The demo failed: {error}")
