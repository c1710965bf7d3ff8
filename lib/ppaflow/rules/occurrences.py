"""The runs that a stage could have, whether the trigger of each holds, and whether it is too old to fire."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.run import RunKey, RunPhase, StageRun
from ppaflow.api.stage import Per, Trigger
from ppaflow.rules.facts import Facts, Verdict, not_yet
from ppaflow.rules.groups import group_key, judge_group
from ppaflow.rules.horizon import before_horizon
from ppaflow.rules.judge import judge
from ppaflow.rules.pipeline import Selector, Step
from ppaflow.rules.progress import attempt_of
from ppaflow.rules.triggers import Family
from ppaflow.rules.versions import compare

AWAITING_APPROVAL = "AwaitingApproval"
LAPSED = "TriggerLapsed"
_BELOW_FLOOR = not_yet("BelowFloor", "It was here before, and its runs may have been pruned.")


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
    """The keys of the runs of this stage that cover the release."""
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
    if selector.per is Per.SET and release.key.package not in selector.named_packages:
        return []
    group = group_key(facts, step.name, selector, release.key)
    started = [run for run in facts.history(group.package).runs_of(group) if _has_started(run)]
    is_late = started and not any(release.key in run.members for run in started)
    # One recovery answers one alert, however many members follow.
    return [alone if is_late and selector.family is Family.SUCCESS and selector.trigger != Trigger.RECOVERED else group]


def _has_started(run: StageRun) -> bool:
    return run.status.started_at is not None or run.phase is RunPhase.SHADOWED


def may_return(step: Step, run: StageRun) -> bool:
    """A run that never started because its trigger lapsed is taken up again if that trigger comes back."""
    return run.status.reason == LAPSED and not run.status.started_at and run.spec.trigger is step.selector.trigger


def evaluate(facts: Facts, step: Step, selector: Selector, key: RunKey, superseded_ok: bool = False) -> Verdict:
    """For a release, a build or a group."""
    if not key.version or (key.series and not key.package):
        return Verdict(None, "IncompleteKey", "Name the package, the version and the series.", gone=True)
    if not (key.series and key.package):
        return judge_group(facts, selector, key, superseded_ok)
    member = ReleaseKey(key.package, key.version, key.series)
    if not (release := facts.release(member)):
        return Verdict(None, "NoSuchRelease", f"Launchpad shows no {member}.", (member,), gone=True)
    retrying = step if step.stage.retry_build else None
    # Only a person's run for a retry names no attempt.
    verdict = judge(
        facts,
        selector,
        release,
        key.architecture,
        superseded_ok=superseded_ok,
        retrying=retrying,
        past_limit=not key.attempt,
    )
    attempts = (attempt_of(build) for build in release.builds if build.architecture == key.architecture)
    if verdict.holds and key.attempt and key.attempt not in attempts:
        verdict = not_yet("Retried", "The build has been retried since.")
    return verdict._replace(members=(member,))


def release_occurrences(facts: Facts, step: Step, release: Release) -> Iterator[Occurrence]:
    for key in keys_for(facts, step, release):
        yield release_occurrence(facts, step, key)


def release_occurrence(facts: Facts, step: Step, key: RunKey) -> Occurrence:
    verdict = evaluate(facts, step, step.selector, key)
    if verdict.time is None:
        return Occurrence(step, key, verdict)
    flags = ("Release",) if key.series else ("Release", "Group")
    if any((release := facts.release(member)) and release.pruned in flags for member in verdict.members):
        return Occurrence(step, key, verdict, _BELOW_FLOOR)
    if step.selector.grouped and key.series and (newer := _replacement(facts, step, verdict.members[0])):
        return Occurrence(step, key, verdict, not_yet("Replaced", f"Its group ran with {newer} instead."))

    def would_have_run(old: Selector) -> bool:
        selects = not any(old.refusal(*member, key.architecture) for member in verdict.members)
        return selects and evaluate(facts, step, old, key).holds

    return Occurrence(step, key, verdict, before_horizon(facts, step, verdict.time, would_have_run))


def _replacement(facts: Facts, step: Step, key: ReleaseKey) -> ReleaseKey | None:
    """+noble1 is not a late member of a group that started with +noble2."""
    group = group_key(facts, step.name, step.selector, key)
    members = (member for run in facts.history(group.package).runs_of(group) for member in run.members)
    same_place = (each for each in members if (each.package, each.series) == (key.package, key.series))
    return next((each for each in same_place if compare(each.version, key.version) > 0), None)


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
