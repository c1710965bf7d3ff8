"""Leaves the demo running, for a browser and another terminal."""

import contextlib
import os
import shlex
import time
from pathlib import Path

import yaml

from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster.forward import from_outside
from ppaflow_sandbox.demo.screen import heading, say
from ppaflow_sandbox.demo.team import NIGHTLY, STABLE, Team
from ppaflow_sandbox.process import Process
from ppaflow_sandbox.services import PPAFLOW, launchpad_settings
from ppaflow_sandbox.tokens import credentials_file
from ppaflow_sandbox.web import answers

COMMANDS = {
    "ppaflow status nightly": "what waits for a person",
    "ppaflow explain hello=3.0": "why it has not moved",
    "ppaflow approve libgreet=3.0": "watch the board",
    "ppaflow approve hello=3.0": "",
    f"ppaflow show {NIGHTLY} {STABLE}": "which version is where",
    f"ppaflow rollback {STABLE} libgreet=3.0": "refused, since hello needs it",
    "kubectl get stageruns": "",
}


def stay_up(team: Team) -> None:
    """Until Ctrl-C."""
    heading("4. Version 3.0 is published, and this one is yours to release")
    for package in ("libgreet", "hello"):
        team.release(package, "3.0")
    board, script = _start_board(team), _write_script(team)
    team.wait_for("install", "hello", "3.0", "Succeeded")
    team.wait_for("to-stable", "libgreet", "3.0", "AwaitingApproval")
    with contextlib.suppress(KeyboardInterrupt):
        say(f"The board is at {board}")
        say("In another terminal, as the same user:\n")
        say(f"  source {shlex.quote(str(script))}")
        width = max(map(len, COMMANDS))
        for line, why in COMMANDS.items():
            say(f"  {line:{width}}  # {why}" if why else f"  {line}")
        heading("Ctrl-C ends the demo, and removes its cluster and files.")
        while True:
            team.play_the_rest()
            time.sleep(1)


def _start_board(team: Team) -> str:
    port = team.workspace.free_port()
    url, command = f"http://127.0.0.1:{port}/", [str(PPAFLOW), "board", f"--port={port}"]
    Process(team.workspace, "board", command, env=os.environ | team.settings, ready=lambda: answers(url)).start()
    return _reachable(team, url)


def _write_script(team: Team) -> Path:
    """What a shell needs so that its commands reach this cluster and this simulator, and nothing real."""
    config = yaml.safe_load(team.cluster.kubeconfig.read_text())
    server = config["clusters"][0]["cluster"]
    server |= {"server": _reachable(team, server["server"]), "tls-server-name": "kubernetes"}
    kubeconfig, script = team.workspace.directory / "kubeconfig", team.workspace.directory / "env"
    kubeconfig.write_text(yaml.safe_dump(config))
    settings = {
        **launchpad_settings(_reachable(team, team.simulator.url)),
        **{name: team.settings[name] for name in ("KUBECACHEDIR", "PPAFLOW_CACHE_DIR")},
        "KUBECONFIG": str(kubeconfig),
        "PPAFLOW_CREDENTIALS": credentials_file("demo"),
    }
    programs = shlex.quote(f"{PPAFLOW.parent}:{tools.program('kubectl').parent}")
    lines = [f"export {name}={shlex.quote(value)}" for name, value in settings.items()]
    lines += [f'export PATH={programs}:"$PATH"', 'export no_proxy="127.0.0.1${no_proxy:+,$no_proxy}"']
    script.write_text("\n".join(lines) + "\n")
    return script


def _reachable(team: Team, url: str) -> str:
    """Only a cluster with a node has a network of its own."""
    return from_outside(url) if team.cluster.has_node else url
