"""PackageUploadEvent: the journal of deliveries."""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar

from pydantic import Field

from ppaflow.api.base import GROUP, VERSION, Column, Kind, Model, Resource, rules


class EventKind(StrEnum):
    SOURCE = "source"
    BINARY = "binary"
    BUILD = "build"
    PING = "ping"


class EventPhase(StrEnum):
    RECEIVED = "Received"
    PROCESSED = "Processed"
    IGNORED = "Ignored"
    UNCONFIRMED = "Unconfirmed"


class EventSpec(Model):
    subscription: str
    """The subscription that it was sent to."""
    delivery_id: str = Field(alias="deliveryID")
    """X-Launchpad-Delivery."""
    event_type: str
    """X-Launchpad-Event-Type."""
    schema_version: str
    """The version of the payload's format."""
    received_at: datetime
    """When it arrived; for one recovered from Launchpad's records, when Launchpad made it."""
    body_digest: str
    """sha256:<hex> of the body."""
    event: EventKind | None = None
    """The event type in one word."""
    archive: str | None = None
    """The payload's archive."""
    action: str | None = None
    """The payload's action."""
    status: str | None = None
    """The status that the payload reported."""
    package_name: str | None = None
    """The payload's source package name."""
    package_version: str | None = None
    """The payload's version."""
    package_upload: str | None = Field(None, pattern=r"^/[^/]+/[^/]+/[+]upload/[0-9]+$")
    """The payload's upload path."""
    build: str | None = Field(None, pattern=r"/[+]build/[0-9]+$")
    """The payload's build path."""
    buildlog: str | None = None
    """The payload's log URL. It is never fetched."""
    recovered: bool | None = None
    """It never arrived, and was read from Launchpad's record of deliveries."""


class EventStatus(Model):
    phase: EventPhase = EventPhase.RECEIVED
    """Received, then Processed, Ignored, or Unconfirmed where Launchpad has no such thing."""
    reason: str | None = None
    """Why, as one stable word."""
    message: str | None = None
    """Why, for people."""
    observed: str | None = None
    """The state that Launchpad showed."""
    package: str | None = None
    """The source package that it is about."""
    version: str | None = None
    """The version that it is about."""
    series: str | None = None
    """The series that it is about."""
    architecture: str | None = None
    """The architecture that it is about."""
    release: str | None = None
    """The name of the PackageRelease."""
    runs: tuple[str, ...] | None = None
    """The names of that release's StageRuns at the time."""


class PackageUploadEvent(Kind):
    """One webhook delivery, and what Launchpad showed when it was checked."""

    resource: ClassVar = Resource(GROUP, VERSION, "packageuploadevents", "PackageUploadEvent")
    short_names: ClassVar = ("pue",)
    columns: ClassVar = (
        Column("Event", ".spec.event"),
        Column("Package", ".status.package"),
        Column("Version", ".status.version"),
        Column("Reported", ".spec.status"),
        Column("Launchpad", ".status.observed"),
        Column("Phase", ".status.phase"),
        Column("Subscription", ".spec.subscription", wide=True),
        Column("Series", ".status.series", wide=True),
        Column("Arch", ".status.architecture", wide=True),
        Column("Reason", ".status.reason", wide=True),
        Column("Message", ".status.message", wide=True),
    )
    selectable: ClassVar = (".spec.subscription", ".status.package", ".status.version", ".status.phase")

    spec: EventSpec = Field(json_schema_extra=rules(("self == oldSelf", "a delivery cannot be changed")))
    """The delivery. Immutable."""
    status: EventStatus = EventStatus()
    """What came of it."""
