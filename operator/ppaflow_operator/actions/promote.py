"""`promote`. Each request is recorded before it is sent, and the destination is read before any is sent again."""

from datetime import timedelta

from ppaflow.api.copy import Copy
from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import RunPhase
from ppaflow.clock import parse_duration
from ppaflow.errors import Problem, Stall
from ppaflow.kube import KUBE_ERRORS
from ppaflow.launchpad.archive import Archive
from ppaflow.launchpad.promotion import Promotion, is_finished, plan_copies
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.survey import Survey
from ppaflow.rules.status import DELETED
from ppaflow.text import listing
from ppaflow_operator.actions.protocol import Start, Task

is_slow = True

SHORTEST_POLL = timedelta(seconds=1)
LONGEST_POLL = timedelta(seconds=20)
_MAY_HEAL = ("CredentialsUnreadable", "CredentialsRejected")
_TO_BE_SENT = ("Planned", "Requested")
_DELETED = "SourceDeleted"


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
        return await task.finish(RunPhase.SKIPPED, "SeriesClosed", _skips(copies).strip(), copies=copies)
    deadline = task.now + parse_duration(promote.timeout)
    result = f"https://launchpad.net{destination.path}/+packages"
    await task.begin(start, "Copying", f"Copying to {destination}.", copies=copies, deadline=deadline, result=result)
    return await resolve(task)


async def resolve(task: Task) -> None:
    status = task.run.status
    if not status.copies:
        return await task.finish(RunPhase.SUCCEEDED, "NothingToCopy", "It is in each of those series already.")
    is_late = status.deadline is not None and task.now >= status.deadline
    try:
        await _advance(task, status.copies, is_late)
    except KUBE_ERRORS:
        raise
    except Problem as problem:
        if problem.reason == _DELETED and not any(copy.requested_at for copy in status.copies):
            await task.withdraw(problem.message)
        elif isinstance(problem, Stall) and (is_late or problem.reason not in _MAY_HEAL):
            await task.finish(RunPhase.FAILED, problem.reason, problem.message)
        else:
            # An outage says nothing of the copy, so even the deadline waits for an answer.
            await task.note(problem.reason, problem.message)
    wait = min((task.now - (status.started_at or task.now)) / 4, LONGEST_POLL)
    if status.deadline and not is_late:
        wait = min(wait, status.deadline - task.now)
    task.resolve_after = max(wait, SHORTEST_POLL)
    return None


async def _advance(task: Task, copies: tuple[Copy, ...], is_late: bool) -> None:
    promotion = Promotion(task.access.reader(), task.access.reader(Archive.parse(copies[0].archive)))

    async def save(new: tuple[Copy, ...]) -> None:
        pairs = zip(task.run.status.copies or (), new, strict=True)
        if any(copy.requested_at != old.requested_at for old, copy in pairs):
            await _refuse_deleted(promotion.origin, {copy.key for copy in new if copy.state in _TO_BE_SENT})
        await task.save(task.run.status.but(copies=new))

    copies = await (promotion.look(copies) if is_late else promotion.advance(copies, save))
    pending = next((copy for copy in copies if not is_finished(copy)), None)
    if pending is None:
        where = listing(copy.to_series for copy in copies if copy.state == "Installable")
        reason = "Promoted" if any(copy.requested_at for copy in copies) else "AlreadyThere"
        message = f"Installable from {copies[0].archive} in {where}.{_skips(copies)}"
        return await task.finish(RunPhase.SUCCEEDED, reason, message, copies=copies)
    which = f"{pending.package} {pending.version} in {pending.to_series}"
    if is_late:
        message = f"{which} was not installable from {pending.archive} in time. {await promotion.likely_cause(pending)}"
        return await task.finish(RunPhase.FAILED, "CopyTimedOut", message, copies=copies)
    return await task.note("Copying", f"Waiting for {which}. {pending.message or ''}".strip(), copies=copies)


async def _refuse_deleted(origin: Reader, keys: set[ReleaseKey]) -> None:
    """A request can come long after the start, and Launchpad copies a deleted version as readily as any other."""
    for release in await Survey(origin, {key.package for key in keys}).releases(keys, {}):
        if release.source.status == DELETED:
            raise Stall(_DELETED, f"{release.key} has been deleted from {origin.archive}, so it is copied no further.")


def _skips(copies: tuple[Copy, ...]) -> str:
    return "".join(dict.fromkeys(f" Skipped: {copy.message}" for copy in copies if copy.state == "Skipped"))
