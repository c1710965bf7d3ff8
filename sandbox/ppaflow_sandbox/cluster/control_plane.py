"""etcd and kube-apiserver, and optionally kube-controller-manager. None of it needs root."""

import os
import secrets
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster.access import Cluster, write_kubeconfig
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.process import Process
from ppaflow_sandbox.web import answers
from ppaflow_sandbox.workspace import Workspace

LOOPBACK = "127.0.0.1"
# While this variable is set, no cluster starts, and its value is the error. Tests set it, for child processes too.
REFUSAL = "PPAFLOW_SANDBOX_REFUSAL"

# For the controller manager and the scheduler. Their default of 20 to 50 requests a second would set every pace.
CONTROLLER_OPTIONS = ["--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=2000"]


class ControlPlane(Cluster):
    """Starts on entering a `with` block and is gone after it. RBAC and admission are on.

    `etcd`, `apiserver` and `controller_manager` are Processes that keep their data and ports when killed and started.
    Without `controllers` nothing is garbage-collected, and a Job gets neither a Pod nor a status.
    """

    def __init__(self, *, crds: bool = True, controllers: bool = True, address: str = LOOPBACK) -> None:
        self._crds = crds
        self._controllers = controllers
        self._address = address

    def __enter__(self) -> Self:
        if refusal := os.environ.get(REFUSAL):
            raise SandboxError(refusal)
        self.workspace = Workspace()
        try:
            self._start()
        except BaseException:
            self.workspace.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.workspace.close()

    def _start(self) -> None:
        directory = self.workspace.directory
        port, token = self.workspace.free_port(), secrets.token_hex()
        # The API server makes its own certificate; the file also holds the authority that signed it.
        authority = directory / "apiserver.crt"
        write_kubeconfig(directory / "kubeconfig", f"https://{self._address}:{port}", authority, token)
        super().__init__(directory)
        (directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        _write_signing_key(directory / "service-accounts.key")

        etcd_url = f"http://{LOOPBACK}:{self.workspace.free_port()}"
        self.etcd = self._etcd(etcd_url).start()
        self.apiserver = self._apiserver(port, etcd_url).start()
        self.controller_manager = self._controller_manager(authority)
        if self._controllers:
            self.controller_manager.start(wait=False)
        if self._crds:
            self.install_crds()
        if self._controllers:
            self.controller_manager.wait_ready()

    def _etcd(self, url: str) -> Process:
        command: list[str | Path] = [
            tools.program("etcd"),
            "--data-dir=etcd",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls=http://{LOOPBACK}:{self.workspace.free_port()}",
        ]
        return Process(self.workspace, "etcd", command, ready=lambda: answers(f"{url}/health"))

    def _apiserver(self, port: int, etcd_url: str) -> Process:
        command: list[str | Path] = [
            tools.program("kube-apiserver"),
            f"--etcd-servers={etcd_url}",
            f"--bind-address={self._address}",
            f"--advertise-address={self._address}",
            f"--secure-port={port}",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=service-accounts.key",
            "--service-account-signing-key-file=service-accounts.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--kubelet-preferred-address-types=InternalIP",
            # Or else open watches hold up a clean stop for a minute.
            "--shutdown-watch-termination-grace-period=1s",
        ]
        if self._address == LOOPBACK:
            # The `kubernetes` Service may not point at a loopback address.
            command.append("--endpoint-reconciler-type=none")
        return Process(self.workspace, "kube-apiserver", command, ready=self.kube.is_ready)

    def _controller_manager(self, authority: Path) -> Process:
        command: list[str | Path] = [
            tools.program("kube-controller-manager"),
            f"--kubeconfig={self.kubeconfig}",
            *CONTROLLER_OPTIONS,
            "--service-account-private-key-file=service-accounts.key",
            f"--root-ca-file={authority}",
            # Its default lies outside the workspace, and is created if it is missing.
            "--flex-volume-plugin-dir=volume-plugins",
        ]
        return Process(
            self.workspace,
            "kube-controller-manager",
            command,
            ready=lambda: self.kube.get("serviceaccounts", "default"),
        )


def _write_signing_key(path: Path) -> None:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()))
