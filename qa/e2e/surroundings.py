"""What a real cluster would already have or reach: Launchpad, chat, an ingress controller and Prometheus, in Pods."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import yaml

from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster.access import Cluster
from ppaflow_sandbox.commands import run
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.kube import Object
from ppaflow_sandbox.process import Process
from ppaflow_sandbox.services import PPAFLOW
from ppaflow_sandbox.simulator import Simulator
from ppaflow_sandbox.subscription import condition
from ppaflow_sandbox.waiting import eventually
from ppaflow_sandbox.web import pool
from ppaflow_sandbox.workspace import Workspace
from qa import ROOT
from qa.e2e.image import ARCHIVE, IMAGE

PORT = 8000
PPA = "ppa:acme/nightly"
SIMULATOR = ["ppaflow", "sandbox", "launchpad", "--host=0.0.0.0", f"--port={PORT}"]
CHAT = f"""
from aiohttp import web

async def post(request):
    print(await request.text(), flush=True)
    return web.Response()

app = web.Application()
app.router.add_post("/", post)
web.run_app(app, port={PORT}, print=None)
"""
TRAEFIK = [
    f"--entrypoints.https.address=:{PORT}",
    "--entrypoints.https.http.tls=true",
    "--providers.kubernetesingress",
    "--providers.providersthrottleduration=100ms",
    "--global.checknewversion=false",
    "--global.sendanonymoususage=false",
]
PROMETHEUS = ["--config.file=/config/prometheus.yaml", "--storage.tsdb.path=/tmp/data", f"--web.listen-address=:{PORT}"]


class Surroundings:
    """Pods find each other by address, since the local node has no DNS. We reach them through forwarded ports."""

    def __init__(self, cluster: Cluster, workspace: Workspace) -> None:
        self.cluster = cluster
        self.workspace = workspace
        self.kube = cluster.create_namespace("surroundings")
        if cluster.has_node:
            cluster.import_image(ARCHIVE)
        self._grant_discovery()
        self._configure_prometheus()
        self._start("launchpad", SIMULATOR)
        self._start("chat", ["python", "-c", CHAT])
        self._start("traefik", ["/mnt/traefik", *TRAEFIK], tools.program("traefik"))
        self._start("prometheus", ["/mnt/prometheus", *PROMETHEUS], tools.program("prometheus"))

        self.simulator = Simulator(workspace)
        self._forward("launchpad", int(self.simulator.url.rpartition(":")[2]))
        self.simulator.archive(PPA)
        self.ingress_url = f"https://localhost:{self._forward('traefik', workspace.free_port())}"
        self.prometheus_url = f"http://127.0.0.1:{self._forward('prometheus', workspace.free_port())}"
        self.certificate, self.key = workspace.directory / "tls.crt", workspace.directory / "tls.key"
        subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        files = ["-out", self.certificate, "-keyout", self.key]
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files)

        launchpad, chat = f"http://{self._address('launchpad')}:{PORT}", self._address("chat")
        self.chat_url = f"http://{chat}:{PORT}/"
        self.values = workspace.directory / "values.yaml"
        values = {
            "launchpad": {"url": f"{launchpad}/", "aptURL": f"{launchpad}/ppa/"},
            "ubuntuURL": f"{launchpad}/ubuntu/",
            "notifyAllow": [f"{chat}/32"],
            "ingress": {"enabled": True, "host": "localhost"},
        }
        self.values.write_text(yaml.safe_dump(values))

    @property
    def env(self) -> dict[str, str]:
        """An environment with the variables that docs/install.md asks its reader to set."""
        env = {**os.environ, **self.cluster.env, **self.simulator.settings}
        return env | {
            "PATH": os.pathsep.join([str(tools.program("helm").parent), str(PPAFLOW.parent), env["PATH"]]),
            "CURL_CA_BUNDLE": str(self.certificate),
            "PPAFLOW_CACHE_DIR": str(self.workspace.directory / "cache"),
            "no_proxy": "localhost,127.0.0.1",
            "VALUES": str(self.values),
            "TLS_CERT": str(self.certificate),
            "TLS_KEY": str(self.key),
            "URL": self.ingress_url,
            "PPA": PPA,
        }

    def prometheus(self, path: str, **query: str) -> Object:
        answer = pool.request("GET", f"{self.prometheus_url}/api/v1/{path}", fields=query).json()
        assert answer["status"] == "success", answer
        return answer["data"]

    def chat(self) -> list[Object]:
        """Every message that was posted to `chat_url`."""
        return [json.loads(line) for line in self.kube.logs("chat").splitlines()]

    def _grant_discovery(self) -> None:
        name = self.kube.namespace
        kinds = "pods,nodes,services,secrets,configmaps,namespaces,endpointslices,ingresses,ingressclasses"
        self.kube.kubectl("create", "clusterrole", name, "--verb=get,list,watch", f"--resource={kinds}")
        self.kube.kubectl("create", "serviceaccount", "discovery")
        account = f"--serviceaccount={name}:discovery"
        self.kube.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", account)

    def _configure_prometheus(self) -> None:
        config = yaml.safe_load((ROOT / "deploy/prometheus.yaml").read_text())
        config["global"] = {"scrape_interval": "2s", "evaluation_interval": "2s"}
        alerts = (ROOT / "charts/ppaflow/files/alerts.yaml").read_text()
        data = {"prometheus.yaml": json.dumps(config), "alerts.yaml": alerts}
        self.kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "config"}, "data": data})

    def _start(self, name: str, command: Sequence[str], program: Path | None = None) -> None:
        """No registry is needed: each runs in ppaflow's image, with its program mounted from the node."""
        volumes = {"config": {"configMap": {"name": "config"}}}
        if program:
            volumes["mnt"] = {"hostPath": {"path": str(program.parent)}}
        container = {
            "name": name,
            "image": IMAGE,
            "command": list(command),
            "volumeMounts": [{"name": volume, "mountPath": f"/{volume}", "readOnly": True} for volume in volumes],
            # With no request, a busy node starves the ingress controller, which then routes to Pods that are gone.
            "resources": {"requests": {"cpu": "200m"}},
            "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 1},
        }
        spec = {
            "serviceAccountName": "discovery",
            "restartPolicy": "Never",
            "containers": [container],
            "volumes": [{"name": volume, **source} for volume, source in volumes.items()],
        }
        self.kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})

    def _is_ready(self, name: str) -> bool:
        pod = self.kube.get("pods", name)
        if pod["status"]["phase"] == "Failed":
            raise SandboxError(f"The Pod {name} failed:\n{self.kube.logs(name)}")
        return condition(pod, "Ready")["status"] == "True"

    def _address(self, pod: str) -> str:
        eventually(lambda: self._is_ready(pod), 180, f"the Pod {pod}")
        return self.kube.get("pods", pod)["status"]["podIP"]

    def _forward(self, pod: str, port: int) -> int:
        eventually(lambda: self._is_ready(pod), 180, f"the Pod {pod}")
        kubectl = [tools.program("kubectl"), f"--kubeconfig={self.cluster.kubeconfig}"]
        command = [*kubectl, "port-forward", f"--namespace={self.kube.namespace}", pod, f"{port}:{PORT}"]
        process = Process(self.workspace, f"forward-{pod}", command).start()
        process.wait_until(lambda: "Forwarding from" in process.log())
        return port
