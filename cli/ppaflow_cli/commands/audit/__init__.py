"""`ppaflow audit`."""

from ppaflow_cli.cluster.flags import SubscriptionArgument, Where, cluster_command
from ppaflow_cli.options import Credentials, Format, Output, Since
from ppaflow_cli.running import Work


@cluster_command(SubscriptionArgument, writes=False)
def audit(where: Where, since: Since = "7d", credentials: Credentials = None, output: Output = Format.TEXT) -> Work:
    """Compare the recorded decisions with what Launchpad shows now.

    Exits 1 on a difference.
    """
    from ppaflow_cli import inputs
    from ppaflow_cli.commands.audit import compare

    return compare.audit(where, inputs.since(since), inputs.token(credentials), output)
