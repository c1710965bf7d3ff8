"""Runs one command beside a cluster that lasts as long as the command does."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster import cgroups
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.cluster.packages import prepare_machine
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.workspace import Workspace

INTERRUPTED = 128 + signal.SIGINT
GRACE_SECONDS = 10


class NodeOrder(BaseModel):
    """What the node's first process is told to do."""

    command: list[str]
    crds: bool
    directory: Path
    cgroups: list[Path]


def run_with_cluster(command: Sequence[str], *, node: bool | None = None, crds: bool = True) -> int:
    """Return the command's exit status. With `node=None` there is a node if this machine can have one."""
    # sudo and cron may leave out the directories that hold ip and iptables. `ppaflow` should be found too.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin", str(Path(sys.executable).parent)])
    kubectl = tools.program("kubectl")
    if not shutil.which(command[0]) and not kubectl.with_name(Path(command[0]).name).exists():
        raise SandboxError(f"There is no command {command[0]!r} to run.")
    reason = "No node was asked for."
    if node is not False:
        try:
            prepare_machine()
        except SandboxError as error:
            if node:
                raise
            reason = str(error)
        else:
            return _run_in_node(command, crds)
    print(f"{reason} This cluster is a control plane alone: Jobs are created, but no Pod will run.", file=sys.stderr)
    with ControlPlane(crds=crds) as plane:
        return run_in_foreground(command, plane.env)


def _run_in_node(command: Sequence[str], crds: bool) -> int:
    with Workspace() as workspace:
        order = NodeOrder(
            command=list(command), crds=crds, directory=workspace.directory, cgroups=cgroups.create(workspace)
        )
        # When the first process of a PID namespace dies, the kernel kills all the others.
        unshare = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
        init = [sys.executable, "-P", "-m", "ppaflow_sandbox.cluster.init", order.model_dump_json()]
        return run_in_foreground([*unshare, *init], {})


def run_in_foreground(command: Sequence[str], env: Mapping[str, str]) -> int:
    """Run a command on our terminal. It dies if we do, and has a moment to finish after Ctrl-C."""
    child = subprocess.Popen(["setpriv", "--pdeathsig=KILL", "--", *command], env={**os.environ, **env})
    try:
        return shell_status(child.wait())
    except KeyboardInterrupt:
        with contextlib.suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            child.wait(GRACE_SECONDS)
        return INTERRUPTED
    finally:
        child.kill()
        child.wait()


def shell_status(returncode: int) -> int:
    """Report death by a signal as a shell does."""
    return returncode if returncode >= 0 else 128 - returncode
