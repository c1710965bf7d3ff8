"""Everything that the simulated Launchpad holds, and the transaction in which it changes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count

from ..errors import NotFound
from .archive import Archive
from .expiry import Expiry
from .packages import Upload
from .series import Series, ubuntu_series

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


class World:
    def __init__(self, clock: Clock = system_clock) -> None:
        self._clock = clock
        self.series = ubuntu_series()
        self.archives: dict[tuple[str, str], Archive] = {}
        self.uploads: dict[int, Upload] = {}
        self.source_names: set[str] = set()
        self.expiry = Expiry()
        # Ranges apart, so that a client that takes one kind of id for another finds nothing.
        self.source_ids = count(17_000_001)
        self.build_ids = count(31_000_001)
        self.upload_ids = count(38_000_001)
        self.binary_ids = count(210_000_001)
        self.webhook_ids = count(40_001)
        self.delivery_ids = count(90_000_001, 7)

    def now(self) -> datetime:
        return self._clock().astimezone(UTC)

    def ensure_archive(self, owner: str, name: str) -> Archive:
        if (owner, name) not in self.archives:
            self.archives[owner, name] = Archive(owner, name)
        return self.archives[owner, name]

    def series_named(self, name: str) -> Series:
        if name not in self.series:
            raise NotFound(f"No such distribution series: '{name}'.")
        return self.series[name]

    @property
    def current_series(self) -> Series:
        """Launchpad means by this the one in development."""
        return next(iter(self.series.values()))

    def begin(self, origin: str = "", date: datetime | None = None) -> "Transaction":
        now = date.astimezone(UTC) if date else self.now()
        self.expiry.catch_up(now)
        return Transaction(self, now, origin)


@dataclass(frozen=True, slots=True)
class Event:
    archive: Archive
    type: str
    subscope: str | None
    payload: dict[str, object]


@dataclass(slots=True)
class Transaction:
    """One change. All its rows get the same date, and its events go out when it ends."""

    world: World
    now: datetime
    origin: str  # scheme and host, for the absolute URLs in payloads
    events: list[Event] = field(default_factory=list)
    rejections: list[str] = field(default_factory=list)

    def emit(self, archive: Archive, event_type: str, subscope: str | None, **fields: object) -> None:
        payload = {"action": "status-changed", "archive": archive.path, **fields}
        self.events.append(Event(archive, event_type, subscope, payload))
