"""What a node needs from the machine: root, namespaces and a few Debian packages."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from ppaflow_sandbox.commands import run
from ppaflow_sandbox.errors import SandboxError

CNI_PLUGINS = Path("/usr/lib/cni")
PACKAGE_OF = {
    "containerd": "containerd",
    "runc": "runc",
    str(CNI_PLUGINS / "bridge"): "containernetworking-plugins",
    "iptables": "iptables",
    "ip": "iproute2",
    "conntrack": "conntrack",
}


def prepare_machine() -> None:
    """Install what is missing, or raise with the reason why this machine cannot have a node."""
    if os.geteuid() != 0:
        raise SandboxError("A node needs root.")
    if not shutil.which("unshare") or not _succeeds("unshare", "--net", "--mount", "true"):
        raise SandboxError("A node needs namespaces of its own, which this machine or container does not allow.")
    missing = [package for program, package in PACKAGE_OF.items() if not shutil.which(program)]
    # The image holds no libraries, so a busybox that ldd can list some for is of no use.
    if not (busybox := shutil.which("busybox")) or _succeeds("ldd", busybox):
        missing.append("busybox-static")
    if not missing:
        return
    if not shutil.which("apt-get"):
        raise SandboxError(f"A node needs what Debian calls {', '.join(missing)}, and there is no apt-get here.")
    print(f"Installing Debian packages for the node, outside the checkout: {' '.join(missing)}", file=sys.stderr)
    apt = ["apt-get", "--yes", "--option=DPkg::Lock::Timeout=300"]
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    run(*apt, "update", env=env)
    run(*apt, "install", "--no-install-recommends", "--no-remove", *missing, env=env)


def _succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0
