"""PackageRelease: what Launchpad shows of one version of a package in one series."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from ppaflow.api.base import GROUP, VERSION, Column, Condition, Kind, Model, Resource, condition_path, rules
from ppaflow.api.caching import Caching
from ppaflow.base.names import object_name


class ReleaseKey(NamedTuple):
    package: str
    version: str
    series: str

    def __str__(self) -> str:
        return f"{self.package} {self.version} in {self.series}"

    def object_name(self, subscription: str, archive: str) -> str:
        return object_name(f"{self.package[:24]}-{self.version[:18]}-{self.series}", subscription, archive, *self)


class Member(Caching):
    package: str
    """The source package."""
    version: str
    """The Debian version."""
    series: str
    """The Ubuntu series."""

    @cached_property
    def key(self) -> ReleaseKey:
        return ReleaseKey(self.package, self.version, self.series)

    @staticmethod
    def each(keys: Iterable[ReleaseKey]) -> "tuple[Member, ...]":
        return tuple(Member(package=package, version=version, series=series) for package, version, series in keys)


class ReleasePhase(StrEnum):
    REMOVED = "Removed"
    FAILED = "Failed"
    BLOCKED = "Blocked"
    BUILDING = "Building"
    PUBLISHING = "Publishing"
    PUBLISHED = "Published"


class Source(Model):
    id: int
    """Launchpad's ID of the source publication."""
    status: str
    """Pending, Published, Superseded, Deleted or Obsolete."""
    created_at: datetime
    """When it was accepted."""
    published_at: datetime | None = None
    """When Launchpad marked it Published."""
    removed_at: datetime | None = None
    """When it was superseded or deleted."""
    upload: int | None = None
    """Launchpad's ID of the upload. A copy has none."""


class Build(Model):
    id: int
    """Launchpad's ID of the build."""
    architecture: str
    """Such as amd64."""
    state: str
    """The state, as Launchpad's API spells it."""
    started_at: datetime | None = None
    """When this attempt started."""
    built_at: datetime | None = None
    """When this attempt ended."""
    url: str | None = None
    """The build's page."""
    log_url: str | None = None
    """The build log, if there is one."""
    dependencies: str | None = None
    """What a build in dependency wait is missing."""
    can_retry: bool | None = None
    """Whether Launchpad would retry it."""
    copied: bool | None = None
    """It was built for another archive or series, and its binaries were copied."""
    failures: tuple[str, ...] | None = None
    """The attempts that were seen to fail."""
    published_at: datetime | None = None
    """When Launchpad marked the last of its binaries Published."""
    installable: bool | None = None
    """The apt index lists its binaries."""
    binaries_removed: str | None = None
    """Superseded or Deleted, if all its binaries have left the PPA although their source has not."""


class Binary(Model):
    name: str
    """The binary package."""
    version: str
    """Its version, which may differ from the source's."""
    architectures: tuple[str, ...]
    """The architectures it was built for, or all."""


class Obstacle(Model):
    reason: str
    """As one stable word."""
    message: str
    """For people."""


class ReleaseFacts(Model):
    source: Source
    """The newest source publication."""
    builds: tuple[Build, ...] = ()
    """The builds, one per architecture."""
    binaries: tuple[Binary, ...] = ()
    """The binary packages, without debug symbols."""
    arch_all_builder: str | None = None
    """The architecture whose build makes, or may make, the Architecture: all packages."""
    dsc_read: bool | None = None
    """The source's .dsc was read to settle archAllBuilder."""
    obstacle: Obstacle | None = None
    """What is known to keep it from being, or from being confirmed as, published."""
    private_url: str | None = None
    """A private PPA's apt address, without a name or a password."""
    pruned: Literal["Release", "Group"] | None = None
    """This release, or another of its base version, was here before and its runs may have been pruned."""


class Release(ReleaseFacts):
    """The facts with their key: what the rules work on, with or without a cluster."""

    key: ReleaseKey


class ReleaseSpec(Model):
    subscription: str
    """The subscription that follows it."""
    archive: str
    """The PPA."""
    package: str
    """The source package."""
    version: str
    """The Debian version."""
    series: str
    """The Ubuntu series."""


class ReleaseStatus(ReleaseFacts):
    phase: ReleasePhase
    """The first that applies of Removed, Failed, Blocked, Building, Publishing and Published."""
    conditions: tuple[Condition, ...] = ()
    """Built and Published."""


class PackageRelease(Kind):
    """What Launchpad shows of one version of a package in one series."""

    resource: ClassVar = Resource(GROUP, VERSION, "packagereleases", "PackageRelease")
    short_names: ClassVar = ("prel",)
    columns: ClassVar = (
        Column("Archive", ".spec.archive"),
        Column("Package", ".spec.package"),
        Column("Version", ".spec.version"),
        Column("Series", ".spec.series"),
        Column("Phase", ".status.phase"),
        Column("Reason", condition_path("Published", "reason")),
        Column("Subscription", ".spec.subscription", wide=True),
        Column("Message", condition_path("Published", "message"), wide=True),
    )
    selectable: ClassVar = (".spec.subscription", ".spec.package", ".spec.version", ".spec.series", ".status.phase")

    spec: ReleaseSpec = Field(json_schema_extra=rules(("self == oldSelf", "a release's identity cannot be changed")))
    """Which release. Immutable."""
    status: ReleaseStatus
    """What Launchpad showed last."""

    @property
    def key(self) -> ReleaseKey:
        return ReleaseKey(self.spec.package, self.spec.version, self.spec.series)

    @property
    def release(self) -> Release:
        return Release(key=self.key, **{name: getattr(self.status, name) for name in ReleaseFacts.model_fields})
