"""`ppaflow explain`."""

from typing import Annotated

from typer import Argument

from ppaflow_cli.cluster.flags import Subscription, Where, cluster_command
from ppaflow_cli.options import Credentials, Format, Output, Series
from ppaflow_cli.running import Work


@cluster_command(Subscription, writes=False)
def explain(
    where: Where,
    subject: Annotated[str, Argument(metavar="PACKAGE[=VERSION]|DELIVERY", help="Default version: the newest.")],
    series: Series = None,
    credentials: Credentials = None,
    output: Output = Format.TEXT,
) -> Work:
    """Say what ran for a version or a delivery, and why not."""
    from ppaflow_cli import inputs
    from ppaflow_cli.commands.explain import report

    return report.explain(where, subject, inputs.words(series), inputs.token(credentials), output)
