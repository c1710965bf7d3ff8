"""The first process in a node's namespaces. It starts the cluster and the command, and its end is theirs."""

import os
import signal
import sys
import tempfile

from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.cluster.isolation import NODE_ADDRESS, isolate
from ppaflow_sandbox.cluster.launch import INTERRUPTED, NodeOrder, run_in_foreground, shell_status
from ppaflow_sandbox.cluster.node import start_node
from ppaflow_sandbox.errors import SandboxError


def main(order: NodeOrder) -> int:
    isolate(order.cgroups)
    if worker := os.fork():
        return _reap_orphans_until(worker)
    # Every janitor in here dies with the namespace, so all scratch files go where the one outside will find them.
    tempfile.tempdir = os.environ["TMPDIR"] = str(order.directory)
    plane = ControlPlane(crds=order.crds, address=NODE_ADDRESS).__enter__()
    start_node(plane)
    return run_in_foreground(order.command, plane.env)


def _reap_orphans_until(worker: int) -> int:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        pid, status = os.wait()
        if pid == worker:
            return shell_status(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    try:
        exit_status = main(NodeOrder.model_validate_json(sys.argv[1]))
    except KeyboardInterrupt:
        exit_status = INTERRUPTED
    except (SandboxError, OSError) as error:
        print(f"The node did not start: {error}\nTo do without one, pass --no-node.", file=sys.stderr)
        exit_status = 1
    # Leave at once: the cluster's own janitor must not set about a directory in which Pods still have mounts.
    os._exit(exit_status)
