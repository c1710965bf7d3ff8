"""`freeze`. A waiver passes the freeze during which it was given, and no later one."""

from datetime import datetime

from ppaflow.api.run import RunPhase, StageRun, Waivable
from ppaflow.base.clock import stamp
from ppaflow.rules.facts import Hold
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.pipeline import Step


def hold(candidate: Candidate) -> Hold | None:
    return frozen(candidate.step, candidate.run, candidate.facts.now)


def frozen(step: Step, run: StageRun, now: datetime) -> Hold | None:
    if not step.freeze or not (until := step.freeze.end(now)):
        return None
    if (waived := run.waived(Waivable.FROZEN)) and step.freeze.end(waived) == until:
        return None
    day = f"{until.astimezone(step.freeze.zone):%a %Y-%m-%d} begins in {step.freeze.zone.key}"
    message = f"The stage is frozen until {stamp(until)}, when {day}."
    return Hold(RunPhase.WAITING, Waivable.FROZEN, message, until, is_promised=True)
