"""Carrying over what 0.1.0 decided. Its groups were keyed by base version, so today's rules would run some anew."""

from ppaflow.api.reasons import Reason
from ppaflow.api.release import Member, PackageRelease
from ppaflow.api.run import RunPhase, RunStatus
from ppaflow.api.stage import Trigger
from ppaflow.rules.facts import Facts
from ppaflow.rules.group_runs import runs_over
from ppaflow.rules.occurrences import group_for, release_occurrence, run_of
from ppaflow.rules.plan import Change, next_run, unanswered_keys

_MESSAGE = "An earlier ppaflow had decided on no run for it. `ppaflow rerun` runs it."


def carried_over(facts: Facts, namespace: str, records: list[PackageRelease]) -> list[Change]:
    """A Skipped run for each that only today's rules would make. `facts` holds the records as 0.1.0 left them."""
    unfinished = {record.key for record in records if not record.done}
    changed = (Trigger.SOURCE_ACCEPTED, Trigger.STALLED)
    steps = [
        step for step in facts.pipeline.steps.values() if step.selector.grouped or step.selector.trigger in changed
    ]
    changes = []
    for step, key in unanswered_keys(facts, steps, [record.key for record in records]):
        _, _, verdict, too_old = release_occurrence(facts, step, key)
        if not verdict.holds or too_old or run_of(facts, step, key):
            continue
        group = None if key.series else group_for(facts, step.selector, key)
        earlier = [run for run, _ in runs_over(facts, step.name, group.uploads)] if group else []
        if earlier:
            was_decided = all(
                run.phase is not RunPhase.WAITING and run.status.reason != Reason.LAPSED for run in earlier
            )
        else:
            was_decided = unfinished.isdisjoint(verdict.members)
        if was_decided:
            status = RunStatus(
                phase=RunPhase.SKIPPED,
                reason=Reason.BEFORE_UPGRADE.value,
                message=_MESSAGE,
                action=step.action,
                members=Member.each(verdict.members),
                triggered_at=verdict.time,
                queued_at=facts.now,
                finished_at=facts.now,
            )
            changes.append(Change(next_run(facts, namespace, step, key), status))
    return changes
