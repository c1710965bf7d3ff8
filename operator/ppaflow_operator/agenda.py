"""What one pass leaves for the next."""

from dataclasses import dataclass, field
from datetime import datetime

from ppaflow.api.event import EventStatus
from ppaflow.api.release import ReleaseKey
from ppaflow.rules.occurrences import Waiting


@dataclass
class Agenda:
    unsaved: set[ReleaseKey] = field(default_factory=set)
    """Releases that may have runs to create, or a record to write."""
    recheck: set[ReleaseKey] = field(default_factory=set)
    """Releases that a decision wants read from Launchpad."""
    groups: set[ReleaseKey] = field(default_factory=set)
    """Base versions, with no series, whose members a backfill wants looked up."""
    wake: dict[str | None, datetime] = field(default_factory=dict)
    timed: set[ReleaseKey] = field(default_factory=set)
    """Releases that may yet stall, or whose group waits."""
    waiting: list[Waiting] = field(default_factory=list)
    decided: set[str | None] = field(default_factory=set)
    """Packages whose runs are stored and whose releases are not yet."""
    statuses: dict[str, EventStatus] = field(default_factory=dict)
    """For events that have been acted on, to be written after the releases."""
    behind_since: datetime | None = None
