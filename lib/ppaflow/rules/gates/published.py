"""Launchpad silently refuses to copy binaries that it has not published."""

from ppaflow.api.reasons import Reason
from ppaflow.api.run import RunPhase
from ppaflow.api.stage import Trigger
from ppaflow.rules.facts import Hold
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.group_triggers import judge_member


def hold(candidate: Candidate) -> Hold | None:
    facts, step, run = candidate[:3]
    if not step.traits.ships:
        return None
    selector = step.selector.on(Trigger.PUBLISHED)
    for key in run.members:
        if not (verdict := judge_member(facts, selector, key, superseded_ok=True)).holds:
            message = verdict.message if run.spec.series else f"Waiting for {key}. {verdict.message}"
            return Hold(RunPhase.WAITING, Reason.WAITING_FOR_PUBLICATION, message, expires=True)
    return None
