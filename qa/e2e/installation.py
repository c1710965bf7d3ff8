"""ppaflow in its Pods, installed by the commands of docs/install.md."""

import re
import secrets

import urllib3

from ppaflow_sandbox import metrics
from ppaflow_sandbox.commands import run
from ppaflow_sandbox.kube import Object
from ppaflow_sandbox.subscription import Subscription, job_stage
from ppaflow_sandbox.waiting import eventually
from qa import ROOT
from qa.e2e import kind
from qa.e2e.image import IMAGE
from qa.e2e.surroundings import Surroundings


def commands_of_the_install_page() -> str:
    """Steps 1 and 2 are for a registry and for the reader's own names."""
    page = (ROOT / "docs/install.md").read_text()
    steps = page[page.index("\n## 3. ") : page.index("\n## 6. ")]
    return "".join(re.findall(r"^```sh\n(.*?)^```", steps, re.DOTALL | re.MULTILINE))


def stage(name: str, when: str, script: str, **more: object) -> Object:
    """A Job stage in the one image that every node here has."""
    result = job_stage(name, when, script, **more)
    result["job"]["spec"]["template"]["spec"]["containers"][0]["image"] = IMAGE
    return result


class Installation:
    def __init__(self, surroundings: Surroundings) -> None:
        self.surroundings = surroundings
        self.kube = surroundings.cluster.kube.within("ppaflow")
        self.team = self.kube.within("release")
        self.transcript = self.shell(commands_of_the_install_page())
        self.https = urllib3.PoolManager(ca_certs=str(surroundings.certificate), retries=False, timeout=30)

    def shell(self, script: str) -> str:
        return run("env", f"--chdir={ROOT}", "bash", "-euo", "pipefail", "-c", script, env=self.surroundings.env)

    def cli(self, arguments: str, role: str) -> str:
        """Runs the command as a new ServiceAccount that has only this ClusterRole, in the team's namespace."""
        name = f"person-{secrets.token_hex(3)}"
        self.team.kubectl("create", "serviceaccount", name)
        self.team.kubectl("create", "rolebinding", name, f"--clusterrole={role}", f"--serviceaccount=release:{name}")
        person = self.surroundings.cluster.as_service_account("release", name)
        return self.shell(f"ppaflow {arguments} --namespace release --kubeconfig {person.kubeconfig}")

    def upgrade(self, setting: str) -> None:
        self.shell(f"helm upgrade ppaflow charts/ppaflow --namespace ppaflow --reuse-values --set {setting}")
        self.wait_until_settled()

    def wait_until_settled(self) -> None:
        """Until each Deployment has its two Pods ready, and no old one is left."""
        self.kube.kubectl("rollout", "status", "deployments", "--timeout=5m")

        def settled() -> bool:
            pods = self.kube.list("pods")
            return len(pods) == 4 and all(pod["status"]["containerStatuses"][0]["ready"] for pod in pods)

        eventually(settled, 180, "four ready Pods")

    def pods(self, component: str) -> list[Object]:
        return self.kube.list("pods", labels=f"app.kubernetes.io/component={component}")

    def metric(self, pod: Object, name: str, /, **labels: str) -> float:
        path = f"/api/v1/namespaces/ppaflow/pods/{pod['metadata']['name']}:9090/proxy/metrics"
        return metrics.total(self.kube.request("GET", path).decode(), name, **labels)

    def active_operator(self) -> Object:
        def active() -> list[Object]:
            return [pod for pod in self.pods("operator") if self.metric(pod, "ppaflow_operator_active")]

        (pod,) = eventually(active, what="an active operator")
        return pod

    def lease_holder(self) -> str | None:
        return self.kube.get("leases", "ppaflow-operator")["spec"].get("holderIdentity")

    def kill(self, pod: Object, signal: str = "SIGKILL") -> None:
        """Even a forced delete sends SIGTERM first."""
        container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
        run(*kind.ctr(self.surroundings.cluster), "tasks", "kill", f"--signal={signal}", container)

    def subscribe(self, name: str, stages: list[Object], **spec: object) -> Subscription:
        """Live, to `ppa:acme/<name>`, with a webhook that the operator registers."""
        self.surroundings.simulator.archive(f"ppa:acme/{name}")
        credentials = {"name": "launchpad", "key": "credentials"}
        usual = {"archive": f"ppa:acme/{name}", "mode": "Live", "webhook": {"managed": True}}
        subscription = Subscription(self.team, name)
        subscription.create({**usual, "credentialsSecretRef": credentials, "stages": stages, **spec})
        subscription.wait_ready(120)
        return subscription
