"""Waiving, with the code of `ppaflow waive`, and cancelling. The oracle is told what was written."""

from contextlib import suppress

from model.people import USER
from ppaflow.api.run import StageRun, Waiver
from ppaflow_cli.cluster.choice import Candidate
from ppaflow_cli.commands.waive.lift import _add, _holds
from ppaflow_cli.running import Stop


async def waive(world, run):
    world.clock.tick()
    candidate = Candidate(await world.followed(), run)
    with suppress(Stop):
        passes = tuple(_holds(candidate, world.clock()))
        if (
            await _add(candidate, Waiver(by=USER, reason="It is urgent.", passes=passes, at=world.clock()))
        ).spec != run.spec:
            for reason in passes:
                world.gates.waivers.setdefault((run.name, str(reason)), []).append(world.clock())


async def cancel(world, run):
    world.clock.tick()
    await world.kube.patch(StageRun.resource, world.namespace, run.name, {"spec": {"cancellation": {"by": USER}}})
    world.gates.cancelled.setdefault(run.name, str(run.phase))
