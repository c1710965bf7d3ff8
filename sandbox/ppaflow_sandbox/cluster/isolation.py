"""Furnishes the node's fresh namespaces, so that what Kubernetes does to "the machine" stays inside them."""

import ctypes
import os
import socket
from pathlib import Path

from ppaflow_sandbox.cluster import cgroups
from ppaflow_sandbox.commands import HOST_NETWORK, run

NODE_NAME = "node"
NODE_ADDRESS = "10.244.0.1"
POD_NETWORK = "10.244.0.0/24"
BRIDGE = "cni0"
# Otherwise the bridge takes a new address as Pods come and go, and the others lose the node for a while.
BRIDGE_MAC = "02:00:0a:f4:00:01"
CLONE_NEWCGROUP = 0x02000000
CLONE_NEWNET = 0x40000000

# The kubelet writes these machine-wide settings, unless they already read like this.
KUBELET_SETTINGS = {
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def isolate(groups: list[Path]) -> None:
    """Call this as the only process of new mount, PID, UTS and IPC namespaces."""
    # The handle stays open for as long as this process, the node's first, lives.
    os.environ[HOST_NETWORK] = f"/proc/1/fd/{os.open('/proc/self/ns/net', os.O_RDONLY)}"
    _unshare(CLONE_NEWNET)
    socket.sethostname(NODE_NAME)
    _make_network()
    # Containers' mounts must reach the kubelet. `unshare` has already cut the link to the machine's.
    run("mount", "--make-rshared", "/")
    _cover_system_directories()
    _cover_kernel_settings()
    # A cgroup namespace is rooted where its maker stands, so it can only be made after the move.
    cgroups.join(groups)
    _unshare(CLONE_NEWCGROUP)
    cgroups.mount_own()


def _unshare(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(namespace):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _make_network() -> None:
    # The default route ends at the bridge: Service addresses need one, and nothing can leave by it.
    script = f"""
        link set lo up
        link add {BRIDGE} address {BRIDGE_MAC} type bridge
        address add {NODE_ADDRESS}/24 dev {BRIDGE}
        link set {BRIDGE} up
        route add default dev {BRIDGE}
    """
    run("ip", "-batch", "-", stdin=script)


def _cover_system_directories() -> None:
    # Commands that use the host's network need its resolver, whose file is often a link into /run.
    resolver = Path("/etc/resolv.conf").resolve()
    kept = {resolver: resolver.read_bytes()} if resolver.is_relative_to("/run") and resolver.exists() else {}
    for path in ("/run", "/var/log"):
        run("mount", "-t", "tmpfs", "none", path)
    for file, content in kept.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    # The kubelet and the network plugins insist on directories here. An overlay needs no mount points for them.
    changes = Path("/run/var-lib")
    for name in ("upper/kubelet", "upper/cni", "work"):
        (changes / name).mkdir(parents=True)
    layers = f"lowerdir=/var/lib,upperdir={changes}/upper,workdir={changes}/work"
    run("mount", "-t", "overlay", "-o", layers, "none", "/var/lib")
    for path in ("/var/lib/kubelet", "/var/lib/cni"):
        run("mount", "-t", "tmpfs", "none", path)


def _cover_kernel_settings() -> None:
    for path in ("/proc/sys/kernel", "/proc/sys/vm"):
        run("mount", "--bind", "--read-only", path, path)
    for setting, value in KUBELET_SETTINGS.items():
        stand_in = Path("/run", setting.replace("/", "."))
        stand_in.write_text(f"{value}\n")
        run("mount", "--bind", stand_in, f"/proc/sys/{setting}")
