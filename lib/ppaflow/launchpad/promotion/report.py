"""A promotion's copies, in words."""

from collections.abc import Sequence

from ppaflow.api.copy import Copy, is_begun
from ppaflow.base.text import listing


def slowest(copies: Sequence[Copy]) -> Copy | None:
    """The unfinished copy that best explains the wait: the others may only be waiting for it."""
    waiting = (copy for copy in copies if not copy.is_finished)
    return min(waiting, key=lambda copy: (not copy.is_unconfirmed, copy.state == "Arrived"), default=None)


def label(state: str) -> str:
    """Only the index was looked at."""
    return "Published" if state == "Installable" else state


def undo(copies: Sequence[Copy]) -> str:
    """For those that it has brought there, or that Launchpad has queued. Empty if there is none."""
    sent = [copy for copy in copies if copy.requested_at and copy.state in ("Accepted", "Arrived", "Installable")]
    versions = " ".join(f"{copy.package}={copy.version}/{copy.to_series}" for copy in sent if not copy.is_new)
    new = listing(str(copy.landing) for copy in sent if copy.is_new)
    steps = [f"delete {new} on the PPA's page"] if new else []
    steps += [f"run: ppaflow rollback {sent[0].archive} {versions}"] if versions else []
    return f"To undo it, {', and '.join(steps)}{'' if versions else '.'}" if steps else ""


def skips(copies: Sequence[Copy]) -> str:
    return " ".join(dict.fromkeys(f"Skipped: {copy.message}" for copy in copies if copy.state == "Skipped"))


def account(copies: Sequence[Copy]) -> str:
    """What a promotion that stops here leaves in its destination."""
    if not is_begun(copies):
        return "Nothing was copied."
    headings = {
        "Installable": f"Published in {copies[0].archive}",
        "Arrived": "There, but not published yet",
        "Requested": "Requested, but not there",
        "Planned": "Not sent",
    }
    found: dict[str, list[str]] = {state: [] for state in headings}
    for copy in copies:
        is_sent = copy.is_unconfirmed or (copy.state == "Planned" and copy.requested_at)
        found.get("Requested" if is_sent else copy.state, []).append(str(copy.landing))
    return " ".join(f"{headings[state]}: {listing(some)}." for state, some in found.items() if some)
