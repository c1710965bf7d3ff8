"""The runs that a stage could have, whether the trigger of each holds, and whether it is too old to fire."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from ppaflow.api.reasons import Reason
from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.run import RunKey, RunPhase, StageRun
from ppaflow.api.stage import Per, Trigger
from ppaflow.rules import group_runs
from ppaflow.rules.facts import Facts, Verdict, not_yet, remembered
from ppaflow.rules.group_triggers import NO_MEMBERS, any_member, every_member, judge_member
from ppaflow.rules.groups import Group, group_named, group_of
from ppaflow.rules.horizon import before_horizon
from ppaflow.rules.judge import judge
from ppaflow.rules.pipeline import Selector, Step
from ppaflow.rules.progress import attempt_of
from ppaflow.rules.retention import is_below
from ppaflow.rules.triggers import Family

_BELOW_FLOOR = not_yet(Reason.BELOW_FLOOR, "It was here before, and its runs may have been pruned.")


class Notice(NamedTuple):
    """A delivery's word that an upload was rejected or is unapproved. The API cannot confirm a rejection."""

    trigger: Trigger
    upload: int
    time: datetime
    package: str | None
    version: str | None
    series: str | None


class Occurrence(NamedTuple):
    step: Step
    key: RunKey
    verdict: Verdict
    too_old: Verdict | None = None
    """Why a trigger that holds gets no run."""


def keys_for(facts: Facts, step: Step, release: Release) -> list[RunKey]:
    """The keys of the runs of this stage that the release bears on."""
    selector = step.selector
    if selector.family not in (Family.SUCCESS, Family.FAILURE) or selector.refusal(*release.key):
        return []
    alone = RunKey(step.name, *release.key)
    if selector.per is Per.ARCHITECTURE:
        by_attempt = selector.family is Family.FAILURE
        builds = [build for build in release.builds if selector.requires(release.key, build.architecture)]
        # A source of Architecture: all packages has one build, which serves every architecture.
        builds = builds or [build for build in release.builds if build.architecture == release.arch_all_builder]
        return [
            alone._replace(architecture=b.architecture, attempt=attempt_of(b) if by_attempt else None) for b in builds
        ]
    if not selector.grouped:
        return [alone]
    if not (group := group_of(facts, selector, [release.key])):
        return []
    members = group.members if selector.family is Family.SUCCESS else ()
    return [RunKey(step.name, group.package, group.version, members=members)]


def group_for(facts: Facts, selector: Selector, key: RunKey) -> Group | None:
    """The group, as it is now, that a key without a series leads to."""
    if key.members:
        return group_of(facts, selector, key.members)
    return group_named(facts, selector, key.package, key.version)


def run_of(facts: Facts, step: Step, key: RunKey) -> StageRun | None:
    """The run that answers one of `keys_for`, if there is one."""
    if key.series or key.upload or key.cause:
        return facts.latest_run(key)
    if not (group := group_for(facts, step.selector, key)):
        return None
    if step.selector.family is Family.SUCCESS:
        return group_runs.success_run(facts, step, group)
    earlier = group_runs.alerts(facts, step, group)
    last = facts.last(earlier)
    if last and (not last.phase.final or may_return(step, last)):
        return last
    return None if _unreported(facts, step, group) else last


def may_return(step: Step, run: StageRun) -> bool:
    """A run that never started, as its trigger lapsed or its members changed, is taken up again if they come back."""
    is_void = run.status.reason in (Reason.LAPSED, Reason.REPLACED) and not run.status.started_at
    return is_void and run.spec.trigger is step.selector.trigger


def awaits_members(run: StageRun) -> bool:
    return run.phase is RunPhase.WAITING and run.status.reason == Reason.WAITING_FOR_MEMBERS


