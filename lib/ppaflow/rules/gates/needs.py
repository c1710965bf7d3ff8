"""`needs`: whether the runs that a run waits for have succeeded."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from ppaflow.api.reasons import STOPPED_BY_HAND, Reason
from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import RunKey, RunPhase, StageRun, Waivable
from ppaflow.api.stage import Per
from ppaflow.rules.facts import Facts, Hold, queued, remembered, remembered_by_outlook
from ppaflow.rules.gates.candidate import Candidate
from ppaflow.rules.group_runs import group_around, is_inexact, is_past, runs_over, stands_for_members
from ppaflow.rules.groups import Group, group_of
from ppaflow.rules.occurrences import Occurrence, keys_for, may_return, release_occurrence, run_of
from ppaflow.rules.pipeline import Selector, Step
from ppaflow.rules.triggers import Family

MOST_FAILURES = 1000


class Needed(NamedTuple):
    step: Step
    key: RunKey
    """Of the run that there is, or would be."""
    run: StageRun | None
    members: Sequence[ReleaseKey] = ()
    """Those of the waiting run that it is needed for."""


def hold(candidate: Candidate) -> Hold | None:
    return _unmet(candidate.facts, candidate.step, candidate.run) if candidate.step.stage.needs else None


def met_at(facts: Facts, step: Step, run: StageRun) -> datetime | None:
    """When the last of the runs that it needs ended."""
    runs = (each.run for each in needed(facts, step, run) if each.run)
    return max(filter(None, (each.status.finished_at for each in runs)), default=None)


def is_kept(facts: Facts, step: Step, run: StageRun) -> bool:
    """Whether a later version leaves a group's run alone: it awaits only time or a person, or follows a shipment."""
    if run.status.kept or (step.stage.waits_long and not _unmet(facts, step, run)):
        return True
    groups = [name for name in step.stage.needs if facts.pipeline.steps[name].selector.grouped]
    for need, _, before, _ in needed(facts, step, run, groups):
        if before and not before.phase.failed:
            waits = before.phase is RunPhase.WAITING
            is_chosen = before.status.started_at or (waits and before.spec.requested_by)
            if ((need.superseded_ok or need.traits.ships) and is_chosen) or (
                waits and _is_need_kept(facts, before.spec.package, before.name)
            ):
                return True
    return False


@remembered
def _is_need_kept(facts: Facts, package: str | None, name: str) -> bool:
    """Each stage of a chain asks this of all before it."""
    run = facts.history(package).runs[name]
    return is_kept(facts, facts.pipeline.steps[run.spec.stage], run)


def _unmet(facts: Facts, step: Step, run: StageRun) -> Hold | None:
    held = [(hold, each) for each in needed(facts, step, run) if (hold := _hold(facts, run, each))]
    if not held:
        return None
    is_snapshot = run.key.per is Per.SNAPSHOT
    # A skip settles it; a failure says more than a run that is merely late.
    held.sort(key=lambda pair: (not pair[0].phase.final, pair[0].reason == Reason.WAITING_FOR_NEED))
    holds = (hold for hold, each in held if not (is_snapshot and _is_excused(facts, step, run, each)))
    worst = next(holds, None)
    # Whoever waives has to know of them all.
    if worst and worst.reason == Waivable.NEED_FAILED:
        rest = takewhile(lambda hold: hold.reason != Reason.WAITING_FOR_NEED, holds)
        names = sorted({name for hold in (worst, *rest) for name in hold.failures})
        more = f" {len(names) - 1} more that it needs failed too." if len(names) > 1 else ""
        return worst._replace(message=worst.message + more, failures=tuple(names[:MOST_FAILURES]))
    return worst


def needed(facts: Facts, step: Step, run: StageRun, stages: Iterable[str] | None = None) -> Iterator[Needed]:
    """Of these `stages`, or else of all that the stage needs."""
    key = run.key
    members = group.members if (group := group_around(facts, step.selector, run)) else run.members
    for need in map(facts.pipeline.steps.__getitem__, step.stage.needs if stages is None else stages):
        if key.upload or key.cause:
            if not need.selector.refusal(key.package, key.version, key.series if key.package else None):
                yield Needed(need, theirs := key._replace(stage=need.name), facts.latest_run(theirs))
            continue
        if need.selector.grouped and need.selector.family is Family.SUCCESS:
            yield from _groups(facts, step, run, need, members)
        else:
            architecture = key.architecture if step.selector.per is Per.ARCHITECTURE else None
            for member in need.selector.of(members):
                yield from _singles(facts, need, member, architecture)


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
            if run or not key.attempt or _occurrence(facts, need.name, key).verdict.holds:
                yield Needed(need, key, run, [member])


def _groups(facts: Facts, step: Step, run: StageRun, need: Step, members: tuple[ReleaseKey, ...]) -> Iterator[Needed]:
    """A run of the need counts if it was for these members. Between stages of one `per`, it must have had no others."""

    def would_cover(key: ReleaseKey) -> bool:
        return facts.series.is_open(key.series) and not step.selector.refusal(*key)

    is_exact = need.selector.per is run.key.per
    for group, part in _parts(facts, need.selector, need.selector.per, members):
        key = RunKey(need.name, group.package, group.version, members=group.members)
        runs = [each for each in runs_over(facts, need.name, part) if stands_for_members(each[0])]
        if any(is_inexact(other) for other, _ in runs):
            for member in part:
                yield Needed(need, key, _result(facts, (each for each in runs if member in each[1])), [member])
        else:
            whole = (each for each in runs if each[1].issuperset(part))
            fit = (each for each in whole if not (is_exact and any(map(would_cover, each[1].difference(part)))))
            yield Needed(need, key, _result(facts, fit), part)


