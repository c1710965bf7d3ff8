"""Debian versions as sort keys: comparing them pair by pair is too slow for a large archive."""

import re
from functools import lru_cache

from debian.debian_support import Version

VersionKey = tuple[int, tuple[int, ...], tuple[int, ...]]


@lru_cache(maxsize=4096)
def version_key(text: str) -> VersionKey:
    version = Version(text)
    return int(version.epoch or 0), _part_key(version.upstream_version or ""), _part_key(version.debian_revision or "0")


def without_epoch(version: str) -> str:
    return version.split(":", 1)[-1]


def _part_key(part: str) -> tuple[int, ...]:
    key: list[int] = []
    for letters, digits in re.findall(r"(\D*)(\d*)", part):
        key += [-1 if letter == "~" else ord(letter) + (0 if letter.isalpha() else 256) for letter in letters]
        key += [0, int(digits or 0)]
    return tuple(key)
