"""A run's trigger must still hold, and a group's run must still be for the group's members."""

from ppaflow.api.reasons import Reason
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.stage import Per, Trigger
from ppaflow.base.text import listing
from ppaflow.model.states import DELETED
from ppaflow.model.versions import compare
from ppaflow.rules.causes import judge_causes
from ppaflow.rules.facts import Facts, Hold, Verdict
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.gates.needs import is_kept
from ppaflow.rules.gates.waivers import goes_without_series
from ppaflow.rules.group_runs import group_around
from ppaflow.rules.group_triggers import every_member
from ppaflow.rules.groups import Group, group_of, newest, versions
from ppaflow.rules.occurrences import evaluate
from ppaflow.rules.pipeline import Selector, Step
from ppaflow.rules.triggers import TRAITS, Family


def hold(candidate: Candidate) -> Hold | None:
    verdict = candidate.verdict
    if verdict.holds:
        return None
    if verdict.is_open:
        return Hold(RunPhase.WAITING, verdict.reason, verdict.message, expires=True)
    if verdict.reason == Reason.REPLACED:
        return Hold(RunPhase.SKIPPED, verdict.reason, verdict.message)
    trigger = candidate.run.spec.trigger or "The trigger"
    return Hold(RunPhase.SKIPPED, Reason.LAPSED, f"{trigger} does not hold. {verdict.message}")


def recheck(facts: Facts, step: Step, run: StageRun) -> Verdict:
    """The run's own trigger, on the latest facts."""
    trigger = run.spec.trigger or step.selector.trigger
    family = TRAITS[trigger].family
    if family is Family.RUN:
        return judge_causes(facts, step, run)
    if family is Family.UPLOAD:
        return Verdict(run.status.triggered_at or facts.now, trigger, f"Reported for upload {run.spec.upload}.")
    if (per := run.key.per) is None:
        return Verdict(None, "IncompleteKey", "Name the package, the version and the series.", gone=True)
    superseded_ok = bool(run.spec.requested_by) or (
        (step.superseded_ok or bool(run.status.kept)) and not step.traits.uses_index
    )
    selector = step.selector.on(trigger)
    if run.spec.series:
        verdict = evaluate(facts, step, selector, run.key, superseded_ok)
        group = group_around(facts, selector, run) if verdict.holds else None
        whole = group and every_member(facts, selector, group, superseded_ok=True)
        return whole._replace(members=verdict.members) if whole and whole.is_open else verdict
    selector = selector.keeping(run.members, per)
    if family is Family.FAILURE or not run.members:
        return evaluate(facts, step, selector, run.key._replace(members=run.members), superseded_ok)
    kept = is_kept(facts, step, run)
    is_pinned = kept and per is Per.SNAPSHOT
    group = _own_uploads(facts, selector, run) if is_pinned else group_of(facts, selector, run.members)
    if group and group.deleted and not run.spec.requested_by:
        # What was deleted may be a rebuild, and the member that it superseded must not go in its place.
        return every_member(facts, selector, group)._replace(members=run.members)
    if group and group.members and not group.deleted and (change := _change(facts, run, group)):
        return Verdict(None, Reason.REPLACED, f"Its members changed: {change}.", run.members, gone=True)
    exact = Group(run.spec.package, run.spec.version, run.members, frozenset(), group.missing if group else ())
    superseded_ok = superseded_ok or kept or trigger is Trigger.SOURCE_ACCEPTED
    verdict = every_member(facts, selector, exact, superseded_ok)
    if verdict.missing and goes_without_series(facts, step, run):
        return every_member(facts, selector, exact._replace(missing=()), superseded_ok)
    return verdict


def _own_uploads(facts: Facts, selector: Selector, run: StageRun) -> Group:
    """A snapshot's members, with what has since been uploaded of their own base versions and nothing later."""
    ours = {(key.package, key.series): key.version for key in run.members}
    keys = set(run.members)
    for member in run.members:
        releases, index = versions(facts, selector, member.package)
        for key in releases[index[member]] if member in index else ():
            own = ours.get((key.package, key.series))
            if compare(key.version, own) > 0 if own else facts.came_after(run, key):
                keys.add(key)
    last = newest(filter(None, map(facts.release, keys)))
    present = tuple(each.key for each in last if each.source.status != DELETED)
    if last and not present:
        return Group(None, last[0].key.version, (), frozenset(keys), deleted=last[0].key.package)
    return Group(None, None, present, frozenset(keys))


def _change(facts: Facts, run: StageRun, group: Group) -> str | None:
    if group.members == run.members:
        return None
    joined = sorted(set(group.members) - set(run.members))
    left = sorted(set(run.members) - set(group.members))
    if run.spec.requested_by and run.spec.members:
        # It names its members, so only what came after the request replaces them.
        joined, left = [key for key in joined if facts.came_after(run, key)], []
    if joined:
        return f"the group now has {listing(map(str, joined), 3)}"
    return f"the group no longer has {listing(map(str, left), 3)}" if left else None
