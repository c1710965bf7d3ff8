"""An operator that was paused for a whole retention period can create a run that has since been run and pruned."""

from ppaflow.api.reasons import Reason
from ppaflow.api.run import RunPhase
from ppaflow.api.stage import Per
from ppaflow.rules.facts import Hold
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.groups import scheme_of
from ppaflow.rules.retention import is_below, keepers


def hold(candidate: Candidate) -> Hold | None:
    facts, _, run = candidate[:3]
    floor, queued = facts.state.floor, run.status.queued_at
    if not (floor and queued and queued <= floor) or run.spec.requested_by:
        return None
    releases = list(filter(None, map(facts.release, run.members)))
    # A mark says nothing against a run that was made for this very publication.
    back = {e.key for e in releases if e.pruned and (facts.came_after(run, e.key) or is_below(e.source, floor))}
    if run.spec.upload:
        was_pruned = facts.state.upload_was_pruned(int(run.spec.upload))
    elif run.spec.cause or run.key.per is Per.SNAPSHOT:
        # These may well have a member that is back after pruning. So: would it be pruned, had it ended at once?
        ended, kept = run.but(status=run.status.but(finished_at=queued)), {each.key for each in releases} - back
        was_pruned = not keepers(ended, kept, scheme_of(facts), facts.history(None).runs.values())
    else:
        was_pruned = bool(back)
    message = "It was here before, and its runs may have been pruned."
    return Hold(RunPhase.SKIPPED, Reason.BELOW_FLOOR, message) if was_pruned else None
