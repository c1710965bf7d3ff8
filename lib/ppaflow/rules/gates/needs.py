"""`needs`: whether the runs that a run waits for have succeeded."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ppaflow.api.reasons import Reason
from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import RunKey, RunPhase, StageRun
from ppaflow.api.stage import Per
from ppaflow.rules.facts import Facts, Hold
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.group_runs import runs_over
from ppaflow.rules.group_triggers import judge_member
from ppaflow.rules.groups import group_of
from ppaflow.rules.horizon import horizon_at
from ppaflow.rules.occurrences import evaluate, keys_for, may_return, release_occurrence, run_of
from ppaflow.rules.pipeline import Step
from ppaflow.rules.triggers import Family


class Needed(NamedTuple):
    step: Step
    key: RunKey
    """Of the run that there is, or would be."""
    run: StageRun | None
    members: Sequence[ReleaseKey] = ()
    """Those of the waiting run that it is needed for."""


def hold(candidate: Candidate) -> Hold | None:
    return _unmet(*candidate[:3])


def is_kept(facts: Facts, step: Step, run: StageRun) -> bool:
    """Whether a later version leaves a group's run alone: it awaits only a person, or follows what has been shipped."""
    if step.stage.approval and not _unmet(facts, step, run):
        return True
    for need, _, before, _ in _needed(facts, step, run) if step.stage.needs else ():
        if before and need.selector.grouped and not before.phase.failed:
            if before.phase is RunPhase.WAITING and is_kept(facts, need, before):
                return True
            if before.status.started_at and (
                need.approved_by_person or (need.stage.promote and not step.stage.approval)
            ):
                return True
    return False


def _unmet(facts: Facts, step: Step, run: StageRun) -> Hold | None:
    holds = (_hold(facts, run, each) for each in _needed(facts, step, run) if not _is_excused(facts, step, run, each))
    # A skip settles it; a failure says more than a run that is merely late.
    return max(filter(None, holds), key=lambda h: (h.phase.final, h.reason != Reason.WAITING_FOR_NEED), default=None)


def _needed(facts: Facts, step: Step, run: StageRun) -> Iterator[Needed]:
    key, members = run.key, run.members
    if key.series and step.selector.grouped and step.selector.family is Family.SUCCESS and step.stage.needs:
        # Made before the stage had groups of exact members, it goes only if the whole group could.
        members = group.members if (group := group_of(facts, step.selector, members)) else members
    for need in map(facts.pipeline.steps.__getitem__, step.stage.needs):
        if key.upload or key.cause:
            if not need.selector.refusal(key.package, key.version, key.series if key.package else None):
                yield Needed(need, theirs := key._replace(stage=need.name), facts.latest_run(theirs))
            continue
        selected = [member for member in members if not need.selector.refusal(*member)]
        if need.selector.grouped and need.selector.family is Family.SUCCESS:
            yield from _groups(facts, step, run, need, selected)
        else:
            architecture = key.architecture if step.selector.per is Per.ARCHITECTURE else None
            yield from (each for member in selected for each in _singles(facts, need, member, architecture))


def _singles(facts: Facts, need: Step, member: ReleaseKey, architecture: str | None) -> Iterator[Needed]:
    release = facts.release(member)
    if not release or (not release.builds and need.selector.per is Per.ARCHITECTURE):
        # It runs per build, and the builds are not known yet.
        yield Needed(need, RunKey(need.name, *member), None, [member])
        return
    for key in keys_for(facts, need, release):
        if not architecture or key.architecture in (None, architecture):
            run = run_of(facts, need, key)
            # A failure trigger has no run for a build that did not fail.
            if run or not key.attempt or evaluate(facts, need, need.selector, key).holds:
                yield Needed(need, key, run, [member])


