"""The promote action, without a cluster."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from ppaflow.api.copy import Copy, is_begun
from ppaflow.api.release import ReleaseKey
from ppaflow.apt.errors import Unreadable
from ppaflow.base.errors import Problem, Retry
from ppaflow.launchpad.promotion.checks import SOURCE_DELETED, Refused
from ppaflow.launchpad.promotion.copier import Copier
from ppaflow.launchpad.promotion.guard import Guard, Judgement
from ppaflow.launchpad.promotion.plan import plan_copies
from ppaflow.launchpad.promotion.report import account, label, skips, slowest, undo
from ppaflow.launchpad.promotion.review import Review
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import ANONYMOUS, BadRequest, Denied, Token
from ppaflow.model.archive import Archive
from ppaflow.model.series import SeriesTable
from ppaflow.rules.pipeline import SUPPORTED
from ppaflow_cli import launchpad
from ppaflow_cli.commands.promote.members import members
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, count, span
from ppaflow_cli.progress import downloads
from ppaflow_cli.progress.ending import Ending, arguments, command_with
from ppaflow_cli.progress.pace import Pace, Patience
from ppaflow_cli.progress.targets import Goal, Target
from ppaflow_cli.progress.views import Log
from ppaflow_cli.running import Exit, Stop

EVER = datetime.min.replace(tzinfo=UTC)


class Route(NamedTuple):
    origin: Archive
    destination: Archive
    to_series: Sequence[str]


class Manner(NamedTuple):
    assume: Sequence[str]
    force: bool
    dry_run: bool
    wait: bool
    patience: Patience
    output: Format


async def promote(route: Route, token: Token, goal: Goal, manner: Manner) -> Exit:
    if route.origin == route.destination and not route.to_series:
        raise Stop("Say where to copy it: --to ppa:owner/name, --to-series SERIES, or both.")
    if token is ANONYMOUS and not manner.dry_run:
        raise Stop(f"A copy needs {launchpad.CREDENTIALS_HINT}")
    async with launchpad.connect() as client:
        copier = Copier(Reader(client, route.origin, token), Reader(client, route.destination, token))
        promotion = _Promotion(copier, route, goal, manner)
        ending = await promotion.run()
    return ending.show(manner.output, dryRun=manner.dry_run, copies=[copy.dump() for copy in promotion.copies])


class _Promotion:
    def __init__(self, copier: Copier, route: Route, goal: Goal, manner: Manner) -> None:
        self.copies: tuple[Copy, ...] = ()
        self._copier = copier
        self._route = route
        self._goal = goal
        self._manner = manner
        self._log = Log(Screen(stderr=manner.output is Format.JSON))
        self._guard = Guard(copier.origin, copier.destination, manner.assume, goal.architectures)
        self._is_checked = False
        self._asked_for = {target.package for target in goal.targets if not target.is_moving}
        """Only a version that is named goes again after a person has deleted it, or each run would undo a rollback."""

    async def run(self) -> Ending:
        patience = self._manner.patience
        pace, requested = Pace(patience), 0
        while True:
            cause = None
            try:
                if ending := await self._advance(pace) or self._result():
                    return ending
            except (Retry, Unreadable) as trouble:
                if not isinstance(trouble, Retry):
                    cause = f"It is unknown whether this would break {self._route.destination}. {trouble.message}"
                if self._manner.dry_run or (pace.left <= 0 and not self.copies):
                    raise Stop(cause or trouble.message, Exit.FAILED) from None
                self._log.say("Dependencies" if cause else "Launchpad", f"{cause or trouble.message} Trying again.")
            except Refused as refusal:
                self.copies = refusal.copies
                return self._refused(refusal.message, Exit.REMOVED if refusal.reason == SOURCE_DELETED else Exit.FAILED)
            except BadRequest as refusal:
                return self._refused(refusal.message)
            # The timeout runs from each copy's first request, so that a late turn is not cut short.
            if (so_far := sum(bool(copy.requested_at) for copy in self.copies)) > requested:
                pace, requested = Pace(patience), so_far
            if pace.left <= 0 and self.copies:
                message = f"Timed out after {span(pace.elapsed)}. {cause or await self._likely_cause()}"
                return self._stopped(Exit.TIMED_OUT, f"{message} {account(self.copies)} Run it again to go on.")
            await pace.pause(self.copies)

    async def _plan(self) -> tuple[Copy, ...]:
        names, series = await self._to_series()
        keys = await self._members(self._goal)
        await launchpad.check_archive(self._copier.destination)
        if not (copies := plan_copies(keys, self._route.origin, self._route.destination, names, series)):
            raise Stop("That would copy it onto itself. Name another PPA or other series.")
        if self._asked_for and (others := [copy for copy in copies if copy.package not in self._asked_for]):
            seen = {copy.landing: copy for copy in (await self._copier.review(others, EVER)).copies}
            return tuple(seen.get(copy.landing, copy) for copy in copies)
        return copies

    async def _to_series(self) -> tuple[list[str], SeriesTable]:
        series = await self._copier.origin.client.series()
        names = [SUPPORTED if each.title() == SUPPORTED else series.resolve(each) for each in self._route.to_series]
        return names, series

    async def _members(self, goal: Goal) -> list[ReleaseKey]:
        route = self._route
        return await members(self._copier.origin, goal, route.origin == route.destination)

    async def _advance(self, pace: Pace) -> Ending | None:
        """Looks once, and sends what is due. Returns an ending if the promotion may not go on."""

        async def save(copies: tuple[Copy, ...]) -> None:
            self.copies = copies

        async with launchpad.within(pace.look_limit):
            self.copies = self.copies or await self._plan()
            review = await self._copier.review(self.copies, None if self._asked_for else EVER)
        self.copies = review.copies
        if self._needs_check(review):
            # Downloads have time limits of their own.
            with downloads.shown(self._copier.origin.client):
                judgement = await self._guard.check(review.copies)
            if not judgement.is_safe:
                return await self._held(judgement)
            self._is_checked = True
            review.reorder(judgement.copies)
        try:
            async with launchpad.within(pace.look_limit):
                self.copies = review.copies if self._manner.dry_run else await self._copier.send(review, save)
        except Denied:
            return self._refused(f"The token may not upload to {self._route.destination}.")
        for copy in self.copies:
            if copy.state == "Installable" and not (copy.requested_at or self._goal.targets):
                continue
            state = "Would be copied" if self._manner.dry_run and copy.state == "Planned" else label(copy.state)
            subject = f"{' '.join(copy.key)} -> {copy.archive} {copy.to_series}"
            self._log.say(subject, f"{state}. {copy.message or ''}".strip())
        return None

    def _needs_check(self, review: Review) -> bool:
        """Again before the first request, if that had to wait. After it, to stop would do more harm than to go on."""
        if self._manner.force or is_begun(review.copies) or all(copy.state != "Planned" for copy in review.copies):
            return False
        return bool(review.due) or not self._is_checked

    async def _held(self, judgement: Judgement) -> Ending:
        more: list[str] = []
        if not self._goal.targets:
            _, held = await self._guard.check_all(self.copies)
            if any(copy.state == "Planned" and copy.package not in held for copy in self.copies):
                more = ["--exclude", ",".join(sorted(held))]
        elif judgement.missing and (obstacle := await self._obstacle(judgement.missing)):
            judgement = judgement._replace(problems=(*judgement.problems, obstacle))
        elif judgement.missing:
            more = await self._arguments(judgement.missing)
        otherwise = "If users get a missing package elsewhere, name it with --assume. --force copies regardless."
        return Ending(
            Exit.WOULD_BREAK,
            f"It would break {self._route.destination}, so nothing was copied.",
            judgement.problems,
            "This would work:" if more else otherwise,
            command_with(more) if more else None,
        )

    async def _obstacle(self, keys: Sequence[ReleaseKey]) -> str | None:
        """An index also lists what is deleted, is half built, or was rolled back in the destination."""
        origin, destination, _ = self._route
        names, series = await self._to_series()
        try:
            await self._members(replace(self._goal, targets=[Target(*key) for key in keys]))
            review = await self._copier.review(plan_copies(keys, origin, destination, names, series), EVER)
        except (Stop, Refused) as refusal:
            return str(refusal)
        return next((copy.message for copy in review.copies if copy.was_deleted), None)

    async def _arguments(self, keys: Sequence[ReleaseKey]) -> list[str]:
        """With their series only if the versions alone would name other releases."""
        try:
            plain = await self._members(replace(self._goal, targets=[Target(*key[:2]) for key in keys]))
        except Stop:
            plain = []
        return arguments(keys, with_series={*plain} != {*keys})

    def _refused(self, cause: str, code: Exit = Exit.FAILED) -> Ending:
        message = f"{cause} {account(self.copies)}"
        if not is_begun(self.copies):
            raise Stop(message, code)
        return self._stopped(code, message)

    def _stopped(self, code: Exit, message: str) -> Ending:
        if code is Exit.TIMED_OUT and all(copy.is_finished or copy.state == "Arrived" for copy in self.copies):
            return Ending(code, message)
        # A copy that has not shown by the timeout cannot be deleted.
        there = [copy for copy in self.copies if code is not Exit.TIMED_OUT or not copy.is_unconfirmed]
        advice, run, command = undo(there).partition("run: ")
        return Ending(code, message, advice=(advice + run).strip() or None, command=command or None)

    def _result(self) -> Ending | None:
        states = [copy.state for copy in self.copies]
        made = count(len(states) - states.count("Skipped"), "copy", "copies")
        unchecked = "Dependencies were not checked." if self._manner.force else None
        if set(states) == {"Skipped"}:
            return Ending(Exit.FAILED, f"Nothing can be copied. {skips(self.copies)}")
        if self._manner.dry_run:
            planned = count(states.count("Planned"), "copy", "copies")
            message = f"Dry run: it would request {planned}."
            return Ending(Exit.OK, f"{message} Nothing would break." if self._is_checked else message, advice=unchecked)
        if all(copy.is_finished for copy in self.copies):
            return Ending(
                Exit.OK,
                f"Published in {self._route.destination}: {made}. {skips(self.copies)}".strip(),
                advice=unchecked,
            )
        if not self._manner.wait and not {"Planned", "Requested"} & set(states):
            message = f"Requested {made}. Launchpad may still refuse; `ppaflow wait` tells."
            return Ending(Exit.OK, message, advice=unchecked)
        return None

    async def _likely_cause(self) -> str:
        try:
            async with launchpad.within():
                review = await self._copier.review(self.copies)
                self.copies, copy = review.copies, slowest(review.copies)
                return await review.likely_cause(copy) if copy else "It has only just been published."
        except Problem as problem:
            return problem.message
