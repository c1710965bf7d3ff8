"""Approving and rejecting. The oracle is told what the person saw."""

from model import people
from ppaflow.api.run import Approval, StageRun
from ppaflow_cli.cluster.choice import Candidate
from ppaflow_cli.commands.approve.decide import _decide


def undecided(world, early=False):
    """The oldest first. `early` takes in those that still wait for their tests."""
    waiting = (run for run in people.runs(world) if run.spec.stage == "ship" and run.phase == "Waiting")
    reasons = ("AwaitingApproval", *(("WaitingForNeed", "NeedFailed") if early else ()))
    return [run for run in waiting if run.status.reason in reasons and not run.spec.approval]


async def decide(world, run, approved, with_kubectl):
    spec = world.shipping.edits[-1].spec
    if not (spec and spec.has_promotion and spec.approval):
        return
    world.clock.tick()
    shown = world.revisions.at(world.clock()) if with_kubectl else [spec]
    world.shipping.on_decision(run.dump(), {each.destination for each in shown}, approved)
    approval = Approval(by=people.USER, approved=approved)
    if with_kubectl:
        await world.kube.patch(StageRun.resource, world.namespace, run.name, {"spec": {"approval": approval.dump()}})
    else:
        await _decide(Candidate(await world.followed(), run), approval)
