"""The promote action, without a cluster."""

from collections.abc import Sequence
from typing import NamedTuple

from ppaflow.api.copy import Copy
from ppaflow.api.release import ReleaseKey
from ppaflow.base.errors import Problem, Retry
from ppaflow.launchpad.promotion.checks import SOURCE_DELETED, Refused
from ppaflow.launchpad.promotion.copier import Copier
from ppaflow.launchpad.promotion.plan import plan_copies
from ppaflow.launchpad.promotion.report import account, skips, slowest
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import ANONYMOUS, BadRequest, Denied, Token
from ppaflow.model.archive import Archive
from ppaflow.model.states import SUPERSEDED
from ppaflow.rules import progress
from ppaflow.rules.pipeline import SUPPORTED
from ppaflow_cli import launchpad
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, count, print_json, span
from ppaflow_cli.progress.pace import Pace, Patience
from ppaflow_cli.progress.state import State, outcome
from ppaflow_cli.progress.targets import Goal
from ppaflow_cli.progress.tracker import Tracker
from ppaflow_cli.progress.views import Changes
from ppaflow_cli.running import Exit, Stop


class Route(NamedTuple):
    origin: Archive
    destination: Archive
    to_series: Sequence[str]


async def promote(
    route: Route, token: Token, goal: Goal, patience: Patience, dry_run: bool, wait: bool, output: Format
) -> Exit:
    if route.origin == route.destination and not route.to_series:
        raise Stop("Say where to copy it: --to ppa:owner/name, --to-series SERIES, or both.")
    if token is ANONYMOUS and not dry_run:
        raise Stop("A copy needs --credentials FILE or PPAFLOW_CREDENTIALS. `ppaflow login -o credentials` makes them.")
    screen = Screen(stderr=output is Format.JSON)
    async with launchpad.connect() as client:
        copier = Copier(Reader(client, route.origin, token), Reader(client, route.destination, token))
        job = _Job(copier, route, goal, Changes(screen), dry_run)
        code, summary = await job.run(patience, wait)
    screen.line(summary, style="red" if code else "green")
    if output is Format.JSON:
        copies = [copy.dump() for copy in job.copies]
        print_json({"exitCode": code, "message": summary, "dryRun": dry_run, "copies": copies})
    return code


class _Job:
    def __init__(self, copier: Copier, route: Route, goal: Goal, changes: Changes, dry_run: bool) -> None:
        self.copies: tuple[Copy, ...] = ()
        self._copier = copier
        self._route = route
        self._goal = goal
        self._changes = changes
        self._dry_run = dry_run

    async def run(self, patience: Patience, wait: bool) -> tuple[Exit, str]:
        pace, requested = Pace(patience), 0
        while True:
            try:
                async with launchpad.within(pace.look_limit):
                    self.copies = self.copies or await self._plan()
                    await self._advance()
            except Retry as retry:
                if self._dry_run or (pace.left <= 0 and not self.copies):
                    raise
                self._changes.say("Launchpad", f"{retry.message} Trying again.")
            else:
                self._report()
                if result := self._result(wait):
                    return result
            # The timeout runs from each copy's first request, so that a late turn is not cut short.
            if (so_far := sum(bool(copy.requested_at) for copy in self.copies)) > requested:
                pace, requested = Pace(patience), so_far
            if pace.left <= 0 and self.copies:
                waited, cause = span(pace.elapsed), await self._likely_cause()
                return (
                    Exit.TIMED_OUT,
                    f"Timed out after {waited}. {cause} {account(self.copies)} Run it again to go on.",
                )
            await pace.pause(self.copies)

    async def _plan(self) -> tuple[Copy, ...]:
        origin, destination, to_series = self._route
        series = await self._copier.origin.client.series()
        names = [SUPPORTED if each.title() == SUPPORTED else series.resolve(each) for each in to_series]
        states = await Tracker(self._copier.origin, self._goal).look()
        members = _promotable(origin, _without_copies(states) if origin == destination else states)
        await launchpad.check_archive(self._copier.destination)
        if not (copies := plan_copies(members, origin, destination, names, series)):
            raise Stop("That would copy it onto itself. Name another PPA or other series.")
        return copies

    async def _advance(self) -> None:
        async def save(copies: tuple[Copy, ...]) -> None:
            self.copies = copies

        try:
            review = await self._copier.review(self.copies)
            self.copies = review.copies if self._dry_run else await self._copier.send(review, save)
        except Refused as refusal:
            code = Exit.REMOVED if refusal.reason == SOURCE_DELETED else Exit.FAILED
            raise Stop(f"{refusal.message} {account(refusal.copies)}", code) from None
        except Denied:
            raise Stop(f"The token may not upload to {self._route.destination}.", Exit.FAILED) from None
        except BadRequest as refusal:
            raise Stop(f"{refusal.message} {account(self.copies)}", Exit.FAILED) from None

    def _report(self) -> None:
        for copy in self.copies:
            state = "Would be copied" if self._dry_run and copy.state == "Planned" else copy.state
            subject = f"{' '.join(copy.key)} -> {copy.archive} {copy.to_series}"
            self._changes.say(subject, f"{state}. {copy.message or ''}".strip())

    def _result(self, wait: bool) -> tuple[Exit, str] | None:
        states = [copy.state for copy in self.copies]
        made = count(len(states) - states.count("Skipped"), "copy", "copies")
        if set(states) == {"Skipped"}:
            return Exit.FAILED, f"Nothing can be copied. {skips(self.copies)}"
        if self._dry_run:
            return Exit.OK, f"Dry run: it would request {count(states.count('Planned'), 'copy', 'copies')}."
        if all(copy.is_finished for copy in self.copies):
            return Exit.OK, f"Installable from {self._route.destination}: {made}."
        if not wait and not {"Planned", "Requested"} & set(states):
            return Exit.OK, f"Requested {made}. Launchpad may still refuse; `ppaflow wait` tells."
        return None

    async def _likely_cause(self) -> str:
        try:
            async with launchpad.within():
                review = await self._copier.review(self.copies)
                self.copies, copy = review.copies, slowest(review.copies)
                return await review.likely_cause(copy) if copy else "It has only just become installable."
        except Problem as problem:
            return problem.message


def _without_copies(states: Sequence[State]) -> list[State]:
    """A version is uploaded to a PPA once. In its other series it is a copy, perhaps by an earlier try of this one."""
    releases = (each.release for each in states if each.release and each.code is Exit.OK)
    originals = {
        (each.key.package, each.key.version): each.key
        for each in sorted(releases, key=lambda release: release.source.id, reverse=True)
    }
    return [
        each
        for each in states
        if not each.release or originals.get(each.release.key[:2], each.release.key) == each.release.key
    ]


def _promotable(origin: Archive, states: Sequence[State]) -> list[ReleaseKey]:
    """A version that was tested still goes after a newer one has superseded it."""

    def was_published(each: State) -> bool:
        release = each.release
        if not release or each.reason != SUPERSEDED:
            return False
        return progress.source_published(release).holds and progress.built(release, each.builds).holds

    if unfit := [each for each in states if each.code is not Exit.OK and not was_published(each)]:
        code = outcome(unfit)
        worst = next(each for each in unfit if each.code is code)
        message = f"{worst.subject} is not installable from {origin}, so nothing was copied. {worst.message}"
        if code is Exit.TIMED_OUT:
            raise Stop(f"{message} Run `ppaflow wait` first.", Exit.FAILED)
        raise Stop(message, code)
    return [each.release.key for each in states if each.release]
