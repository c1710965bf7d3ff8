"""Debian version order."""

import re
from collections.abc import Collection

from ppaflow.base.memo import memoize

LONGEST_VERSION = 256
"""A version is a part of a file's name, so no real one is longer. What lies beyond has no bearing on its order."""
_PARTS = re.compile(r"(?:([0-9]+):)?(.*?)(?:-([^-]+))?", re.DOTALL)
_RUNS = re.compile(r"([^0-9]*)0*([0-9]*)")
_END = "\1"
# A tilde sorts before the end of the text, then come letters, then all else.
_WEIGHTS = {code: code + 256 for code in range(128) if not chr(code).isalpha()} | {ord("~"): 0}


@memoize(16384)
def by_version(version: str) -> str:
    """A key that sorts as dpkg does. python-debian has none, and takes a hundred times as long to compare two.

    It takes any text, since a person's StageRun may name something that is no version.
    """
    parts = _PARTS.fullmatch(version[:LONGEST_VERSION])
    assert parts
    runs = (run for part in parts.groups() for run in _RUNS.findall(part or "0"))
    return "".join(f"{text.translate(_WEIGHTS)}{_END}{chr(len(number))}{number}" for text, number in runs)


def compare(left: str, right: str) -> int:
    """-1, 0 or 1."""
    one, other = by_version(left), by_version(right)
    return (one > other) - (one < other)


def in_order(versions: Collection[str]) -> list[str]:
    """Lowest first. The spelling settles ties such as 1.0 and 1.00."""
    return sorted(sorted(versions), key=by_version)
