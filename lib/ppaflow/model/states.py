"""Launchpad's states and how they follow each other, as data. Webhooks use the name, the API the title."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple


class Outcome(Enum):
    PENDING = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    BLOCKED = auto()
    ABANDONED = auto()
    UNKNOWN = auto()


class State(NamedTuple):
    title: str
    outcome: Outcome
    next: tuple[str, ...] = ()
    announced: bool = False


_RETRY = ("NEEDSBUILD",)
_ENDS = ("FAILEDTOBUILD", "MANUALDEPWAIT", "CHROOTWAIT", "SUPERSEDED")
BUILD_STATES = {
    "NEEDSBUILD": State("Needs building", Outcome.PENDING, ("BUILDING", "CANCELLED", "SUPERSEDED", "FAILEDTOBUILD")),
    "BUILDING": State("Currently building", Outcome.PENDING, ("GATHERING", "CANCELLING", "NEEDSBUILD", *_ENDS)),
    "GATHERING": State("Gathering build output", Outcome.PENDING, ("UPLOADING",)),
    "UPLOADING": State("Uploading build", Outcome.PENDING, ("FULLYBUILT", "FAILEDTOUPLOAD", "SUPERSEDED")),
    "CANCELLING": State("Cancelling build", Outcome.PENDING, ("CANCELLED",)),
    "FULLYBUILT": State("Successfully built", Outcome.SUCCEEDED, announced=True),
    "FAILEDTOBUILD": State("Failed to build", Outcome.FAILED, _RETRY, announced=True),
    "CHROOTWAIT": State("Chroot problem", Outcome.FAILED, _RETRY, announced=True),
    "FAILEDTOUPLOAD": State("Failed to upload", Outcome.FAILED, _RETRY, announced=True),
    "CANCELLED": State("Cancelled build", Outcome.FAILED, _RETRY, announced=True),
    "MANUALDEPWAIT": State("Dependency wait", Outcome.BLOCKED, _RETRY),
    "SUPERSEDED": State("Build for superseded Source", Outcome.ABANDONED, _RETRY, announced=True),
}
UPLOAD_STATES = {
    "NEW": State("New", Outcome.PENDING, ("UNAPPROVED", "ACCEPTED", "REJECTED")),
    "UNAPPROVED": State("Unapproved", Outcome.BLOCKED, ("ACCEPTED", "REJECTED"), announced=True),
    "ACCEPTED": State("Accepted", Outcome.SUCCEEDED, ("DONE",), announced=True),
    "DONE": State("Done", Outcome.SUCCEEDED),
    "REJECTED": State("Rejected", Outcome.FAILED, announced=True),
}

PENDING = "Pending"
PUBLISHED = "Published"
SUPERSEDED = "Superseded"
DELETED = "Deleted"
ACTIVE = frozenset({PENDING, PUBLISHED})
REMOVED = frozenset({SUPERSEDED, DELETED, "Obsolete"})

BUILD_NAMES = {state.title: name for name, state in BUILD_STATES.items()}
_OUTCOMES = {state.title: state.outcome for state in BUILD_STATES.values()}


def build_outcome(title: str) -> Outcome:
    return _OUTCOMES.get(title, Outcome.UNKNOWN)


def name_of(states: Mapping[str, State], spelling: str) -> str | None:
    """The name of a state given by name, by title, or as Launchpad's manual spells it."""
    squeezed = spelling.replace(" ", "").upper()
    return next((name for name, state in states.items() if squeezed == name or spelling == state.title), None)


def can_follow(states: Mapping[str, State], earlier: str, later: str) -> bool:
    reached = [earlier]
    for name in reached:
        reached.extend(set(states[name].next) - set(reached))
    return later in reached
