"""Looks until the outcome is known or time is up."""

from collections.abc import Sequence

from ppaflow.errors import Retry
from ppaflow.launchpad.archive import Archive
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import Token
from ppaflow.text import listing
from ppaflow_cli import launchpad
from ppaflow_cli.options import Format, Until
from ppaflow_cli.output import Screen, print_json, span
from ppaflow_cli.running import Exit
from ppaflow_cli.waiting.build_logs import show_failures
from ppaflow_cli.waiting.lookout import Lookout
from ppaflow_cli.waiting.pace import Pace, Patience
from ppaflow_cli.waiting.standing import Standing, outcome
from ppaflow_cli.waiting.targets import Goal
from ppaflow_cli.waiting.views import View, view_for

WHERE_UPLOADS_GO = " Launchpad e-mails a rejection to the uploader, and drops an upload signed with an unknown key."


async def wait(archive: Archive, token: Token, goal: Goal, patience: Patience, log_lines: int, output: Format) -> Exit:
    screen = Screen(stderr=output is Format.JSON)
    pace = Pace(patience)
    async with launchpad.connect() as client:
        with view_for(screen) as view:
            standings, trouble = await _watch(Lookout(Reader(client, archive, token), goal), pace, patience, view)
        code = outcome(standings)
        await show_failures(screen, client, standings, log_lines)
    summary = _summary(archive, goal.until, standings, code, span(pace.elapsed), trouble)
    screen.line(summary, style="red" if code else "green")
    if output is Format.JSON:
        releases = [each.dump() for each in standings]
        print_json({"archive": str(archive), "exitCode": code, "message": summary, "releases": releases})
    return code


async def _watch(lookout: Lookout, pace: Pace, patience: Patience, view: View) -> tuple[list[Standing], str | None]:
    standings: list[Standing] = []
    while True:
        trouble = None
        try:
            async with launchpad.within(pace.look_limit):
                standings = await lookout.look()
        except Retry as retry:
            trouble = retry.message
        view.update(standings, trouble)
        code = outcome(standings)
        # A look that failed does not show that the upload is absent.
        is_absent = code is Exit.NEVER_APPEARED and not trouble
        to_appear = patience.appear_timeout - pace.elapsed if is_absent else float("inf")
        if code not in (Exit.NEVER_APPEARED, Exit.TIMED_OUT) or min(pace.left, to_appear) <= 0:
            return standings, trouble
        await pace.pause(standings, to_appear)


def _summary(
    archive: Archive, until: Until, standings: Sequence[Standing], code: Exit, took: str, trouble: str | None
) -> str:
    subjects = listing((each.subject for each in standings if each.code is code), 4)
    if trouble:
        return f"Gave up after {took}, with the state of {archive} unknown. {trouble}"
    advice = WHERE_UPLOADS_GO if any(each.reason == "NotUploaded" for each in standings) else ""
    return {
        Exit.OK: f"{'Installable from' if until is Until.PUBLISHED else until.title() + ' in'} {archive}: {subjects}.",
        Exit.FAILED: f"Failed in {archive}: {subjects}.",
        Exit.REMOVED: f"Superseded or deleted in {archive}: {subjects}.",
        Exit.TIMED_OUT: f"Timed out after {took}, still not {until} in {archive}: {subjects}.",
        Exit.NEVER_APPEARED: f"Never appeared in {archive} within {took}: {subjects}.{advice}",
    }[code]
