"""The command's entry point."""

import sys
from importlib import import_module
from pathlib import Path

import typer

from ppaflow.launchpad.credentials import has_secret
from ppaflow_cli.cluster.flags import flags_last
from ppaflow_cli.commands import sandbox
from ppaflow_cli.options import TEXT_FOR_A_FILE
from ppaflow_cli.running import Exit, complain

# In the order of --help. Each is a file or folder in commands/, with a function of its own name.
COMMANDS = (
    "version show wait promote rollback init login lint preview status board explain doctor audit "
    "approve waive cancel rerun backfill receiver operator"
)

app = typer.Typer(
    help="Turn what happens in a Launchpad PPA into pipeline stages.",
    context_settings={"help_option_names": ["-h", "--help"]},
    # Rich's help takes longer to import than all the rest, and its tracebacks can show secrets.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for name in COMMANDS.split():
    app.command()(getattr(import_module(f"ppaflow_cli.commands.{name}"), name))
app.add_typer(sandbox.app, name="sandbox")


def main() -> None:
    is_plugin = Path(sys.argv[0]).stem.startswith("kubectl-")
    arguments = flags_last(sys.argv[1:]) or ["--help"]
    if arguments == ["--version"]:
        arguments = ["version"]
    # Wherever the text stands, or a piece of it if it is unquoted, an error would repeat it.
    if any(map(has_secret, arguments)):
        complain(TEXT_FOR_A_FILE)
        sys.exit(Exit.USAGE)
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
