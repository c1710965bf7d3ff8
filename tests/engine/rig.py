"""One subscription's controller, stepped by hand."""

import asyncio
import copy
import json
from datetime import timedelta
from itertools import count

from harness.selectors import has_fields, has_labels
from launchpad.world import NIGHTLY, World
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.backoff import backoff
from ppaflow.kube import JOBS
from ppaflow.launchpad.payloads import journal_entry
from ppaflow.model.archive import Archive
from ppaflow_operator.manager.streams import CANCELLED_RUNS
from ppaflow_operator.manager.watches import RUNS_FOR_PEOPLE, SELECTORS
from ppaflow_operator.subscription.controller import Controller
from ppaflow_sandbox.jobs import ended
from ppaflow_sandbox.subscription import condition

NAMESPACE = "release"
FIELDS = {path[1:] for path in StageRun.selectable}


def key(package, version="1.0"):
    return ReleaseKey(package, version, "noble")


class Rig(World):
    def __init__(self):
        super().__init__()
        self.controller = None
        self.is_patient = False
        """Whether a step that raises is repeated after a pause, as the operator does, or fails the test."""
        self._ids = count(1)
        self._shown = set()

    async def restart(self, first_sweep=None):
        if self.controller:
            await self.controller.drop_engine()
        dispatcher = self.dispatcher
        self.controller = Controller(dispatcher.services, dispatcher.routes, NAMESPACE, "sub", first_sweep or self.now)
        self._shown.clear()
        for (resource, _, _), body in self.kube.objects.items():
            self.watch(("ADDED", resource, body))

    def watch(self, change):
        how, resource, body = change
        if resource not in SELECTORS:
            return
        fields = RUNS_FOR_PEOPLE if resource == StageRun.resource else ""
        tests = has_labels(SELECTORS[resource]), has_fields(fields, FIELDS)
        is_selected = how != "DELETED" and all(test(body) for test in tests)
        uid = body["metadata"]["uid"]
        if resource == StageRun.resource and has_fields(CANCELLED_RUNS, FIELDS)(body):
            self.controller.inbox.put(resource, copy.deepcopy(body))
        elif is_selected or uid in self._shown:
            (self._shown.add if is_selected else self._shown.remove)(uid)
            self.controller.inbox.put(resource, copy.deepcopy(body), gone=not is_selected)

    async def subscribe(self, *stages, **spec):
        spec = {"archive": NIGHTLY, "mode": "Live", "sweepInterval": "1000d", "stages": stages} | spec
        await self.kube.create(PPASubscription.resource, NAMESPACE, {"metadata": {"name": "sub"}, "spec": spec})
        await self.work()

    async def edit(self, **spec):
        await self.kube.patch(PPASubscription.resource, NAMESPACE, "sub", {"spec": spec})

    async def deliver(self, events, **changes):
        for event in events:
            entry = journal_entry(
                subscription="sub",
                archive=Archive.parse(NIGHTLY),
                delivery_id=str(next(self._ids)),
                event_type=event["type"],
                body=json.dumps(event["payload"]).encode(),
                received_at=self.now,
            ).dump()
            await self.kube.create(PackageUploadEvent.resource, NAMESPACE, entry | {"spec": entry["spec"] | changes})

    async def announce(self, *packages):
        await self.deliver(await self.each("upload", map(key, packages), architectures=["amd64"]))

    async def work(self, seconds=1, until=None):
        """Steps through that many seconds. With `until`, stops there and waits for nothing that is stuck."""
        controller, end, failures = self.controller, self.now + timedelta(seconds=seconds), 0
        for _ in range(2000):
            try:
                await controller.step()
                failures = 0
            except Exception as error:
                if not self.is_patient:
                    raise
                await controller._report(error)
                failures += 1
            if until and until():
                return
            if failures:
                self.now += timedelta(seconds=backoff(failures, 0.1, 10))
                if self.now > end:
                    return
            elif tasks := controller.engine and controller.engine.scope.tasks:
                await asyncio.wait(tasks, timeout=0.05 if until else None)
                await asyncio.sleep(0)
            elif not controller.inbox.queue.changed.is_set():
                if controller.next_due() > end:
                    self.now = end
                    return
                self.now = max(self.now, controller.next_due())
        raise AssertionError("The controller never came to rest.")

    async def end_jobs(self, succeeded=True):
        for job in self.all(JOBS):
            if "status" not in job or not job["status"]:
                await self.kube.patch(JOBS, NAMESPACE, job["metadata"]["name"], ended(succeeded, self.now), "status")

    def all(self, resource):
        return [body for (kind, _, _), body in self.kube.objects.items() if kind == resource]

    def runs(self):
        """Each run's reason, by its stage, package and version."""
        runs = self.all(StageRun.resource)
        return {" ".join(r["spec"][f] for f in ("stage", "package", "version")): r["status"]["reason"] for r in runs}

    def phases(self):
        return [event["status"]["phase"] for event in self.all(PackageUploadEvent.resource)]

    def condition(self, name="Ready"):
        return condition(self.all(PPASubscription.resource)[0], name)