def evaluate(facts: Facts, step: Step, selector: Selector, key: RunKey, superseded_ok: bool = False) -> Verdict:
    """For a release, a build, or a group as it is now."""
    # Acceptance is not undone by a later version, which may come before anybody has looked.
    superseded_ok |= selector.trigger is Trigger.SOURCE_ACCEPTED
    if not (key.series and key.package and key.version):
        if not (group := group_for(facts, selector, key)):
            return NO_MEMBERS
        if selector.family is Family.SUCCESS:
            verdict = every_member(facts, selector, group, superseded_ok)
            return (verdict.holds and _being_spread(facts, step, group)) or verdict
        return any_member(facts, _failures(facts, step, selector, group, superseded_ok))
    member = ReleaseKey(key.package, key.version, key.series)
    if not (release := facts.release(member)):
        return judge_member(facts, selector, member)._replace(members=(member,))
    if step.traits.retries:
        # Only a person's run for a retry names no attempt.
        verdict = judge(
            facts, selector, release, key.architecture, superseded_ok, retrying=step, past_limit=not key.attempt
        )
    else:
        verdict = judge_member(facts, selector, member, superseded_ok, key.architecture)
    attempts = (attempt_of(build) for build in release.builds if build.architecture == key.architecture)
    if verdict.holds and key.attempt and key.attempt not in attempts:
        verdict = not_yet("Retried", "The build has been retried since.")
    if selector.after and verdict.reason == Reason.NOT_STALLED and not verdict.due:
        verdict = _stalled_in_group(facts, step, release, release.source.created_at + selector.after) or verdict
    return verdict._replace(members=(member,))


def _being_spread(facts: Facts, step: Step, group: Group) -> Verdict | None:
    """A stage that it needs has yet to copy a member to other series of this PPA, and those copies will be members."""
    for need in (each for each in facts.pipeline.spreads if each.name in facts.pipeline.leading_to(step)[1:]):
        for release in filter(None, map(facts.release, group.members)):
            for key in keys_for(facts, need, release):
                run = run_of(facts, need, key)
                if not (run.phase.final if run else release_occurrence(facts, need, key).too_old):
                    message = f"Waiting for stage {need.name} to copy {release.key} to other series."
                    return Verdict(None, Reason.WAITING_FOR_MEMBERS, message, group.members)
    return None


def _failures(
    facts: Facts, step: Step, selector: Selector, group: Group, superseded_ok: bool = False
) -> dict[ReleaseKey, Verdict]:
    return {key: evaluate(facts, step, selector, RunKey(step.name, *key), superseded_ok) for key in group.members}


def _unreported(facts: Facts, step: Step, group: Group) -> dict[ReleaseKey, datetime]:
    earlier = group_runs.alerts(facts, step, group)
    failures = _failures(facts, step, step.selector, group).items()
    return {key: each.time for key, each in failures if each.time and group_runs.is_unreported(facts, key, earlier)}


class Waiting(NamedTuple):
    """A group of which some members are ready and others are not."""

    key: RunKey
    message: str
    ready: frozenset[ReleaseKey]
    late: tuple[ReleaseKey, ...]


@remembered
def waiting_group(facts: Facts, stage: str, key: RunKey) -> Waiting | None:
    step = facts.pipeline.steps[stage]
    selector = step.selector
    group = group_for(facts, selector, key)
    if not group or selector.trigger is Trigger.RECOVERED:
        return None
    if (run := run_of(facts, step, key)) and not awaits_members(run):
        return None
    verdict = evaluate(facts, step, selector, key)
    if verdict.reason != Reason.WAITING_FOR_MEMBERS:
        return None
    times = {member: judge_member(facts, selector, member).time for member in group.members}
    new = group_runs.news(facts, step, group)
    ready = frozenset(each for each in new if (time := times[each]) and not _too_old(facts, step, each, time))
    late = tuple(member for member, time in times.items() if not time)
    return Waiting(key, verdict.message, ready, late) if ready else None


