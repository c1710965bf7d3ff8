"""`ppaflow lint`."""

from typing import Annotated

from typer import Argument, Option

from ppaflow_cli.options import Format, Output
from ppaflow_cli.running import Work, command


@command
def lint(
    files: Annotated[list[str], Argument(metavar="FILE", help="YAML or JSON files, directories, or - for stdin.")],
    offline: Annotated[bool, Option("--offline", help="Do not ask Launchpad which series exist.")] = False,
    output: Output = Format.TEXT,
) -> Work:
    """Check subscriptions without a cluster.

    Exits 1 if the cluster or the operator would refuse one.
    """
    from ppaflow_cli.commands.lint import check

    return check.lint(files, offline, output)
