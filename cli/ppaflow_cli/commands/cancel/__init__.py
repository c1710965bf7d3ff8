"""`ppaflow cancel`."""

from ppaflow_cli.cluster.flags import Reason, RunArgument, Stage, Subscription, Where, cluster_command
from ppaflow_cli.options import Format, Output, Series
from ppaflow_cli.running import Work


@cluster_command(Subscription, writes=True)
def cancel(
    where: Where,
    subject: RunArgument,
    reason: Reason = None,
    stage: Stage = None,
    series: Series = None,
    output: Output = Format.TEXT,
) -> Work:
    """Stop a waiting run or a running Job, with no failure alert."""
    from ppaflow_cli.cluster.choice import Choice
    from ppaflow_cli.commands.cancel import stop

    return stop.cancel(where, Choice(subject, stage, series), reason, output)
