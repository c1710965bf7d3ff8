"""Pauses before a start: after a failed attempt, before a retry, and while a group's failures come in."""

from datetime import timedelta

from ppaflow.api.run import RunPhase
from ppaflow.base.clock import parse_duration
from ppaflow.rules.causes import under_way
from ppaflow.rules.facts import Hold
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.triggers import Family

GATHER_FAILURES = timedelta(seconds=8)
"""Leaves room for the recheck within the promised ten seconds."""
FIRST_REPORT = timedelta(minutes=15)
LATER_REPORT = timedelta(hours=24)
"""People have been told once while these runs were under way, so the rest can wait for the last of them."""


def hold(candidate: Candidate) -> Hold | None:
    facts, step, run, verdict = candidate[:4]
    status, queued = run.status, run.status.queued_at or facts.now
    if status.not_before and facts.now < status.not_before:
        until, reason, message = status.not_before, status.reason or "", status.message or ""
    elif run.spec.requested_by:
        return None
    elif retry := step.stage.retry_build:
        until = min(verdict.time or queued, queued) + parse_duration(retry.delay)
        reason, message = "RetryDelay", f"The build is retried {retry.delay} after it failed."
    elif verdict.causes and (others := under_way(facts, step, run, verdict)):
        began = min(other.status.queued_at or facts.now for other in others)
        reports = (each for each, _ in facts.history(run.spec.package).runs_in(step.name))
        is_known = any(r.spec.version == run.spec.version and (r.status.started_at or began) > began for r in reports)
        until = queued + (LATER_REPORT if is_known else FIRST_REPORT)
        reason, message = "Gathering", "Waiting for the stage's other runs, to list all failures together."
    elif verdict.causes or (step.selector.family is Family.FAILURE and not run.spec.series):
        until = queued + GATHER_FAILURES
        reason, message = "Gathering", "Waiting a few seconds for others, to list them together."
    else:
        return None
    return Hold(RunPhase.WAITING, reason, message, until=until) if facts.now < until else None
