"""What a node needs from the machine: root, namespaces and a few Debian packages."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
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
    "mmdebstrap": "mmdebstrap",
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
    install(missing, "the node")


def install(packages: Sequence[str], purpose: str) -> None:
    """Install Debian packages, after saying so. `purpose` names what needs them, such as "the node"."""
    if not packages:
        return
    names = " ".join(packages)
    if not shutil.which("apt-get"):
        raise SandboxError(f"There is no apt-get to install Debian's packages for {purpose}: {names}.")
    print(f"Installing Debian packages for {purpose}, outside the checkout: {names}", file=sys.stderr)
    apt = ["apt-get", "--yes", "--option=DPkg::Lock::Timeout=300"]
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    run(*apt, "update", env=env)
    run(*apt, "install", "--no-install-recommends", "--no-remove", *packages, env=env)


def _succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0
