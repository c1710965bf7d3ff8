"""Packages, their builds and their publications."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING
from urllib.parse import quote

from .series import Series
from .states import BuildState, Files, PublishingStatus, UploadStatus
from .versions import VersionKey, without_epoch

if TYPE_CHECKING:
    from .archive import Archive


def in_url(file_name: str) -> str:
    return quote(file_name, safe="+")


@dataclass(frozen=True, slots=True)
class Binary:
    """A package that a source builds."""

    name: str
    version: str
    independent: bool = False
    debug: bool = False
    control: tuple[tuple[str, str], ...] = ()  # further fields of its stanza
    files: tuple[tuple[str, str], ...] = ()  # path and text
    scripts: tuple[tuple[str, str], ...] = ()  # name and text


@dataclass(frozen=True, slots=True)
class SourceFile:
    sha256: str
    size: int
    content: bytes | None = None


@dataclass(eq=False, slots=True)
class Release:
    """What was uploaded. Copies share it, and with it its builds."""

    name: str
    version: str
    architectures: tuple[str, ...]  # or "any" or "all" alone
    binaries: tuple[Binary, ...]
    uploaded_files: dict[str, SourceFile] = field(default_factory=dict)
    all_built_on: str | None = None
    builds: list[Build] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)

    @property
    def file_stem(self) -> str:
        return f"{self.name}_{without_epoch(self.version)}"

    @property
    def public(self) -> bool:
        return any(not source.archive.private for source in self.sources)

    def binaries_in(self, archive: Archive, series: Series) -> list[BinaryPublication]:
        return [row for build in self.builds for row in build.rows if row.archive is archive and row.series is series]


@dataclass(eq=False, slots=True)
class Build:
    id: int
    archive: Archive
    series: Series
    release: Release
    architecture: str
    builds_independent: bool
    date_created: datetime
    state: BuildState = BuildState.NEEDSBUILD
    raw_state: str | None = None
    date_first_dispatched: datetime | None = None
    date_started: datetime | None = None
    date_built: datetime | None = None
    log: str | None = None
    log_state: str = "BUILDING"  # the state that the build was in when its log was stored
    dependencies: str | None = None
    rows: list[BinaryPublication] = field(default_factory=list)

    @property
    def path(self) -> str:
        return f"{self.archive.path}/+build/{self.id}"

    @property
    def shown_state(self) -> str:
        return self.raw_state or self.state.value

    @property
    def output(self) -> list[Binary]:
        return [binary for binary in self.release.binaries if self.builds_independent or not binary.independent]

    @property
    def latest_source(self) -> Source:
        return next(s for s in reversed(self.release.sources) if s.archive is self.archive and s.series is self.series)

    @property
    def log_path(self) -> str | None:
        name = f"buildlog_ubuntu-{self.series.name}-{self.architecture}.{self.release.name}_{self.release.version}"
        return None if self.log is None else self.file_path(f"{name}_{self.log_state}.txt.gz")

    def file_path(self, name: str) -> str:
        return f"{self.path}/+files/{in_url(name)}"


@dataclass(eq=False, slots=True)
class Upload:
    id: int
    archive: Archive
    series: Series
    release: Release
    status: UploadStatus
    date_created: datetime
    build: Build | None = None

    @property
    def path(self) -> str:
        return f"{self.series.path}/+upload/{self.id}"


@dataclass(eq=False, slots=True, kw_only=True)
class Publication:
    id: int
    archive: Archive
    series: Series
    release: Release
    name: str
    version: str
    version_key: VersionKey
    date_created: datetime
    copied_from: Archive | None = None
    status: PublishingStatus = PublishingStatus.PENDING
    raw_status: str | None = None
    date_published: datetime | None = None
    date_superseded: datetime | None = None
    date_made_pending: datetime | None = None
    scheduled_deletion_date: datetime | None = None
    date_removed: datetime | None = None
    files: Files = Files.KEPT
    removal_comment: str | None = None

    @property
    def active(self) -> bool:
        return self.status in (PublishingStatus.PENDING, PublishingStatus.PUBLISHED)

    @property
    def in_pool(self) -> bool:
        return bool(self.date_published) and not self.date_removed

    @property
    def shown_status(self) -> str:
        return self.raw_status or self.status.value

    @property
    def slot(self) -> tuple[str, ...]:
        """The place that this row competes for: the publisher leaves one version in each."""
        return self.series.name, self.name


@dataclass(eq=False, slots=True, kw_only=True)
class Source(Publication):
    upload: Upload | None = None

    @property
    def path(self) -> str:
        return f"{self.archive.path}/+sourcepub/{self.id}"

    @property
    def builds(self) -> list[Build]:
        """Builds of this series that were made here or whose binaries were copied here."""
        found = [
            build
            for build in self.release.builds
            if build.series is self.series
            and (build.archive is self.archive or any(row.archive is self.archive for row in build.rows))
        ]
        return sorted(found, key=lambda build: build.architecture)

    @property
    def binaries(self) -> list[BinaryPublication]:
        return self.release.binaries_in(self.archive, self.series)

    def file_path(self, name: str) -> str:
        return f"{self.archive.path}/+sourcefiles/{self.name}/{self.version}/{in_url(name)}"


@dataclass(eq=False, slots=True, kw_only=True)
class BinaryPublication(Publication):
    build: Build
    binary: Binary
    architecture: str

    @property
    def path(self) -> str:
        return f"{self.archive.path}/+binarypub/{self.id}"

    @property
    def slot(self) -> tuple[str, ...]:
        return self.series.name, self.name, self.architecture

    @property
    def package_architecture(self) -> str:
        return "all" if self.binary.independent else self.architecture

    @property
    def file_name(self) -> str:
        extension = "ddeb" if self.binary.debug else "deb"
        return f"{self.name}_{without_epoch(self.version)}_{self.package_architecture}.{extension}"
