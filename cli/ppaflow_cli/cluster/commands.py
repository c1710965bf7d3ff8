"""The commands that need a cluster."""

from typing import Annotated, NamedTuple

from typer import Argument, Option, Typer

from ppaflow_cli.options import (
    AllNamespaces,
    Context,
    Credentials,
    Format,
    Kubeconfig,
    Namespace,
    Output,
    Series,
    Since,
    Subscription,
)
from ppaflow_cli.running import Stop, command

app = Typer()

SubscriptionArgument = Annotated[str | None, Argument(metavar="SUBSCRIPTION", help="Default: all in the namespace.")]
RunArgument = Annotated[str, Argument(metavar="RUN|PACKAGE[=VERSION]", help="A StageRun's name, or what it is for.")]
Stage = Annotated[str | None, Option(metavar="NAME", help="Only this stage.")]


class Where(NamedTuple):
    kubeconfig: str | None
    context: str | None
    namespace: str | None
    everywhere: bool = False
    subscription: str | None = None


@app.command()
def status(
    subscription: SubscriptionArgument = None,
    limit: Annotated[int, Option(min=0, max=500, metavar="N", help="Releases to show of each subscription.")] = 10,
    namespace: Namespace = None,
    everywhere: AllNamespaces = False,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.TEXT,
) -> None:
    """Show subscriptions, recent releases and their stages."""
    with command() as run:
        from ppaflow_cli.cluster import overview

        run(overview.status(Where(kubeconfig, context, namespace, everywhere, subscription), limit, output))


@app.command()
def explain(
    subject: Annotated[str, Argument(metavar="PACKAGE[=VERSION]|DELIVERY", help="Default version: the newest.")],
    series: Series = None,
    subscription: Subscription = None,
    credentials: Credentials = None,
    namespace: Namespace = None,
    everywhere: AllNamespaces = False,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.TEXT,
) -> None:
    """Say what ran for a version or a delivery, and why not."""
    with command() as run:
        from ppaflow_cli import inputs
        from ppaflow_cli.cluster import explaining

        where = Where(kubeconfig, context, namespace, everywhere, subscription)
        run(explaining.explain(where, subject, inputs.words(series), inputs.token(credentials), output))


@app.command()
def doctor(
    subscription: SubscriptionArgument = None,
    ping: Annotated[bool, Option(help="Have Launchpad send a ping, and wait for it.")] = True,
    ping_timeout: Annotated[str, Option(metavar="DURATION", help="How long to wait for the ping.")] = "60s",
    system_namespace: Annotated[
        str, Option(envvar="PPAFLOW_NAMESPACE", metavar="NAME", help="Where ppaflow itself runs.")
    ] = "ppaflow",
    credentials: Credentials = None,
    namespace: Namespace = None,
    everywhere: AllNamespaces = False,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.TEXT,
) -> None:
    """Check every link from Launchpad to a run, and say what to fix.

    Exits 1 if something is broken.
    """
    with command() as run:
        from ppaflow_cli import inputs
        from ppaflow_cli.cluster import checkup

        where = Where(kubeconfig, context, namespace, everywhere, subscription)
        patience = inputs.duration("--ping-timeout", ping_timeout)
        home = inputs.name("--system-namespace", system_namespace)
        run(checkup.doctor(where, home, inputs.token(credentials), patience if ping else None, output))


@app.command()
def audit(
    subscription: SubscriptionArgument = None,
    since: Since = "7d",
    credentials: Credentials = None,
    namespace: Namespace = None,
    everywhere: AllNamespaces = False,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.TEXT,
) -> None:
    """Compare the recorded decisions with what Launchpad shows now.

    Exits 1 on a difference.
    """
    with command() as run:
        from ppaflow_cli import inputs
        from ppaflow_cli.cluster import auditing

        where = Where(kubeconfig, context, namespace, everywhere, subscription)
        run(auditing.audit(where, inputs.since(since), inputs.token(credentials), output))


@app.command()
def approve(
    subject: RunArgument,
    reject: Annotated[bool, Option("--reject", help="Skip the run instead.")] = False,
    stage: Stage = None,
    series: Series = None,
    subscription: Subscription = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.TEXT,
) -> None:
    """Approve or reject a run that awaits a person."""
    with command() as run:
        from ppaflow_cli import inputs
        from ppaflow_cli.cluster import requests

        choice = requests.Choice(subject, stage, inputs.words(series))
        run(requests.approve(Where(kubeconfig, context, namespace, False, subscription), choice, not reject, output))


@app.command()
def rerun(
    subject: RunArgument,
    stage: Stage = None,
    series: Series = None,
    subscription: Subscription = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.TEXT,
) -> None:
    """Run a stage again.

    Given a package and no --stage, it repeats what failed.
    """
    with command() as run:
        from ppaflow_cli import inputs
        from ppaflow_cli.cluster import requests

        choice = requests.Choice(subject, stage, inputs.words(series))
        run(requests.rerun(Where(kubeconfig, context, namespace, False, subscription), choice, output))


@app.command()
def backfill(
    subscription: Annotated[str | None, Argument(metavar="SUBSCRIPTION", help="Default: the only one.")] = None,
    since: Annotated[str | None, Option(metavar="WHEN", help="Triggers since a duration ago, or a date.")] = None,
    latest: Annotated[bool, Option("--latest", help="The newest version of each package in each series.")] = False,
    stage: Stage = None,
    package: Annotated[list[str] | None, Option(metavar="GLOB", help="Only these source packages.")] = None,
    series: Series = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the runs, and start none.")] = False,
    credentials: Credentials = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.TEXT,
) -> None:
    """Run stages for the past, after showing what would start."""
    with command() as run:
        if (since is not None) == latest:
            raise Stop("Give either --since, such as --since 7d, or --latest.")
        from ppaflow_cli import inputs
        from ppaflow_cli.cluster import backfilling

        start = None if since is None else inputs.since(since)
        wanted = backfilling.Wanted(start, stage, inputs.words(package), inputs.words(series))
        where = Where(kubeconfig, context, namespace, False, subscription)
        run(backfilling.backfill(where, wanted, inputs.token(credentials), yes, dry_run, output))
