"""`ppaflow rerun`."""

from ppaflow_cli.cluster.flags import RunArgument, Stage, Subscription, Where, cluster_command
from ppaflow_cli.options import Format, Output, Series
from ppaflow_cli.running import Work


@cluster_command(Subscription, writes=True)
def rerun(
    where: Where, subject: RunArgument, stage: Stage = None, series: Series = None, output: Output = Format.TEXT
) -> Work:
    """Run a stage again.

    Given a package and no --stage, it repeats what failed.
    """
    from ppaflow_cli.cluster.choice import Choice
    from ppaflow_cli.commands.rerun import repeat

    return repeat.rerun(where, Choice(subject, stage, series), output)
