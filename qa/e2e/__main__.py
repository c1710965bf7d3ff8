"""`python -m qa.e2e test|shell|image`, behind the make targets."""

import os
import sys

from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster.launch import run_with_cluster
from ppaflow_sandbox.errors import SandboxError
from qa.e2e import image, kind

NOTICE = """This needs Docker and kind, or else root on Debian or Ubuntu.
It fetches Kubernetes, Helm, Prometheus and Traefik from conda-forge into {tools}.
Without Docker it also installs, outside the checkout, those missing of Debian's buildah, mmdebstrap, containerd,
runc, containernetworking-plugins, iptables, iproute2, conntrack and busybox-static."""


def main(action: str, *arguments: str) -> int:
    if action == "image":
        image.build()
        return 0
    print(NOTICE.format(tools=tools.home()), file=sys.stderr)
    if not image.has_engine() and os.geteuid() != 0:
        raise SandboxError("There is no Docker here, and this is not root.")
    for name in ("kubectl", "helm", "prometheus", "traefik"):
        tools.program(name)
    image.build()
    module = {"test": ["pytest", "qa/e2e", "--verbose", *arguments], "shell": ["qa.e2e.shell"]}[action]
    command = [sys.executable, "-m", *module]
    return kind.run_with_cluster(command) if image.has_engine() else run_with_cluster(command, node=True, crds=False)


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except SandboxError as error:
        sys.exit(str(error))
