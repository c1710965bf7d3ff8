"""The command's entry point. Commands import what they need when they run, so that `--help` stays quick."""

import typer

from ppaflow_cli import sandbox, services

app = typer.Typer(no_args_is_help=True, help="Turn what happens in a Launchpad PPA into pipeline stages.")
app.add_typer(services.app)
app.add_typer(sandbox.app, name="sandbox")


def main() -> None:
    app()
