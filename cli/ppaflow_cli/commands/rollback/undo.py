"""Shows a rollback's plan, checks it, asks, and follows it to its end."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.release import ReleaseKey
from ppaflow.base.errors import Retry, Stall
from ppaflow.base.text import listing
from ppaflow.launchpad.promotion.checks import Refused
from ppaflow.launchpad.promotion.guard import Guard, Judgement
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rollback.plan import Step
from ppaflow.launchpad.rollback.restore import Rollback, Standing
from ppaflow.launchpad.session import ANONYMOUS, BadRequest, Denied, Token
from ppaflow.model.archive import Archive
from ppaflow_cli import launchpad
from ppaflow_cli.commands.rollback.choose import Chooser
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, count, span
from ppaflow_cli.progress import downloads
from ppaflow_cli.progress.ending import Ending, arguments, command_with
from ppaflow_cli.progress.pace import Pace, Patience
from ppaflow_cli.progress.question import confirm
from ppaflow_cli.progress.targets import Goal, Target
from ppaflow_cli.progress.views import Log
from ppaflow_cli.running import Exit, Stop

NO_DOWNGRADE = (
    "apt will not downgrade those who have upgraded. They keep the deleted version until you publish a higher one, or "
    "they ask for the earlier one with `apt install BINARY=VERSION`."
)
_STATES = {
    "Planned": "Not deleted yet",
    "Deleted": "Deleted, and the earlier version is not requested yet",
    "Requested": "Deleted, and Launchpad has queued the copy of the earlier version",
    "Arrived": "Restored, and waiting for the apt index",
    "Published": "Restored and published",
    "Skipped": "Nothing to restore",
}


class Manner(NamedTuple):
    assume: Sequence[str]
    yes: bool
    dry_run: bool
    wait: bool
    patience: Patience
    output: Format


async def rollback(archive: Archive, token: Token, goal: Goal, manner: Manner) -> Exit:
    if token is ANONYMOUS and not manner.dry_run:
        raise Stop(f"A rollback needs {launchpad.CREDENTIALS_HINT}")
    async with launchpad.connect() as client:
        undoing = _Undoing(Reader(client, archive, token), goal, manner)
        ending = await undoing.run()
    steps = [_dump(*each) for each in undoing.rollback.standings.items()]
    return ending.show(manner.output, dryRun=manner.dry_run, steps=steps)


class _Undoing:
    rollback: Rollback

    def __init__(self, reader: Reader, goal: Goal, manner: Manner) -> None:
        self._reader = reader
        self._goal = goal
        self._manner = manner
        self._chooser = Chooser(reader, goal.suffix)
        self._guard = Guard(reader, reader, manner.assume, goal.architectures)
        self._screen = Screen(stderr=manner.output is Format.JSON)

    async def run(self) -> Ending:
        keys = await self._chooser.named(self._goal)
        try:
            self.rollback = await self._planned(keys)
        except Refused as refusal:
            several = len({key.series for key in keys}) > 1
            advice = " --series leaves a series out." if several else ""
            raise Stop(f"Nothing was changed. {refusal.message}{advice}", Exit.FAILED) from None
        self._show_plan(await self._chooser.left(keys))
        due = self.rollback.having("Planned", "Deleted")
        if not all(step.is_begun for step in due) and not (judgement := await self._judge(self.rollback)).is_safe:
            return await self._held(keys, judgement)
        if self._manner.dry_run:
            done = f"it would roll back {_subjects(due)}, and break nothing." if due else "there is nothing left to do."
            return Ending(Exit.OK, f"Dry run: {done}", advice=NO_DOWNGRADE)
        if due and not self._manner.yes:
            self._screen.line(NO_DOWNGRADE)
            await confirm(f"Roll back {count(len(due), 'release')} in {self._reader.archive}?", "Nothing was changed.")
        return await self._follow()

    async def _planned(self, keys: Sequence[ReleaseKey]) -> Rollback:
        planned = Rollback(self._reader, await self._chooser.steps(keys))
        await planned.look()
        return planned

    async def _judge(self, planned: Rollback) -> Judgement:
        """What an earlier try has deleted must come back in any case, so its own faults hold nothing up."""
        steps = [step for step, standing in planned.standings.items() if not standing.is_finished]
        judgement = await self._check(steps)
        if judgement.is_safe or not (begun := [step for step in steps if step.is_begun]):
            return judgement
        anyway = (await self._check(begun)).problems
        return judgement._replace(problems=tuple(each for each in judgement.problems if each not in anyway))

    async def _check(self, steps: Sequence[Step]) -> Judgement:
        with downloads.shown(self._reader.client):
            removed = [key for step in steps for key in step.removed]
            return await self._guard.check_rollback(removed, [step.restored for step in steps])

    async def _held(self, keys: list[ReleaseKey], judgement: Judgement) -> Ending:
        ending = Ending(
            Exit.WOULD_BREAK, f"It would break {self._reader.archive}, so nothing was changed.", judgement.problems
        )
        more: list[ReleaseKey] = []
        with suppress(Refused):
            while broken := sorted({*judgement.broken} - {*keys, *more}):
                more += broken
                judgement = await self._judge(await self._planned(keys + more))
        if not judgement.is_safe:
            return ending._replace(advice="Upload a fix under a higher version instead.")
        plain = Goal([Target(*key[:2]) for key in more], self._goal.series, (), self._goal.until)
        is_plain = False
        with suppress(Stop):
            is_plain = await self._chooser.named(plain) == sorted(more)
        return ending._replace(advice="This would work:", command=command_with(arguments(more, not is_plain)))

    def _show_plan(self, left: Sequence[ReleaseKey]) -> None:
        rows = []
        for step, standing in self.rollback.standings.items():
            key, notes = step.restored, [*step.notes]
            if standing.state != "Planned":
                notes.insert(0, f"{_STATES[standing.state]}.")
            rows.append([key.series, key.package, _versions(step), key.version, " ".join(notes)])
        note = "NOTE" if any(row[-1] for row in rows) else ""
        self._screen.table(rows, ["SERIES", "PACKAGE", "DELETE", "RESTORE", note])
        if left:
            self._screen.line(f"Not named, and left as it is: {listing(map(str, left))}.")

    async def _follow(self) -> Ending:
        pace, log, archive = Pace(self._manner.patience), Log(self._screen), self._reader.archive
        standings, cause = self.rollback.standings, None
        while True:
            try:
                # The question may have waited for hours, so this starts with a new look.
                async with launchpad.within(pace.look_limit):
                    await self.rollback.look()
                    await self.rollback.send()
                cause = None
            except Retry as retry:
                cause = retry.message
                log.say("Launchpad", f"{cause} Trying again.")
            except Denied:
                return Ending(Exit.FAILED, f"The token may not change {archive}. {self._account()}")
            except Stall as stall:
                code = Exit.FAILED if isinstance(stall, Refused | BadRequest) else Exit.USAGE
                return Ending(code, f"{stall.message} {self._account()}")
            for step, standing in standings.items():
                subject = f"{step.restored.package} {_versions(step)} -> {' '.join(step.restored[1:])}"
                log.say(subject, f"{_STATES[standing.state]}. {standing.message or ''}".strip())
            if all(standing.is_finished for standing in standings.values()):
                restored = listing(str(step.restored) for step in self.rollback.having("Published"))
                message = f"Published in {archive} again: {restored}." if restored else "There is nothing left to do."
                return Ending(Exit.OK, message, advice=NO_DOWNGRADE)
            if not self._manner.wait and not self.rollback.having("Planned", "Deleted"):
                message = f"{self._account()} Launchpad may still refuse a copy; run it again to see."
                return Ending(Exit.OK, message, advice=NO_DOWNGRADE)
            if pace.left <= 0:
                if not cause and self.rollback.having("Requested"):
                    cause = f"Launchpad has not run a copy, or has dropped it. The page of {archive} shows a refusal."
                said = filter(None, [f"Timed out after {span(pace.elapsed)}.", cause, self._account()])
                return Ending(Exit.TIMED_OUT, f"{' '.join(said)} Run it again to go on.", advice=NO_DOWNGRADE)
            await pace.pause(tuple(standings.values()))

    def _account(self) -> str:
        found = {heading: self.rollback.having(state) for state, heading in _STATES.items()}
        return " ".join(f"{heading}: {_subjects(steps)}." for heading, steps in found.items() if steps)


def _versions(step: Step) -> str:
    return ",".join(key.version for key in step.removed)


def _subjects(steps: Sequence[Step]) -> str:
    return listing(f"{s.restored.package} {_versions(s)} to {s.restored.version} in {s.restored.series}" for s in steps)


def _dump(step: Step, standing: Standing) -> Json:
    return {
        "package": step.restored.package,
        "series": step.restored.series,
        "delete": [key.version for key in step.removed],
        "restore": step.restored.version,
        "notes": step.notes,
        **standing._asdict(),
    }
