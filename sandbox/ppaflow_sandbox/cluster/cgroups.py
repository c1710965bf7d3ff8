"""A cgroup subtree for each node. Kubelets that shared one would kill each other's Pods as strays."""

from pathlib import Path

from ppaflow_sandbox.commands import run
from ppaflow_sandbox.workspace import Workspace

ROOT = Path("/sys/fs/cgroup")


def create(workspace: Workspace) -> list[Path]:
    """Make an empty cgroup in every hierarchy. They go when the workspace does."""
    # Version 2 hands controllers down only from a cgroup that holds no process, which rules out our own.
    parents = [ROOT] if _is_version_2() else [_mount_point(name) / path for name, path in _hierarchies().items()]
    groups = [parent / workspace.directory.name for parent in parents]
    for group in groups:
        workspace.adopt_cgroup(group)
        group.mkdir()
        # A version 1 cpuset starts empty, and then admits no process.
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if (group.parent / setting).exists():
                (group / setting).write_text((group.parent / setting).read_text())
    return groups


def join(groups: list[Path]) -> None:
    for group in groups:
        (group / "cgroup.procs").write_text("0")


def mount_own() -> None:
    """Inside the node: show its subtree as if that were the whole tree."""
    if _is_version_2():
        run("umount", "--lazy", ROOT)
        run("mount", "-t", "cgroup2", "none", ROOT)
        _delegate_controllers()
        return
    run("mount", "-t", "tmpfs", "none", ROOT)
    for name in _hierarchies():
        _mount_point(name).mkdir()
        run("mount", "-t", "cgroup", "-o", name.replace("name=", "none,name="), "none", _mount_point(name))


def _delegate_controllers() -> None:
    leaf = ROOT / "init"
    leaf.mkdir()
    # Processes outside our PID namespace read as 0 and cannot be moved, so none may have joined.
    for pid in (ROOT / "cgroup.procs").read_text().split():
        (leaf / "cgroup.procs").write_text(pid)
    controllers = (ROOT / "cgroup.controllers").read_text().split()
    (ROOT / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))


def _is_version_2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def _hierarchies() -> dict[str, str]:
    """Each version 1 hierarchy, with this process's place in it."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {name: path.lstrip("/") for _, name, path in rows if name}


def _mount_point(hierarchy: str) -> Path:
    return ROOT / hierarchy.removeprefix("name=")
