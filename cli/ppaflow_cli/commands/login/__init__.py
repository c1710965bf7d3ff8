"""`ppaflow login`."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from ppaflow_cli.options import ManifestNamespace
from ppaflow_cli.running import Work, command


class LoginFormat(StrEnum):
    SECRET = "secret"
    CREDENTIALS = "credentials"


@command
def login(
    name: Annotated[str, Option("--name", metavar="NAME", help="The Secret's name.")] = "launchpad",
    namespace: ManifestNamespace = None,
    timeout: Annotated[str, Option(metavar="DURATION", help="How long to wait for your decision.")] = "15m",
    output: Annotated[
        LoginFormat, Option("--output", "-o", help="A Secret for kubectl, or the bare credentials file for CI.")
    ] = LoginFormat.SECRET,
) -> Work:
    """Get a Launchpad token and print it as a Secret."""
    from ppaflow_cli import inputs
    from ppaflow_cli.commands.login.authorise import print_credentials

    patience = inputs.duration("--timeout", timeout)
    return print_credentials(name, namespace, patience, as_secret=output is LoginFormat.SECRET)
