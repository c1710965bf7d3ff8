"""`ppaflow approve`."""

from typing import Annotated

from typer import Option

from ppaflow_cli.cluster.flags import Reason, RunArgument, Stage, Subscription, Where, cluster_command
from ppaflow_cli.options import Format, Output, Series
from ppaflow_cli.running import Work


@cluster_command(Subscription, writes=True)
def approve(
    where: Where,
    subject: RunArgument,
    reject: Annotated[bool, Option("--reject", help="Skip the run instead.")] = False,
    reason: Reason = None,
    stage: Stage = None,
    series: Series = None,
    output: Output = Format.TEXT,
) -> Work:
    """Approve or reject a run that awaits a person."""
    from ppaflow_cli.cluster.choice import Choice
    from ppaflow_cli.commands.approve import decide

    return decide.approve(where, Choice(subject, stage, series), not reject, reason, output)
