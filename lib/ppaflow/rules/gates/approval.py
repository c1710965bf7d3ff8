"""`approval`. It covers the run's members, which cannot change, and the action as it was when the person decided."""

from ppaflow.api.reasons import Reason
from ppaflow.api.run import Lapse, RunPhase, StageRun
from ppaflow.base.text import one_line
from ppaflow.rules.facts import Facts, Hold
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.pipeline import Step


def rejected(candidate: Candidate) -> Hold | None:
    decision = candidate.run.spec.approval
    if not decision or decision.approved:
        return None
    why = f": {one_line(decision.reason)}" if decision.reason else "."
    return Hold(RunPhase.SKIPPED, Reason.REJECTED, f"{one_line(decision.by)} rejected it{why}", needs_read=False)


def hold(candidate: Candidate) -> Hold | None:
    run = candidate.run
    if not candidate.step.stage.approval or run.spec.approval:
        return None
    lapse = run.status.lapsed_approval
    before = f"{lapsed(lapse)} " if lapse else ""
    message = f"{before}Approve it with: ppaflow approve {run.name} -n {run.namespace}"
    return Hold(RunPhase.WAITING, Reason.AWAITING_APPROVAL, message, expires=True)


def lapsed(lapse: Lapse) -> str:
    return f"The approval by {one_line(lapse.by)} has lapsed, since {lapse.cause}."


def reviewed(facts: Facts, step: Step, run: StageRun) -> StageRun:
    """Notes the action that an approval would cover, and takes away one that was given for another."""
    decision, status, action = run.spec.approval, run.status, step.action_digest
    if not step.stage.approval:
        return run
    if decision and decision.approved and (cause := _change(facts, step, run)):
        lapse = Lapse(by=decision.by, at=facts.now, cause=cause)
        return run.with_status(
            status.but(action_digest=action, lapsed_approval=lapse, pending_since=None, decided_at=None)
        )
    decided_at = (status.decided_at or facts.now) if decision else None
    return run.noting(action_digest=action, decided_at=decided_at)


def _change(facts: Facts, step: Step, run: StageRun) -> str | None:
    if seen := (run.spec.approval and run.spec.approval.action_digest) or run.status.action_digest:
        return None if seen == step.action_digest else f"the stage's {step.action} was edited"
    # A run that 0.1.0 stored has no digest, and took in new members as they came.
    late = (key for key in run.members if not run.spec.series and facts.came_after(run, key))
    return next((f"{key} joined it" for key in late), None)
