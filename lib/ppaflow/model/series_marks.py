"""Where a version names a series: `~ubuntu24.04`, `+noble`, `.2404` or `~n`."""

import re
from typing import NamedTuple

from ppaflow.base.memo import memoize
from ppaflow.model.series import Series, SeriesTable

Mark = re.Match[str]

_DISTRIBUTION = r"(?:ubuntu|bpo)[.~+-]?"
# What follows these words is upstream's own number, or the rest of a commit's hash.
_UPSTREAM = r"git[a-z]*|bzr|svn|hg|cvs|rev|revno|rc|alpha|beta|pre|dev|build|snapshot|[prv]|(?!deb)g?[a-f]+"
_TAG = rf"(?<![a-z])(?!(?:{_UPSTREAM})(?![a-z]))[a-z]+[.]?"
# With a number, these are alphas, betas, commits, milestones, patches, revisions and updates.
_AMBIGUOUS_INITIALS = "abcgmpruv"


class _Patterns(NamedTuple):
    usual: re.Pattern[str]
    """`+noble`, `~24.04`, `ubuntu0.24.04`. Stored runs are keyed by where this one cuts."""
    tagged: re.Pattern[str]
    """`~gpu24.04`, `-1.24.04`."""
    short: re.Pattern[str]
    """`~ubuntu2404`, `~n`."""


def find_mark(version: str, series: str, table: SeriesTable) -> Mark | None:
    """The mark of its own series or, in a copy, of another."""
    own = own_mark(version, series, table)
    if own and _patterns_for(version, series, table).usual.search(version, 1):
        return own
    text = version.lower()
    others = (
        (other, own_mark(version, other.name, table))
        for other in table.by_name.values()
        if other.name in text or other.number[:2] in text or f"~{other.name[0]}" in text
    )
    marks = [own, *(mark for other, mark in others if mark and _is_clear(mark, other))]
    return max(filter(None, marks), key=lambda mark: len(mark[0]), default=None)


def own_mark(version: str, series: str, table: SeriesTable) -> Mark | None:
    usual, tagged, short = _patterns_for(version, series, table)
    if found := usual.search(version, 1):
        # It may be named twice, as in 1.0-1~gpu24.04~noble.
        return tagged.search(version, version.rfind("-") % len(version), found.start()) or found
    return tagged.search(version, 1) or short.search(version, 1)


def _is_clear(mark: Mark, series: Series) -> bool:
    """With all of Ubuntu's series to choose from, it takes more to rule out chance."""
    text, before, after = mark[0].lower(), mark.string[: mark.start()], mark.string[mark.end() :]
    if series.name in text:
        return True
    if not text[-1].isdigit():
        return series.open and text[0] == "~" and text[1] not in "ab"
    # 1.0-5.10, 1.0-20.10 and 1.0-0ubuntu20.10 are ordinary revisions.
    if len(series.number) < len("10.04") or re.fullmatch(r"(?:-|ubuntu)[0-9]+[.]?[0-9]{2}", text):
        return False
    is_in_revision = "-" in before and "-" not in after
    return is_in_revision or bool(re.search(_DISTRIBUTION, text) or re.match(r"[.]20[0-9]{6}", after))


def _patterns_for(version: str, series: str, table: SeriesTable) -> _Patterns:
    known = table.by_name.get(series)
    return _patterns(series, known.number if known else "", "-" in version)


@memoize(256)
def _patterns(series: str, number: str, has_revision: bool) -> _Patterns:
    name, initial = re.escape(series), re.escape(series[:1])
    dotted, undotted = (re.escape(each) or "(?!)" for each in (number, number.replace(".", "")))
    counted = "|".join(rf"(?<={word}[0-9]{{{digits}}})" for word in ("ubuntu", "ppa") for digits in (1, 2, 3))
    revision = "(?=[^-]*$)" if has_revision else "(?!)"
    tag = rf"(?:[~+]|[.-]?{revision}){_TAG}"
    # After a bare dot, a number outside the revision is more likely upstream's, as in 1.24.04.
    dot = rf"[.]{revision}"
    counter = "" if series[:1] in _AMBIGUOUS_INITIALS else "[0-9]{0,2}"
    patterns = (
        rf"(?:[~+.-]|(?<=[0-9]))(?:{_DISTRIBUTION})?{name}(?![a-z])"
        rf"|(?:[~+.-]?{_DISTRIBUTION}(?:0[.])?|[~+-]|(?:{counted})[.]){dotted}(?![0-9])",
        rf"{tag}{name}(?![a-z])|(?:{tag}|{dot}){dotted}(?![0-9])",
        rf"(?:{tag}|[~+.-]?{_DISTRIBUTION}|[~+.]{revision}|~){undotted}(?![0-9a-f])"
        rf"|[~+]{initial}(?={counter}(?:[~+.]ppa[0-9]+)?$)",
    )
    return _Patterns(*(re.compile(each, re.IGNORECASE) for each in patterns))
