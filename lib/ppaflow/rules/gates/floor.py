"""An operator that was paused for a whole retention period can create a run that has since been run and pruned."""

from ppaflow.api.reasons import Reason
from ppaflow.api.run import RunPhase
from ppaflow.api.stage import Per
from ppaflow.rules.facts import Hold
from ppaflow.rules.gates.candidate import Candidate


def hold(candidate: Candidate) -> Hold | None:
    facts, _, run = candidate[:3]
    floor, queued = facts.state.floor, run.status.queued_at
    if not (floor and queued and queued <= floor) or run.spec.requested_by or run.key.per is Per.SNAPSHOT:
        return None
    if run.spec.upload:
        was_pruned = facts.state.upload_was_pruned(int(run.spec.upload))
    else:
        was_pruned = not run.spec.cause and any(each.pruned for each in map(facts.release, run.members) if each)
    message = "It was here before, and its runs may have been pruned."
    return Hold(RunPhase.SKIPPED, Reason.BELOW_FLOOR, message) if was_pruned else None
