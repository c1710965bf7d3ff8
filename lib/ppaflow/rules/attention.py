"""What in a package's history is still of concern: the basis of status, alerts, and what stays in memory."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import chain
from operator import attrgetter

from ppaflow.api.reasons import Reason
from ppaflow.api.release import PackageRelease, Release, ReleaseKey
from ppaflow.api.run import RunPhase, StageRun, Waivable
from ppaflow.api.stage import Per
from ppaflow.base.grouping import grouped
from ppaflow.model.states import ACTIVE, SUPERSEDED
from ppaflow.rules.facts import History
from ppaflow.rules.progress import successors


class State(StrEnum):
    """A run in one word, for people. The first calls for the most attention."""

    FAILED = "Failed"
    LOST = "Lost"
    APPROVE = "Approve?"
    HELD = "Held"
    """Waiting alone is not likely to end it."""
    BLOCKED = "Blocked"
    """By the failure of a stage that it needs."""
    SUSPENDED = "Suspended"
    FROZEN = "Frozen"
    SOAKING = "Soaking"
    RUNNING = "Running"
    QUEUED = "Queued"
    WAITING = "Waiting"
    CANCELLED = "Cancelled"
    SUCCEEDED = "Succeeded"
    SHADOWED = "Shadowed"
    SKIPPED = "Skipped"

    @classmethod
    def of(cls, run: StageRun) -> "State":
        reason = run.status.reason or ""
        if run.phase is not RunPhase.WAITING:
            return cls.CANCELLED if reason == Reason.CANCELLED else cls(run.phase)
        # The operator has yet to act on the decision.
        if run.spec.cancellation or (run.spec.approval and reason == Reason.AWAITING_APPROVAL):
            return cls.WAITING
        return _WAITING.get(reason, cls.WAITING)


_WAITING: dict[str, State] = {
    Reason.AWAITING_APPROVAL: State.APPROVE,
    **dict.fromkeys((Reason.UNINSTALLABLE, Reason.INDEX_UNREADABLE), State.HELD),
    **dict.fromkeys((Reason.NEED_MISSING, Reason.NEED_SHADOWED, Reason.NOT_LIVE, "JobRefused"), State.HELD),
    **dict.fromkeys((Reason.WAITING_FOR_SLOT, Reason.WAITING_FOR_TURN, "Queued"), State.QUEUED),
    Waivable.NEED_FAILED: State.BLOCKED,
    Waivable.SOAKING: State.SOAKING,
    Waivable.FROZEN: State.FROZEN,
    Reason.SUSPENDED: State.SUSPENDED,
}
_RANKS = {state: rank for rank, state in enumerate(State)}


def worst(runs: Iterable[StageRun]) -> StageRun:
    return min(runs, key=lambda run: _RANKS[State.of(run)])


def telling(runs: Sequence[StageRun]) -> StageRun:
    """Of one stage's runs for a release, oldest first, the one that says how far it is.

    An unchanged release is in every snapshot. It has passed with the first that succeeds, whatever holds later ones.
    """
    if len(runs) == 1 or runs[-1].key.per is not Per.SNAPSHOT:
        return runs[-1]
    passed = (run for run in runs if run.phase is RunPhase.SUCCEEDED)
    moving = (run for run in runs if not run.phase.final and State.of(run) not in (State.BLOCKED, State.WAITING))
    return next(chain(passed, moving), runs[-1])


def subjects(run: StageRun) -> tuple[ReleaseKey, ...]:
    """The releases that it is about."""
    package, version, series = run.spec.package, run.spec.version, run.spec.series
    return (ReleaseKey(package, version, series),) if package and version and series else run.members


def stands(
    failed: StageRun,
    stage_runs: Iterable[StageRun],
    current: Collection[ReleaseKey],
    releases: Mapping[ReleaseKey, PackageRelease],
) -> bool:
    """Whether a failure is still worth a rerun.

    It is not once its version has been replaced. But a run that began for a replaced version, as after a soak or an
    approval, was meant to: that one stands until the stage starts for the package again.
    """
    members, began = subjects(failed), failed.status.started_at or failed.status.finished_at
    later = (
        subjects(run)
        for run in stage_runs
        if began and (run.status.started_at or began) > began and run.spec.architecture == failed.spec.architecture
    )
    if not members:
        return next(later, None) is None
    if all(key in current for key in members):
        return not any(set(theirs).issuperset(members) for theirs in later)
    sources = [releases[key].status.source for key in members if key in releases]
    was_meant = any(each.status == SUPERSEDED and began and (each.removed_at or began) < began for each in sources)
    places = {(key.package, key.series) for key in members}
    return was_meant and not any((key.package, key.series) in places for theirs in later for key in theirs)


def current_releases(history: History) -> list[Release]:
    active = [release for release in history.releases.values() if release.source.status in ACTIVE]
    return [release for release in active if not successors(release, active)]


def unresolved_runs(history: History) -> list[StageRun]:
    """Open runs, and failed ones after which that stage has not succeeded for the same series and architecture."""
    runs, lane = history.runs.values(), attrgetter("spec.stage", "spec.series", "spec.architecture")
    successes = grouped((run for run in runs if run.phase is RunPhase.SUCCEEDED), lane)

    def is_made_good(run: StageRun) -> bool:
        failed_at, theirs = run.status.finished_at, reversed(successes[lane(run)])
        return any(failed_at and (each.status.finished_at or failed_at) > failed_at for each in theirs)

    return [run for run in runs if not run.phase.final or (run.phase.failed and not is_made_good(run))]
