"""Each request is recorded before it is sent, and the destination is read before any is sent again."""

from collections.abc import Sequence
from datetime import timedelta

from ppaflow.api.copy import Copy, is_begun
from ppaflow.api.run import RunPhase, Waivable
from ppaflow.api.stage import PromoteAction
from ppaflow.base.clock import parse_duration, stamp
from ppaflow.base.errors import Problem, Stall
from ppaflow.base.text import listing
from ppaflow.kube import KUBE_ERRORS
from ppaflow.launchpad.promotion.checks import DELETED_THERE, SOURCE_DELETED, Refused
from ppaflow.launchpad.promotion.copier import Copier
from ppaflow.launchpad.promotion.deadlines import Timer
from ppaflow.launchpad.promotion.report import account, skips, slowest, undo
from ppaflow.launchpad.promotion.review import Review
from ppaflow.model.archive import Archive
from ppaflow.rules.facts import Hold
from ppaflow_operator.actions.protocol import Attempt

SHORTEST_POLL = timedelta(seconds=1)
LONGEST_POLL = timedelta(seconds=20)
LAST_DOUBT = timedelta(minutes=10)
"""Once Launchpad answers again, how long a request that got no answer is given to show in the destination."""
MAY_HEAL = ("CredentialsUnreadable", "CredentialsRejected")

Copies = tuple[Copy, ...]


async def advance(attempt: Attempt, review: Review | None = None) -> None:
    """`review` is one that has just been made."""
    if not (copies := attempt.run.status.copies):
        return await attempt.finish(RunPhase.SUCCEEDED, "NothingToCopy", "It is in each of those series already.")
    try:
        await _advance(attempt, copies, review)
    except KUBE_ERRORS:
        raise
    except Problem as problem:
        await meet(attempt, problem)
    attempt.resolve_after = next_look(attempt)
    return None


def next_look(attempt: Attempt) -> timedelta:
    status = attempt.run.status
    wait = min((attempt.now - (status.started_at or attempt.now)) / 4, LONGEST_POLL)
    return max(min(wait, status.deadline - attempt.now) if status.deadline else wait, SHORTEST_POLL)


def copier_for(attempt: Attempt, copies: Sequence[Copy]) -> Copier:
    origin = Archive.parse(copies[0].origin) if copies[0].origin else None
    return Copier(attempt.access.reader(origin), attempt.access.reader(Archive.parse(copies[0].archive)))


async def _advance(attempt: Attempt, copies: Copies, review: Review | None) -> None:
    async def save(new: Copies) -> None:
        await attempt.save(attempt.run.status.but(not_before=None, **_timed(attempt, new)))

    copier = copier_for(attempt, copies)
    review = review or await copier.review(copies, attempt.run.status.started_at)
    copies = review.copies
    if not slowest(copies):
        return await conclude(attempt, copies)
    # Nothing is awaited between this and the record of a request.
    hold = await attempt.brake(_is_partly_copied(copies))
    if hold and not is_begun(copies):
        return await attempt.hand_back(hold)
    if hold and hold.reason == Waivable.FROZEN:
        return await _stop_for_freeze(attempt, hold, copies)
    if hold and hold.phase is RunPhase.WAITING:
        return await attempt.note(
            hold.reason, f"{hold.message} {account(copies)}", **_timed(attempt, copies, renew=True)
        )
    if hold and any(copy.state == "Planned" for copy in copies):
        return await _fail(attempt, hold.reason, hold.message, copies)
    if late := slowest(_timer(attempt).late(copies)):
        message = f"{late.landing} was not published in {late.archive} in time. {await review.likely_cause(late)}"
        return await _fail(attempt, "CopyTimedOut", message, copies, [c for c in copies if not c.is_unconfirmed])
    copies = await copier.send(review, save)
    waiting = slowest(copies) or copies[0]
    message = f"Waiting for {waiting.landing}. {waiting.message or ''}".strip()
    return await attempt.note("Copying", message, not_before=None, **_timed(attempt, copies))


def _is_partly_copied(copies: Copies) -> bool:
    """Launchpad is known to have taken one of this run's requests."""
    return any(copy.requested_at and copy.state in ("Accepted", "Arrived", "Installable") for copy in copies)


async def _stop_for_freeze(attempt: Attempt, hold: Hold, copies: Copies) -> None:
    """Launchpad may have queued a request that it never answered. Should that one land, the others must follow."""
    until = attempt.run.status.not_before or attempt.now + LAST_DOUBT
    if attempt.now >= until:
        return await attempt.hand_back(hold)
    message = f"{hold.message} A request got no answer, so {copies[0].archive} is watched until {stamp(until)}."
    return await attempt.note(hold.reason, message, not_before=until, **_timed(attempt, copies, renew=True))


async def meet(attempt: Attempt, problem: Problem) -> None:
    copies = problem.copies if isinstance(problem, Refused) else (attempt.planned or attempt.run.status).copies or ()
    hold = await attempt.brake(_is_partly_copied(copies))
    is_paused = hold is not None and hold.phase is RunPhase.WAITING
    may_heal = problem.reason in MAY_HEAL and (is_paused or not _timer(attempt).late(copies))
    is_deleted = problem.reason in (SOURCE_DELETED, DELETED_THERE) and not is_begun(copies)
    if is_deleted and (problem.reason == DELETED_THERE or attempt.run.status.together):
        # Some of it may still go, after a new check.
        await attempt.hand_back(Hold(RunPhase.WAITING, problem.reason, problem.message))
    elif is_deleted and copies[0].origin:
        # Its trigger still holds, so it would return at once if it were withdrawn.
        await attempt.finish(RunPhase.SKIPPED, problem.reason, problem.message, started_at=None)
    elif is_deleted:
        await attempt.withdraw(problem.message)
    elif hold and not is_begun(copies):
        await attempt.hand_back(hold)
    elif may_heal or not isinstance(problem, Stall):
        # An outage says nothing of a copy, and may have held it up too.
        await attempt.note(problem.reason, problem.message, not_before=None, **_timed(attempt, copies, renew=True))
    else:
        await _fail(attempt, problem.reason, problem.message, copies)


async def conclude(attempt: Attempt, copies: Copies) -> None:
    if not (where := listing(copy.to_series for copy in copies if copy.state == "Installable")):
        reason = DELETED_THERE if any(copy.was_deleted for copy in copies) else "SeriesClosed"
        return await attempt.finish(RunPhase.SKIPPED, reason, skips(copies), copies=copies)
    message = f"Published in {copies[0].archive} for {where}. {skips(copies)}".strip()
    reason = "Promoted" if is_begun(copies) else "AlreadyThere"
    return await attempt.finish(RunPhase.SUCCEEDED, reason, message, **_timed(attempt, copies))


async def _fail(
    attempt: Attempt, reason: str, message: str, copies: Copies, there: Sequence[Copy] | None = None
) -> None:
    message = f"{message} {account(copies)} {undo(copies if there is None else there)}".strip()
    await attempt.finish(RunPhase.FAILED, reason, message, **_timed(attempt, copies))


def _timer(attempt: Attempt) -> Timer:
    promote = (attempt.step and attempt.step.stage.promote) or PromoteAction()
    return Timer(attempt.now, parse_duration(promote.timeout))


def _timed(attempt: Attempt, copies: Copies, renew: bool = False) -> dict[str, object]:
    """The run's fields for these copies."""
    copies = _timer(attempt).started(copies, renew)
    return {"copies": copies, "deadline": min(filter(None, (copy.deadline for copy in copies)), default=None)}
