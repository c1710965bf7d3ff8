"""Launchpad's enums. Webhooks use a member's name, the API its value."""

from enum import IntEnum, StrEnum


class BuildState(StrEnum):
    NEEDSBUILD = "Needs building"
    BUILDING = "Currently building"
    GATHERING = "Gathering build output"
    UPLOADING = "Uploading build"
    FULLYBUILT = "Successfully built"
    FAILEDTOBUILD = "Failed to build"
    MANUALDEPWAIT = "Dependency wait"
    CHROOTWAIT = "Chroot problem"
    FAILEDTOUPLOAD = "Failed to upload"
    CANCELLING = "Cancelling build"
    CANCELLED = "Cancelled build"
    SUPERSEDED = "Build for superseded Source"


RUNNING = frozenset({BuildState.BUILDING, BuildState.GATHERING, BuildState.UPLOADING})
FAILED = frozenset(
    {BuildState.FAILEDTOBUILD, BuildState.MANUALDEPWAIT, BuildState.CHROOTWAIT, BuildState.FAILEDTOUPLOAD}
)
RETRIABLE = FAILED | {BuildState.CANCELLED, BuildState.SUPERSEDED}
CANCELLABLE = frozenset({BuildState.NEEDSBUILD, BuildState.BUILDING})
ANNOUNCED = (RETRIABLE | {BuildState.FULLYBUILT}) - {BuildState.MANUALDEPWAIT}


class UploadStatus(StrEnum):
    NEW = "New"
    UNAPPROVED = "Unapproved"
    ACCEPTED = "Accepted"
    DONE = "Done"
    REJECTED = "Rejected"


class PublishingStatus(StrEnum):
    PENDING = "Pending"
    PUBLISHED = "Published"
    SUPERSEDED = "Superseded"
    DELETED = "Deleted"
    OBSOLETE = "Obsolete"


class Files(IntEnum):
    """The API does not show this. Expired files cannot be copied, and erased ones are no longer listed."""

    KEPT = 0
    EXPIRED = 1
    ERASED = 2


class Pocket(StrEnum):
    RELEASE = "Release"
    SECURITY = "Security"
    UPDATES = "Updates"
    PROPOSED = "Proposed"
    BACKPORTS = "Backports"


class ArchiveStatus(StrEnum):
    ACTIVE = "Active"
    DELETING = "Deleting"
    DELETED = "Deleted"


class SeriesStatus(StrEnum):
    EXPERIMENTAL = "Experimental"
    DEVELOPMENT = "Active Development"
    FROZEN = "Pre-release Freeze"
    CURRENT = "Current Stable Release"
    SUPPORTED = "Supported"
    OBSOLETE = "Obsolete"
    FUTURE = "Future"
