"""One copy of a promotion, as its run stores it."""

from datetime import datetime
from typing import Literal

from ppaflow.api.release import Member


class Copy(Member):
    archive: str
    """The PPA to copy to."""
    to_series: str
    """The series to copy to."""
    state: Literal["Planned", "Requested", "Accepted", "Arrived", "Installable", "Skipped"] = "Planned"
    """Requested: the request may have been sent. Accepted: Launchpad took it. Arrived: the destination shows it."""
    requested_at: datetime | None = None
    """When it was last requested."""
    message: str | None = None
    """What it waits for, or why it was skipped."""
