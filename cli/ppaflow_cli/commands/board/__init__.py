"""`ppaflow board`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ppaflow_cli.cluster.flags import SubscriptionArgument, Where, cluster_command
from ppaflow_cli.running import Stop, Work

DEFAULT_PORT = 8642


@cluster_command(SubscriptionArgument, writes=False)
def board(
    where: Where,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help=f"On 127.0.0.1; 0 for any. Default: {DEFAULT_PORT}.")
    ] = None,
    output: Annotated[Path | None, Option(metavar="DIR", help="Write static files there, and end.")] = None,
) -> Work:
    """Show what is where and what blocks it, as a web page."""
    if output is None:
        from ppaflow_cli.commands.board import server

        return server.serve(where, DEFAULT_PORT if port is None else port)
    if port is not None:
        raise Stop("Give --port or --output, not both.")
    from ppaflow_cli.commands.board import files

    return files.write(where, output)
