"""`ppaflow status`."""

from typing import Annotated

from typer import Option

from ppaflow_cli.cluster.flags import SubscriptionArgument, Where, cluster_command
from ppaflow_cli.options import Format, Output
from ppaflow_cli.running import Work


@cluster_command(SubscriptionArgument, writes=False)
def status(
    where: Where,
    limit: Annotated[int, Option(min=0, max=500, metavar="N", help="Releases to show of each subscription.")] = 10,
    output: Output = Format.TEXT,
) -> Work:
    """Show subscriptions, recent releases, and all that needs a person."""
    from ppaflow_cli.commands.status import overview

    return overview.status(where, limit, output)
