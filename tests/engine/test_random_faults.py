"""Seeded histories with one package under a lasting fault, amid passing faults, restarts and edits.

ENGINE_SEEDS=0:100 plays more. A seed fixes the fault and the first moves; timing varies from run to run.
"""

import os
import random
from collections import Counter, defaultdict
from contextlib import ExitStack

import pytest

from engine.rig import NAMESPACE
from harness.memory_kube import refusal
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import PackageRelease, ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.kube import JOBS
from ppaflow_sandbox.jobs import ended
from ppaflow_sandbox.subscription import job_stage

SEEDS = range(*map(int, os.environ.get("ENGINE_SEEDS", "0:4").split(":")))
HOT_LOOP = 400
"""Requests in two minutes."""
GOOD = ["good1", "good2"]
PER_UPLOAD = [job_stage("note", "SourceAccepted"), job_stage("test", "Built", needs=["note"])]
LAST = {
    "Upload": job_stage("ship", "Published", needs=["test"]),
    "Version": job_stage("ship", needs=["test"], per="Version"),
    "Set": job_stage("ship", needs=["test"], per="Set", match={"packages": ["bad", *GOOD]}),
    "Snapshot": job_stage("ship", needs=["test"], per="Snapshot"),
}
WRITES = [
    *((method, kind) for method in ("POST", "PATCH") for kind in (StageRun.resource, PackageRelease.resource, JOBS)),
    ("PATCH", PackageUploadEvent.resource),
    ("GET", JOBS),
]


class History:
    def __init__(self, rig, seed):
        self.rig, self.dice = rig, random.Random(seed)
        self.per = list(LAST)[seed % len(LAST)]
        self.versions = Counter()
        self.starts = defaultdict(list)
        """The versions whose Jobs were started, in order, by stage and package."""
        self.started = set()
        self.flakiness = 0
        self.is_working = False
        """Faults strike only the operator's requests."""
        self.unbuilt = []
        rig.kube.watchers.append(self.note_start)

    def note_start(self, change):
        _, resource, job = change
        if resource == JOBS and not job["spec"]["suspend"] and job["metadata"]["uid"] not in self.started:
            self.started.add(job["metadata"]["uid"])
            spec = self.rig.kube.objects[StageRun.resource, NAMESPACE, job["metadata"]["name"]]["spec"]
            self.starts[spec["stage"], spec.get("package")].append(spec.get("version") or job["metadata"]["name"])

    async def lasting_fault(self, stack):
        if self.dice.random() < 0.25:
            field = self.dice.choice(["buildstate", "status"])
            await self.rig.post("faults", {"corrupt": {"where": {"source_package_name": "bad"}, "drop": [field]}})
            return f"rows without {field}"
        write, status = self.dice.choice(WRITES), self.dice.choice([403, 409, 500])

        def is_chosen(request):
            body = self.rig.kube.objects.get((request.resource, NAMESPACE, request.name), request.body)
            is_bad = "-bad-" in f"-{request.name}" or body.get("spec", {}).get("packageName") == "bad"
            return self.is_working and is_bad and (request.method, request.resource) == write

        stack.enter_context(self.rig.kube.refusing(is_chosen, status))
        return f"{write[0]} {write[1].kind} {status}"

    async def flake(self, request, proceed):
        if not (self.is_working and self.dice.random() < self.flakiness):
            return await proceed()
        if self.dice.random() < 0.5:
            await proceed()
        raise refusal(504)

    async def work(self, seconds):
        self.is_working = True
        await self.rig.work(seconds)
        self.is_working = False

    async def end_jobs(self):
        for job in self.rig.all(JOBS):
            if not job["spec"]["suspend"] and not job.get("status"):
                await self.rig.kube.patch(JOBS, NAMESPACE, job["metadata"]["name"], ended(True, self.rig.now), "status")

    async def launchpad(self, events):
        if self.dice.random() < 0.8:
            await self.rig.deliver(events * self.dice.choice([1, 1, 2]))

    async def upload(self, packages):
        number = max(self.versions.values(), default=0) + 1
        keys = [ReleaseKey(package, f"{number}.0", "noble") for package in packages]
        await self.build()
        self.versions |= Counter(dict.fromkeys(packages, number))
        self.unbuilt = keys
        await self.launchpad(await self.rig.each("upload", keys, architectures=["amd64"]))

    async def build(self):
        keys, self.unbuilt = self.unbuilt, []
        if keys:
            await self.launchpad(await self.rig.each("build", keys, architecture="amd64", status="FULLYBUILT"))

    async def move(self):
        rig, dice = self.rig, self.dice
        moves = {
            "upload": lambda: self.upload(dice.sample(["bad", *GOOD], dice.randint(1, 3))),
            "build": self.build,
            "publish": rig.publish,
            "end jobs": self.end_jobs,
            "restart": rig.restart,
            "edit": lambda: rig.edit(suspend=dice.random() < 0.3, retention=f"{dice.randint(30, 90)}d"),
        }
        (name,) = dice.choices(list(moves), [3, 3, 2, 5, 1, 1])
        print(rig.now, name)
        await moves[name]()
        await self.work(dice.choice([0, 1, 20]))

    async def settle(self):
        await self.work(400)
        for _ in range(30):
            started = len(self.started)
            await self.end_jobs()
            await self.work(130)
            if len(self.started) == started:
                return

    def assert_finished(self, packages, stages):
        runs = self.rig.all(StageRun.resource)
        passed = {
            (run["spec"]["stage"], member["package"], member["version"])
            for run in runs
            for member in run["status"].get("members", ())
            if run["status"]["phase"] == "Succeeded"
        }
        owed = {(stage, package, f"{self.versions[package]}.0") for stage in stages for package in packages}
        assert not owed - passed, [(run["metadata"]["name"], run["status"]["reason"]) for run in runs]


@pytest.mark.parametrize("seed", SEEDS)
async def test_untouched_packages_finish_and_the_other_heals(rig, seed):
    history, rig.is_patient = History(rig, seed), True
    await rig.subscribe(*PER_UPLOAD, LAST[history.per], sweepInterval="5m")
    with ExitStack() as stack:
        print("The fault:", history.per, await history.lasting_fault(stack))
        with rig.kube.hooked(history.flake):
            history.flakiness = history.dice.choice([0, 0.03, 0.1])
            for _ in range(14):
                await history.move()
        await history.upload(["bad", *GOOD])
        await history.build()
        await rig.publish()
        await rig.edit(suspend=False)
        await history.settle()
        is_joint = history.per in ("Set", "Snapshot")
        history.assert_finished(GOOD, ["note", "test"] + ([] if is_joint else ["ship"]))

        await rig.stats()
        rig.kube.requests.clear()
        await history.work(120)
        costs = len(rig.kube.requests), (await rig.stats())["api_requests"]
        print("Requests to the API server and to Launchpad:", costs)
        assert max(costs) < HOT_LOOP
    await rig.post("faults", {"corrupt": None})
    await history.settle()
    history.assert_finished(["bad", *GOOD], ["note", "test", "ship"])
    for (stage, package), versions in history.starts.items():
        assert len(set(versions)) == len(versions), (stage, package)
        assert package is None or versions == sorted(versions, key=float), (stage, package)
    assert (rig.condition()["message"][:9], set(rig.phases()) - {"Processed", "Ignored"}) == ("Following", set())
    await history.work(700)
    scope = rig.controller.engine.scope
    assert not (scope.queue.faults() or scope.inbox.deliveries or scope.inbox.unchecked or scope.cache.unsaved)
    assert all("ttlSecondsAfterFinished" in job["spec"] for job in rig.all(JOBS))
