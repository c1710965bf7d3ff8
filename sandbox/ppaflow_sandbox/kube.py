"""A small synchronous Kubernetes client on plain dicts, for the kubeconfig files that the sandbox writes."""

import builtins
import copy
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import urllib3
import yaml

from ppaflow_sandbox import tools
from ppaflow_sandbox.commands import run
from ppaflow_sandbox.web import answers

Object = dict[str, Any]

DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class KubeError(Exception):
    """The API server refused a request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class NotFound(KubeError, LookupError):
    """A LookupError, so that `eventually` keeps waiting."""


@dataclass(frozen=True, slots=True)
class Resource:
    root: str
    plural: str
    namespaced: bool


class Kube:
    """Works in one namespace. A kind is named as for kubectl: `Job`, `jobs`, or a short name."""

    def __init__(self, kubeconfig: Path, namespace: str = "default") -> None:
        config = yaml.safe_load(kubeconfig.read_bytes())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        self.kubeconfig = kubeconfig
        self.namespace = namespace
        self.server: str = cluster["server"]
        self.authority = Path(cluster["certificate-authority"])
        self._resources: dict[str, Resource] = {}
        self._pool = urllib3.PoolManager(
            ca_certs=str(self.authority),
            headers={"Authorization": f"Bearer {user['token']}"},
            maxsize=32,
            retries=False,
            timeout=60,
        )

    def within(self, namespace: str) -> Self:
        """The same client in another namespace. With "", `list` covers all namespaces."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def create(self, body: Object, *, dry_run: bool = False) -> Object:
        """Create an object. As with kubectl, an unknown field is an error."""
        client = self.within(body.get("metadata", {}).get("namespace", self.namespace))
        path = client._path(body["kind"])
        return self._json("POST", path, body, fieldValidation="Strict", dryRun="All" if dry_run else "")

    def get(self, kind: str, name: str) -> Object:
        return self._json("GET", self._path(kind, name))

    def list(self, kind: str, *, labels: str = "", fields: str = "") -> builtins.list[Object]:
        """List objects by selectors in kubectl's syntax, such as `labels="app=web,tier!=cache"`."""
        return builtins.list(self._json("GET", self._path(kind), labelSelector=labels, fieldSelector=fields)["items"])

    def patch(self, kind: str, name: str, changes: Object, *, subresource: str = "") -> Object:
        """Send a merge patch: lists are replaced whole, and None removes a field."""
        return self._json("PATCH", self._path(kind, name, subresource), changes, fieldValidation="Strict")

    def delete(self, kind: str, name: str) -> None:
        """Delete an object and, in the background, what it owns."""
        self.request("DELETE", self._path(kind, name), propagationPolicy="Background")

    def logs(self, pod: str) -> str:
        return self.request("GET", self._path("pods", pod, "log")).decode()

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        """Run the real kubectl in this namespace and return what it printed."""
        cache = self.kubeconfig.with_name("kubectl-cache")
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={cache}", f"--namespace={self.namespace}"]
        return run(tools.program("kubectl"), *options, *arguments, stdin=stdin)

    def is_ready(self) -> bool:
        return answers(f"{self.server}/readyz", self._pool)

    def request(
        self, method: str, path: str, body: Object | None = None, *, accept: str = "*/*", **query: str
    ) -> bytes:
        """Any other request, by its path."""
        media_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        response = self._pool.request(
            method,
            f"{self.server}{path}?{urlencode({key: value for key, value in query.items() if value})}",
            json=body,
            headers={**self._pool.headers, "Accept": accept, "Content-Type": media_type},
        )
        if response.status < 300:
            return response.data
        is_status = response.headers.get("Content-Type") == "application/json"
        message = response.json()["message"] if is_status else response.data.decode()
        raise (NotFound if response.status == 404 else KubeError)(response.status, message)

    def _json(self, method: str, path: str, body: Object | None = None, **options: str) -> Object:
        answer: Object = json.loads(self.request(method, path, body, **options))
        return answer

    def _path(self, kind: str, *rest: str) -> str:
        if kind.lower() not in self._resources:
            self._discover()
        if not (resource := self._resources.get(kind.lower())):
            raise NotFound(404, f"the cluster has no kind {kind!r}")
        scope = f"namespaces/{self.namespace}" if resource.namespaced and self.namespace else ""
        return "/".join(filter(None, [resource.root, scope, resource.plural, *rest]))

    def _discover(self) -> None:
        # The core group comes first and keeps its names, as `events` does in kubectl.
        for root in ("/api", "/apis"):
            for group in self._json("GET", root, accept=DISCOVERY)["items"]:
                for version in group["versions"]:
                    prefix = "/".join(filter(None, [root, group["metadata"].get("name"), version["version"]]))
                    for entry in version.get("resources", []):
                        resource = Resource(prefix, entry["resource"], entry["scope"] == "Namespaced")
                        for name in (entry["resource"], entry["singularResource"], *entry.get("shortNames", [])):
                            self._resources.setdefault(name, resource)
