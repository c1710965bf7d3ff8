"""Looks until the outcome is known or time is up."""

from collections.abc import Sequence

from ppaflow.base.errors import Retry
from ppaflow.base.text import listing
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import Token
from ppaflow.model.archive import Archive
from ppaflow_cli import launchpad
from ppaflow_cli.commands.wait.build_logs import show_failures
from ppaflow_cli.options import Format, Until
from ppaflow_cli.output import Screen, print_json, span
from ppaflow_cli.progress.pace import Pace, Patience
from ppaflow_cli.progress.state import State, outcome
from ppaflow_cli.progress.targets import Goal
from ppaflow_cli.progress.tracker import Tracker
from ppaflow_cli.progress.views import View, view_for
from ppaflow_cli.running import Exit

WHERE_UPLOADS_GO = " Launchpad e-mails a rejection to the uploader, and drops an upload signed with an unknown key."


async def wait(archive: Archive, token: Token, goal: Goal, patience: Patience, log_lines: int, output: Format) -> Exit:
    screen = Screen(stderr=output is Format.JSON)
    pace = Pace(patience)
    async with launchpad.connect() as client:
        with view_for(screen) as view:
            states, trouble = await _watch(Tracker(Reader(client, archive, token), goal), pace, patience, view)
        code = outcome(states)
        await show_failures(screen, client, states, log_lines)
    summary = _summary(archive, goal.until, states, code, span(pace.elapsed), trouble)
    screen.line(summary, style="red" if code else "green")
    if output is Format.JSON:
        releases = [each.dump() for each in states]
        print_json({"archive": str(archive), "exitCode": code, "message": summary, "releases": releases})
    return code


async def _watch(tracker: Tracker, pace: Pace, patience: Patience, view: View) -> tuple[list[State], str | None]:
    states: list[State] = []
    while True:
        trouble = None
        try:
            async with launchpad.within(pace.look_limit):
                states = await tracker.look()
        except Retry as retry:
            trouble = retry.message
        view.update(states, trouble)
        code = outcome(states)
        # A look that failed does not show that the upload is absent.
        is_absent = code is Exit.NEVER_APPEARED and not trouble
        to_appear = patience.appear_timeout - pace.elapsed if is_absent else float("inf")
        if code not in (Exit.NEVER_APPEARED, Exit.TIMED_OUT) or min(pace.left, to_appear) <= 0:
            return states, trouble
        await pace.pause(states, to_appear)


def _summary(
    archive: Archive, until: Until, states: Sequence[State], code: Exit, took: str, trouble: str | None
) -> str:
    subjects = listing((each.subject for each in states if each.code is code), 4)
    if trouble:
        return f"Gave up after {took}, with the state of {archive} unknown. {trouble}"
    advice = WHERE_UPLOADS_GO if any(each.reason == "NotUploaded" for each in states) else ""
    return {
        Exit.OK: f"{until.title()} in {archive}: {subjects}.",
        Exit.FAILED: f"Failed in {archive}: {subjects}.",
        Exit.REMOVED: f"Superseded or deleted in {archive}: {subjects}.",
        Exit.TIMED_OUT: f"Timed out after {took}, still not {until} in {archive}: {subjects}.",
        Exit.NEVER_APPEARED: f"Never appeared in {archive} within {took}: {subjects}.{advice}",
    }[code]
