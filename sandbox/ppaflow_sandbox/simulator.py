"""The Launchpad simulator as a process, and its controls as methods."""

from collections.abc import Sequence
from typing import Any

from ppaflow_sandbox.deliveries import Event
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.process import Process
from ppaflow_sandbox.services import PPAFLOW, launchpad_settings
from ppaflow_sandbox.web import answers, pool
from ppaflow_sandbox.workspace import Workspace


class Simulator(Process):
    """Its state is in memory: to play an outage, use `faults` or `pause` rather than `kill`."""

    def __init__(self, workspace: Workspace, host: str = "127.0.0.1") -> None:
        """Beside a node, `host=NODE_ADDRESS` lets Pods reach it too."""
        port = workspace.free_port()
        self.url = f"http://{host}:{port}"
        self.settings = launchpad_settings(self.url)
        command = [str(PPAFLOW), "sandbox", "launchpad", f"--host={host}", f"--port={port}"]
        super().__init__(workspace, "simulator", command, ready=lambda: answers(f"{self.url}/_sim/stats"))

    def control(self, name: str, body: dict[str, Any] | list[dict[str, Any]]) -> list[Event]:
        """POST to /_sim/<name>, and return the events that this caused."""
        return list(self._request("POST", name, json=body)["events"])

    def faults(self, **faults: object) -> None:
        self.control("faults", faults)

    def ubuntu(self, packages: str, series: str = "noble", architecture: str = "amd64", **more: object) -> None:
        """Replace one Packages file of the Ubuntu mirror."""
        self.control("ubuntu", {"series": series, "architecture": architecture, "packages": packages, **more})

    def stats(self, archive: str | None = None) -> dict[str, Any]:
        return self._request("GET", "stats", fields={"archive": archive} if archive else None)

    def archive(self, name: str) -> "Archive":
        """The PPA `ppa:owner/name`, which is made if it is new."""
        self.control("archive", {"archive": name})
        return Archive(self, name)

    def _request(self, method: str, name: str, **options: Any) -> dict[str, Any]:
        response = pool.request(method, f"{self.url}/_sim/{name}", **options)
        if response.status != 200:
            raise SandboxError(f"The simulator refused {name}: {response.data.decode()}")
        return dict(response.json())


class Archive:
    """One simulated PPA. Each method returns the events that it caused; further keywords join the control's body."""

    def __init__(self, simulator: Simulator, name: str) -> None:
        self.simulator = simulator
        self.name = name

    def control(self, control: str, /, **body: object) -> list[Event]:
        return self.simulator.control(control, {"archive": self.name, **body})

    def upload(
        self,
        package: str,
        version: str,
        series: str = "noble",
        architectures: Sequence[str] = ("amd64",),
        **more: object,
    ) -> list[Event]:
        source = {"package": package, "version": version, "series": series}
        return self.control("upload", **source, architectures=list(architectures), **more)

    def build(
        self,
        package: str,
        version: str,
        series: str = "noble",
        architecture: str = "amd64",
        status: str = "FULLYBUILT",
        **more: object,
    ) -> list[Event]:
        source = {"package": package, "version": version, "series": series}
        return self.control("build", **source, architecture=architecture, status=status, **more)

    def publish(self, **more: object) -> list[Event]:
        return self.control("publish", **more)

    def release(
        self,
        package: str,
        version: str,
        series: str = "noble",
        architectures: Sequence[str] = ("amd64",),
        **more: object,
    ) -> list[Event]:
        """Upload, build everywhere, and publish."""
        events = self.upload(package, version, series, architectures, **more)
        for architecture in architectures:
            events += self.build(package, version, series, architecture)
        return events + self.publish()

    def reject(self, **more: object) -> list[Event]:
        return self.control("reject", **more)

    def copy(self, to: str, package: str, version: str, series: str = "noble", **more: object) -> list[Event]:
        body = {"from": self.name, "to": to, "package": package, "version": version, "series": series, **more}
        return self.simulator.control("copy", body)

    def delete(self, package: str, version: str, series: str = "noble", **more: object) -> list[Event]:
        return self.control("delete", package=package, version=version, series=series, **more)

    def faults(self, **faults: object) -> None:
        """Faults for this archive alone."""
        self.control("faults", **faults)

    def stats(self) -> dict[str, Any]:
        return self.simulator.stats(self.name)
