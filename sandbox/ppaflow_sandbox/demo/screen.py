"""What the demo prints."""

from rich.console import Console

from ppaflow_sandbox.kube import Kube

# Package names and messages come from Launchpad, and are not markup.
_console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def heading(text: str) -> None:
    _console.print(f"\n{text}", style="bold")


def say(text: str) -> None:
    _console.print(f"  {text}")


def kubectl(kube: Kube, *arguments: str) -> None:
    _console.print(f"\n$ kubectl {' '.join(arguments)}", style="bold cyan")
    _console.print(kube.kubectl(*arguments).rstrip())
