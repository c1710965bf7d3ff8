"""How a command that changes a PPA ends: its exit code, its message and its advice."""

import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ppaflow.api.release import ReleaseKey
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, print_json
from ppaflow_cli.running import Exit

PROBLEMS_SHOWN = 20


class Ending(NamedTuple):
    code: Exit
    message: str
    problems: Sequence[str] = ()
    """What would be uninstallable."""
    advice: str | None = None
    command: str | None = None
    """The one that the advice leads up to."""

    def show(self, output: Format, **fields: object) -> Exit:
        screen = Screen(stderr=output is Format.JSON)
        screen.line(self.message, style="red" if self.code else "green")
        for problem in self.problems[:PROBLEMS_SHOWN]:
            screen.line(problem, indent=2, hang=2)
        if more := self.problems[PROBLEMS_SHOWN:]:
            screen.line(f"And {len(more)} more, which -o json lists.", indent=2)
        if self.advice:
            screen.line(self.advice)
        if self.command:
            screen.verbatim(f"  {self.command}")
        if output is Format.JSON:
            own = {"problems": self.problems, "advice": self.advice, "command": self.command}
            print_json({"exitCode": self.code, "message": self.message, **fields, **own})
        return self.code


def command_with(words: Iterable[str]) -> str:
    """The command as it was typed, with more at its end."""
    return shlex.join(["ppaflow", *sys.argv[1:], *words])


def arguments(keys: Iterable[ReleaseKey], with_series: bool) -> list[str]:
    return list(dict.fromkeys(f"{key.package}={key.version}" + f"/{key.series}" * with_series for key in keys))
