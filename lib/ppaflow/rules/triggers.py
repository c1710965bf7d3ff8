"""What each trigger is like, as data."""

from enum import Enum, auto
from typing import NamedTuple

from ppaflow.api.stage import Per, Trigger
from ppaflow.model.event_types import BINARY_BUILD, BINARY_UPLOAD, SOURCE_UPLOAD


class Family(Enum):
    SUCCESS = auto()
    """A group waits for every member."""
    FAILURE = auto()
    """A group fires on its first member."""
    UPLOAD = auto()
    """One run per upload that a delivery reports."""
    RUN = auto()
    """One run per other run, or per group of failed ones."""


class Traits(NamedTuple):
    family: Family
    pers: tuple[Per, ...]
    """The first is the default."""
    event_types: tuple[str, ...] = ()


_SOURCES = (Per.RELEASE, Per.VERSION, Per.SET)
_BUILDS = (*_SOURCES, Per.ARCHITECTURE)
_ACCEPTED = (f"{SOURCE_UPLOAD}::accepted",)
_BUILT = (f"{BINARY_BUILD}::fullybuilt",)
_FAILED = tuple(f"{BINARY_BUILD}::{end}" for end in ("failedtobuild", "chrootwait", "cancelled", "failedtoupload"))

# Success triggers are in the order that a release reaches them.
TRAITS = {
    Trigger.SOURCE_ACCEPTED: Traits(Family.SUCCESS, (*_SOURCES, Per.SNAPSHOT), _ACCEPTED),
    Trigger.SOURCE_PUBLISHED: Traits(Family.SUCCESS, (*_SOURCES, Per.SNAPSHOT), _ACCEPTED),
    Trigger.BINARY_ACCEPTED: Traits(Family.SUCCESS, (Per.ARCHITECTURE,), (BINARY_UPLOAD,)),
    Trigger.BUILT: Traits(Family.SUCCESS, (*_BUILDS, Per.SNAPSHOT), _BUILT),
    Trigger.PUBLISHED: Traits(Family.SUCCESS, (*_BUILDS, Per.SNAPSHOT), _BUILT),
    Trigger.RECOVERED: Traits(Family.SUCCESS, _BUILDS, _BUILT + _FAILED),
    Trigger.BUILD_FAILED: Traits(Family.FAILURE, _BUILDS, _FAILED),
    Trigger.BUILD_BLOCKED: Traits(Family.FAILURE, _BUILDS, _ACCEPTED),
    Trigger.STALLED: Traits(Family.FAILURE, _SOURCES, _ACCEPTED),
    Trigger.REMOVED: Traits(Family.FAILURE, _SOURCES, _ACCEPTED),
    Trigger.UPLOAD_REJECTED: Traits(Family.UPLOAD, (Per.RELEASE,), (f"{SOURCE_UPLOAD}::rejected",)),
    Trigger.UPLOAD_UNAPPROVED: Traits(Family.UPLOAD, (Per.RELEASE,), (SOURCE_UPLOAD, BINARY_UPLOAD)),
    Trigger.STAGE_FAILED: Traits(Family.RUN, (*_SOURCES, Per.SNAPSHOT)),
    Trigger.APPROVAL_PENDING: Traits(Family.RUN, (Per.RELEASE,)),
}
UPLOAD_TRIGGERS = {"REJECTED": Trigger.UPLOAD_REJECTED, "UNAPPROVED": Trigger.UPLOAD_UNAPPROVED}


def fewest_event_types(triggers: set[Trigger]) -> tuple[str, ...]:
    """Launchpad refuses a type together with one of its sub-scopes."""
    types = {each for trigger in triggers for each in TRAITS[trigger].event_types}
    if {f"{SOURCE_UPLOAD}::accepted", f"{SOURCE_UPLOAD}::rejected"} <= types:
        types.add(SOURCE_UPLOAD)
    return tuple(sorted(each for each in types if "::" not in each or each.partition("::")[0] not in types))
