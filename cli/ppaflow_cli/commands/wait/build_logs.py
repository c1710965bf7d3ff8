"""The part of a failed build's log that says why."""

from collections.abc import Sequence

import aiohttp
from rich.text import Text

from ppaflow.launchpad.client import Client
from ppaflow_cli.commands.wait.retries import Failure
from ppaflow_cli.output import Screen

KEPT_BYTES = 4 << 20
LONGEST_LINE = 500
MOST_LOGS = 3
# After any of these, sbuild cleans up for a page or more, which would hide the error.
_CLEAN_UP = ("Build finished at ", "| Cleanup ", "│ Cleanup ")
_UNMET = ("The following packages have unmet dependencies", "Unsatisfied dependencies:")
_BUILDING = "dpkg-buildpackage: "
_RULE = "-+=─┌┐ "


class _LoginPage(Exception):
    """Launchpad answers the request for a private log with one, and the status 200."""


async def show_failures(screen: Screen, client: Client, failed: Sequence[Failure], lines: int) -> None:
    for index, (state, build) in enumerate(failed):
        screen.line()
        screen.line(f"{state.subject} {build.architecture}: {build.state}", style="bold")
        if not build.log_url:
            screen.line("Launchpad has no log of it.")
        elif lines and index < MOST_LOGS:
            try:
                for line in excerpt(await _tail(client.http, build.log_url), lines):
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


async def _tail(http: aiohttp.ClientSession, url: str) -> str:
    kept = bytearray()
    async with http.get(url, raise_for_status=True) as response:
        if response.content_type == "text/html":
            raise _LoginPage
        async for chunk in response.content.iter_any():
            kept += chunk
            del kept[:-KEPT_BYTES]
    return kept.decode(errors="replace")


def excerpt(log: str, lines: int) -> list[str]:
    ends = (log.rfind(f"\n{start}") for start in _CLEAN_UP)
    kept = log[: min((end for end in ends if end >= 0), default=None)].splitlines()
    while kept and not kept[-1].strip(_RULE):
        kept.pop()
    # apt names the dependencies that keep a build from starting, and pages from a solver may follow.
    unmet = next((index for index, line in enumerate(kept) if line.startswith(_UNMET)), None)
    if unmet is None or any(line.startswith(_BUILDING) for line in kept):
        return kept[-lines:]
    return kept[unmet : unmet + lines]
