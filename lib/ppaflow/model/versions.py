"""Debian version order."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cmp_to_key, lru_cache

from debian.debian_support import version_compare

LONGEST_VERSION = 256
"""A version is a part of a file's name, so no real one is longer. python-debian is slow on those that are."""


@lru_cache(maxsize=8192)
def compare(left: str, right: str) -> int:
    """-1, 0 or 1."""
    if left == right:
        return 0
    if max(len(left), len(right)) <= LONGEST_VERSION:
        with suppress(ValueError):
            return version_compare(left, right)
    # A person's StageRun may name something that is no version, and must not stop the package's other runs.
    return -1 if left < right else 1


by_version = cmp_to_key(compare)


def in_order(versions: Collection[str]) -> list[str]:
    """Lowest first. A rough order beforehand saves most of the slow comparisons, and settles ties such as 1.0, 1.00."""
    return sorted(sorted(versions, key=_padded), key=by_version)


@lru_cache(maxsize=8192)
def _padded(version: str) -> tuple[str, str]:
    return re.sub("[0-9]+", lambda number: number[0].zfill(14), version), version
