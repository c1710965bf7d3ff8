"""The node's built-in image, made from the machine's static busybox so that no registry is needed."""

import hashlib
import json
import platform
import shutil
import tarfile
from collections.abc import Iterable
from pathlib import Path

from ppaflow_sandbox.commands import run

BUSYBOX = "localhost/busybox:local"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


def build_busybox(directory: Path) -> Path:
    """Write the image as a Docker archive under `directory`, and return the archive's path."""
    root = directory / "root"
    for path in (root / "bin", root / "tmp"):
        path.mkdir(parents=True)
    for path, mode in ((root, 0o755), (root / "bin", 0o755), (root / "tmp", 0o1777)):
        path.chmod(mode)
    shutil.copy(shutil.which("busybox") or "/bin/busybox", root / "bin/busybox")
    for applet in set(run("busybox", "--list").split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    layer = _pack(root.iterdir(), directory / "layer.tar")
    # It doubles as the pause image, which holds a Pod's namespaces open.
    return write_image(layer, [BUSYBOX], {"Env": ["PATH=/bin"], "Cmd": ["/bin/sleep", "inf"]})


def write_image(layer: Path, names: list[str], settings: dict[str, list[str]]) -> Path:
    """Write a Docker archive beside its one layer, and return the archive's path."""
    with layer.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    description = {
        "os": "linux",
        "architecture": ARCHITECTURE,
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    config, manifest = layer.with_name("config.json"), layer.with_name("manifest.json")
    config.write_text(json.dumps(description))
    manifest.write_text(json.dumps([{"Config": config.name, "RepoTags": names, "Layers": [layer.name]}]))
    return _pack([layer, config, manifest], layer.with_name("image.tar"))


def _pack(paths: Iterable[Path], target: Path) -> Path:
    with tarfile.open(target, "w") as archive:
        for path in paths:
            archive.add(path, path.name)
    return target
