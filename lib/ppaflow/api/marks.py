"""Where a sweep left off, as the state ConfigMap keeps it."""

from datetime import datetime
from typing import NamedTuple

from ppaflow.api.base import Json, Model


class Counters(NamedTuple):
    total: int
    pending: int
    failed: int
    succeeded: int
    superseded: int

    @classmethod
    def parse(cls, counts: Json) -> "Counters":
        return cls(*(int(counts[name]) for name in cls._fields))


class Marks(Model):
    """What the last sweep counted. While the counts stay the same, there is nothing to list."""

    anchor: datetime | None = None
    sources: int | None = None
    """How many were created since `anchor`."""
    counters: Counters | None = None
    blocked: int = 0
    """How many of the failed builds are in dependency wait."""
    removed: dict[str, int] = {}  # noqa: RUF012
    binary_anchor: datetime | None = None
    binaries: int = 0
    """How many were created since `binary_anchor`."""
