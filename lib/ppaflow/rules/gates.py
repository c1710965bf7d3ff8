"""What stands between a waiting run and its start, short of its turn."""

from datetime import datetime, timedelta

from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.stage import Trigger
from ppaflow.clock import parse_duration
from ppaflow.rules.causes import judge_cause
from ppaflow.rules.facts import Facts, Hold, Verdict
from ppaflow.rules.needs import unmet_need
from ppaflow.rules.occurrences import AWAITING_APPROVAL, LAPSED, evaluate
from ppaflow.rules.pipeline import Step
from ppaflow.rules.triggers import TRAITS, Family

REJECTED = "Rejected"
GATHER_FAILURES = timedelta(seconds=8)
"""Leaves room for the recheck within the promised ten seconds."""


def recheck(facts: Facts, step: Step, run: StageRun) -> Verdict:
    """The run's own trigger, on the latest facts."""
    trigger = run.spec.trigger or step.selector.trigger
    if TRAITS[trigger].family is Family.RUN:
        return judge_cause(trigger, facts.history(run.spec.package).runs.get(run.spec.cause or ""))
    if TRAITS[trigger].family is Family.UPLOAD:
        return Verdict(run.status.triggered_at or facts.now, trigger, f"Reported for upload {run.spec.upload}.")
    superseded_ok = step.approved_by_person or bool(run.spec.requested_by)
    return _evaluate(facts, step, run, trigger, superseded_ok)


def hold(facts: Facts, step: Step, run: StageRun, verdict: Verdict) -> Hold | None:
    approval = run.spec.approval
    if approval and not approval.approved:
        return Hold(RunPhase.SKIPPED, REJECTED, f"{approval.by} rejected it.")
    if not verdict.holds:
        if verdict.is_open:
            return _expiring(facts, run, Hold(RunPhase.WAITING, verdict.reason, verdict.message))
        return Hold(RunPhase.SKIPPED, LAPSED, f"{run.spec.trigger or 'The trigger'} does not hold. {verdict.message}")
    shadow = bool(run.status.shadow) or not step.selector.live
    if unmet := unmet_need(facts, step, run.key, verdict.members, shadow):
        return _expiring(facts, run, unmet)
    if shadow:
        approved = " once approved" if step.stage.approval else ""
        return Hold(
            RunPhase.SHADOWED, "ShadowMode", f"In Live mode, {step.action} would run{approved}. {verdict.message}"
        )
    if step.stage.promote and not (published := _evaluate(facts, step, run, Trigger.PUBLISHED, True)).holds:
        # Launchpad silently refuses to copy binaries that it has not published.
        return _expiring(facts, run, Hold(RunPhase.WAITING, "WaitingForPublication", published.message))
    if step.stage.approval and not approval:
        message = f"Approve it with: ppaflow approve {run.name} -n {run.metadata.namespace}"
        return _expiring(facts, run, Hold(RunPhase.WAITING, AWAITING_APPROVAL, message))
    if facts.pipeline.spec.suspend:
        return Hold(RunPhase.WAITING, "Suspended", "The subscription is suspended.")
    if step.name in facts.blocked:
        return Hold(RunPhase.WAITING, *facts.blocked[step.name])
    return None


def _evaluate(facts: Facts, step: Step, run: StageRun, trigger: Trigger, superseded_ok: bool) -> Verdict:
    selector = step.selector if run.spec.series else step.selector.keeping(run.members)
    return evaluate(facts, step, selector.but(trigger=trigger), run.key, superseded_ok)


def expiry(facts: Facts, run: StageRun) -> datetime:
    return (run.status.queued_at or facts.now) + facts.pipeline.retention


def _expiring(facts: Facts, run: StageRun, held: Hold) -> Hold:
    if held.phase is RunPhase.WAITING and facts.now >= expiry(facts, run):
        return Hold(RunPhase.SKIPPED, "Expired", f"It waited for the whole retention period ({held.reason}).")
    return held


def delay(step: Step, run: StageRun, verdict: Verdict, now: datetime) -> tuple[datetime, Hold | None] | None:
    """Until when a ready run pauses, and what it says meanwhile. After a failed attempt it keeps that message."""
    if run.status.not_before and now < run.status.not_before:
        return run.status.not_before, None
    queued = run.status.queued_at or now
    if run.spec.requested_by:
        return None
    if retry := step.stage.retry_build:
        until = min(verdict.time or queued, queued) + parse_duration(retry.delay)
        reason, message = "RetryDelay", f"The build is retried {retry.delay} after it failed."
    elif step.selector.family is Family.FAILURE and not run.spec.series:
        until = queued + GATHER_FAILURES
        reason, message = "Gathering", "Waiting a few seconds for others, to list them together."
    else:
        return None
    return (until, Hold(RunPhase.WAITING, reason, message)) if now < until else None
