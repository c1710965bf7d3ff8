"""`ppaflow login`: a Launchpad token, as a Secret or a bare file."""

import sys
import textwrap
import time
from contextlib import suppress
from enum import StrEnum
from typing import Annotated

from typer import Option

from ppaflow.base.errors import Retry, Stall
from ppaflow.base.text import one_line
from ppaflow_cli.options import ManifestNamespace
from ppaflow_cli.running import Exit, Stop, command

POLL_SECONDS = 1
SECRET = """\
apiVersion: v1
kind: Secret
{metadata}
stringData:
  credentials: |
{credentials}"""


class LoginFormat(StrEnum):
    SECRET = "secret"
    CREDENTIALS = "credentials"


@command
async def login(
    name: Annotated[str, Option("--name", metavar="NAME", help="The Secret's name.")] = "launchpad",
    namespace: ManifestNamespace = None,
    timeout: Annotated[str, Option(metavar="DURATION", help="How long to wait for your decision.")] = "15m",
    output: Annotated[
        LoginFormat, Option("--output", "-o", help="A Secret for kubectl, or the bare credentials file for CI.")
    ] = LoginFormat.SECRET,
) -> Exit:
    """Get a Launchpad token and print it as a Secret."""
    import asyncio

    from ppaflow.base.settings import LaunchpadSettings, load_settings
    from ppaflow.launchpad.login import Login
    from ppaflow_cli import inputs
    from ppaflow_cli.output import span

    patience = inputs.duration("--timeout", timeout).total_seconds()
    metadata, text = inputs.manifest_metadata(name, namespace), None
    async with Login.begin(load_settings(LaunchpadSettings)) as request:
        page = one_line(request.page, 1000)
        print(
            f"Open this page as the Launchpad user that ppaflow should act as:\n\n  {page}\n\n"
            'Choose "Change Non-Private Data", or "Change Anything" for private PPAs.\n'
            "Waiting for your decision...",
            file=sys.stderr,
        )
        deadline = time.monotonic() + patience
        while not text:
            if time.monotonic() >= deadline:
                raise Stop(f"Nobody approved the request within {span(patience)}.", Exit.TIMED_OUT)
            await asyncio.sleep(POLL_SECONDS)
            try:
                with suppress(Retry):
                    text = await request.credentials()
            except Stall as declined:
                raise Stop(declined.message, Exit.FAILED) from None
    secret = SECRET.format(metadata=metadata, credentials=textwrap.indent(text, "    "))
    print(secret if output is LoginFormat.SECRET else text, end="")
    return Exit.OK
