"""The command's entry point. Commands import what they need when they run, so that `--help` stays quick."""

import sys
from pathlib import Path

import typer

from ppaflow_cli import commands, sandbox, services
from ppaflow_cli.cluster import commands as cluster_commands
from ppaflow_cli.cluster.where import flags_last
from ppaflow_cli.running import complain

app = typer.Typer(
    help="Turn what happens in a Launchpad PPA into pipeline stages.",
    context_settings={"help_option_names": ["-h", "--help"]},
    # Rich's help takes longer to import than all the rest, and its tracebacks can show secrets.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(commands.app)
app.add_typer(cluster_commands.app)
app.add_typer(services.app)
app.add_typer(sandbox.app, name="sandbox")


@app.command()
def version() -> None:
    """Print ppaflow's version."""
    from importlib import metadata

    print(metadata.version("ppaflow"))


def main() -> None:
    is_plugin = Path(sys.argv[0]).stem.startswith("kubectl-")
    arguments = flags_last(sys.argv[1:]) or ["--help"]
    if arguments == ["--version"]:
        arguments = ["version"]
    try:
        sys.exit(app(arguments, prog_name="kubectl ppaflow" if is_plugin else "ppaflow", standalone_mode=False))
    except typer.TyperException as error:
        message = error.format_message()
        if message.startswith("Usage:"):
            typer.echo(message, err=True)
        else:
            context = getattr(error, "ctx", None)
            complain(f"{message} See `{context.command_path} --help`." if context else message)
        sys.exit(error.exit_code)
    except typer.Abort:
        sys.exit(1)
