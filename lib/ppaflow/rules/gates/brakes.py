"""Modes, `suspend`, and a stage that cannot start."""

from ppaflow.api.run import RunPhase
from ppaflow.rules.brakes import brake
from ppaflow.rules.facts import Hold
from ppaflow.rules.gates.candidate import Candidate


def shadow(candidate: Candidate) -> Hold | None:
    """Only a run that was made in Shadow mode is a shadow. One that was made live waits for the mode to change back."""
    step = candidate.step
    if not candidate.run.status.shadow:
        return None
    stage = step.stage
    gates = {
        f" after a soak of {stage.soak}": step.soak,
        " outside freezes": stage.freeze,
        " once approved": stage.approval,
    }
    when = ",".join(words for words, is_set in gates.items() if is_set)
    message = f"In Live mode, {step.action} would run{when}. {candidate.verdict.message}"
    return Hold(RunPhase.SHADOWED, "ShadowMode", message)


def suspended_stage(candidate: Candidate) -> Hold | None:
    """Nobody is asked to approve what would not start."""
    return hold(candidate) if candidate.step.stage.suspend else None


def hold(candidate: Candidate) -> Hold | None:
    facts, step = candidate.facts, candidate.step
    blocked = Hold(RunPhase.WAITING, *facts.blocked[step.name]) if step.name in facts.blocked else None
    return brake(facts.pipeline.spec, step.name, step.action) or blocked
