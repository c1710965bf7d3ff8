"""`order`: an older version never runs over a newer one. A lane is a stage, package, series and architecture."""

from collections.abc import Iterator, Sequence

from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.api.stage import Order
from ppaflow.rules.facts import Facts
from ppaflow.rules.needs import Hold
from ppaflow.rules.status import DELETED
from ppaflow.rules.versions import compare


def _rivals(run: StageRun, other: StageRun) -> Iterator[tuple[ReleaseKey, int]]:
    """The other run's members in this run's lanes, each with its version compared to ours."""
    if other.name != run.name and (other.spec.stage, other.spec.architecture) == (
        run.spec.stage,
        run.spec.architecture,
    ):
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
        for rivals, reason, verb in (
            (started, "NewerVersionStarted", "has started"),
            (behind, "Overtaken", "is ready"),
        ):
            newer = [key for other in rivals for key, rank in _rivals(run, other) if rank > 0 and _counts(facts, key)]
            if newer and (rivals is started or order is Order.LATEST):
                return Hold(RunPhase.SKIPPED, reason, f"The run for {newer[0]} {verb}."), newer[:1]
    for other in (*active, *ahead):
        if any(_rivals(run, other)):
            return Hold(RunPhase.WAITING, "WaitingForTurn", f"Waiting for the run of {other.key.subject}."), []
    return None, []


def _counts(facts: Facts, key: ReleaseKey) -> bool:
    """One without a record counts until Launchpad has been asked about it."""
    release = facts.release(key)
    return release.source.status != DELETED if release else key not in facts.fresh
