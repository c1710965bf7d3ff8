"""One copy of a promotion, as its run stores it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from ppaflow.api.release import Member, ReleaseKey

DELETED_NOTE = "so it is copied there again only if somebody asks."


class Copy(Member):
    archive: str
    """The PPA to copy to."""
    origin: str | None = None
    """The PPA to copy from, unless it is the subscription's."""
    to_series: str
    """The series to copy to."""
    state: Literal["Planned", "Requested", "Accepted", "Arrived", "Installable", "Skipped"] = "Planned"
    """Requested: the request may have been sent. Accepted: Launchpad took it. Arrived: the destination shows it.
    Installable: its index lists it."""
    architectures: tuple[str, ...] | None = None
    """What has to arrive: each architecture that the origin had binaries for, and all for Architecture: all."""
    is_new: bool | None = None
    """The destination had no version of the package in that series, so there is none to roll back to."""
    via: str | None = None
    """The destination's own series that it was copied onward from, if Launchpad would refuse it from the origin."""
    requested_at: datetime | None = None
    """When it was last requested."""
    deadline: datetime | None = None
    """When it fails the run unless it is published. A copy that waits for its turn has none."""
    message: str | None = None
    """What it waits for, or why it was skipped."""

    @property
    def landing(self) -> ReleaseKey:
        """The release that it makes in the destination."""
        return ReleaseKey(self.package, self.version, self.to_series)

    @property
    def is_unconfirmed(self) -> bool:
        """It was requested, and the destination does not show it yet."""
        return self.state in ("Requested", "Accepted")

    @property
    def was_deleted(self) -> bool:
        """It is skipped, since a person had deleted it from the destination."""
        return DELETED_NOTE in (self.message or "")

    @property
    def is_finished(self) -> bool:
        return self.state in ("Installable", "Skipped")


def is_begun(copies: Iterable[Copy]) -> bool:
    """Whether any request may have gone out."""
    return any(copy.requested_at for copy in copies)
