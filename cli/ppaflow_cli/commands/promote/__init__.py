"""`ppaflow promote`."""

from typing import Annotated

from typer import Option

from ppaflow_cli.options import (
    ArchiveArgument,
    Credentials,
    Format,
    Interval,
    Output,
    Packages,
    Series,
    SeriesSuffix,
    Until,
)
from ppaflow_cli.running import Work, command


@command
def promote(
    archive: ArchiveArgument,
    packages: Packages,
    to: Annotated[str | None, Option(metavar="ARCHIVE", help="The PPA to copy to. Default: the same.")] = None,
    to_series: Annotated[
        list[str] | None, Option(metavar="SERIES", help="The series to copy to, or Supported. Default: its own.")
    ] = None,
    series: Series = None,
    series_suffix: SeriesSuffix = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the copies, and make none.")] = False,
    wait: Annotated[bool, Option(help="Wait until the copies are installable, not only requested.")] = True,
    timeout: Annotated[str, Option(metavar="DURATION", help="Give up after this long.")] = "3h",
    interval: Interval = "30s",
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Copy a version with its binaries to another PPA or series.

    It is safe to repeat, and exits as wait does.
    """
    from ppaflow_cli import inputs
    from ppaflow_cli.commands.promote import copy
    from ppaflow_cli.progress import pace, targets

    goal = targets.Goal(targets.parse(packages), inputs.words(series), (), Until.PUBLISHED, series_suffix)
    route = copy.Route(inputs.archive(archive), inputs.archive(to or archive), inputs.words(to_series))
    seconds = inputs.duration("--timeout", timeout).total_seconds()
    patience = pace.Patience(seconds, 0, inputs.duration("--interval", interval).total_seconds())
    return copy.promote(route, inputs.token(credentials), goal, patience, dry_run, wait, output)
