"""An image with apt, for install tests. It is Debian, and also stands in for Ubuntu's images, which need a registry."""

import fcntl
import hashlib
import sys
import tempfile
from pathlib import Path

from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster.access import Cluster
from ppaflow_sandbox.cluster.images import write_image
from ppaflow_sandbox.commands import on_host_network, run

DEBIAN = "localhost/debian:local"
NAMES = [DEBIAN, *(f"docker.io/library/ubuntu:{series}" for series in ("jammy", "noble", "resolute"))]
SUITE = "bookworm"
OPTIONS = [
    "--variant=apt",
    "--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr",  # which spares it all of Perl
    *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")),
    # So apt in a Pod asks only the repositories that it is given.
    '--customize-hook=: > "$1/etc/apt/sources.list"',
]
SETTINGS = {"Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], "Cmd": ["/bin/bash"]}


def import_debian(cluster: Cluster) -> None:
    """Give the node the image under all its names, unless it has it. Any number of processes may ask at once."""
    with (cluster.directory / "debian").open("a+") as done:
        fcntl.flock(done, fcntl.LOCK_EX)
        done.seek(0)
        if not done.read():
            cluster.import_image(debian_archive())
            done.write("imported\n")


def debian_archive() -> Path:
    """The image as a Docker archive, which is made from Debian's packages when it is first needed."""
    recipe = hashlib.sha256(repr((NAMES, SUITE, OPTIONS, SETTINGS)).encode()).hexdigest()[:12]
    archive = tools.home() / "image" / f"debian-{recipe}.tar"
    if not archive.exists():
        print(f"Making a Debian {SUITE} image with apt, kept as {archive}", file=sys.stderr)
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
            layer = Path(scratch, "layer.tar")
            run(*on_host_network("mmdebstrap", *OPTIONS, SUITE, layer))
            write_image(layer, NAMES, SETTINGS).rename(archive)
    return archive
