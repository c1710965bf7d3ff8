"""`ppaflow waive`."""

from typing import Annotated

from typer import Option

from ppaflow_cli.cluster.flags import RunArgument, Stage, Subscription, Where, cluster_command
from ppaflow_cli.options import Format, Output, Series
from ppaflow_cli.running import Work


@cluster_command(Subscription, writes=True)
def waive(
    where: Where,
    subject: RunArgument,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for the record.")],
    stage: Stage = None,
    series: Series = None,
    output: Output = Format.TEXT,
) -> Work:
    """Let a run pass a soak, a freeze, a failed need, a missing series or Uninstallable."""
    from ppaflow_cli.cluster.choice import Choice
    from ppaflow_cli.commands.waive import lift

    return lift.waive(where, Choice(subject, stage, series), reason, output)
