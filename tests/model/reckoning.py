"""Ending every fault, letting one operator catch up, and checking the promises that only time can keep."""

from datetime import timedelta

from model.promises import Broken
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.launchpad.session import ANONYMOUS
from ppaflow_cli.cluster.access import Followed
from ppaflow_cli.cluster.decisions import decisions
from ppaflow_cli.cluster.evidence import gather

ALL_CHECKS_DUE = timedelta(minutes=70)
"""Some of a sweep's checks take turns."""
MAX_ROUNDS = 30


async def reckon(world):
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
    world.oracle.check_complete(spec.names)
    await _check_records(world)
    await _check_explanations(world, spec.names)


async def _drain(world):
    for _ in range(MAX_ROUNDS):
        await world.work()
        if not await world.end_jobs("succeed"):
            return
    raise Broken(2, "Jobs keep starting.")


async def _check_records(world):
    events = {event["metadata"]["name"]: event["status"] for event in await world.stored(PackageUploadEvent)}
    world.oracle.check_journal(events)
    runs = {run["metadata"]["name"]: run["status"] for run in await world.stored(StageRun)}
    for name, status in (events | runs).items():
        if status["phase"] == "Running":
            raise Broken(7, f"{name} is Running, though all its work has ended.")
        world.oracle.check_explained(name, status.get("reason"), status.get("message"))


async def _check_explanations(world, stages):
    """What `ppaflow explain` prints for each stage whose trigger holds and that did not start."""
    body = await world.kube.get(PPASubscription.resource, world.namespace, world.name)
    followed = Followed(world.kube, PPASubscription.model_validate(body))
    client = world.operators[0].worker.services.launchpad
    unstarted = [(stage, key) for stage, key in world.oracle.unstarted(stages) if key.series]
    for key in dict.fromkeys(key for _, key in unstarted):
        evidence = await gather(followed, client, ANONYMOUS, key.package, key.version)
        releases = (each for each in evidence.releases if each.key == key)
        said = [each for release in releases for each in decisions(evidence.facts, release, evidence.runs, None)]
        for stage in (stage for stage, other in unstarted if other == key):
            # Neither of these is a reason: the operator has caught up, and the stage did not run.
            own = (each for each in said if each.stage == stage and each.reason not in ("NotSeenYet", "JobComplete"))
            reason, message = next(((each.reason, each.message) for each in own), (None, None))
            world.oracle.check_explained(f"{stage} of {key} ({said})", reason, message)
