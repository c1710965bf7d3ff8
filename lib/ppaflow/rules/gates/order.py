"""`order`: an older version never runs over a newer one. A lane is a stage, package, series and architecture."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

from ppaflow.api.reasons import Reason
from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.stage import Order
from ppaflow.model.states import DELETED
from ppaflow.model.versions import by_version, compare
from ppaflow.rules.actions import is_job
from ppaflow.rules.facts import Facts, Hold, queued, remembered
from ppaflow.rules.gates.candidate import Candidate


class Begun(NamedTuple):
    """Those of a stage's runs, of one package, that are under way or once were."""

    runs: list[StageRun]
    active: list[StageRun]
    highest: dict[tuple[str, str], str]
    """By package and series, as a sort key."""


def outdated_snapshot(candidate: Candidate) -> Hold | None:
    """Each nightly leaves one that waits, which is pointless once a later one has gone."""
    facts, step, run = candidate[:3]
    if run.spec.version or not run.spec.members or not step.stage.waits_long or run.spec.requested_by:
        return None
    for other, members in facts.history(None).runs_in(step.name) if step.order is not Order.ANY else ():
        is_later = other.phase is RunPhase.SUCCEEDED and (other.status.started_at or facts.now) > queued(run)
        if is_later and members.issuperset(run.members):
            return Hold(RunPhase.SKIPPED, "Overtaken", f"All its members have gone with {other.key.subject}.")
    return _passed_over(candidate)


def held_aside(candidate: Candidate) -> Hold | None:
    """A promotion that the check of its dependencies has held leaves its lane, so a newer version may pass it."""
    held = candidate.facts.held.get(candidate.run.name)
    return held and (_passed_over(candidate) or held)


def hold(candidate: Candidate) -> Hold | None:
    facts, step, run, _, ahead, behind = candidate
    if step.order is Order.ANY:
        return None
    if skip := _passed_over(candidate):
        return skip
    if step.order is not Order.VERSIONS and not run.spec.requested_by and (newer := _newer(facts, run, behind)):
        return Hold(RunPhase.SKIPPED, "Overtaken", f"The run for {newer} is ready.", grounds=(newer,))
    active = [other for each in _near(candidate) for other in each.active if any(_rivals(run, [other]))]
    if not (first := next((other for other in chain(active, ahead) if any(_rivals(run, [other]))), None)):
        return None
    waiting = Hold(RunPhase.WAITING, Reason.WAITING_FOR_TURN, f"Waiting for the run of {first.key.subject}.")
    if step.order is Order.REPLACE and (older := tuple(other for other in active if _gives_way(other, run))):
        # One that is in an action's hands just now cannot be written.
        return waiting._replace(cancels=older, until=facts.now + timedelta(seconds=1))
    return waiting


def _gives_way(other: StageRun, run: StageRun) -> bool:
    """A run that a person asked for is left to finish."""
    ranks = {rank for _, rank in _rivals(run, [other])}
    is_older = min(ranks) < 0 and max(ranks) <= 0
    return is_older and is_job(other) and not other.spec.requested_by and other.status.reason != Reason.CANCELLING


def _passed_over(candidate: Candidate) -> Hold | None:
    facts, step, run = candidate[:3]
    if step.order is Order.ANY or run.spec.requested_by:
        return None
    ours = {(key.package, key.series): by_version(key.version) for key in run.members}
    near = (each for each in _near(candidate) if any(ours.get(place, top) < top for place, top in each.highest.items()))
    # A promotion that is only being checked may yet be held.
    started = (other for each in near for other in each.runs if other.status.started_at or not step.stage.promote)
    if newer := _newer(facts, run, started):
        return Hold(RunPhase.SKIPPED, "NewerVersionStarted", f"The run for {newer} has started.", grounds=(newer,))
    return None


def _near(candidate: Candidate) -> Iterator[Begun]:
    facts, step, run = candidate[:3]
    return (_begun(facts, step.name, package) for package in {None, *(member.package for member in run.members)})


@remembered
def _begun(facts: Facts, stage: str, package: str | None) -> Begun:
    begun = Begun([], [], {})
    for run, members in facts.history(package).runs_in(stage):
        if is_active := run.phase is RunPhase.RUNNING or run.name in facts.busy:
            begun.active.append(run)
        if is_active or run.status.started_at:
            begun.runs.append(run)
            for key in members:
                place = key.package, key.series
                begun.highest[place] = max(begun.highest.get(place, ""), by_version(key.version))
    return begun


def _rivals(run: StageRun, others: Iterable[StageRun]) -> Iterator[tuple[ReleaseKey, int]]:
    """Of other runs of this stage, the members in this run's lanes, each with its version compared to ours."""
    ours = {(member.package, member.series): member.version for member in run.members}
    for other in others:
        # A run without an architecture is in the lanes of them all, which matters once `per` has been edited.
        if other.name != run.name and len({run.spec.architecture, other.spec.architecture} - {None}) < 2:
            for theirs in other.members:
                if version := ours.get((theirs.package, theirs.series)):
                    yield theirs, compare(theirs.version, version)


def _newer(facts: Facts, run: StageRun, others: Iterable[StageRun]) -> ReleaseKey | None:
    return next((key for key, rank in _rivals(run, others) if rank > 0 and _counts(facts, key)), None)


def _counts(facts: Facts, key: ReleaseKey) -> bool:
    """One without a record counts until Launchpad has been asked about it."""
    release = facts.release(key)
    return release.source.status != DELETED if release else key not in facts.fresh
