"""A long journal, made by copying the records of one upload."""

from collections.abc import Sequence

from ppaflow.api.base import Json, Kind
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import StageRun
from ppaflow.base.names import DONE_LABEL, PACKAGE_LABEL, SUBSCRIPTION_LABEL
from ppaflow_sandbox.stack import SimulatedSubscription
from qa.bench.rig import NAMESPACE, Rig, each

EVENTS_PER_RELEASE = 10


class Journal:
    """A release with two runs for every ten events. Half belongs to `subscription`, and the rest to the `others`."""

    def __init__(self, rig: Rig, subscription: SimulatedSubscription, others: Sequence[str]) -> None:
        self._rig = rig
        self._owners = [name for other in others for name in (subscription.name, other)]
        (self._event,), (self._release,), self._runs = (
            subscription.events(),
            subscription.releases(),
            subscription.runs(),
        )
        self.events = 0

    async def grow_to(self, events: int) -> None:
        await each(range(self.events // EVENTS_PER_RELEASE, events // EVENTS_PER_RELEASE), self._add_release)
        self.events = events

    async def _add_release(self, number: int) -> None:
        owner, package = self._owners[number % len(self._owners)], f"old-{number}"
        labels = {SUBSCRIPTION_LABEL: owner, PACKAGE_LABEL: package, DONE_LABEL: "true"}

        async def store(kind: type[Kind], name: str, original: Json, spec: Json, status: Json) -> None:
            body = {
                "metadata": {"name": name, "labels": labels},
                "spec": original["spec"] | {"subscription": owner} | spec,
                "status": original["status"] | status,
            }
            await self._rig.kube.create(kind.resource, NAMESPACE, body)

        spec = {"package": package, "archive": f"ppa:{NAMESPACE}/{owner}"}
        await store(PackageRelease, package, self._release, spec, {"phase": "Published"})
        for run in self._runs:
            await store(StageRun, f"{package}-{run['spec']['stage']}", run, spec, {"phase": "Succeeded"})
        for index in range(EVENTS_PER_RELEASE):
            await store(PackageUploadEvent, f"{package}-{index}", self._event, {}, {})
