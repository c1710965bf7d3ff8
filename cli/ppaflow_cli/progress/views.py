"""Progress: a live table on a terminal, and one line for each change in a log."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.live import Live
from rich.text import Text

from ppaflow.base.clock import utc_now
from ppaflow.model.states import Outcome, build_outcome
from ppaflow_cli.output import Row, Screen
from ppaflow_cli.progress.state import State, word_for
from ppaflow_cli.running import Exit

_SHOWN_BY_BUILDS = ("Building", "BuildFailed", "DependencyWait")


@contextmanager
def view_for(screen: Screen) -> Iterator["View"]:
    if screen.is_terminal and screen.console.is_interactive:
        with Live(console=screen.console, auto_refresh=False) as live:
            yield Matrix(screen, live)
    else:
        yield Log(screen)


class Log:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._said: dict[str, str] = {}

    def update(self, states: Sequence[State], trouble: str | None) -> None:
        if trouble:
            self.say("Launchpad", f"{trouble} Trying again.")
            return
        if "Launchpad" in self._said:
            self.say("Launchpad", "It answers again.")
        for each in states:
            for build in each.builds:
                state = build.state if build_outcome(build.state) is Outcome.FAILED else word_for(build)
                missing = f" on {build.dependencies}" if build.dependencies else ""
                self.say(f"{each.subject} {build.architecture}", state.lower() + missing)
            if each.reason not in _SHOWN_BY_BUILDS:
                self.say(each.subject, each.message)

    def say(self, subject: str, state: str) -> None:
        if self._said.get(subject) != state:
            self._said[subject] = state
            self._screen.line(f"{utc_now():%H:%M:%S} {subject}: {state}", hang=9)


class Matrix:
    def __init__(self, screen: Screen, live: Live) -> None:
        self._screen = screen
        self._live = live
        self._said: dict[str, str] = {}

    def say(self, subject: str, state: str) -> None:
        """It shows from the next update on."""
        self._said[f"{subject}:"] = state

    def update(self, states: Sequence[State], trouble: str | None) -> None:
        present = [each for each in states if each.builds]
        blocks = [self._screen.laid_out(rows, header) for header, *rows in self._tables(present)]
        is_plain = {(Exit.TIMED_OUT, "Building"), (Exit.FAILED, "BuildFailed"), (Exit.OK, "Installable")}
        notes = [(f"{s.subject}:", s.message) for s in states if (s.code, s.reason) not in is_plain]
        notes += self._said.items()
        notes += [("Launchpad:", f"{trouble} Trying again.")] if trouble else []
        blocks += [self._screen.laid_out(notes)] if notes else []
        self._live.update(Text("\n\n").join(blocks), refresh=True)

    def _tables(self, states: Sequence[State]) -> Iterator[list[Row]]:
        """Series by architecture, in as many tables as the terminal's width asks for."""
        words = [{build.architecture: word_for(build) for build in each.builds} for each in states]

        def table(names: Sequence[str]) -> list[Row]:
            rows = ([s.subject, *(row.get(name, "-") for name in names)] for s, row in zip(states, words, strict=True))
            return [["RELEASE", *names], *rows]

        names: list[str] = []
        for name in sorted({name for row in words for name in row}):
            if names and not self._screen.fits(table([*names, name])):
                yield table(names)
                names = []
            names.append(name)
        if names:
            yield table(names)


View = Log | Matrix
