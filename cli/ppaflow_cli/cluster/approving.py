"""`ppaflow approve`: a person's yes or no to a run that waits for it."""

from ppaflow.api.run import Approval, RunPhase, StageRun
from ppaflow.kube import Conflict
from ppaflow_cli.cluster import access, ledger
from ppaflow_cli.cluster.choosing import Candidate, Choice, check_unambiguous, choose, report
from ppaflow_cli.cluster.where import Where
from ppaflow_cli.options import Format
from ppaflow_cli.running import Exit, Stop


async def approve(where: Where, choice: Choice, approved: bool, output: Format) -> Exit:
    async with access.connect(where) as cluster:
        candidates, by_name = await choose(cluster, choice)
        if by_name:
            _check_decidable(candidates[0], approved)
        else:
            candidates = [each for each in candidates if ledger.awaits_approval(each.run)]
            check_unambiguous(candidates, choice, "awaits approval")
        approval = Approval(by=await cluster.user(), approved=approved)
        runs = [await _decide(each, approval) for each in candidates]
    report(runs, "Approved" if approved else "Rejected", output)
    return Exit.OK


def _asks_approval(candidate: Candidate) -> bool:
    stages = candidate.followed.subscription.spec.stages
    return any(stage.approval for stage in stages if stage.name == candidate.run.spec.stage)


def _check_decidable(candidate: Candidate, approved: bool) -> None:
    run = candidate.run
    if run.spec.approval and run.spec.approval.approved == approved:
        return
    if run.phase is not RunPhase.WAITING:
        raise Stop(f"{run.name} is {run.phase}, and only a Waiting run can be approved or rejected.", Exit.FAILED)
    if approved and not _asks_approval(candidate):
        raise Stop(f"Stage {run.spec.stage} needs no approval. {run.status.message or ''}", Exit.FAILED)


async def _decide(candidate: Candidate, approval: Approval) -> StageRun:
    followed, run = candidate
    while not (run.spec.approval and run.spec.approval.approved == approval.approved):
        # Without the version, a rejection could be written onto a run that has just started.
        patch = {"metadata": {"resourceVersion": run.metadata.resource_version}, "spec": {"approval": approval.dump()}}
        try:
            stored = await followed.kube.patch(StageRun.resource, followed.namespace, run.name, patch)
        except Conflict:
            stored = await followed.kube.request("GET", StageRun.resource.path(followed.namespace, run.name))
        run = StageRun.model_validate(stored)
        _check_decidable(Candidate(followed, run), approval.approved)
    return run
