"""A PPA, with the indexes that keep a large one quick."""

from __future__ import annotations

from bisect import insort
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .packages import BinaryPublication, Build, Publication, Release, Source, Upload
from .series import Series
from .signing import Key, key_of
from .states import ArchiveStatus, PublishingStatus, SeriesStatus
from .subscriptions import OWNER, SUBSCRIBER, Subscription

if TYPE_CHECKING:
    from .copies import Copy
    from .hooks import Webhook

Row = TypeVar("Row", bound=Publication)
Answer = TypeVar("Answer")
REMEMBERED_ANSWERS = 64


def archive_path(owner: str, name: str) -> str:
    return f"/~{owner}/+archive/ubuntu/{name}"


class Publications(Generic[Row]):
    """An archive's source rows, or its binary rows."""

    def __init__(self) -> None:
        self.by_id: dict[int, Row] = {}
        self.by_date: list[Row] = []
        self.by_name: dict[str, list[Row]] = {}
        self.active: dict[tuple[str, ...], list[Row]] = {}  # by slot, lowest version first
        self.pending: list[Row] = []
        self.contested: set[tuple[str, ...]] = set()  # slots that the publisher has yet to look at
        self.unscheduled: list[Row] = []  # inactive, and not yet given a date for deletion

    def add(self, row: Row) -> None:
        self.by_id[row.id] = row
        insort(self.by_date, row, key=lambda other: other.date_created)
        self.by_name.setdefault(row.name, []).append(row)
        insort(self.active.setdefault(row.slot, []), row, key=lambda other: other.version_key)
        self.pending.append(row)

    def retire(self, row: Row, status: PublishingStatus, now: datetime) -> None:
        if row.active:
            self.active[row.slot].remove(row)
            self.unscheduled.append(row)
        row.status, row.date_superseded = status, now
        row.archive.stale_series.add(row.series)


@dataclass(eq=False, frozen=True)
class Suite:
    """What one publisher run wrote to the apt repository for one series."""

    series: Series
    rows: list[BinaryPublication]
    date: datetime
    modified: datetime
    files: dict[str, bytes] = field(default_factory=dict)  # rendered when first asked for


@dataclass(frozen=True, slots=True)
class Dependency:
    """What a PPA declares that it builds against: another PPA, or with None more of Ubuntu than usual."""

    archive: Archive
    on: Archive | None
    id: int
    date_created: datetime

    @property
    def path(self) -> str:
        return f"{self.archive.path}/+dependency/{self.id}"


@dataclass(eq=False)
class Archive:
    owner: str
    name: str
    private: bool = False
    private_owner: bool = False
    publish: bool = True
    enabled: bool = True
    signing_key: bool = True
    permit_obsolete_series_uploads: bool = False
    status: ArchiveStatus = ArchiveStatus.ACTIVE
    index_fault: str | None = None
    processors: list[str] | None = None  # None: whatever an upload names
    dependencies: list[Dependency] = field(default_factory=list)
    subscriptions: dict[str, Subscription] = field(default_factory=dict)
    file_checksums: dict[str, str] = field(default_factory=dict)
    sources: Publications[Source] = field(default_factory=Publications)
    binaries: Publications[BinaryPublication] = field(default_factory=Publications)
    versions: dict[tuple[str, str], list[Source]] = field(default_factory=dict)
    builds: dict[int, Build] = field(default_factory=dict)
    uploads: list[Upload] = field(default_factory=list)
    accepted_uploads: list[Upload] = field(default_factory=list)
    webhooks: dict[int, Webhook] = field(default_factory=dict)
    queued_copies: list[Copy] = field(default_factory=list)
    refused_copies: list[str] = field(default_factory=list)
    stale_series: set[Series] = field(default_factory=set)
    suites: dict[str, deque[Suite]] = field(default_factory=dict)  # newest first
    _answers: dict[Hashable, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.set_subscribed(True)

    @property
    def path(self) -> str:
        return archive_path(self.owner, self.name)

    @property
    def shorthand(self) -> str:
        return f"ppa:{self.owner}/{self.name}"

    @property
    def displayname(self) -> str:
        return ("PPA" if self.name == "ppa" else f"PPA named {self.name}") + f" for {self.owner.title()}"

    @property
    def key(self) -> Key:
        """All the PPAs of one owner share it."""
        return key_of(f"Launchpad PPA for {self.owner.title()}")

    @property
    def open(self) -> bool:
        """Deleting a PPA also disables it."""
        return self.enabled and self.status is ArchiveStatus.ACTIVE

    def subscribe(self, person: str) -> Subscription:
        return self.subscriptions.setdefault(person, Subscription(self.path, person))

    def set_subscribed(self, subscribed: bool) -> None:
        """Give the owner and the subscriber their subscriptions, or end everyone's."""
        if subscribed:
            self.subscribe(OWNER)
            self.subscribe(SUBSCRIBER)
        else:
            self.subscriptions.clear()

    def conflicting_file(self, release: Release) -> str | None:
        """A file's name stands for the same contents for as long as the archive exists."""
        files = release.uploaded_files.items()
        return next((name for name, file in files if self.file_checksums.get(name, file.sha256) != file.sha256), None)

    def closed_to(self, series: Series) -> bool:
        return series.status is SeriesStatus.OBSOLETE and not self.permit_obsolete_series_uploads

    def newest_active(self, name: str, series: Series) -> Source | None:
        rows = self.sources.active.get((series.name, name))
        return rows[-1] if rows else None

    def find_source(self, name: str, version: str, series: Series | None = None) -> Source | None:
        """The latest row for a version, whatever its status."""
        return next((s for s in reversed(self.versions.get((name, version), [])) if series in (None, s.series)), None)

    def remember(self, question: Hashable, work_out: Callable[[], Answer]) -> Answer:
        """Keep an answer until the archive changes, so that paging does not sort again for each page."""
        if question not in self._answers:
            if len(self._answers) >= REMEMBERED_ANSWERS:
                del self._answers[next(iter(self._answers))]
            self._answers[question] = work_out()
        answer: Answer = self._answers[question]
        return answer

    def changed(self) -> None:
        self._answers.clear()
