"""How a program finds and uses a cluster that the sandbox started."""

import os
from pathlib import Path
from typing import Self

import yaml

from ppaflow.api.crds import manifests
from ppaflow_sandbox import tools
from ppaflow_sandbox.commands import run
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.kube import Kube, KubeError
from ppaflow_sandbox.waiting import eventually

# Names the cluster's directory. KUBECONFIG is never read: it may well lead to somebody's production.
DIRECTORY = "PPAFLOW_SANDBOX"


def write_kubeconfig(path: Path, server: str, authority: Path, token: str) -> None:
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "sandbox", "cluster": {"server": server, "certificate-authority": str(authority)}}],
        "users": [{"name": "sandbox", "user": {"token": token}}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        "current-context": "sandbox",
    }
    path.touch(mode=0o600)
    path.write_text(yaml.safe_dump(config))


class Cluster:
    """A running cluster, seen as its administrator."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.kubeconfig = directory / "kubeconfig"
        self.containerd_socket = directory / "containerd.sock"
        self.kube = Kube(self.kubeconfig)

    @classmethod
    def inherited(cls) -> Self | None:
        """The cluster of the `ppaflow sandbox cluster` that this program runs under, if any."""
        directory = os.environ.get(DIRECTORY)
        return cls(Path(directory)) if directory else None

    @property
    def has_node(self) -> bool:
        """Whether Pods run."""
        return self.containerd_socket.exists()

    @property
    def env(self) -> dict[str, str]:
        """The variables that lead a program to this cluster and to kubectl."""
        return {
            DIRECTORY: str(self.directory),
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.directory / "kubectl-cache"),
            "PATH": os.pathsep.join([str(tools.program("kubectl").parent), *os.get_exec_path()]),
        }

    def install_crds(self) -> None:
        """Install ppaflow's CRDs and wait until they can be used."""
        try:
            plurals = [self.kube.create(crd)["spec"]["names"]["plural"] for crd in manifests()]
        except KubeError as error:
            raise SandboxError(f"The API server refused a CRD: {error.message}") from None
        # A kind is discovered, and so can be listed, only once it is established.
        eventually(lambda: [self.kube.list(plural) for plural in plurals], what="the CRDs")

    def create_namespace(self, prefix: str) -> Kube:
        """Create a namespace whose name starts with `prefix`, and return a client that works in it."""
        created = self.kube.create(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": f"{prefix}-"}}
        )
        return self.kube.within(created["metadata"]["name"])

    def as_service_account(self, namespace: str, name: str) -> Kube:
        """A client with only that ServiceAccount's rights. Its `kubeconfig` can be handed to a process."""
        token = self.kube.within(namespace).kubectl("create", "token", name, "--duration=24h").strip()
        path = self.directory / f"kubeconfig-{namespace}-{name}"
        write_kubeconfig(path, self.kube.server, self.kube.authority, token)
        return Kube(path, namespace)

    def import_image(self, archive: Path) -> None:
        """Give the node the images in a Docker or OCI archive. No registry can be reached from it."""
        if not self.has_node:
            raise SandboxError("This cluster has no node to import an image into; a node needs root.")
        run("ctr", f"--address={self.containerd_socket}", "--namespace=k8s.io", "images", "import", archive)
