"""`soak`. It counts from stored times, so a restart changes nothing."""

from ppaflow.api.run import RunPhase, Waivable
from ppaflow.base.clock import stamp
from ppaflow.rules.facts import Hold
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.gates.needs import met_at


def hold(candidate: Candidate) -> Hold | None:
    facts, step, run, verdict = candidate[:4]
    if not step.soak or run.waived(Waivable.SOAKING):
        return None
    until = max(filter(None, (met_at(facts, step, run), verdict.time)), default=facts.now) + step.soak
    if facts.now >= until:
        return None
    message = f"It soaks for {(step.stage.soak or '').strip()}, until {stamp(until)}."
    return Hold(RunPhase.WAITING, Waivable.SOAKING, message, until, is_promised=True)
