"""Ending every fault, letting one operator catch up, and checking the promises that only time can keep."""

from datetime import timedelta

from model import jobs
from model.debts import Debts
from model.promises import Broken
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.run import StageRun
from ppaflow.launchpad.session import ANONYMOUS
from ppaflow.rules.explain import decisions
from ppaflow_cli.commands.explain.version import Version

ALL_CHECKS_DUE = timedelta(minutes=70)
"""Some of a sweep's checks take turns."""
MAX_ROUNDS = 30
NO_REASONS = ("NotSeenYet", "JobComplete")
"""The operator has caught up, and the stage did not run."""


async def reckon(world):
    await _catch_up(world)
    debts, stages = Debts(world.oracle), world.revisions.specs[-1].names
    debts.check(stages)
    world.causes.check()
    await check_records(world)
    await _check_explanations(world, debts.unstarted(stages))


async def check_untouched(world):
    """Promise 10, while a fault lasts. The set has the faulty package in it, and so may wait."""
    await _catch_up(world)
    stages = set(world.revisions.specs[-1].names) - {"suite"}
    for stage, key in Debts(world.oracle).owed(stages):
        message = f"{stage} did not start for {key} during {world.changes.lasting}."
        world.oracle.require(10, key.package == world.changes.lasting.package, message)


async def _catch_up(world):
    for index, operator in list(world.operators.items()):
        if operator.is_paused:
            await world.work(index)
    await world.kill(1)
    spec = world.revisions.specs[-1]
    if spec.suspend:
        await world.apply(spec._replace(suspend=False))
    for _ in range(2):
        world.clock.tick(ALL_CHECKS_DUE)
        await _drain(world)


async def _drain(world):
    for _ in range(MAX_ROUNDS):
        await world.work()
        if world.ppa.finish_copies():
            world.clock.tick(timedelta(minutes=1))
        elif not await jobs.end(world, "succeed"):
            return
    raise Broken(2, "Stages keep starting.")


async def check_records(world):
    events = {event["metadata"]["name"]: event["status"] for event in await world.stored(PackageUploadEvent)}
    world.oracle.check_journal(events)
    runs = {run["metadata"]["name"]: run["status"] for run in await world.stored(StageRun)}
    for name, status in (events | runs).items():
        if status["phase"] == "Running":
            raise Broken(7, f"{name} is Running, though all its work has ended: {status}")
        world.oracle.check_explained(name, status.get("reason"), status.get("message"))


async def _check_explanations(world, unstarted):
    """What `ppaflow explain` prints for each stage whose trigger holds and that did not start."""
    followed = await world.followed()
    client = world.operators[0].worker.services.launchpad
    unstarted = [(stage, key) for stage, key in unstarted if key.series]
    for key in dict.fromkeys(key.release for _, key in unstarted):
        known = await Version(followed, key.package, key.version).read(client, ANONYMOUS)
        releases = (each for each in known.releases if each.key == key[:3])
        said = [each for release in releases for each in decisions(known.facts, release)]
        for stage, other in (each for each in unstarted if each[1].release == key):
            own = (each for each in said if each.stage == stage and each.reason not in NO_REASONS)
            own = (each for each in own if each.architecture in (None, other.architecture))
            reason, message = next(((each.reason, each.message) for each in own), (None, None))
            world.oracle.check_explained(f"{stage} of {other} ({said})", reason, message)
