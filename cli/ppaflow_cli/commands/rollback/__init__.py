"""`ppaflow rollback`."""

from typing import Annotated

from typer import Argument, Option

from ppaflow_cli.options import (
    ArchiveArgument,
    Assume,
    Credentials,
    Format,
    Interval,
    Output,
    Series,
    SeriesSuffix,
    Timeout,
    Until,
)
from ppaflow_cli.running import Work, command


@command
def rollback(
    archive: ArchiveArgument,
    packages: Annotated[
        list[str], Argument(metavar="PACKAGE=VERSION", help="The source packages to delete, or their .changes files.")
    ],
    series: Series = None,
    series_suffix: SeriesSuffix = None,
    arch: Annotated[list[str] | None, Option(metavar="GLOB", help="Check only these architectures.")] = None,
    assume: Assume = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan and check it, and change nothing.")] = False,
    wait: Annotated[bool, Option(help="Wait until the earlier versions are published, not only requested.")] = True,
    timeout: Timeout = "3h",
    interval: Interval = "30s",
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Delete versions from a PPA, and restore the ones before them.

    It shows its plan and asks, and is safe to repeat.

    Exits 0 done, 1 refused, 2 usage, 3 no such version, 4 timed out, 6 it would break the PPA.
    """
    from ppaflow_cli import inputs
    from ppaflow_cli.commands.rollback import undo
    from ppaflow_cli.progress import pace, targets

    named, architectures = targets.parse(packages), inputs.architectures(arch)
    goal = targets.Goal(named, inputs.words(series), architectures, Until.PUBLISHED, series_suffix)
    patience = pace.Patience.parse(timeout, interval)
    manner = undo.Manner(inputs.words(assume), yes, dry_run, wait, patience, output)
    return undo.rollback(inputs.archive(archive), inputs.token(credentials), goal, manner)
