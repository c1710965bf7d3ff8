"""What the demo prints."""

import shlex

from rich.console import Console

# Package names and messages come from Launchpad, and are not markup.
_console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def heading(text: str) -> None:
    _console.print(f"\n{text}", style="bold")


def say(text: str) -> None:
    _console.print(f"  {text}")


def command(words: list[str], output: str) -> None:
    _console.print(f"\n$ {shlex.join(words)}", style="bold cyan")
    _console.print(output.rstrip())
