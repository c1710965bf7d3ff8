"""The demo's team: its two PPAs, its pipeline, and the parts of Launchpad and Kubernetes that the demo has to play."""

import os
import subprocess

import yaml

from ppaflow_sandbox.cluster.access import Cluster
from ppaflow_sandbox.cluster.images import ARCHITECTURE
from ppaflow_sandbox.cluster.isolation import NODE_ADDRESS
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.kube import Object
from ppaflow_sandbox.services import PPAFLOW
from ppaflow_sandbox.simulator import Simulator
from ppaflow_sandbox.stack import Stack
from ppaflow_sandbox.subscription import Subscription
from ppaflow_sandbox.tokens import credentials_file
from ppaflow_sandbox.waiting import eventually
from ppaflow_sandbox.workspace import Workspace

NIGHTLY, STABLE = "ppa:acme/nightly", "ppa:acme/stable"
PIPELINE = f"""\
archive: {NIGHTLY}
mode: Live
webhook: {{managed: true}}
credentialsSecretRef: {{name: launchpad, key: credentials}}
stages:
  - name: install
    when: Published
    per: Architecture
    install: {{upgradeFrom: "{STABLE}"}}
  - name: to-stable
    needs: [install]
    approval: Manual
    promote: {{archive: "{STABLE}"}}
"""


class Team:
    """It begins with hello 1.0 and libgreet 1.0 in both PPAs."""

    def __init__(self, cluster: Cluster, workspace: Workspace) -> None:
        self.cluster = cluster
        self.workspace = workspace
        self.simulator = Simulator(workspace, NODE_ADDRESS if cluster.has_node else "127.0.0.1").start()
        self.nightly, self.stable = self.simulator.archive(NIGHTLY), self.simulator.archive(STABLE)
        for package in ("libgreet", "hello"):
            self.release(package, "1.0")
            self.nightly.copy(STABLE, package, "1.0")
        self.stable.publish()
        self.stack = Stack(workspace, cluster.kube, self.simulator).start()
        self.stack.create_secret("launchpad", credentials=credentials_file("demo"))
        self.subscription = Subscription(cluster.kube, "nightly")
        self.subscription.create(yaml.safe_load(PIPELINE))
        self.subscription.wait_ready()
        own = {"PPAFLOW_CACHE_DIR": str(workspace.directory / "cache"), "no_proxy": f"127.0.0.1,{NODE_ADDRESS}"}
        self.settings = {**cluster.env, **self.simulator.settings, **own, "PPAFLOW_CREDENTIALS": ""}

    def release(self, package: str, version: str) -> None:
        """Each hello needs the libgreet of its own version."""
        hello = {
            "control": {"Depends": f"libgreet (>= {version})"},
            "files": {"/usr/bin/hello": "#!/bin/sh\ncat /usr/share/greet/text\n"},
        }
        libgreet = {"files": {"/usr/share/greet/text": f"Hello from {version}\n"}}
        binary = {"name": package, **(hello if package == "hello" else libgreet)}
        self.nightly.release(package, version, architectures=[ARCHITECTURE], binaries=[binary])

    def ppaflow(self, *arguments: str) -> str:
        result = subprocess.run(
            [PPAFLOW, *arguments], env=os.environ | self.settings, input="", capture_output=True, text=True
        )
        if result.returncode:
            raise SandboxError(f"ppaflow {' '.join(arguments)}: {result.stdout}{result.stderr}")
        return result.stdout

    def play_the_rest(self) -> None:
        """Run Launchpad's publisher and, where no Pod can run, declare each a success."""
        self.stack.operator.check_running()
        self.nightly.publish()
        self.stable.publish()
        if not self.cluster.has_node:
            kube = self.cluster.kube
            for pod in kube.list("pods", fields="status.phase=Pending"):
                kube.patch("pods", pod["metadata"]["name"], {"status": {"phase": "Succeeded"}}, subresource="status")

    def wait_for(self, stage: str, package: str, version: str, state: str) -> Object:
        """The run, once its phase or its reason is `state`."""

        def reached() -> Object:
            self.play_the_rest()
            run = self.subscription.runs(stage=stage, package=package, version=version)[0]
            if run["status"]["phase"] == "Failed":
                raise SandboxError(f"{stage} failed for {package} {version}: {run['status']['message']}")
            assert state in (run["status"]["phase"], run["status"].get("reason")), run["status"]
            return run

        return eventually(reached, 180, f"{stage} of {package} {version} to be {state}")
