"""`promote.from`. Nobody should wait for a soak, or be asked to approve, what is known to be unable to go."""

from ppaflow.api.run import RunPhase
from ppaflow.rules.facts import Hold
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.gates.needs import needed


def hold(candidate: Candidate) -> Hold | None:
    facts, step, run = candidate[:3]
    # Whoever asks for a rerun may have put it back.
    if not (step.stage.promote and step.stage.promote.origin) or run.spec.requested_by:
        return None
    origin, members = str(step.stage.promote.route(facts.pipeline.archive)[0]), set(run.members)
    promotions = [name for name in step.stage.needs if facts.pipeline.steps[name].traits.ships]
    copies = (
        copy for each in needed(facts, step, run, promotions) if each.run for copy in each.run.status.copies or ()
    )
    if gone := next((c for c in copies if c.was_deleted and c.archive == origin and c.landing in members), None):
        return Hold(RunPhase.SKIPPED, "SourceDeleted", f"{gone.landing} was deleted from {origin}, so nothing goes.")
    return None
