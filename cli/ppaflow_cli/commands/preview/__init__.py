"""`ppaflow preview`."""

from typing import Annotated

from typer import Argument

from ppaflow_cli.options import Credentials, Format, Output, Since
from ppaflow_cli.running import Work, command


@command
def preview(
    file: Annotated[str, Argument(metavar="FILE", help="A file with subscriptions, or - for stdin.")],
    since: Since = "14d",
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Show what a subscription would have run on a PPA's history."""
    from ppaflow_cli import inputs
    from ppaflow_cli.commands.preview import report

    return report.preview(file, inputs.since(since), inputs.token(credentials), output)
