"""Lays out what PPAs hold, in the widest form that fits the terminal."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence

from ppaflow.api.fields import Match
from ppaflow.base.grouping import grouped
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import Token
from ppaflow.model.archive import Archive
from ppaflow.model.series import SeriesTable
from ppaflow.model.versions import by_version
from ppaflow_cli import inputs, launchpad
from ppaflow_cli.commands.show.contents import LISTED, Contents, Entry
from ppaflow_cli.options import Format
from ppaflow_cli.output import Screen, count, print_json
from ppaflow_cli.progress import downloads
from ppaflow_cli.running import Exit, complain


async def show(archives: Sequence[Archive], token: Token, match: Match, output: Format) -> Exit:
    async with launchpad.connect() as client:
        with downloads.shown(client):
            found = await asyncio.gather(*(Contents(Reader(client, each, token)).read(match) for each in archives))
        table = await client.series()
    for contents in found:
        contents.entries = _in_order(contents.entries, table)
    if output is Format.JSON:
        print_json(
            {
                "archives": [
                    {
                        "archive": str(each.reader.archive),
                        "releases": [e.dump() for e in each.entries],
                        "gaps": each.gaps,
                    }
                    for each in found
                ]
            }
        )
    else:
        screen = Screen()
        if len(found) == 1:
            _by_architecture(screen, found[0].entries)
        else:
            _side_by_side(screen, found, table)
        for each in found:
            screen.line(_total(each, match), hang=2)
    for each in found:
        for gap in dict.fromkeys(each.gaps):
            complain(f"{each.reader.archive} is shown only in part. {gap}")
    return Exit.FAILED if any(each.gaps for each in found) else Exit.OK


def _in_order(entries: Iterable[Entry], table: SeriesTable) -> list[Entry]:
    return sorted(entries, key=lambda e: (e.key.package, table.age_order(e.key.series), by_version(e.key.version)))


def _by_architecture(screen: Screen, entries: Sequence[Entry]) -> None:
    if not entries:
        return
    names = sorted({name for each in entries for name in each.words})
    head = ["PACKAGE", "SERIES", "VERSION"]

    def start(entry: Entry) -> list[str]:
        return [entry.key.package, entry.key.series, entry.key.version]

    grid = [[*start(each), each.state, *(each.words.get(name, "-") for name in names)] for each in entries]
    if screen.fits([[*head, "STATE", *names], *grid]):
        screen.table(grid, [*head, "STATE", *names])
    elif screen.fits([*head, "ARCHITECTURES"] for head in (head, *map(start, entries))):
        screen.table(([*start(each), _in_words(each)] for each in entries), [*head, "ARCHITECTURES"])
    else:
        _stacked(screen, ((e.key.package, f"{e.key.series} {e.key.version}: {_in_words(e)}") for e in entries))
    screen.line()


def _side_by_side(screen: Screen, found: Sequence[Contents], table: SeriesTable) -> None:
    if not (entries := _in_order((entry for each in found for entry in each.entries), table)):
        return
    archives = [each.reader.archive for each in found]
    has_one_owner = len({each.owner for each in archives}) == 1
    names = [each.name if has_one_owner else f"{each.owner}/{each.name}" for each in archives]
    columns = [grouped(each.entries, _place) for each in found]
    places, header = dict.fromkeys(map(_place, entries)), ["PACKAGE", "SERIES", *names]
    full, brief = (
        [[*place, *(_cell(each[place], is_brief) for each in columns)] for place in places]
        for is_brief in (False, True)
    )
    if rows := next((rows for rows in (full, brief) if screen.fits([header, *rows])), None):
        screen.table(rows, header)
    else:
        width = max(map(len, names))
        pairs = ((row[:2], pair) for row in full for pair in zip(names, row[2:], strict=True))
        _stacked(screen, ((" in ".join(place), f"{name:{width}}  {cell}") for place, (name, cell) in pairs))
    screen.line()


def _stacked(screen: Screen, lines: Iterable[tuple[str, str]]) -> None:
    for heading, some in grouped(lines, lambda line: line[0]).items():
        screen.line(heading, style="bold")
        for _, text in some:
            screen.line(text, indent=2, hang=2)


def _place(entry: Entry) -> tuple[str, str]:
    return entry.key.package, entry.key.series


def _cell(entries: Sequence[Entry], is_brief: bool) -> str:
    """There are two while a new version awaits the publisher."""

    def note(entry: Entry) -> str:
        return "" if entry.state == LISTED else f" ({entry.state if is_brief else _in_words(entry, skipped=LISTED)})"

    return ", ".join(each.key.version + note(each) for each in entries) or "-"


def _in_words(entry: Entry, skipped: str | None = None) -> str:
    by_word = grouped(entry.words, entry.words.__getitem__)
    words = sorted(by_word.keys() - {skipped}, key=lambda word: (word != entry.state, word == LISTED, word))
    return "; ".join(f"{word}: {' '.join(by_word[word])}" for word in words) or entry.state


def _total(contents: Contents, match: Match) -> str:
    archive, entries = contents.reader.archive, contents.entries
    if not entries:
        near = "".join(inputs.suggestion(each, contents.packages - {each}) for each in match.packages[:1])
        return f"{archive} has no packages{f' that match.{near}' if contents.packages else '.'}"
    packages = count(len({each.key.package for each in entries}), "package")
    states = ", ".join(f"{number} {state}" for state, number in Counter(e.state for e in entries).most_common())
    return f"{archive}: {count(len(entries), 'release')} of {packages}; {states}."
