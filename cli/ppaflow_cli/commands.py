"""The commands that need no cluster."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option, Typer

from ppaflow_cli.options import (
    ArchiveArgument,
    Credentials,
    Format,
    Interval,
    Output,
    Packages,
    Series,
    SeriesSuffix,
    Since,
    Until,
)
from ppaflow_cli.running import Work, command

app = Typer()

ManifestNamespace = Annotated[str | None, Option("--namespace", "-n", metavar="NAME", help="The manifest's namespace.")]


class LoginFormat(StrEnum):
    SECRET = "secret"
    CREDENTIALS = "credentials"


@app.command()
@command
def wait(
    archive: ArchiveArgument,
    packages: Packages,
    series: Series = None,
    series_suffix: SeriesSuffix = None,
    arch: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Only these architectures; '!riscv64' leaves one out.")
    ] = None,
    until: Annotated[Until, Option(case_sensitive=False, help="How far it must get.")] = Until.PUBLISHED,
    timeout: Annotated[str, Option(metavar="DURATION", help="Give up after this long. 0 looks once.")] = "5h",
    appear_timeout: Annotated[str, Option(metavar="DURATION", help="Give up sooner if no upload appears.")] = "30m",
    interval: Interval = "30s",
    log_lines: Annotated[int, Option(min=0, max=10_000, metavar="N", help="Lines to show of a failed build.")] = 30,
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Wait until apt can install a version.

    Exits 0 installable, 1 failed, 2 usage, 3 never appeared, 4 appeared but timed out, 5 superseded or deleted.
    """
    from ppaflow_cli import inputs
    from ppaflow_cli.waiting import loop, pace, targets

    goal = targets.Goal(targets.parse(packages), inputs.words(series), inputs.architectures(arch), until, series_suffix)
    patience = pace.Patience(
        inputs.duration("--timeout", timeout).total_seconds(),
        inputs.duration("--appear-timeout", appear_timeout).total_seconds(),
        inputs.duration("--interval", interval).total_seconds(),
    )
    return loop.wait(inputs.archive(archive), inputs.token(credentials), goal, patience, log_lines, output)


@app.command()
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
    from ppaflow_cli import inputs, promoting
    from ppaflow_cli.waiting import pace, targets

    goal = targets.Goal(targets.parse(packages), inputs.words(series), (), Until.PUBLISHED, series_suffix)
    route = promoting.Route(inputs.archive(archive), inputs.archive(to or archive), inputs.words(to_series))
    seconds = inputs.duration("--timeout", timeout).total_seconds()
    patience = pace.Patience(seconds, 0, inputs.duration("--interval", interval).total_seconds())
    return promoting.promote(route, inputs.token(credentials), goal, patience, dry_run, wait, output)


@app.command()
@command
def init(
    archive: ArchiveArgument,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Default: the PPA's name.")] = None,
    namespace: ManifestNamespace = None,
) -> Work:
    """Print a starter subscription, in Shadow mode."""
    from ppaflow_cli import inputs, starter

    return starter.print_subscription(inputs.archive(archive), name, namespace)


@app.command()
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
    from ppaflow_cli.login import print_credentials

    patience = inputs.duration("--timeout", timeout)
    return print_credentials(name, namespace, patience, as_secret=output is LoginFormat.SECRET)


@app.command()
@command
def lint(
    files: Annotated[list[str], Argument(metavar="FILE", help="YAML or JSON files, directories, or - for stdin.")],
    offline: Annotated[bool, Option("--offline", help="Do not ask Launchpad which series exist.")] = False,
    output: Output = Format.TEXT,
) -> Work:
    """Check subscriptions without a cluster.

    Exits 1 if the cluster or the operator would refuse one.
    """
    from ppaflow_cli.linting import report

    return report.lint(files, offline, output)


@app.command()
@command
def preview(
    file: Annotated[str, Argument(metavar="FILE", help="A file with subscriptions, or - for stdin.")],
    since: Since = "14d",
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Show what a subscription would have run on a PPA's history."""
    from ppaflow_cli import inputs, previewing

    return previewing.preview(file, inputs.since(since), inputs.token(credentials), output)
