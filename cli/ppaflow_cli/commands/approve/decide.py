"""A person's yes or no to a run that waits for it."""

from collections.abc import Iterator

from ppaflow.api.base import Json
from ppaflow.api.reasons import Reason
from ppaflow.api.run import Approval, RunPhase, StageRun
from ppaflow.api.stage import Stage
from ppaflow.base.clock import utc_now
from ppaflow.base.text import listing
from ppaflow.kube import merge_patch
from ppaflow.model.archive import Archive
from ppaflow_cli.cluster import access
from ppaflow_cli.cluster.amending import amend, reason_of
from ppaflow_cli.cluster.choice import Candidate, Choice, check_unambiguous, choose, report
from ppaflow_cli.cluster.flags import Where
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen
from ppaflow_cli.running import Exit, Stop


async def approve(where: Where, choice: Choice, approved: bool, reason: str | None, output: Format) -> Exit:
    reason = reason_of(reason)
    async with access.connect(where) as cluster:
        candidates, by_name = await choose(cluster, choice)
        if by_name:
            _check_decidable(candidates[0], approved)
        else:
            candidates = [each for each in candidates if _awaits_approval(each.run)]
            check_unambiguous(candidates, choice, "awaits approval")
        user, now = await cluster.user(), utc_now().replace(microsecond=0)
        approval = Approval(by=user, approved=approved, reason=reason, at=now)
        runs = [await _decide(each, approval) for each in candidates]
    report(runs, "Approved" if approved else "Rejected", output)
    for candidate in candidates:
        _show(Screen(stderr=output is Format.JSON), candidate)
    return Exit.OK


def _awaits_approval(run: StageRun) -> bool:
    return run.status.reason == Reason.AWAITING_APPROVAL and not run.spec.approval


def _check_decidable(candidate: Candidate, approved: bool) -> None:
    run, stage = candidate.run, candidate.followed.stage(candidate.run.spec.stage)
    # To repeat a decision is no error, unless it approves a run that has been skipped since.
    is_repeat = run.spec.approval and run.spec.approval.approved == approved
    if is_repeat and not (approved and run.phase is RunPhase.SKIPPED):
        return
    if run.phase is not RunPhase.WAITING:
        message = f"{run.name} is {run.phase}, and only a Waiting run can be approved or rejected."
        raise Stop(f"{message} {run.status.message or ''}", Exit.FAILED)
    if approved and not (stage and stage.approval):
        raise Stop(f"Stage {run.spec.stage} needs no approval. {run.status.message or ''}", Exit.FAILED)


def _show(screen: Screen, candidate: Candidate) -> None:
    followed, run = candidate
    stage = followed.stage(run.spec.stage)
    action = " ".join(_describe(stage, followed.archive)) if stage else "has been removed"
    screen.line(f"Stage {run.spec.stage} of {followed} {action}, for:", hang=2)
    screen.table([list(key) for key in run.members] or [[run.key.subject]], indent=2)


def _describe(stage: Stage, own: Archive) -> Iterator[str]:
    if promote := stage.promote:
        origin, destination = promote.route(own)
        yield f"copies from {origin} to {destination}"
        if series := promote.series:
            yield f"in {listing(map(str, series if isinstance(series, list | tuple) else [series]))}"
        if promote.assume:
            yield f"(assuming that users get {', '.join(promote.assume)} elsewhere)"
    elif stage.job:
        containers = stage.job.spec.get("template", {}).get("spec", {}).get("containers", ())
        yield f"runs a Job in {listing(str(each.get('image')) for each in containers)}"
    elif stage.install:
        yield f"installs it in {stage.install.image}"
    elif stage.notify:
        yield f"sends a message to the URL in the Secret {stage.notify.url_secret_ref.name}"
    else:
        yield "retries the build"


async def _decide(candidate: Candidate, approval: Approval) -> StageRun:
    """The approval names the action that was shown, so an edit in between makes it lapse."""
    followed, run = candidate
    stage = followed.stage(run.spec.stage)
    approval = approval.but(action_digest=stage.action_digest if stage and approval.approved else None)

    def change(latest: StageRun) -> Json | None:
        if latest is not run:
            _check_decidable(Candidate(followed, latest), approval.approved)
        old = latest.spec.approval.dump() if latest.spec.approval else {}
        return {"approval": merge_patch(old, approval.dump())} if _differs(latest, approval) else None

    return await amend(candidate, change)


def _differs(run: StageRun, new: Approval) -> bool:
    if run.phase is not RunPhase.WAITING:
        return False
    old = run.spec.approval
    if not old or old.approved != new.approved:
        return True
    return new.approved and (old.action_digest or run.status.action_digest or new.action_digest) != new.action_digest
