"""`promote`. Each request is recorded before it is sent, and the destination is read before any is sent again."""

from datetime import timedelta

from ppaflow.api.copy import Copy, is_begun
from ppaflow.api.run import RunPhase
from ppaflow.api.stage import PromoteAction
from ppaflow.base.clock import parse_duration
from ppaflow.base.errors import Problem, Stall
from ppaflow.base.text import listing
from ppaflow.kube import KUBE_ERRORS
from ppaflow.launchpad.promotion.checks import SOURCE_DELETED, Refused
from ppaflow.launchpad.promotion.copier import Copier
from ppaflow.launchpad.promotion.deadlines import Timer
from ppaflow.launchpad.promotion.plan import plan_copies
from ppaflow.launchpad.promotion.report import account, skips, slowest
from ppaflow.model.archive import Archive
from ppaflow_operator.actions.protocol import Attempt, Start

is_slow = True

SHORTEST_POLL = timedelta(seconds=1)
LONGEST_POLL = timedelta(seconds=20)
_MAY_HEAL = ("CredentialsUnreadable", "CredentialsRejected")

Copies = tuple[Copy, ...]


async def start(attempt: Attempt, start: Start) -> None:
    if not (promote := start.step.stage.promote):
        return None
    origin = attempt.access.archive
    destination = Archive.parse(promote.archive) if promote.archive else origin
    try:
        # A series may have closed since the build.
        series = await attempt.services.launchpad.series(max_age=timedelta(0))
    except Problem as problem:
        return await attempt.try_again(timedelta(seconds=5), problem.reason, problem.message)
    members = [member.key for member in start.status.members]
    copies = plan_copies(members, origin, destination, start.step.to_series, series)
    if copies and all(copy.state == "Skipped" for copy in copies):
        return await _conclude(attempt, copies)
    result = f"https://launchpad.net{destination.path}/+packages"
    await attempt.begin(start, "Copying", f"Copying to {destination}.", copies=copies, result=result)
    return await resolve(attempt)


async def resolve(attempt: Attempt) -> None:
    if not (copies := attempt.run.status.copies):
        return await attempt.finish(RunPhase.SUCCEEDED, "NothingToCopy", "It is in each of those series already.")
    try:
        await _advance(attempt, copies)
    except KUBE_ERRORS:
        raise
    except Problem as problem:
        await _meet(attempt, problem)
    status = attempt.run.status
    wait = min((attempt.now - (status.started_at or attempt.now)) / 4, LONGEST_POLL)
    attempt.resolve_after = max(min(wait, status.deadline - attempt.now) if status.deadline else wait, SHORTEST_POLL)
    return None


async def _advance(attempt: Attempt, copies: Copies) -> None:
    async def save(new: Copies) -> None:
        await attempt.save(attempt.run.status.but(**_timed(attempt, new)))

    copier = Copier(attempt.access.reader(), attempt.access.reader(Archive.parse(copies[0].archive)))
    review = await copier.review(copies)
    copies = review.copies
    if not slowest(copies):
        return await _conclude(attempt, copies)
    # Nothing is awaited between this and the record of a request.
    hold = await attempt.brake()
    if hold and not is_begun(copies):
        return await attempt.hand_back(hold)
    if hold and hold.phase is RunPhase.WAITING:
        return await attempt.note(
            hold.reason, f"{hold.message} {account(copies)}", **_timed(attempt, copies, renew=True)
        )
    if hold and any(copy.state == "Planned" for copy in copies):
        return await _fail(attempt, hold.reason, hold.message, copies)
    if late := slowest(_timer(attempt).late(copies)):
        message = f"{late.landing} was not installable from {late.archive} in time. {await review.likely_cause(late)}"
        return await _fail(attempt, "CopyTimedOut", message, copies)
    copies = await copier.send(review, save)
    waiting = slowest(copies) or copies[0]
    message = f"Waiting for {waiting.landing}. {waiting.message or ''}".strip()
    return await attempt.note("Copying", message, **_timed(attempt, copies))


async def _meet(attempt: Attempt, problem: Problem) -> None:
    copies = problem.copies if isinstance(problem, Refused) else attempt.run.status.copies or ()
    hold = await attempt.brake()
    is_paused = hold is not None and hold.phase is RunPhase.WAITING
    may_heal = problem.reason in _MAY_HEAL and (is_paused or not _timer(attempt).late(copies))
    if problem.reason == SOURCE_DELETED and not is_begun(copies):
        await attempt.withdraw(problem.message)
    elif hold and not is_begun(copies):
        await attempt.hand_back(hold)
    elif may_heal or not isinstance(problem, Stall):
        # An outage says nothing of a copy, and may have held it up too.
        await attempt.note(problem.reason, problem.message, **_timed(attempt, copies, renew=True))
    else:
        await _fail(attempt, problem.reason, problem.message, copies)


async def _conclude(attempt: Attempt, copies: Copies) -> None:
    if not (where := listing(copy.to_series for copy in copies if copy.state == "Installable")):
        return await attempt.finish(RunPhase.SKIPPED, "SeriesClosed", skips(copies), copies=copies)
    message = f"Installable from {copies[0].archive} in {where}. {skips(copies)}".strip()
    reason = "Promoted" if is_begun(copies) else "AlreadyThere"
    return await attempt.finish(RunPhase.SUCCEEDED, reason, message, **_timed(attempt, copies))


async def _fail(attempt: Attempt, reason: str, message: str, copies: Copies) -> None:
    await attempt.finish(RunPhase.FAILED, reason, f"{message} {account(copies)}", **_timed(attempt, copies))


def _timer(attempt: Attempt) -> Timer:
    promote = (attempt.step and attempt.step.stage.promote) or PromoteAction()
    return Timer(attempt.now, parse_duration(promote.timeout))


def _timed(attempt: Attempt, copies: Copies, renew: bool = False) -> dict[str, object]:
    """The run's fields for these copies."""
    copies = _timer(attempt).started(copies, renew)
    return {"copies": copies, "deadline": min(filter(None, (copy.deadline for copy in copies)), default=None)}
