"""`ppaflow promote`."""

from typing import Annotated

from typer import Option

from ppaflow_cli.options import (
    ArchiveArgument,
    Assume,
    Credentials,
    Exclude,
    Format,
    Interval,
    Output,
    Packages,
    Series,
    SeriesSuffix,
    Timeout,
    Until,
)
from ppaflow_cli.running import Stop, Work, command


@command
def promote(
    archive: ArchiveArgument,
    packages: Packages = None,
    everything: Annotated[bool, Option("--all", help="The newest version of every package in each series.")] = False,
    exclude: Exclude = None,
    to: Annotated[str | None, Option(metavar="ARCHIVE", help="The PPA to copy to. Default: the same.")] = None,
    to_series: Annotated[
        list[str] | None, Option(metavar="SERIES", help="The series to copy to, or Supported. Default: its own.")
    ] = None,
    series: Series = None,
    series_suffix: SeriesSuffix = None,
    arch: Annotated[
        list[str] | None,
        Option(metavar="GLOB", help="Require and check only these architectures. Launchpad copies all that are built."),
    ] = None,
    assume: Assume = None,
    force: Annotated[bool, Option("--force", help="Copy without checking dependencies.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the copies and check them, and make none.")] = False,
    wait: Annotated[bool, Option(help="Wait until the copies are published, not only requested.")] = True,
    timeout: Timeout = "3h",
    interval: Interval = "30s",
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Copy a version with its binaries to another PPA or series.

    It is safe to repeat. It exits as wait does, or with 6 if the copies would leave a package uninstallable there.
    """
    if bool(packages) == everything:
        raise Stop("Give either packages, such as hello=1.0-1, or --all.")
    if exclude and not everything:
        raise Stop("--exclude goes with --all.")
    from ppaflow_cli import inputs
    from ppaflow_cli.commands.promote import copy
    from ppaflow_cli.progress import pace, targets

    named, architectures = targets.parse(packages or ()), inputs.architectures(arch)
    excluded = inputs.words(exclude, most=10_000)
    goal = targets.Goal(named, inputs.words(series), architectures, Until.PUBLISHED, series_suffix, excluded)
    origin, destination = inputs.archive(archive), inputs.archive(to or archive)
    route = copy.Route(origin, destination, inputs.words(to_series))
    patience = pace.Patience.parse(timeout, interval)
    manner = copy.Manner(inputs.words(assume), force, dry_run, wait, patience, output)
    return copy.promote(route, inputs.token(credentials), goal, manner)
