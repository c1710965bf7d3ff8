"""`order`: an older version never runs over a newer one. A lane is a stage, package, series and architecture."""

from collections.abc import Iterator, Sequence

from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.stage import Order
from ppaflow.rules.facts import Facts, Hold
from ppaflow.rules.status import DELETED
from ppaflow.rules.versions import compare


def _rivals(run: StageRun, other: StageRun) -> Iterator[tuple[ReleaseKey, int]]:
    """Of another run of this stage, the members in this run's lanes, each with its version compared to ours."""
    if other.name != run.name and other.spec.architecture == run.spec.architecture:
        ours = {(member.package, member.series): member.version for member in run.status.members}
        for theirs in other.status.members:
            if version := ours.get((theirs.package, theirs.series)):
                yield theirs.key, compare(theirs.version, version)


def turn(
    facts: Facts, run: StageRun, order: Order, ahead: Sequence[StageRun], behind: Sequence[StageRun]
) -> tuple[Hold | None, list[ReleaseKey]]:
    """What keeps a ready run from starting, given the ready ones below and above it, and the releases that rests on."""
    if order is Order.ANY:
        return None, []
    others = [other for other in facts.runs_near(run.members) if other.spec.stage == run.spec.stage]
    active = [other for other in others if other.phase is RunPhase.RUNNING or other.name in facts.busy]
    if not run.spec.requested_by:
        started = [*active, *(other for other in others if other.status.started_at)]
        if newer := _newer(facts, run, started):
            return Hold(RunPhase.SKIPPED, "NewerVersionStarted", f"The run for {newer} has started."), [newer]
        if order is Order.LATEST and (newer := _newer(facts, run, behind)):
            return Hold(RunPhase.SKIPPED, "Overtaken", f"The run for {newer} is ready."), [newer]
    for other in (*active, *ahead):
        if any(_rivals(run, other)):
            return Hold(RunPhase.WAITING, "WaitingForTurn", f"Waiting for the run of {other.key.subject}."), []
    return None, []


def _newer(facts: Facts, run: StageRun, others: Sequence[StageRun]) -> ReleaseKey | None:
    newer = (key for other in others for key, rank in _rivals(run, other) if rank > 0)
    return next((key for key in newer if _counts(facts, key)), None)


def _counts(facts: Facts, key: ReleaseKey) -> bool:
    """One without a record counts until Launchpad has been asked about it."""
    release = facts.release(key)
    return release.source.status != DELETED if release else key not in facts.fresh
