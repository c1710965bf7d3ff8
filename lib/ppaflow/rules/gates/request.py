"""A person may ask for a run that the stage has had, or could have. Anything else could get round its needs."""

from ppaflow.api.reasons import Reason
from ppaflow.api.run import RunPhase
from ppaflow.rules.facts import Hold
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.group_runs import runs_over
from ppaflow.rules.occurrences import group_for, keys_for
from ppaflow.rules.triggers import Family


def hold(candidate: Candidate) -> Hold | None:
    run = candidate.run
    # The operator gives its own runs a trigger's time as it makes them.
    if not (run.spec.requested_by or not run.status.triggered_at) or _is_repeat(candidate):
        return None
    if fault := _fault(candidate):
        return Hold(RunPhase.SKIPPED, "InvalidRequest", f"Stage {run.spec.stage} can have no such run: {fault}.")
    return None


def _is_repeat(candidate: Candidate) -> bool:
    facts, step, run = candidate[:3]
    same = facts.history(run.spec.package).runs_of(run.key)
    if run.key.members:
        same = [each for each, members in runs_over(facts, step.name, run.members) if members == set(run.members)]
    trigger = run.spec.trigger or step.selector.trigger
    is_shaped = run.key.per in (None, step.selector.per)
    return is_shaped and any(
        each.spec.trigger is trigger and not each.spec.requested_by and each.status.reason != Reason.REPLACED
        for each in same
        if each.name != run.name and each.key[:8] == run.key[:8]
    )


def _fault(candidate: Candidate) -> str | None:
    facts, step, run = candidate[:3]
    selector, key = step.selector, run.key
    if run.spec.trigger not in (None, selector.trigger):
        return f"it runs on {selector.trigger}, not on {run.spec.trigger}"
    if selector.family is Family.UPLOAD:
        return "only a run that a delivery has led to can be repeated"
    if selector.family is Family.RUN:
        cause = facts.history(key.package).runs.get(key.cause or "")
        return None if cause and cause.key[1:5] == key[1:5] else "name a run as its cause, with that run's subject"
    if key.per is not selector.per or (key.members and selector.family is Family.FAILURE):
        return f"it runs per {selector.per}, so name {selector.per.fields}"
    if refusal := selector.refusal(key.package, key.version if key.series else None, key.series):
        return refusal
    group = group_for(facts, selector, key) if key.members else None
    if key.members and not (group and group[:3] == (key.package, key.version, key.members)):
        # Once it has been taken up, a change of members replaces it instead.
        return None if run.status.triggered_at and run.status.reason else "those are not the members of its group"
    release = facts.release(run.members[0]) if key.architecture and run.members else None
    if release and release.builds and all(k.architecture != key.architecture for k in keys_for(facts, step, release)):
        return f"it does not run for {key.architecture}"
    return None
