"""`kubectl_complete-ppaflow`: kubectl runs it with the words typed so far, and reads Cobra's protocol."""

import io
import os
import shlex
import sys
from contextlib import redirect_stdout, suppress

from ppaflow_cli.main import app

OR_FILES = 0
NO_FILES = 4


def main() -> None:
    *typed, incomplete = sys.argv[1:] or [""]
    line = f"{shlex.join(['ppaflow', *typed])} {incomplete and shlex.quote(incomplete)}"
    # We ask as typer's script for fish does, whose answer has Cobra's form: a value, a tab and its help to a line.
    os.environ.update(
        _PPAFLOW_COMPLETE="complete_fish", _TYPER_COMPLETE_FISH_ACTION="get-args", _TYPER_COMPLETE_ARGS=line
    )
    with redirect_stdout(io.StringIO()) as answer, suppress(SystemExit):
        app([], prog_name="ppaflow")
    items = answer.getvalue().strip().splitlines()
    print(*items, f":{NO_FILES if items else OR_FILES}", sep="\n")
