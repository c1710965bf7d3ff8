"""A Launchpad token, as a Secret or a bare file."""

import asyncio
import sys
import textwrap
import time
from contextlib import suppress
from datetime import timedelta

from ppaflow.base.errors import Retry, Stall
from ppaflow.base.settings import LaunchpadSettings, load_settings
from ppaflow.base.text import one_line
from ppaflow.launchpad.login import Login
from ppaflow_cli.inputs import manifest_metadata
from ppaflow_cli.output import span
from ppaflow_cli.running import Exit, Stop

POLL_SECONDS = 1


SECRET = """\
apiVersion: v1
kind: Secret
{metadata}
stringData:
  credentials: |
{credentials}"""


async def print_credentials(name: str, namespace: str | None, patience: timedelta, as_secret: bool) -> Exit:
    metadata = manifest_metadata(name, namespace)
    async with Login.begin(load_settings(LaunchpadSettings)) as login:
        text = await _approved(login, patience)
    print(SECRET.format(metadata=metadata, credentials=textwrap.indent(text, "    ")) if as_secret else text, end="")
    return Exit.OK


async def _approved(login: Login, patience: timedelta) -> str:
    page = one_line(login.page, 1000)
    print(
        f"Open this page as the Launchpad user that ppaflow should act as:\n\n  {page}\n\n"
        'Choose "Change Non-Private Data", or "Change Anything" for private PPAs.\n'
        "Waiting for your decision...",
        file=sys.stderr,
    )
    deadline = time.monotonic() + patience.total_seconds()
    while time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
        try:
            with suppress(Retry):
                if text := await login.credentials():
                    return text
        except Stall as declined:
            raise Stop(declined.message, Exit.FAILED) from None
    raise Stop(f"Nobody approved the request within {span(patience.total_seconds())}.", Exit.TIMED_OUT)
