"""Programs from conda-forge, fetched when they are first needed."""

import asyncio
import fcntl
import os
import shutil
import sys
import tempfile
from pathlib import Path

from ppaflow_sandbox.commands import on_host_network, run
from ppaflow_sandbox.errors import SandboxError

KUBERNETES = ("kubernetes-server=1.34", "kubernetes-node=1.34", "kubernetes-client=1.34", "etcd=3")
PACKAGES = {
    **dict.fromkeys(
        ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "kubectl"],
        KUBERNETES,
    ),
    "helm": ("kubernetes-helm=4",),
    "kustomize": ("kustomize=5",),
    "prometheus": ("prometheus",),
    "actionlint": ("actionlint=1",),
    "traefik": ("traefik=3",),
}


def home() -> Path:
    """Where programs are kept: $PPAFLOW_TOOLS, else .tools/ in the checkout, else the user's cache."""
    if chosen := os.environ.get("PPAFLOW_TOOLS"):
        return Path(chosen).expanduser().absolute()
    checkout = Path(__file__).parents[2]
    if (checkout / "pyproject.toml").exists():
        return checkout / ".tools"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ppaflow"


def program(name: str) -> Path:
    """The path of a program, which is fetched first if need be. Any number of processes may ask at once."""
    if name not in PACKAGES:
        raise SandboxError(f"The sandbox cannot fetch {name!r}. It knows {', '.join(PACKAGES)}.")
    packages = PACKAGES[name]
    prefix = home() / packages[0].replace("=", "-")
    complete = prefix / "complete"
    if not complete.exists():
        home().mkdir(parents=True, exist_ok=True)
        with (home() / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                print(f"Fetching {', '.join(packages)} from conda-forge into {prefix}", file=sys.stderr)
                shutil.rmtree(prefix, ignore_errors=True)
                # A process of its own, because this one may be inside a node, which has no way out.
                run(*on_host_network(sys.executable, "-m", __name__, prefix, *packages))
                complete.touch()
    return prefix / "bin" / name


async def _install(prefix: Path, packages: list[str]) -> None:
    import rattler

    with tempfile.TemporaryDirectory(dir=prefix.parent, prefix="download-") as cache:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=Path(cache, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=Path(cache, "packages"), show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
    except ModuleNotFoundError as error:
        sys.exit(f"{error}. Install ppaflow with its `sandbox` extra.")
    except Exception as error:  # rattler's errors share no base class.
        sys.exit(f"conda-forge: {error}")
