"""What a version says once its series is taken out: the base, and the counters and clock readings in that."""

import re
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from typing import NamedTuple

from ppaflow.base.memo import memoize
from ppaflow.model.series import SeriesTable
from ppaflow.model.series_marks import find_mark, own_mark
from ppaflow.model.versions import LONGEST_VERSION

CLOSE = timedelta(hours=1)
"""How far apart the uploads of one release may be made."""

_SEPARATORS = "~+.-:"
# A date, a commit or a pre-release. Anything else after the series counts the uploads to it.
_CONTENT = re.compile(
    r"(?<![0-9])(?:20[0-9]{2}[.]?[01][0-9][.]?[0-3][0-9]|1[0-9]{9}|[2-9][0-9][01][0-9][0-3][0-9](?![0-9]))"
    r"|(?<![a-z])(?:git|bzr|svn|hg|rev|r|rc|alpha|beta|pre)[.]?[0-9]"
    r"|(?<![a-z])(?:git|g)?(?=[0-9]*[a-f])[0-9a-f]{6,}(?![a-z])",
    re.IGNORECASE,
)
_COUNTER = re.compile(r"(?<![a-z])(ppa|bpo|backport)[0-9]{1,2}(?![0-9])", re.IGNORECASE)
_CLOCK = re.compile(r"(?<![0-9])(?:20[0-9]{6}(?P<gap>[tT.~+-]?)[0-9]{4}(?P<seconds>[0-9]{2})?|1[0-9]{9})(?![0-9])")


class Parts(NamedTuple):
    base: str
    head: str
    """The start of the version, up to the series. It is the whole base unless a date or commit follows the series."""


class Outline(NamedTuple):
    text: str
    """The base without what may differ within a release."""
    clocks: tuple[datetime, ...]


@memoize(16384)
def parts(version: str, series: str, table: SeriesTable, suffix: str | None) -> Parts:
    if len(version) > LONGEST_VERSION:
        return Parts(version, version)
    if suffix and (head := without_suffix(version, suffix)):
        return Parts(head, head)
    mark = find_mark(version, series, table)
    if not mark:
        return Parts(version, version)
    head, tail = version[: mark.start()], version[mark.end() :]
    if not _CONTENT.search(tail):
        return Parts(head, head)
    separator = mark[0][0] if mark[0][0] in _SEPARATORS else "+"
    content = re.sub(r"^(?:[.]?[0-9]{1,3}(?=[~+]))?[~+.-]?", "", tail)
    # The rest may name the series once more.
    rest = head + separator + content
    again = own_mark(rest, series, table)
    return Parts(rest[: again.start()] + rest[again.end() :] if again else rest, head)


def without_suffix(version: str, glob: str) -> str | None:
    """Cuts as little as it can, so that `~*` leaves 1.0~rc1 of 1.0~rc1~mine."""
    cuts = (cut for cut in range(len(version) - 1, 0, -1) if fnmatchcase(version[cut:], glob))
    return version[: next(cuts, 0)].rstrip(_SEPARATORS) or None


@memoize(8192)
def outline(base: str, is_marked: bool) -> Outline:
    # Without a series in the version, ~ppa2 is simply the release after ~ppa1.
    text = _COUNTER.sub(r"\1#", base) if is_marked else base
    clocks = tuple(filter(None, map(_time, _CLOCK.finditer(text))))
    return Outline(_CLOCK.sub(lambda clock: "@" if _time(clock) else clock[0], text), clocks)


def lowest(head: str) -> str:
    """Sorts below every version that starts like this, whatever its counter and however early its clock."""
    head = _COUNTER.sub(r"\g<1>0", head)
    for clock in _CLOCK.finditer(head):
        if time := _time(clock):
            early = time - CLOSE
            digits = early.strftime(_format(clock)) if clock["gap"] is not None else int(early.timestamp())
            return f"{head[: clock.start()]}{digits}~"
    return f"{head}~"


def _format(clock: re.Match[str]) -> str:
    return f"%Y%m%d{clock['gap']}%H%M{'%S' if clock['seconds'] else ''}"


def _time(clock: re.Match[str]) -> datetime | None:
    if clock["gap"] is None:
        return datetime.fromtimestamp(int(clock[0]), UTC)
    try:
        return datetime.fromisoformat(f"{clock[0][:8]}T{clock[0][8 + len(clock['gap']) :]}Z")
    except ValueError:
        return None
