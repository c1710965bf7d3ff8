"""`StageFailed` and `ApprovalPending`: runs that are about another run, their cause."""

from collections.abc import Iterator

from ppaflow.api.reasons import Reason
from ppaflow.api.run import StageRun
from ppaflow.api.stage import Trigger
from ppaflow.base.clock import stamp
from ppaflow.rules.facts import Facts, Verdict
from ppaflow.rules.horizon import before_horizon
from ppaflow.rules.occurrences import Occurrence
from ppaflow.rules.pipeline import Selector, Step


def judge_cause(trigger: Trigger, cause: StageRun | None) -> Verdict:
    if cause and trigger is Trigger.STAGE_FAILED and cause.phase.failed:
        time = cause.status.finished_at
    elif cause and trigger is Trigger.APPROVAL_PENDING and cause.status.reason == Reason.AWAITING_APPROVAL:
        time = None if cause.spec.approval else cause.status.pending_since
    else:
        time = None
    if not cause or not time:
        return Verdict(None, "CauseResolved", "The run that it is about has moved on.", gone=True)
    message = f"Stage {cause.spec.stage} of {cause.key.subject}: {cause.status.message}"
    return Verdict(time, cause.status.reason or trigger, message, cause.members)


def cause_occurrences(facts: Facts, step: Step, cause: StageRun) -> Iterator[Occurrence]:
    def selects(selector: Selector) -> bool:
        subjects = cause.members or [(cause.spec.package, cause.spec.version, cause.spec.series)]
        return any(not selector.refusal(*subject, cause.spec.architecture) for subject in subjects)

    verdict = judge_cause(step.selector.trigger, cause)
    if verdict.time and selects(step.selector) and not _descends_from(facts, cause, step):
        key = cause.key._replace(stage=step.name, cause=cause.name, members=())
        if (lapse := cause.status.lapsed_approval) and step.selector.trigger is Trigger.APPROVAL_PENDING:
            # It awaits approval once more, and people have to be told once more.
            key = key._replace(attempt=stamp(lapse.at))
        yield Occurrence(step, key, verdict, before_horizon(facts, step, verdict.time, selects))


def _descends_from(facts: Facts, run: StageRun, step: Step) -> bool:
    """Without this, a failing StageFailed stage would feed itself, or two would feed each other.

    The stages that it needs count too: they get no run for this cause, so it would wait for ever.
    """
    stages = facts.pipeline.leading_to(step)
    runs = facts.history(run.spec.package).runs
    chain = [run]
    for each in chain:
        if (cause := runs.get(each.spec.cause or "")) and cause not in chain:
            chain.append(cause)
    return any(each.spec.stage in stages for each in chain)
