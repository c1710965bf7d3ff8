"""A PPASubscription in the sandbox, and what ppaflow has made of it."""

from ppaflow_sandbox.cluster.images import BUSYBOX
from ppaflow_sandbox.kube import Kube, Object
from ppaflow_sandbox.waiting import eventually

API_VERSION = "ppaflow.dev/v1alpha1"


def job_stage(name: str, when: str | None = None, script: str = "true", **more: object) -> Object:
    """A stage whose Job runs a shell script in the node's built-in image."""
    container = {"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script]}
    pod = {"containers": [container], "terminationGracePeriodSeconds": 0}
    return {"name": name, **({"when": when} if when else {}), "job": {"spec": {"template": {"spec": pod}}}, **more}


def condition(resource: Object, kind: str) -> Object:
    """One of an object's conditions. A missing one is a LookupError, which `eventually` waits out."""
    return {entry["type"]: dict(entry) for entry in resource["status"]["conditions"]}[kind]


class Subscription:
    def __init__(self, kube: Kube, name: str) -> None:
        self.kube = kube
        self.name = name

    def create(self, spec: Object) -> None:
        metadata = {"name": self.name}
        self.kube.create({"apiVersion": API_VERSION, "kind": "PPASubscription", "metadata": metadata, "spec": spec})

    def get(self) -> Object:
        return self.kube.get("ppasubscriptions", self.name)

    def edit(self, **spec: object) -> None:
        """Change fields of the spec. Follow it with `wait_ready` to know that the operator has seen the change."""
        self.kube.patch("ppasubscriptions", self.name, {"spec": spec})

    def condition(self, kind: str) -> Object:
        return condition(self.get(), kind)

    def wait_ready(self, timeout: float = 60) -> None:
        def is_ready() -> bool:
            subscription = self.get()
            ready = condition(subscription, "Ready")
            current = ready["observedGeneration"] == subscription["metadata"]["generation"]
            assert ready["status"] == "True" and current, ready
            return True

        eventually(is_ready, timeout, f"subscription {self.name} to be Ready")

    def events(self, **spec: object) -> list[Object]:
        """Its PackageUploadEvents, or those whose spec has these values. Likewise `releases` and `runs`."""
        return self._records("packageuploadevents", spec)

    def releases(self, **spec: object) -> list[Object]:
        return self._records("packagereleases", spec)

    def runs(self, **spec: object) -> list[Object]:
        return self._records("stageruns", spec)

    def jobs(self, stage: str | None = None) -> list[Object]:
        return self.kube.list("jobs", labels=self._selector + (f",ppaflow.dev/stage={stage}" if stage else ""))

    @property
    def _selector(self) -> str:
        return f"ppaflow.dev/subscription={self.name}"

    def _records(self, kind: str, spec: Object) -> list[Object]:
        return [item for item in self.kube.list(kind, labels=self._selector) if spec.items() <= item["spec"].items()]