def _groups(facts: Facts, step: Step, run: StageRun, need: Step, members: Sequence[ReleaseKey]) -> Iterator[Needed]:
    """A run of the need counts if it was for these members. Between stages of one `per`, it must have had no others."""
    is_exact = need.selector.per is run.key.per
    parts: dict[RunKey, list[ReleaseKey]] = {}
    keys: dict[int, RunKey] = {}
    for member in members:
        if group := group_of(facts, need.selector, [member]):
            key = keys.setdefault(id(group), RunKey(need.name, group.package, group.version, members=group.members))
            parts.setdefault(key._replace(members=group.members[:1]), []).append(member)
    whole = {key._replace(members=key.members[:1]): key for key in keys.values()}

    def fits(other: StageRun, theirs: frozenset[ReleaseKey], part: Sequence[ReleaseKey]) -> bool:
        others = (key for key in theirs.difference(part) if facts.series.is_open(key.series))
        has_others = is_exact and any(not step.selector.refusal(*key) for key in others)
        return theirs.issuperset(part) and not has_others and other.status.reason != Reason.REPLACED

    for short, part in parts.items():
        candidates = list(runs_over(facts, need.name, part))
        # A release that had a run for itself, before the stage had groups of exact members, keeps that result.
        alone = [
            member for member in part if any(other.spec.series and member in theirs for other, theirs in candidates)
        ]
        for some in ([member] for member in part) if alone else [part]:
            by_members: dict[frozenset[ReleaseKey], list[StageRun]] = {}
            for other, theirs in candidates:
                if theirs.issuperset(some) if alone else fits(other, theirs, some):
                    by_members.setdefault(theirs, []).append(other)
            latest = list(filter(None, map(facts.last, by_members.values())))
            passed = (other for other in latest if other.phase is RunPhase.SUCCEEDED)
            yield Needed(need, whole[short], next(passed, None) or facts.last(latest), some)


def _is_excused(facts: Facts, step: Step, run: StageRun, needed: Needed) -> bool:
    """In a snapshot, a member from before the horizon counts as passed, unless it has a result that says otherwise."""
    theirs = needed.run
    if run.key.per is not Per.SNAPSHOT or needed.step.selector.per is Per.SNAPSHOT:
        return False
    if theirs and (theirs.phase.failed or not theirs.phase.final or theirs.status.reason == Reason.REJECTED):
        return False
    # The horizon as it was when the snapshot formed: renaming a need must not excuse what was waiting for it.
    horizon = horizon_at(facts, step, run.status.queued_at or facts.now)
    times = (judge_member(facts, step.selector, key, superseded_ok=True).time for key in needed.members)
    if not (horizon and all(time and time <= horizon for time in times)):
        return False
    return bool(theirs) or not _is_due(facts, needed)


def _is_due(facts: Facts, needed: Needed) -> bool:
    found = release_occurrence(facts, needed.step, needed.key)
    return found.verdict.holds and not found.too_old


def _hold(facts: Facts, waiting: StageRun, needed: Needed) -> Hold | None:
    need, key, run, _ = needed
    name = f"stage {key.stage} of {(run.key if run else key).subject}"
    if run is None:
        return _without_run(facts, needed, name)
    if run.phase is RunPhase.SUCCEEDED or (waiting.status.shadow and run.phase is RunPhase.SHADOWED):
        return None
    verdict = evaluate(facts, need, need.selector, key) if may_return(need, run) else None
    if run.phase is RunPhase.SKIPPED and not (verdict and (verdict.holds or verdict.is_open)):
        return Hold(RunPhase.SKIPPED, "NeedSkipped", f"It needs {name}, which was skipped ({run.status.reason}).")
    if run.phase is RunPhase.SHADOWED:
        return Hold(RunPhase.WAITING, "NeedShadowed", f"It needs {name}, which was only shadowed.", expires=True)
    if run.phase.failed:
        message = f"It needs {name}, which is {run.phase}. Rerun {run.name}."
        return Hold(RunPhase.WAITING, "NeedFailed", message, expires=True)
    # While that run is open, this one waits as long as it does, and is skipped with it.
    return Hold(RunPhase.WAITING, Reason.WAITING_FOR_NEED, f"Waiting for {name}.", expires=run.phase.final)


def _without_run(facts: Facts, needed: Needed, name: str) -> Hold:
    need, key, _, members = needed
    if key in facts.planned:
        return Hold(RunPhase.WAITING, Reason.WAITING_FOR_NEED, f"Waiting for {name}.")
    if key.members and not set(key.members).issuperset(members):
        return Hold(RunPhase.SKIPPED, "NeedSkipped", f"It needs stage {need.name}, whose group has other members now.")
    if key.upload or key.cause or need.selector.family not in (Family.SUCCESS, Family.FAILURE):
        why = None
    else:
        found = release_occurrence(facts, need, key)
        why = found.too_old or (found.verdict if found.verdict.gone else None)
    if why:
        remedy = f"ppaflow backfill --stage {need.name}"
        message = f"It needs {name}, which gets no run by itself. {why.message} To run it: {remedy} --since WHEN"
        return Hold(RunPhase.WAITING, "NeedMissing", message, expires=True)
    return Hold(RunPhase.WAITING, Reason.WAITING_FOR_NEED, f"Waiting for {name}, which has no run yet.", expires=True)
