"""`ppaflow backfill`."""

from typing import Annotated

from typer import Argument, Option

from ppaflow_cli.cluster.flags import Stage, Where, cluster_command
from ppaflow_cli.options import Credentials, Format, Output, Series
from ppaflow_cli.running import Stop, Work

OneSubscription = Annotated[str | None, Argument(metavar="SUBSCRIPTION", help="Default: the only one.")]


@cluster_command(OneSubscription, writes=True)
def backfill(
    where: Where,
    since: Annotated[str | None, Option(metavar="WHEN", help="Triggers since a duration ago, or a date.")] = None,
    latest: Annotated[bool, Option("--latest", help="The newest version of each package in each series.")] = False,
    stage: Stage = None,
    package: Annotated[list[str] | None, Option(metavar="GLOB", help="Only these source packages.")] = None,
    series: Series = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the runs, and start none.")] = False,
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Run stages for the past, after showing what would start."""
    if (since is not None) == latest:
        raise Stop("Give either --since, such as --since 7d, or --latest.")
    from ppaflow_cli import inputs
    from ppaflow_cli.commands.backfill import propose

    start = None if since is None else inputs.since(since)
    wanted = propose.Wanted(start, stage, inputs.words(package), inputs.words(series))
    return propose.backfill(where, wanted, inputs.token(credentials), yes, dry_run, output)
