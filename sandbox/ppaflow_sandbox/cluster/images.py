"""The node's built-in image, made from the machine's static busybox so that no registry is needed."""

import hashlib
import json
import platform
import shutil
import tarfile
from pathlib import Path

from ppaflow_sandbox.commands import run

BUSYBOX = "localhost/busybox:local"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def build_busybox(directory: Path) -> Path:
    """Write the image as a Docker archive under `directory`, and return the archive's path."""
    root, image = directory / "root", directory / "image"
    for path in (root / "bin", root / "tmp", image):
        path.mkdir(parents=True)
    for path, mode in ((root, 0o755), (root / "bin", 0o755), (root / "tmp", 0o1777)):
        path.chmod(mode)
    shutil.copy(shutil.which("busybox") or "/bin/busybox", root / "bin/busybox")
    for applet in set(run("busybox", "--list").split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    layer = _pack(root, image / "layer.tar")

    config = {
        "os": "linux",
        "architecture": ARCHITECTURES.get(platform.machine(), platform.machine()),
        # It doubles as the pause image, which holds a Pod's namespaces open.
        "config": {"Env": ["PATH=/bin"], "Cmd": ["/bin/sleep", "inf"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.read_bytes()).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [BUSYBOX], "Layers": [layer.name]}]
    (image / "config.json").write_text(json.dumps(config))
    (image / "manifest.json").write_text(json.dumps(manifest))
    return _pack(image, directory / "busybox.tar")


def _pack(directory: Path, target: Path) -> Path:
    with tarfile.open(target, "w") as archive:
        for path in directory.iterdir():
            archive.add(path, path.name)
    return target
