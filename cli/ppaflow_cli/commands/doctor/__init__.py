"""`ppaflow doctor`."""

from typing import Annotated

from typer import Option

from ppaflow_cli.cluster.flags import SubscriptionArgument, Where, cluster_command
from ppaflow_cli.options import Credentials, Format, Output
from ppaflow_cli.running import Work


@cluster_command(SubscriptionArgument, writes=False)
def doctor(
    where: Where,
    ping: Annotated[bool, Option(help="Have Launchpad send a ping, and wait for it.")] = True,
    ping_timeout: Annotated[str, Option(metavar="DURATION", help="How long to wait for the ping.")] = "60s",
    system_namespace: Annotated[
        str, Option(envvar="PPAFLOW_NAMESPACE", metavar="NAME", help="Where ppaflow itself runs.")
    ] = "ppaflow",
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Check every link from Launchpad to a run, and say what to fix.

    Exits 1 if something is broken.
    """
    from ppaflow_cli import inputs
    from ppaflow_cli.commands.doctor import report

    patience = inputs.duration("--ping-timeout", ping_timeout)
    home = inputs.name("--system-namespace", system_namespace)
    return report.doctor(where, home, inputs.token(credentials), patience if ping else None, output)