def _stalled_in_group(facts: Facts, step: Step, release: Release, deadline: datetime) -> Verdict | None:
    """It is published, and its group still waits. A member that stalls by itself is reported in its place."""

    def stalls_itself(key: ReleaseKey) -> bool:
        verdict = judge_member(facts, step.selector, key)
        time = verdict.time or verdict.due
        return bool(time and not step.selector.refusal(*key) and not _too_old(facts, step, key, time))

    for other in facts.pipeline.success_groups:
        for key in keys_for(facts, other, release):
            found = waiting_group(facts, other.name, key)
            if found and release.key in found.ready and not any(map(stalls_itself, found.late)):
                message = f"Stage {other.name} cannot run for it. {found.message}"
                if facts.now < deadline:
                    return not_yet(Reason.NOT_STALLED, message)._replace(due=deadline)
                return Verdict(deadline, Reason.WAITING_FOR_MEMBERS, message)
    return None


def release_occurrence(facts: Facts, step: Step, key: RunKey) -> Occurrence:
    selector = step.selector
    verdict = evaluate(facts, step, selector, key)
    if verdict.time is None:
        return Occurrence(step, key, verdict)

    def would_have_run(old: Selector) -> bool:
        if any(old.refusal(*member, key.architecture) for member in verdict.members):
            return False
        # Leaving out the series that a group waits for frees it.
        before = evaluate(facts, step, old, key)
        return before.holds or (before.reason == Reason.WAITING_FOR_MEMBERS and _all_ready(facts, old, verdict))

    group = None if key.series else group_for(facts, selector, key)
    if group is None:
        return Occurrence(step, key, verdict, _too_old(facts, step, verdict.members[0], verdict.time, would_have_run))
    if selector.per is not Per.SNAPSHOT and any(r.pruned for r in map(facts.release, verdict.members) if r):
        return Occurrence(step, key, verdict, _BELOW_FLOOR)
    if selector.family is Family.FAILURE:
        time = max(_unreported(facts, step, group).values(), default=verdict.time)
        return Occurrence(step, key, verdict, before_horizon(facts, step, time, would_have_run))
    if group_runs.follows_on(facts, step, group):
        return Occurrence(step, key, verdict)
    if selector.per is not Per.SNAPSHOT:
        return Occurrence(step, key, verdict, before_horizon(facts, step, verdict.time, would_have_run))
    new = group_runs.news(facts, step, group) or group.members
    times = {each: judge_member(facts, selector, each).time or facts.now for each in new}
    # One member that is not too old settles it, and the latest is the likeliest.
    latest_first = sorted(new, key=times.__getitem__, reverse=True)
    is_old = all(_too_old(facts, step, each, times[each]) for each in latest_first)
    return Occurrence(step, key, verdict, _too_old(facts, step, new[0], times[new[0]]) if is_old else None)


def _all_ready(facts: Facts, selector: Selector, verdict: Verdict) -> bool:
    return all(judge_member(facts, selector, key).holds for key in verdict.members)


def _too_old(
    facts: Facts, step: Step, key: ReleaseKey, time: datetime, would_have_run: Callable[[Selector], bool] | None = None
) -> Verdict | None:
    # An operator that slept through the pruning may have stored the record again, without its mark.
    if (release := facts.release(key)) and (release.pruned == "Release" or is_below(release.source, facts.state.floor)):
        return _BELOW_FLOOR
    return before_horizon(facts, step, time, would_have_run or (lambda old: not old.refusal(*key)))


def notice_occurrences(facts: Facts, step: Step, notice: Notice) -> Iterator[Occurrence]:
    # Without a name, the upload failed so early that the series in its path may be Launchpad's guess.
    values = (notice.package, notice.version, notice.series if notice.package else None)
    if step.selector.trigger is not notice.trigger or step.selector.refusal(*values):
        return
    key = RunKey(step.name, notice.package, notice.version, notice.series, upload=str(notice.upload))
    too_old = before_horizon(facts, step, notice.time, lambda old: not old.refusal(*values))
    if facts.state.upload_was_pruned(notice.upload) or (facts.state.floor and notice.time <= facts.state.floor):
        too_old = _BELOW_FLOOR
    yield Occurrence(step, key, Verdict(notice.time, notice.trigger, f"Reported for upload {notice.upload}."), too_old)
