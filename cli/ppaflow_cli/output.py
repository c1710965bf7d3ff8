"""Text for terminals and logs. All of it passes through `plain`, so foreign text is never an escape or markup."""

import json
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Protocol, TypeVar

from rich.console import Console
from rich.text import Text

from ppaflow.base.clock import stamp, utc_now
from ppaflow_cli.options import Format

GAP = 2
NARROWEST_COLUMN = 28

_COLOURS = {
    "green": ("ok", "Ready", "Published", "Succeeded", "listed"),
    "yellow": (
        "warn",
        "Waiting",
        "Blocked",
        "Approve?",
        "Held",
        "Soaking",
        "Frozen",
        "Suspended",
        "dependency wait",
        "not listed",
    ),
    "red": ("FAIL", "Failed", "Lost", "failed", "cancelled"),
    "cyan": ("Running", "Building", "Publishing", "building"),
    "dim": ("skip", "Skipped", "Cancelled", "Shadowed", "Removed", "-"),
}
_STYLES = {word: style for style, words in _COLOURS.items() for word in words}

Row = Sequence[str | None]


class Result(Protocol):
    def dump(self) -> object: ...


R = TypeVar("R", bound=Result)


def plain(text: str) -> str:
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " if c.isspace() else "\N{REPLACEMENT CHARACTER}" for c in text)
    # CI runners take these for commands anywhere in a line.
    return text.replace("##[", "## [").replace("##vso[", "## vso[")


class Screen:
    """Wraps to a terminal's width. In a log or a pipe, each line stays whole."""

    def __init__(self, stderr: bool = False) -> None:
        self.console = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.is_terminal = self.console.file.isatty()
        self.width = self.console.width if self.is_terminal else sys.maxsize

    def line(self, text: str = "", indent: int = 0, style: str = "", hang: int = 0) -> None:
        lines = self._wrapped(plain(text), indent, hang)
        self.show(Text("\n".join(" " * indent + each for each in lines), style))

    def verbatim(self, text: str) -> None:
        """Never wrapped: something to copy, or a line of a log."""
        self.show(Text(plain(text)))

    def commands(self, lines: Iterable[str], caution: str, indent: int) -> None:
        if caution:
            self.line(caution, indent, "dim")
        for line in lines:
            self.verbatim(" " * indent + line)

    def quote(self, text: str | None, indent: int) -> None:
        """Lines that another program wrote, marked so that none can pass for ours."""
        for line in (text or "").strip().splitlines():
            for part in textwrap.wrap(plain(line), max(self.width - indent - 2, 20), break_on_hyphens=False):
                self.show(Text(f"{' ' * indent}| {part}", "dim"))

    def table(self, rows: Iterable[Row], header: Row = (), indent: int = 0, widths: Sequence[int] = ()) -> None:
        if text := self.laid_out(rows, header, indent, widths):
            self.show(text)

    def show(self, text: Text) -> None:
        if self.console.color_system:
            self.console.print(text)
        else:
            encoding = self.console.encoding
            print(text.plain.encode(encoding, "replace").decode(encoding), file=self.console.file, flush=True)

    def fits(self, rows: Iterable[Row], indent: int = 0) -> bool:
        return indent + sum(width + GAP for width in _widths(rows)) - GAP <= self.width

    def laid_out(self, rows: Iterable[Row], header: Row = (), indent: int = 0, widths: Sequence[int] = ()) -> Text:
        """Columns as kubectl has them. The last one wraps, or moves to lines of its own if it has no room."""
        cells = [[plain(cell or "") for cell in row] for row in (header, *rows) if row]
        *needed, last = _widths(cells) or [0]
        widths = widths or needed
        start = indent + sum(width + GAP for width in widths)
        is_below = self.width - start < min(last, NARROWEST_COLUMN)
        margin = indent + 2 * GAP if is_below else start
        table = Text()
        for index, row in enumerate(cells):
            is_header = bool(header) and not index
            line = Text(" " * indent, "bold" if is_header else "")
            for cell, width in zip(row, widths, strict=False):
                line.append(cell.ljust(width + GAP), _STYLES.get(cell))
            for number, part in enumerate([] if is_header and is_below else self._wrapped(row[-1], margin)):
                if number or is_below:
                    line.rstrip()
                    line.append("\n" + " " * margin)
                line.append(part, _STYLES.get(part))
            line.rstrip()
            table.append("\n" if index else "").append_text(line)
        return table

    def _wrapped(self, text: str, margin: int, hang: int = 0) -> list[str]:
        if margin + len(text) <= self.width:
            return [text] if text else []
        width = max(self.width - margin, 20)
        return textwrap.wrap(text, width, subsequent_indent=" " * hang, break_long_words=False, break_on_hyphens=False)


def _widths(rows: Iterable[Row]) -> list[int]:
    return [max(len(cell or "") for cell in column) for column in zip(*rows, strict=True)]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=stamp).replace("##[", "##\\u005b"))


def moment(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M")


def span(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size or (seconds and not seconds % size):
            return f"{int(seconds // size)}{unit}"
    return f"{max(int(seconds), 0)}s"


def ago(time: datetime | None) -> str:
    return f"{span((utc_now() - time).total_seconds())} ago" if time else "never"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def print_each(
    results: Sequence[R], show: Callable[[Screen, R], None], output: Format, field: str, **head: object
) -> None:
    """As JSON under `field`, or with an empty line between what is shown of one and of the next."""
    if output is Format.JSON:
        print_json({**head, field: [each.dump() for each in results]})
        return
    screen = Screen()
    for index, each in enumerate(results):
        if index:
            screen.line()
        show(screen, each)
