"""`ppaflow show`."""

from typing import Annotated

from typer import Argument, Option

from ppaflow_cli.options import Credentials, Format, Output, Series
from ppaflow_cli.running import Stop, Work, command

MOST_ARCHIVES = 20


@command
def show(
    archives: Annotated[list[str], Argument(metavar="ARCHIVE", help="PPAs, such as ppa:acme/nightly, or their URLs.")],
    package: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Only these source packages; '!*-doc' leaves some out.")
    ] = None,
    series: Series = None,
    arch: Annotated[list[str] | None, Option(metavar="GLOB", help="Only these architectures.")] = None,
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Show a PPA's packages by series and architecture, or several PPAs side by side."""
    from ppaflow.api.fields import Match
    from ppaflow_cli import inputs
    from ppaflow_cli.commands.show import report

    named = list(dict.fromkeys(map(inputs.archive, archives)))
    if len(named) > MOST_ARCHIVES:
        raise Stop(f"It shows at most {MOST_ARCHIVES} PPAs at once.")
    match = Match(packages=inputs.words(package), series=inputs.words(series), architectures=inputs.architectures(arch))
    return report.show(named, inputs.token(credentials), match, output)
