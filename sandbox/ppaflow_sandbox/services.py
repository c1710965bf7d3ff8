"""The real `ppaflow receiver` and `ppaflow operator`, as processes on free ports."""

import os
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from ppaflow_sandbox import metrics
from ppaflow_sandbox.cluster.isolation import NODE_ADDRESS
from ppaflow_sandbox.kube import Kube
from ppaflow_sandbox.process import Process
from ppaflow_sandbox.web import answers, pool
from ppaflow_sandbox.workspace import Workspace

PPAFLOW = Path(sysconfig.get_path("scripts"), "ppaflow")

Settings = Mapping[str, str | None]
"""Environment variables. None leaves one unset."""


def launchpad_urls(url: str) -> dict[str, str]:
    """The settings that send ppaflow to the simulator at `url` rather than to Launchpad and Ubuntu."""
    return {"launchpad_url": f"{url}/", "apt_url": f"{url}/ppa/", "ubuntu_url": f"{url}/ubuntu/"}


def launchpad_settings(url: str) -> dict[str, str]:
    """The same, as environment variables."""
    return {f"PPAFLOW_{name.upper()}": value for name, value in launchpad_urls(url).items()}


class Service(Process):
    """Runs as `kube`'s user, with `kube`'s namespace as ppaflow's own. It inherits no PPAFLOW_ setting."""

    def __init__(self, workspace: Workspace, name: str, arguments: list[str], kube: Kube, settings: Settings) -> None:
        port = workspace.free_port()
        self.metrics_url = f"http://127.0.0.1:{port}"
        direct = ",".join(
            filter(None, [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), "127.0.0.1", NODE_ADDRESS])
        )
        env = {
            **{key: value for key, value in os.environ.items() if not key.startswith(("PPAFLOW_", "KUBERNETES_"))},
            "no_proxy": direct,
            "NO_PROXY": direct,
            "TMPDIR": str(workspace.directory),
            "KUBECONFIG": str(kube.kubeconfig),
            "PPAFLOW_NAMESPACE": kube.namespace,
            "PPAFLOW_CACHE_DIR": str(workspace.directory / f"cache-{port}"),
            # Unless the settings name a simulator, it is refused at a port of our own.
            **launchpad_settings(f"http://127.0.0.1:{workspace.free_port()}"),
            **settings,
        }
        super().__init__(
            workspace,
            name,
            [PPAFLOW, *arguments, f"--metrics-port={port}"],
            env={key: value for key, value in env.items() if value is not None},
            ready=self.is_ready,
        )

    def is_ready(self) -> bool:
        return answers(f"{self.metrics_url}/readyz")

    def is_healthy(self) -> bool:
        return answers(f"{self.metrics_url}/healthz")

    def metrics(self) -> str:
        return pool.request("GET", f"{self.metrics_url}/metrics").data.decode()

    def metric(self, name: str, /, **labels: str) -> float:
        """The sum of the samples with this name and at least these labels, or 0 if there are none."""
        return metrics.total(self.metrics(), name, **labels)


class Receiver(Service):
    def __init__(self, workspace: Workspace, kube: Kube, settings: Settings, name: str = "receiver") -> None:
        port = workspace.free_port()
        self.url = f"http://127.0.0.1:{port}"
        super().__init__(workspace, name, ["receiver", f"--port={port}"], kube, settings)


class Operator(Service):
    def __init__(self, workspace: Workspace, kube: Kube, settings: Settings, name: str = "operator") -> None:
        super().__init__(workspace, name, ["operator"], kube, settings)

    def start_as_standby(self) -> None:
        """Start it while another holds the Lease, and so without waiting for it to be ready."""
        self.start(wait=False).wait_until(self.is_healthy)
