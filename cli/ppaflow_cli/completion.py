"""`kubectl_complete-ppaflow`: kubectl runs it with the words typed so far, and reads Cobra's protocol."""

import sys

from typer._completion_classes import BashComplete
from typer.main import get_command

from ppaflow_cli.main import app

OR_FILES = 0
NO_FILES = 4


def main() -> None:
    *typed, incomplete = sys.argv[1:] or [""]
    items = BashComplete(get_command(app), {}, "ppaflow", "").get_completions(typed, incomplete)
    for item in items:
        print(f"{item.value}\t{item.help}" if item.help else item.value)
    print(f":{NO_FILES if items else OR_FILES}")