@remembered_by_outlook
def _parts(
    facts: Facts, selector: Selector, _: Per, members: tuple[ReleaseKey, ...]
) -> list[tuple[Group, list[ReleaseKey]]]:
    """The selector's groups that these fall into. Its `per` is given since that is no part of its outlook."""
    parts: dict[tuple[str | None, str | None], tuple[Group, list[ReleaseKey]]] = {}
    for member in selector.of(members):
        if group := group_of(facts, selector, [member]):
            parts.setdefault(group[:2], (group, []))[1].append(member)
    return list(parts.values())


def _result(facts: Facts, runs: Iterable[tuple[StageRun, frozenset[ReleaseKey]]]) -> StageRun | None:
    """A success that no rerun has overruled, or else the last."""
    latest = {members: run for run, members in sorted(runs, key=lambda each: queued(each[0]))}.values()
    return next((run for run in latest if run.phase is RunPhase.SUCCEEDED), None) or facts.last(latest)


def _is_excused(facts: Facts, step: Step, run: StageRun, wanted: Needed) -> bool:
    """In a snapshot, a member from before the horizon counts as passed, unless it has a result that says otherwise."""
    need, key, theirs, members = wanted
    is_whole = need.selector.per is Per.SNAPSHOT and len(members) == len(run.spec.members or run.status.members)
    if is_whole or not is_past(facts, step, run, members):
        return False
    # Whatever the need's `per` was at the time.
    runs = (other for other, _ in runs_over(facts, need.name, members) if other.status.reason != Reason.REPLACED)
    results = {other.key[1:5]: other for other in sorted(runs, key=queued)}.values()
    if any(each.phase.failed or not each.phase.final or each.status.reason in STOPPED_BY_HAND for each in results):
        return False
    found = None if theirs else _occurrence(facts, need.name, key)
    return not (found and found.verdict.holds and not found.too_old)


def _hold(facts: Facts, waiting: StageRun, wanted: Needed) -> Hold | None:
    need, key, run, _ = wanted
    if run is None:
        return _without_run(facts, wanted)
    if run.phase is RunPhase.SUCCEEDED or (waiting.status.shadow and run.phase is RunPhase.SHADOWED):
        return None
    name = f"stage {key.stage} of {run.key.subject}"
    # A member's cancelled run would otherwise skip every snapshot that the member is in, and nobody would be told.
    is_member = waiting.key.per is Per.SNAPSHOT and need.selector.per is not Per.SNAPSHOT
    if run.phase.failed or (is_member and run.status.reason == Reason.CANCELLED):
        if run.name in (waiting.status.waived_needs or ()):
            return None
        message = f"It needs {name}, which is {run.phase if run.phase.failed else Reason.CANCELLED}. Rerun {run.name}."
        return Hold(RunPhase.WAITING, Waivable.NEED_FAILED, message, expires=True, failures=(run.name,))
    verdict = _occurrence(facts, need.name, key).verdict if may_return(need, run) else None
    may_come = run.name in facts.returning or (verdict and (verdict.holds or verdict.is_open))
    if run.phase is RunPhase.SKIPPED and not may_come:
        return Hold(RunPhase.SKIPPED, Reason.NEED_SKIPPED, f"It needs {name}, which was skipped ({run.status.reason}).")
    if run.phase is RunPhase.SHADOWED:
        return Hold(RunPhase.WAITING, Reason.NEED_SHADOWED, f"It needs {name}, which was only shadowed.", expires=True)
    # While that run is open, this one waits as long as it does, and is skipped with it.
    return Hold(RunPhase.WAITING, Reason.WAITING_FOR_NEED, f"Waiting for {name}.", expires=run.phase.final)


def _without_run(facts: Facts, wanted: Needed) -> Hold:
    need, key, _, members = wanted
    name = f"stage {key.stage} of {key.subject}"
    if key in facts.planned:
        return Hold(RunPhase.WAITING, Reason.WAITING_FOR_NEED, f"Waiting for {name}.")
    if key.members and not set(key.members).issuperset(members):
        return Hold(
            RunPhase.SKIPPED, Reason.NEED_SKIPPED, f"It needs stage {need.name}, whose group has other members now."
        )
    found = None if key.upload or key.cause else _occurrence(facts, need.name, key)
    if found and (why := found.too_old or (found.verdict.gone and found.verdict)):
        remedy = f"ppaflow backfill --stage {need.name} --since WHEN"
        message = f"It needs {name}, which gets no run by itself. {why.message} To run it: {remedy}"
        return Hold(RunPhase.WAITING, Reason.NEED_MISSING, message, expires=True)
    return Hold(RunPhase.WAITING, Reason.WAITING_FOR_NEED, f"Waiting for {name}, which has no run yet.", expires=True)


@remembered
def _occurrence(facts: Facts, stage: str, key: RunKey) -> Occurrence:
    """Each member of a group may have a run that needs the whole."""
    return release_occurrence(facts, facts.pipeline.steps[stage], key)
