"""A person has cancelled a waiting run."""

from ppaflow.api.reasons import Reason
from ppaflow.api.run import Cancellation, RunPhase
from ppaflow.base.text import one_line
from ppaflow.rules.facts import Hold
from ppaflow.rules.gates.candidate import Candidate


def hold(candidate: Candidate) -> Hold | None:
    asked = candidate.run.spec.cancellation
    return Hold(RunPhase.SKIPPED, Reason.CANCELLED, cancelled_by(asked), needs_read=False) if asked else None


def cancelled_by(asked: Cancellation) -> str:
    return f"{one_line(asked.by)} cancelled it" + (f": {one_line(asked.reason)}" if asked.reason else ".")
