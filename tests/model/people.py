"""What people ask of the operator. Reruns and backfills go through the code of the `ppaflow` command."""

from model.promises import Request, key_of
from ppaflow.api.run import StageRun
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import ANONYMOUS
from ppaflow_cli.cluster.runs import request
from ppaflow_cli.commands.backfill.propose import Wanted, propose
from ppaflow_operator.manager.dispatcher import Dispatcher

USER = "admin"


def runs(world):
    """The oldest first."""
    order = {change.body["metadata"]["uid"]: None for change in world.changes.log}
    stored = {run["metadata"]["uid"]: run for run in world.changes.of(StageRun.resource)}
    return [StageRun.model_validate(stored[uid]) for uid in order if uid in stored]


async def decide(world, approved):
    for run in runs(world):
        if run.spec.stage == "ship" and run.phase == "Waiting" and not run.spec.approval:
            patch = {"spec": {"approval": {"by": USER, "approved": approved}}}
            await world.kube.patch(StageRun.resource, world.namespace, run.name, patch)
            if approved:
                world.oracle.approved.add(key_of(run.key._asdict()))
                world.oracle.approved_runs.add(run.name)


async def rerun(world, run):
    earlier = [each for each in runs(world) if each.key == run.key]
    if all(each.phase.final for each in earlier):
        await _request(world, run.key, run.spec.trigger, earlier, is_rerun=True)


async def backfill(world, since):
    async with Dispatcher.open(world.settings, world.kube, world.clock) as dispatcher:
        followed = await world.followed()
        reader = Reader(dispatcher.services.launchpad, followed.archive, ANONYMOUS)
        proposals = await propose(followed, reader, Wanted(since, None, (), ()))
    for step, key, earlier, _ in proposals:
        await _request(world, key, step.selector.trigger, earlier, is_rerun=False)


async def _request(world, run_key, trigger, earlier, is_rerun):
    world.clock.tick()
    if run := await request(await world.followed(), run_key, trigger, USER, earlier):
        oracle, stage, key = world.oracle, run_key.stage, key_of(run_key._asdict())
        oracle.requests[run.name] = Request(stage, key, world.clock(), len(world.ppa.states) - 1, is_rerun)
        # It is the latest run that has to succeed, or be approved.
        oracle.succeeded.discard((stage, key))
        oracle.approved -= {key} if stage == "ship" else set()
