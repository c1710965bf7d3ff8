"""`ppaflow wait`."""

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
    """Wait until the apt index lists a version.

    Exits 0 published, 1 failed, 2 usage, 3 never appeared, 4 appeared but timed out, 5 superseded or deleted.
    """
    from ppaflow_cli import inputs
    from ppaflow_cli.commands.wait import watch
    from ppaflow_cli.progress import pace, targets

    goal = targets.Goal(targets.parse(packages), inputs.words(series), inputs.architectures(arch), until, series_suffix)
    patience = pace.Patience(
        inputs.duration("--timeout", timeout).total_seconds(),
        inputs.duration("--appear-timeout", appear_timeout).total_seconds(),
        inputs.duration("--interval", interval).total_seconds(),
    )
    return watch.wait(inputs.archive(archive), inputs.token(credentials), goal, patience, log_lines, output)
