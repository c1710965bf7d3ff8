"""`match`: OR within a field, AND across fields; globs; `!` excludes and wins."""

import fnmatch
import re
from collections.abc import Iterable

from ppaflow.api.fields import Match
from ppaflow.base.errors import Stall
from ppaflow.base.memo import memoize
from ppaflow.base.text import listing
from ppaflow.model.series import SeriesTable


def is_literal(pattern: str) -> bool:
    return not re.search(r"^!|[*?\[]", pattern)


class BadMatch(Stall):
    def __init__(self, reason: str, message: str, field: str) -> None:
        super().__init__(reason, message)
        self.field = field


def normalise(match: Match, series: SeriesTable) -> Match:
    """One spelling for each meaning, so that retyping a match is not a change to it. Raises BadMatch."""
    for field, patterns in match:
        if any(map(str.isspace, patterns)):
            raise BadMatch("InvalidSpec", "a pattern is blank. Remove it, or write a name or a glob.", field)

    def clean(patterns: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted({re.sub(r"^!\s+", "!", pattern.strip()) for pattern in patterns}))

    def named(pattern: str) -> list[str]:
        sign, glob = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
        if is_literal(glob):
            try:
                return [sign + series.resolve(glob)]
            except Stall as unknown:
                raise BadMatch(unknown.reason, unknown.message, "series") from None
        numbered = (each.name for each in series.by_name.values() if fnmatch.fnmatchcase(each.number, glob))
        return [pattern, *(sign + name for name in numbered)] if glob[0].isdigit() else [pattern]

    return Match(
        packages=clean(map(str.lower, match.packages)),
        versions=clean(match.versions),
        series=clean(name for pattern in clean(match.series) for name in named(pattern.lower())),
        architectures=clean(map(str.lower, match.architectures)),
    )


@memoize(4096)
def _compile(patterns: tuple[str, ...]) -> re.Pattern[str]:
    wanted = "|".join(fnmatch.translate(each) for each in patterns if not each.startswith("!"))
    excluded = "".join(f"(?!{fnmatch.translate(each[1:])})" for each in patterns if each.startswith("!"))
    return re.compile(f"{excluded}(?:{wanted})")


def allows(patterns: tuple[str, ...], value: str) -> bool:
    return not patterns or bool(_compile(patterns).match(value))


def mismatch(
    matches: Iterable[Match],
    package: str | None = None,
    version: str | None = None,
    series: str | None = None,
    architecture: str | None = None,
) -> str | None:
    """Names the first filter that refuses, and the value it saw. A value that is not known passes."""
    for match in matches:
        for field, patterns, value in (
            ("packages", match.packages, package),
            ("versions", match.versions, version),
            ("series", match.series, series),
            ("architectures", match.architectures, architecture),
        ):
            if patterns and value is not None and not allows(patterns, value):
                return f"match.{field} [{listing(patterns)}] does not allow {value}"
    return None
