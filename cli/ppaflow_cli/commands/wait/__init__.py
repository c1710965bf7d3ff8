"""`ppaflow wait`."""

from typing import Annotated

from typer import Option

from ppaflow_cli.options import (
    ArchiveArgument,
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
def wait(
    archive: ArchiveArgument,
    packages: Packages = None,
    exclude: Exclude = None,
    series: Series = None,
    series_suffix: SeriesSuffix = None,
    arch: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Only these architectures; '!riscv64' leaves one out.")
    ] = None,
    until: Annotated[Until, Option(case_sensitive=False, help="How far it must get.")] = Until.PUBLISHED,
    timeout: Timeout = "5h",
    appear_timeout: Annotated[str, Option(metavar="DURATION", help="Give up sooner if no upload appears.")] = "30m",
    interval: Interval = "30s",
    retry: Annotated[int, Option(min=0, max=100, metavar="N", help="Retry each failed build up to N times.")] = 0,
    log_lines: Annotated[int, Option(min=0, max=10_000, metavar="N", help="Lines to show of a failed build.")] = 30,
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Wait until the apt index lists a version.

    With no package, it waits for the whole PPA. VERSION may be a base version or a glob.

    Exits 0 published, 1 failed, 2 usage, 3 never appeared, 4 appeared but timed out, 5 superseded or deleted.
    """
    if exclude and packages:
        raise Stop("--exclude goes with the whole PPA, not with packages.")
    from ppaflow_cli import inputs
    from ppaflow_cli.commands.wait import watch
    from ppaflow_cli.progress import pace, targets

    named, excluded = targets.parse(packages or ()), inputs.words(exclude, most=10_000)
    goal = targets.Goal(named, inputs.words(series), inputs.architectures(arch), until, series_suffix, excluded)
    manner = watch.Manner(pace.Patience.parse(timeout, interval, appear_timeout), retry, log_lines, output)
    return watch.wait(inputs.archive(archive), inputs.token(credentials), goal, manner)
