"""The commands that need a cluster."""

from typing import Annotated

from typer import Argument, Option, Typer

from ppaflow_cli.cluster.where import Where, cluster_command
from ppaflow_cli.options import (
    Credentials,
    Format,
    Output,
    Series,
    Since,
)
from ppaflow_cli.running import Stop, Work

app = Typer()

SubscriptionArgument = Annotated[str | None, Argument(metavar="SUBSCRIPTION", help="Default: all in the namespace.")]
RunArgument = Annotated[str, Argument(metavar="RUN|PACKAGE[=VERSION]", help="A StageRun's name, or what it is for.")]
Subscription = Annotated[str | None, Option(metavar="NAME", help="Only this subscription.")]
Stage = Annotated[str | None, Option(metavar="NAME", help="Only this stage.")]


@app.command()
@cluster_command(writes=False)
def status(
    where: Where,
    subscription: SubscriptionArgument = None,
    limit: Annotated[int, Option(min=0, max=500, metavar="N", help="Releases to show of each subscription.")] = 10,
    output: Output = Format.TEXT,
) -> Work:
    """Show subscriptions, recent releases and their stages."""
    from ppaflow_cli.cluster import overview

    return overview.status(where.only(subscription), limit, output)


@app.command()
@cluster_command(writes=False)
def explain(
    where: Where,
    subject: Annotated[str, Argument(metavar="PACKAGE[=VERSION]|DELIVERY", help="Default version: the newest.")],
    series: Series = None,
    subscription: Subscription = None,
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Say what ran for a version or a delivery, and why not."""
    from ppaflow_cli import inputs
    from ppaflow_cli.cluster import explaining

    return explaining.explain(
        where.only(subscription), subject, inputs.words(series), inputs.token(credentials), output
    )


@app.command()
@cluster_command(writes=False)
def doctor(
    where: Where,
    subscription: SubscriptionArgument = None,
    ping: Annotated[bool, Option(help="Have Launchpad send a ping, and wait for it.")] = True,
    ping_timeout: Annotated[str, Option(metavar="DURATION", help="How long to wait for the ping.")] = "60s",
    system_namespace: Annotated[
        str, Option(envvar="PPAFLOW_NAMESPACE", metavar="NAME", help="Where ppaflow itself runs.")
    ] = "ppaflow",
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Check every link from Launchpad to a run, and say what to fix.

    Exits 1 if something is broken.
    """
    from ppaflow_cli import inputs
    from ppaflow_cli.cluster.doctor import walk

    patience = inputs.duration("--ping-timeout", ping_timeout)
    home = inputs.name("--system-namespace", system_namespace)
    return walk.doctor(where.only(subscription), home, inputs.token(credentials), patience if ping else None, output)


@app.command()
@cluster_command(writes=False)
def audit(
    where: Where,
    subscription: SubscriptionArgument = None,
    since: Since = "7d",
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Compare the recorded decisions with what Launchpad shows now.

    Exits 1 on a difference.
    """
    from ppaflow_cli import inputs
    from ppaflow_cli.cluster import auditing

    return auditing.audit(where.only(subscription), inputs.since(since), inputs.token(credentials), output)


@app.command()
@cluster_command(writes=True)
def approve(
    where: Where,
    subject: RunArgument,
    reject: Annotated[bool, Option("--reject", help="Skip the run instead.")] = False,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why, for the record.")] = None,
    stage: Stage = None,
    series: Series = None,
    subscription: Subscription = None,
    output: Output = Format.TEXT,
) -> Work:
    """Approve or reject a run that awaits a person."""
    from ppaflow_cli import inputs
    from ppaflow_cli.cluster import approving, choosing

    choice = choosing.Choice(subject, stage, inputs.words(series))
    return approving.approve(where.only(subscription), choice, not reject, reason, output)


@app.command()
@cluster_command(writes=True)
def rerun(
    where: Where,
    subject: RunArgument,
    stage: Stage = None,
    series: Series = None,
    subscription: Subscription = None,
    output: Output = Format.TEXT,
) -> Work:
    """Run a stage again.

    Given a package and no --stage, it repeats what failed.
    """
    from ppaflow_cli import inputs
    from ppaflow_cli.cluster import choosing, requests

    choice = choosing.Choice(subject, stage, inputs.words(series))
    return requests.rerun(where.only(subscription), choice, output)


@app.command()
@cluster_command(writes=True)
def backfill(
    where: Where,
    subscription: Annotated[str | None, Argument(metavar="SUBSCRIPTION", help="Default: the only one.")] = None,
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
    from ppaflow_cli.cluster import backfilling

    start = None if since is None else inputs.since(since)
    wanted = backfilling.Wanted(start, stage, inputs.words(package), inputs.words(series))
    return backfilling.backfill(where.only(subscription), wanted, inputs.token(credentials), yes, dry_run, output)
