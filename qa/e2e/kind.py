"""A kind cluster, made to look like the sandbox's own."""

import base64
import json
import os
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path

import yaml

from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster.access import Cluster, write_kubeconfig
from ppaflow_sandbox.cluster.launch import run_in_foreground
from ppaflow_sandbox.commands import run
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.workspace import Workspace
from qa.e2e.image import ARCHIVE

NODE = "PPAFLOW_E2E_KIND_NODE"


def run_with_cluster(command: Sequence[str]) -> int:
    if not shutil.which("kind"):
        raise SandboxError("Docker is here but kind is not. Install kind 0.27 or later.")
    name = f"ppaflow-{secrets.token_hex(3)}"
    mount = {"hostPath": str(tools.home()), "containerPath": str(tools.home()), "readOnly": True}
    nodes = [{"role": "control-plane", "extraMounts": [mount]}]
    config = json.dumps({"apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster", "nodes": nodes})
    with Workspace() as workspace:
        theirs = workspace.directory / "kind-kubeconfig"
        which = [f"--name={name}", f"--kubeconfig={theirs}"]
        try:
            run("kind", "create", "cluster", *which, "--config=-", "--wait=5m", stdin=config)
            run("kind", "load", "image-archive", f"--name={name}", ARCHIVE)
            return run_in_foreground(command, {**_as_sandbox(theirs).env, NODE: f"{name}-control-plane"})
        finally:
            run("kind", "delete", "cluster", *which)


def _as_sandbox(kubeconfig: Path) -> Cluster:
    """The sandbox's client takes a token, where kind gives a certificate."""
    kubectl = [tools.program("kubectl"), f"--kubeconfig={kubeconfig}"]
    run(*kubectl, "create", "serviceaccount", "e2e")
    run(*kubectl, "create", "clusterrolebinding", "e2e", "--clusterrole=cluster-admin", "--serviceaccount=default:e2e")
    token = run(*kubectl, "create", "token", "e2e", "--duration=24h").strip()
    cluster = yaml.safe_load(kubeconfig.read_text())["clusters"][0]["cluster"]
    authority = kubeconfig.with_name("ca.crt")
    authority.write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    write_kubeconfig(kubeconfig.with_name("kubeconfig"), cluster["server"], authority, token)
    return Cluster(kubeconfig.parent)


def ctr(cluster: Cluster) -> list[str]:
    """The command that reaches the node's containers, on kind or on the local node."""
    if node := os.environ.get(NODE):
        return ["docker", "exec", node, "ctr", "--namespace=k8s.io"]
    return ["ctr", f"--address={cluster.containerd_socket}", "--namespace=k8s.io"]
