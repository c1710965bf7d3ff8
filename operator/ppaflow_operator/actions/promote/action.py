"""A run starts once its copies leave the destination installable, alone or together with other held runs."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ppaflow.api.copy import Copy
from ppaflow.api.reasons import Reason
from ppaflow.api.run import RunPhase, StageRun, Waivable
from ppaflow.base.errors import Problem, Stall
from ppaflow.kube import KUBE_ERRORS
from ppaflow.launchpad.promotion.checks import Refused
from ppaflow.launchpad.promotion.guard import Guard
from ppaflow.launchpad.promotion.plan import plan_copies
from ppaflow.model.archive import Archive
from ppaflow.rules.plan import STARTING
from ppaflow.store.records import parse
from ppaflow_operator.actions.held import Held
from ppaflow_operator.actions.promote import copying
from ppaflow_operator.actions.protocol import Attempt, Start

is_slow = True

FRESH = timedelta(seconds=30)
"""A held run that passed its gates this lately may go with another. Any other passes them again first."""
UNKNOWN = "Its dependencies cannot be checked."
_EVER = datetime.min.replace(tzinfo=UTC)
_NOT_YET = ("SourceNotFound", "NoBinaries")


async def start(attempt: Attempt, start: Start) -> None:
    if not (promote := start.step.stage.promote):
        return None
    own = attempt.access.archive
    origin, destination = promote.route(own)
    try:
        # A series may have closed since the build.
        series = await attempt.services.launchpad.series(max_age=timedelta(0))
    except Problem as problem:
        return await attempt.try_again(timedelta(seconds=5), problem.reason, problem.message)
    members = [member.key for member in start.status.members]
    copies = plan_copies(members, origin, destination, start.step.to_series, series)
    copies = tuple(copy.but(origin=None if origin == own else str(origin)) for copy in copies)
    if copies and all(copy.state == "Skipped" for copy in copies):
        return await copying.conclude(attempt, copies)
    try:
        return await _admit(attempt, start, copies)
    except KUBE_ERRORS:
        raise
    except Stall as stall:
        if stall.reason in copying.MAY_HEAL or attempt.run.phase is RunPhase.RUNNING:
            raise
        _count_as_started(attempt, start, copies)
        return await copying.meet(attempt, stall)


async def resolve(attempt: Attempt) -> None:
    destinations, archive = attempt.services.destinations, str(attempt.access.archive)
    try:
        await (_follow(attempt) if attempt.run.leader else copying.advance(attempt))
    finally:
        destinations.note(attempt.run, archive)


def guard_for(attempt: Attempt, start: Start, copies: Sequence[Copy]) -> Guard:
    copier, promote = copying.copier_for(attempt, copies), start.step.stage.promote
    return Guard(copier.origin, copier.destination, promote.assume if promote else ())


async def _admit(attempt: Attempt, start: Start, copies: tuple[Copy, ...]) -> None:
    """The run stays Waiting until its check has passed, so a Running one needs none."""
    if not copies:
        _count_as_started(attempt, start, copies)
        return await attempt.finish(RunPhase.SUCCEEDED, "NothingToCopy", "It is in each of those series already.")
    destinations, destination = attempt.services.destinations, Archive.parse(copies[0].archive)
    guard = guard_for(attempt, start, copies)
    in_flight: list[Copy] = []

    async def hold(reason: str, message: str) -> None:
        await attempt.note(reason, message)
        attempt.held.add(Held(attempt, start, copies, guard.seen, in_flight, attempt.now, attempt.now))

    try:
        # Whoever repeats a run knows of the deletions before that.
        asked_at = start.status.queued_at if start.is_rerun else None
        try:
            review = await copying.copier_for(attempt, copies).review(copies, asked_at or _EVER)
            copies, late = review.copies, review.unpublished()
        except Refused as refusal:
            if not (copies[0].origin and refusal.reason in _NOT_YET):
                raise
            await guard.see_origin(copies)
            return await hold(Reason.WAITING_FOR_PUBLICATION, refusal.message)
        if late and late.origin:
            await guard.see_origin(copies)
            return await hold(Reason.WAITING_FOR_PUBLICATION, f"{late.origin} has not published {late.key} yet.")
        if all(copy.is_finished for copy in copies):
            if any(copy.state == "Installable" for copy in copies):
                _count_as_started(attempt, start, copies)
            return await copying.conclude(attempt, copies)
        reviewed_at = attempt.now
        async with destinations.lock(destination):
            in_flight = await destinations.in_flight(destination)
            partners = attempt.held.partners(attempt.run, copies, attempt.now - FRESH)
            judgement = await guard.check(copies, [each.copies for each in partners], in_flight)
            partners = [each for each in partners if any(copy.key in judgement.missing for copy in each.copies)]
            stale = [each for each in partners if attempt.now - each.tried_at > FRESH]
            is_waived = attempt.run.but(status=start.status).waived(Waivable.UNINSTALLABLE)
            if not judgement.is_safe and (stale or not (partners or is_waived)):
                await hold(Reason.UNINSTALLABLE, judgement.message)
                for each in stale:
                    attempt.held.release(each)
                return None
            await _begin(attempt, start, judgement.copies, partners)
    except Problem as problem:
        if problem.reason != Reason.INDEX_UNREADABLE:
            raise
        return await hold(problem.reason, f"{UNKNOWN} {problem.message}")
    review.reorder(judgement.copies)
    try:
        return await copying.advance(attempt, None if partners or attempt.now - reviewed_at > FRESH / 6 else review)
    finally:
        destinations.note(attempt.run, str(attempt.access.archive))


async def _begin(attempt: Attempt, start: Start, copies: Sequence[Copy], partners: Sequence[Held]) -> None:
    """The last write decides for all. After a crash before it, the partners find that they follow nobody."""
    destination = Archive.parse(copies[0].archive)
    together = (attempt.run.name, *(each.run.name for each in partners)) if partners else None
    intent = {"result": _page(destination), "together": together}
    for each in partners:
        message = f"Copying to {destination} together with {attempt.run.key.subject}."
        # On a copy, so that what is remembered of the held run stays as it was.
        await replace(each.attempt).begin(each.start, "Copying", message, copies=tuple(each.copies), **intent)
    await attempt.begin(start, "Copying", f"Copying to {destination}.", copies=tuple(copies), **intent)
    attempt.services.destinations.note(attempt.run, str(attempt.access.archive))


async def _follow(attempt: Attempt) -> None:
    """Another run makes this one's copies, and this one ends as that one does."""
    run = attempt.run
    own = run.status.copies or ()

    async def read_leader() -> StageRun | None:
        body = await attempt.services.kube.get(StageRun.resource, run.namespace, run.leader or "")
        found = parse(StageRun, body) if body else None
        return found if isinstance(found, StageRun) and found.status.together == run.status.together else None

    if not (leader := await read_leader()):
        # It may be just about to be written.
        async with attempt.services.destinations.lock(Archive.parse(own[0].archive)):
            leader = await read_leader()
    if not leader:
        return await attempt.hand_back(STARTING._replace(message="The run that it was to go with has not started."))
    status, landings = leader.status, {copy.landing for copy in own}
    copies = tuple(copy for copy in status.copies or () if copy.landing in landings)
    message = f"It goes together with {leader.key.subject}. {status.message}"
    if leader.phase.final:
        return await attempt.finish(leader.phase, status.reason or "", message, copies=copies)
    attempt.resolve_after = copying.next_look(attempt)
    return await attempt.note(status.reason or "", message, copies=copies)


def _count_as_started(attempt: Attempt, start: Start, copies: Sequence[Copy]) -> None:
    """For a run that ends with its first write."""
    result = _page(Archive.parse(copies[0].archive)) if copies else None
    attempt.planned = start.status.but(started_at=attempt.now, copies=tuple(copies), result=result)


def _page(archive: Archive) -> str:
    return f"https://launchpad.net{archive.path}/+packages"
