"""Which run answers a group. A success's run is for exact members; a failure's is for the uploads that it knew."""

from collections.abc import Collection, Iterator

from ppaflow.api.reasons import Reason
from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.stage import Per, Trigger
from ppaflow.rules.facts import Facts
from ppaflow.rules.group_triggers import judge_member
from ppaflow.rules.groups import Group
from ppaflow.rules.pipeline import Step

_DECIDED_SKIPS = (Reason.REJECTED, Reason.BEFORE_UPGRADE)


def runs_over(
    facts: Facts, stage: str, keys: Collection[ReleaseKey]
) -> Iterator[tuple[StageRun, frozenset[ReleaseKey]]]:
    """The stage's runs that have any of these as a member, each with its members."""
    for package in {None, *(key.package for key in keys)}:
        for run, members in facts.history(package).runs_in(stage):
            if not members.isdisjoint(keys) and run.counts:
                yield run, members


def exact_run(facts: Facts, stage: str, members: Collection[ReleaseKey]) -> StageRun | None:
    wanted = frozenset(members)
    one = [min(wanted)] if wanted else []
    return facts.last(run for run, theirs in runs_over(facts, stage, one) if theirs == wanted and not run.spec.series)


def _has_answered(run: StageRun) -> bool:
    if run.spec.series or run.phase is not RunPhase.SKIPPED:
        # A run for one release stays its member's answer, from before the stage had groups of exact members.
        return bool(run.spec.series) or not (run.phase.failed or run.phase is RunPhase.WAITING)
    return run.status.reason in _DECIDED_SKIPS


def news(facts: Facts, step: Step, group: Group) -> list[ReleaseKey]:
    """The members for which a success stage has not run."""
    had = {key for run, members in runs_over(facts, step.name, group.uploads) if _has_answered(run) for key in members}
    new = [key for key in group.members if key not in had]
    if step.selector.trigger is Trigger.RECOVERED:
        # One recovery answers one alert, however many members follow.
        return [key for key in new if judge_member(facts, step.selector, key).holds]
    return new


def success_run(facts: Facts, step: Step, group: Group) -> StageRun | None:
    """A group that has only lost members gets no run, unless a later stage has to rest on exactly those left."""
    if run := exact_run(facts, step.name, group.members):
        return run
    if news(facts, step, group) or is_needed_exactly(facts, step, group):
        return None
    return facts.last(run for run, _ in runs_over(facts, step.name, group.members) if _has_answered(run))


def is_needed_exactly(facts: Facts, step: Step, group: Group) -> bool:
    later = (each for each in facts.pipeline.dependents[step.name] if each.selector.per is step.selector.per)
    runs = (run for each in later for run, _ in runs_over(facts, each.name, group.members[:1]))
    return any(
        run.phase is RunPhase.WAITING and not run.spec.series and set(group.members) <= set(run.members) for run in runs
    ) and not any(run.spec.series for run, _ in runs_over(facts, step.name, group.members))


def follows_on(facts: Facts, step: Step, group: Group) -> bool:
    """Whether it takes the place of a run that never started. A run that exists stays eligible, and so does that."""
    if step.selector.per is Per.SNAPSHOT:
        earlier = facts.last(run for run, _ in runs_over(facts, step.name, group.members))
        runs = [earlier] if earlier else []
    else:
        runs = [run for run, _ in runs_over(facts, step.name, group.uploads)]
    return any(
        (run.phase is RunPhase.WAITING or run.status.reason == Reason.REPLACED)
        and not (run.spec.series or run.status.shadow)
        for run in runs
    )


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
