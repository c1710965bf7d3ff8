"""Looks until the outcome is known or time is up."""

from collections.abc import Sequence
from typing import NamedTuple

from ppaflow.base.errors import Retry
from ppaflow.base.text import listing
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import ANONYMOUS, Token
from ppaflow.model.archive import Archive
from ppaflow_cli import launchpad
from ppaflow_cli.commands.wait.build_logs import show_failures
from ppaflow_cli.commands.wait.retries import Retries, failures
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, count, print_json, span
from ppaflow_cli.progress.pace import Pace, Patience
from ppaflow_cli.progress.state import State, outcome
from ppaflow_cli.progress.targets import Goal
from ppaflow_cli.progress.tracker import NO_PACKAGES, Tracker
from ppaflow_cli.progress.views import View, view_for
from ppaflow_cli.running import Exit, Stop

WHERE_UPLOADS_GO = "Launchpad e-mails a rejection to the uploader, and drops an upload signed with an unknown key."
MOST_TO_EXCLUDE = 10


class Manner(NamedTuple):
    patience: Patience
    retries: int
    log_lines: int
    output: Format


async def wait(archive: Archive, token: Token, goal: Goal, manner: Manner) -> Exit:
    if manner.retries and token is ANONYMOUS:
        raise Stop(f"--retry needs {launchpad.CREDENTIALS_HINT}")
    screen = Screen(stderr=manner.output is Format.JSON)
    async with launchpad.connect() as client:
        watch = _Watch(Reader(client, archive, token), goal, manner)
        with view_for(screen) as view:
            await watch.run(view)
        await show_failures(screen, client, failures(watch.states), manner.log_lines)
    code, summary = outcome(watch.states), watch.summary()
    screen.line(summary, style="red" if code else "green")
    if manner.output is Format.JSON:
        found = {"releases": [s.dump() for s in watch.states], "retries": [each.dump() for each in watch.retries.made]}
        print_json({"archive": str(archive), "exitCode": code, "message": summary, **found})
    return code


class _Watch:
    def __init__(self, reader: Reader, goal: Goal, manner: Manner) -> None:
        self.states: list[State] = []
        self.retries = Retries(reader, manner.retries)
        self._tracker = Tracker(reader, goal)
        self._patience = manner.patience
        self._pace = Pace(manner.patience)
        self._trouble: str | None = None
        self._followed: set[str] = set()

    async def run(self, view: View) -> None:
        pace = self._pace
        while True:
            try:
                await self._look(view)
                self._trouble = None
            except Retry as retry:
                self._trouble = retry.message
                view.update(self._shown(), self._trouble)
            code = outcome(self.states)
            # A look that failed does not show that the upload is absent, or that a build stays failed.
            is_absent = code is Exit.NEVER_APPEARED and not self._trouble
            to_appear = self._patience.appear_timeout - pace.elapsed if is_absent else float("inf")
            is_open = code in (Exit.NEVER_APPEARED, Exit.TIMED_OUT) and not any(s.is_hopeless for s in self.states)
            if not (is_open or self._trouble) or min(pace.left, to_appear) <= 0:
                return
            await pace.pause(self.states, to_appear)

    async def _look(self, view: View) -> None:
        """Once more after retries, so that it never ends on a failure that is over."""
        while True:
            async with launchpad.within(self._pace.look_limit):
                self.states = await self._tracker.look()
            view.update(self._shown(), None)
            if not (due := self.retries.due(self.states)):
                return
            for each in due:
                turn = f"{self.retries.count(each.build) + 1} of {self.retries.most}"
                view.say(f"{each.subject} retry {turn}", f"after {each.build.state}")
                async with launchpad.within(self._pace.look_limit):
                    await self.retries.send(each)

    def _shown(self) -> Sequence[State]:
        """Of a whole PPA, only what has had to be awaited."""
        self._followed.update(each.subject for each in self.states if each.code or self._tracker.goal.targets)
        return [each for each in self.states if each.subject in self._followed]

    def summary(self) -> str:
        archive, until, took = self._tracker.reader.archive, self._tracker.goal.until, span(self._pace.elapsed)
        if self._trouble:
            return f"Gave up after {took}, with the state of {archive} unknown. {self._trouble}"
        code = outcome(self.states)
        deciding = [each for each in self.states if each.code is code]
        subjects = listing((each.subject for each in deciding), 4)
        first = next((each for each in deciding if each.is_hopeless), deciding[0])
        if first.reason == NO_PACKAGES:
            return f"Gave up after {took}. {first.message}"
        cause = first.message if len(deciding) == 1 else f"{first.subject}: {first.message}"
        names = sorted({each.target.package for each in deciding})
        is_avoidable = code and not self._tracker.goal.targets and len(names) <= MOST_TO_EXCLUDE
        sentences = (
            {
                Exit.OK: f"{until.title()} in {archive}: {subjects}.",
                Exit.FAILED: f"Failed in {archive}: {subjects}.",
                Exit.REMOVED: f"Superseded or deleted in {archive}: {subjects}.",
                Exit.TIMED_OUT: f"Timed out after {took}, still not {until} in {archive}: {subjects}.",
                Exit.NEVER_APPEARED: f"Never appeared in {archive} within {took}: {subjects}.",
            }[code],
            cause if code else None,
            WHERE_UPLOADS_GO if any(each.reason == "NotUploaded" for each in deciding) else None,
            f"It made {count(len(self.retries.made), 'retry', 'retries')}." if self.retries.made else None,
            self.retries.refusal,
            f"To go without, add --exclude {','.join(names)}." if is_avoidable else None,
        )
        return " ".join(filter(None, sentences))
