"""`promote`. Each request is recorded before it is sent, and the destination is read before any is sent again."""

from datetime import timedelta

from ppaflow.api.copy import Copy, is_begun
from ppaflow.api.run import RunPhase
from ppaflow.api.stage import PromoteAction
from ppaflow.clock import parse_duration
from ppaflow.errors import Problem, Stall
from ppaflow.kube import KUBE_ERRORS
from ppaflow.launchpad.archive import Archive
from ppaflow.launchpad.promotion.checks import SOURCE_DELETED, Refused
from ppaflow.launchpad.promotion.copier import Copier
from ppaflow.launchpad.promotion.deadlines import Timer
from ppaflow.launchpad.promotion.plan import plan_copies
from ppaflow.launchpad.promotion.report import account, skips, slowest
from ppaflow.text import listing
from ppaflow_operator.actions.protocol import Start, Task

is_slow = True

SHORTEST_POLL = timedelta(seconds=1)
LONGEST_POLL = timedelta(seconds=20)
_MAY_HEAL = ("CredentialsUnreadable", "CredentialsRejected")

Copies = tuple[Copy, ...]


async def start(task: Task, start: Start) -> None:
    if not (promote := start.step.stage.promote):
        return None
    origin = task.access.archive
    destination = Archive.parse(promote.archive) if promote.archive else origin
    try:
        # A series may have closed since the build.
        series = await task.services.launchpad.series(max_age=timedelta(0))
    except Problem as problem:
        return await task.try_again(timedelta(seconds=5), problem.reason, problem.message)
    members = [member.key for member in start.status.members]
    copies = plan_copies(members, origin, destination, start.step.to_series, series)
    if copies and all(copy.state == "Skipped" for copy in copies):
        return await _conclude(task, copies)
    result = f"https://launchpad.net{destination.path}/+packages"
    await task.begin(start, "Copying", f"Copying to {destination}.", copies=copies, result=result)
    return await resolve(task)


async def resolve(task: Task) -> None:
    if not (copies := task.run.status.copies):
        return await task.finish(RunPhase.SUCCEEDED, "NothingToCopy", "It is in each of those series already.")
    try:
        await _advance(task, copies)
    except KUBE_ERRORS:
        raise
    except Problem as problem:
        await _meet(task, problem)
    status = task.run.status
    wait = min((task.now - (status.started_at or task.now)) / 4, LONGEST_POLL)
    task.resolve_after = max(min(wait, status.deadline - task.now) if status.deadline else wait, SHORTEST_POLL)
    return None


async def _advance(task: Task, copies: Copies) -> None:
    async def save(new: Copies) -> None:
        await task.save(task.run.status.but(**_timed(task, new)))

    copier = Copier(task.access.reader(), task.access.reader(Archive.parse(copies[0].archive)))
    review = await copier.review(copies)
    copies = review.copies
    if not slowest(copies):
        return await _conclude(task, copies)
    # Nothing is awaited between this and the record of a request.
    hold = await task.brake()
    if hold and not is_begun(copies):
        return await task.hand_back(hold)
    if hold and hold.phase is RunPhase.WAITING:
        return await task.note(hold.reason, f"{hold.message} {account(copies)}", **_timed(task, copies, renew=True))
    if hold and any(copy.state == "Planned" for copy in copies):
        return await _fail(task, hold.reason, hold.message, copies)
    if late := slowest(_timer(task).late(copies)):
        message = f"{late.landing} was not installable from {late.archive} in time. {await review.likely_cause(late)}"
        return await _fail(task, "CopyTimedOut", message, copies)
    copies = await copier.send(review, save)
    waiting = slowest(copies) or copies[0]
    message = f"Waiting for {waiting.landing}. {waiting.message or ''}".strip()
    return await task.note("Copying", message, **_timed(task, copies))


async def _meet(task: Task, problem: Problem) -> None:
    copies = problem.copies if isinstance(problem, Refused) else task.run.status.copies or ()
    hold = await task.brake()
    is_paused = hold is not None and hold.phase is RunPhase.WAITING
    may_heal = problem.reason in _MAY_HEAL and (is_paused or not _timer(task).late(copies))
    if problem.reason == SOURCE_DELETED and not is_begun(copies):
        await task.withdraw(problem.message)
    elif hold and not is_begun(copies):
        await task.hand_back(hold)
    elif may_heal or not isinstance(problem, Stall):
        # An outage says nothing of a copy, and may have held it up too.
        await task.note(problem.reason, problem.message, **_timed(task, copies, renew=True))
    else:
        await _fail(task, problem.reason, problem.message, copies)


async def _conclude(task: Task, copies: Copies) -> None:
    if not (where := listing(copy.to_series for copy in copies if copy.state == "Installable")):
        return await task.finish(RunPhase.SKIPPED, "SeriesClosed", skips(copies), copies=copies)
    message = f"Installable from {copies[0].archive} in {where}. {skips(copies)}".strip()
    reason = "Promoted" if is_begun(copies) else "AlreadyThere"
    return await task.finish(RunPhase.SUCCEEDED, reason, message, **_timed(task, copies))


async def _fail(task: Task, reason: str, message: str, copies: Copies) -> None:
    await task.finish(RunPhase.FAILED, reason, f"{message} {account(copies)}", **_timed(task, copies))


def _timer(task: Task) -> Timer:
    promote = (task.step and task.step.stage.promote) or PromoteAction()
    return Timer(task.now, parse_duration(promote.timeout))


def _timed(task: Task, copies: Copies, renew: bool = False) -> dict[str, object]:
    """The run's fields for these copies."""
    copies = _timer(task).started(copies, renew)
    return {"copies": copies, "deadline": min(filter(None, (copy.deadline for copy in copies)), default=None)}
