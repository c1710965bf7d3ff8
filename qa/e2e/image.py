"""Builds the Dockerfile: with Docker, or else with buildah on a Debian base that needs no registry."""

import hashlib
import os
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster.packages import install
from ppaflow_sandbox.commands import run
from ppaflow_sandbox.errors import SandboxError
from qa import ROOT

IMAGE = f"localhost/ppaflow:{version('ppaflow')}"
ARCHIVE = ROOT / "build/ppaflow.tar"
SUITE, SUITE_PYTHON = "bookworm", "3.11"
BASE = [
    "--variant=essential",
    "--include=python3,python3-venv,ca-certificates,libstdc++6",
    # Otherwise Debian merges /usr with a script that brings all of Perl.
    "--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr",
    *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")),
    "--dpkgopt=path-include=/usr/share/doc/*/copyright",
]


def has_engine() -> bool:
    """The docker client alone proves nothing."""
    return bool(shutil.which("docker") and (os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()))


def build() -> Path:
    ARCHIVE.parent.mkdir(exist_ok=True)
    ARCHIVE.unlink(missing_ok=True)
    print(f"Building {IMAGE} into {ARCHIVE}", file=sys.stderr)
    if has_engine():
        run("docker", "build", f"--tag={IMAGE}", ROOT)
        run("docker", "save", f"--output={ARCHIVE}", IMAGE)
    else:
        _build_with_buildah()
    return ARCHIVE


def _build_with_buildah() -> None:
    if os.geteuid() != 0:
        raise SandboxError("Without Docker, building the image needs root.")
    install([name for name in ("buildah", "mmdebstrap") if not shutil.which(name)], "building the image")
    cache = tools.home() / "image"
    cache.mkdir(parents=True, exist_ok=True)
    base, wheels = _base(cache), _wheels(cache)
    with tempfile.TemporaryDirectory() as storage:
        buildah = ["buildah", f"--root={storage}/root", f"--runroot={storage}/run", "--storage-driver=vfs"]
        container = run(*buildah, "from", "scratch").strip()
        run(*buildah, "add", container, base, "/")
        run(*buildah, "commit", container, "localhost/base")
        arguments = {"BASE": "localhost/base", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/mnt"}
        options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
        run(*buildah, "bud", "--isolation=chroot", f"--volume={wheels}:/mnt:ro", *options, f"--tag={IMAGE}", ROOT)
        run(*buildah, "push", IMAGE, f"docker-archive:{ARCHIVE}:{IMAGE}")


def _base(cache: Path) -> Path:
    base = cache / f"{SUITE}-{hashlib.sha256(repr(BASE).encode()).hexdigest()[:12]}.tar"
    if not base.exists():
        print(f"Making a Debian {SUITE} base, kept as {base}", file=sys.stderr)
        partial = base.with_stem("partial")
        run("mmdebstrap", *BASE, SUITE, partial)
        partial.rename(base)
    return base


def _wheels(cache: Path) -> Path:
    """Fetched from outside the build, so that this machine's pip settings apply."""
    lock = (ROOT / "requirements-dev.txt").read_text()
    wheels = cache / f"wheels-{hashlib.sha256(lock.encode()).hexdigest()[:12]}"
    if not wheels.exists():
        print(f"Downloading the locked wheels, kept in {wheels}", file=sys.stderr)
        partial, pins = cache / "partial", cache / "pins.txt"
        pins.write_text("\n".join(line.split()[0] for line in lock.splitlines() if line[:1].isalnum()))
        download = [sys.executable, "-m", "pip", "download", "--only-binary=:all:", f"--python-version={SUITE_PYTHON}"]
        run(*download, f"--dest={partial}", f"--requirement={ROOT / 'requirements.txt'}")
        run(*download, f"--dest={partial}", f"--constraint={pins}", "hatchling")
        partial.rename(wheels)
    return wheels
