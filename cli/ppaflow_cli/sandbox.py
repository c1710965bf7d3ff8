"""Commands for trying ppaflow on one machine."""

from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, help="Try ppaflow on this machine, with no Launchpad and no cluster.")


@app.command()
def launchpad(port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = 8081) -> None:
    """Run the Launchpad simulator."""
    from ppaflow_sandbox.launchpad.server import run

    run(port)
