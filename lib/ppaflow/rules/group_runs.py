"""Which run answers a group. A success's run is for exact members; a failure's is for the uploads that it knew."""

from collections.abc import Collection
from itertools import islice
from operator import attrgetter

from ppaflow.api.reasons import STOPPED_BY_HAND, Reason
from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.stage import Per, Trigger
from ppaflow.base.grouping import grouped
from ppaflow.rules.facts import Facts, WithMembers, remembered
from ppaflow.rules.group_triggers import judge_member
from ppaflow.rules.groups import Group, group_of
from ppaflow.rules.horizon import horizon_at
from ppaflow.rules.pipeline import Selector, Step
from ppaflow.rules.triggers import Family


def runs_over(facts: Facts, stage: str, keys: Collection[ReleaseKey]) -> list[WithMembers]:
    """The stage's runs that have any of these as a member, each with its members."""
    found = facts.history(None).runs_over(stage, keys)
    for package, some in grouped(keys, attrgetter("package")).items():
        found += facts.history(package).runs_over(stage, some)
    return [each for each in found if each[0].counts]


def exact_run(facts: Facts, stage: str, members: Collection[ReleaseKey]) -> StageRun | None:
    wanted = frozenset(members)
    runs = runs_over(facts, stage, list(islice(members, 1)))
    return facts.last(run for run, theirs in runs if theirs == wanted and not run.spec.series)


def stands_for_members(run: StageRun) -> bool:
    """One from when `per` was Architecture says nothing of the other builds."""
    return not run.spec.architecture and run.status.reason != Reason.REPLACED


def is_inexact(run: StageRun) -> bool:
    """From before its stage had groups of exact members: 0.1.0 made it, or `per` was another. It counts for each."""
    return stands_for_members(run) and bool(run.spec.series or not (run.spec.members or run.spec.requested_by))


def group_around(facts: Facts, selector: Selector, run: StageRun) -> Group | None:
    """A run for one release, made before its stage had groups of exact members, goes only if this group could."""
    is_alone = run.spec.series and selector.grouped and selector.family is Family.SUCCESS
    return group_of(facts, selector, run.members) if is_alone else None


def _has_answered(run: StageRun) -> bool:
    is_carried_out = run.phase in (RunPhase.RUNNING, RunPhase.SUCCEEDED, RunPhase.SHADOWED)
    is_decided = is_carried_out or run.status.reason in (*STOPPED_BY_HAND, Reason.BEFORE_UPGRADE)
    return stands_for_members(run) and (is_decided or bool(run.spec.series))


def news(facts: Facts, step: Step, group: Group) -> list[ReleaseKey]:
    """The members for which a success stage has not run."""
    answered = (members for run, members in runs_over(facts, step.name, group.uploads) if _has_answered(run))
    had = frozenset().union(*answered)
    new = [key for key in group.members if key not in had]
    if step.selector.trigger is Trigger.RECOVERED:
        # One recovery answers one alert, however many members follow.
        return [key for key in new if judge_member(facts, step.selector, key).holds]
    return new


def success_run(facts: Facts, step: Step, group: Group) -> StageRun | None:
    """A group that has only lost members gets no run, unless a later stage has to rest on exactly those left."""
    if run := exact_run(facts, step.name, group.members):
        return run
    if news(facts, step, group) or _is_needed_exactly(facts, step.name, group):
        return None
    return facts.last(run for run, _ in runs_over(facts, step.name, group.members) if _has_answered(run))


@remembered
def _is_needed_exactly(facts: Facts, stage: str, group: Group) -> bool:
    step = facts.pipeline.steps[stage]
    for later in facts.pipeline.dependents[stage]:
        theirs = group_of(facts, later.selector, group.members) if later.selector.per is step.selector.per else None
        if not theirs:
            continue
        runs = runs_over(facts, later.name, theirs.members[:1])
        waiting = [run for run, had in runs if run.phase is RunPhase.WAITING and had.issuperset(theirs.members)]
        is_asked = any(run.spec.requested_by for run in waiting)
        if waiting and (is_asked or news(facts, later, theirs) or _is_needed_exactly(facts, later.name, theirs)):
            return not any(is_inexact(run) for run, _ in runs_over(facts, step.name, group.members))
    return False


def follows_on(facts: Facts, step: Step, group: Group) -> bool:
    """Whether it takes the place of a run that never started. A run that exists stays eligible, and so does that."""
    runs = [run for run, _ in runs_over(facts, step.name, group.uploads)]
    if step.selector.per is Per.SNAPSHOT and (last := facts.last(runs)):
        runs = [last] if last.spec.requested_by or not is_past(facts, step, last, group.members) else []
    return any(
        (run.phase is RunPhase.WAITING or run.status.reason == Reason.REPLACED)
        and not (run.spec.series or run.status.shadow)
        for run in runs
    )


def is_past(facts: Facts, step: Step, run: StageRun | None, keys: Collection[ReleaseKey]) -> bool:
    """By the horizon as it was when the run was made: renaming a need must not excuse what was waiting for it."""
    horizon = horizon_at(facts, step, (run and run.status.queued_at) or facts.now)
    times = (judge_member(facts, step.selector, key, superseded_ok=True).time for key in keys)
    return all(horizon and time and time <= horizon for time in times)


def alerts(facts: Facts, step: Step, group: Group) -> list[StageRun]:
    return [run for run, _ in runs_over(facts, step.name, group.uploads)]


def is_unreported(facts: Facts, key: ReleaseKey, earlier: Collection[StageRun]) -> bool:
    """A failure's run stands for every upload that was there at its start, but not for one that replaces a member."""
    release = facts.release(key)
    for run in earlier:
        when = run.status.started_at or run.status.finished_at
        if when is None or run.status.reason == Reason.LAPSED:
            continue
        listed = next((each for each in run.members if (each.package, each.series) == (key.package, key.series)), None)
        if listed == key or (listed is None and release and release.source.created_at <= when):
            return False
    return True
