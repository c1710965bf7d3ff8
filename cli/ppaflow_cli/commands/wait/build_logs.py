"""The end of a failed build's log."""

from collections.abc import Sequence

import aiohttp
from rich.text import Text

from ppaflow.launchpad.client import Client
from ppaflow.model.states import Outcome
from ppaflow.rules.progress import having
from ppaflow_cli.output import Screen
from ppaflow_cli.progress.state import State
from ppaflow_cli.running import Exit

KEPT_BYTES = 4 << 20
LONGEST_LINE = 500
MOST_LOGS = 3


class _LoginPage(Exception):
    """Launchpad answers the request for a private log with one, and the status 200."""


async def show_failures(screen: Screen, client: Client, states: Sequence[State], lines: int) -> None:
    failed = [(s, build) for s in states if s.code is Exit.FAILED for build in having(Outcome.FAILED, s.builds)]
    for index, (state, build) in enumerate(failed):
        screen.line()
        screen.line(f"{state.subject} {build.architecture}: {build.state}", style="bold")
        if not build.log_url:
            screen.line("Launchpad has no log of it.")
        elif lines and index < MOST_LOGS:
            try:
                for line in (await _tail(client.http, build.log_url))[-lines:]:
                    # The bar also keeps a CI runner from reading a line as a command.
                    screen.verbatim(f"| {Text.from_ansi(line[: 4 * LONGEST_LINE]).plain[:LONGEST_LINE].expandtabs()}")
            except _LoginPage:
                screen.line("Its log could not be read. A private PPA's needs a browser.")
            except (aiohttp.ClientError, TimeoutError):
                screen.line("Its log could not be read.")
        if link := build.log_url or build.url:
            screen.verbatim(link)
    if failed:
        screen.line()


async def _tail(http: aiohttp.ClientSession, url: str) -> list[str]:
    kept = bytearray()
    async with http.get(url, raise_for_status=True) as response:
        if response.content_type == "text/html":
            raise _LoginPage
        async for chunk in response.content.iter_any():
            kept += chunk
            del kept[:-KEPT_BYTES]
    # After this line, sbuild cleans up for a page or more, which would hide the error.
    before, found, whole = bytes(kept).rpartition(b"\nBuild finished at ")
    return (before if found else whole).rstrip(b"-\r\n ").decode(errors="replace").splitlines()
