"""Those who approve, reject, waive and cancel as each package's kind says, and who lift a stage's `suspend`."""

import time

from ppaflow_sandbox.kube import Object
from qa.chaos.pipeline import kind_of, stages
from qa.chaos.site import Site
from qa.chaos.starts import Work

BY = {"by": "chaos"}
ANSWERS: dict[tuple[str, str], Object] = {
    ("approved", "AwaitingApproval"): {"approval": BY | {"approved": True}},
    ("rejected", "AwaitingApproval"): {"approval": BY | {"approved": False}},
    ("waived", "Frozen"): {"waivers": [BY | {"reason": "It is urgent.", "passes": ["Frozen"]}]},
    ("cancelled", "Frozen"): {"cancellation": BY},
}


class People:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._suspended = list(site.subscriptions)
        self._opened: dict[tuple[str, ...], float] = {}

    def opened_at(self, work: Work) -> float | None:
        """When somebody first tried to open its gate. A write with no answer may have been stored."""
        return self._opened.get(work) or self._opened.get(work[:2])

    def answer(self) -> None:
        kube = self._site.stack.kube
        for run in kube.list("stageruns", labels="!ppaflow.dev/done,ppaflow.dev/stage in (ship,frozen)"):
            spec = run["spec"]
            answer = ANSWERS.get((kind_of(spec["package"]), run["status"]["reason"]))
            if answer and not answer.keys() & spec.keys():
                self._opened.setdefault(Work(*(spec[field] for field in Work._fields)), time.time())
                kube.patch("stageruns", run["metadata"]["name"], {"spec": answer})

    def lift_suspensions(self) -> None:
        while self._suspended:
            subscription = self._suspended[-1]
            self._opened.setdefault((subscription.name, "suspended"), time.time())
            subscription.edit(stages=stages(self._site.destinations[subscription.name].name, suspend=False))
            self._suspended.pop()
