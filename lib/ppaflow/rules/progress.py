"""How far one release is: built, published, removed. The same answers serve triggers, conditions and `wait`."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from ppaflow.api.base import Condition, condition
from ppaflow.api.reasons import Reason
from ppaflow.api.release import Build, Release, ReleaseKey, ReleasePhase
from ppaflow.base.text import listing
from ppaflow.model.states import ACTIVE, PENDING, PUBLISHED, REMOVED, SUPERSEDED, Outcome, build_outcome
from ppaflow.model.versions import compare
from ppaflow.rules.facts import Verdict, not_yet
from ppaflow.rules.match import is_literal
from ppaflow.rules.pipeline import Selector

PUBLISHER_OVERDUE = timedelta(hours=3)
"""It usually comes within the hour. After three, something is wrong and haste is waste."""
_COMMONEST = ("amd64", "arm64", "armhf", "ppc64el", "s390x", "riscv64", "i386", "amd64v3")
_NOT_BUILT = (
    (Outcome.FAILED, "BuildFailed"),
    (Outcome.BLOCKED, "DependencyWait"),
    (Outcome.UNKNOWN, Reason.UNKNOWN_STATUS),
    (Outcome.ABANDONED, "BuildSuperseded"),
    (Outcome.PENDING, "Building"),
)


def required_builds(release: Release, selector: Selector) -> list[Build]:
    key, builder = release.key, release.arch_all_builder
    return [
        each for each in release.builds if each.architecture == builder or selector.requires(key, each.architecture)
    ]


def served_architecture(key: ReleaseKey, selector: Selector, built_on: str) -> str:
    """One that the selector allows: the single build of Architecture: all packages serves every architecture."""
    named = (each for scope in selector.scopes for match in scope for each in match.architectures if is_literal(each))
    return next((each for each in (built_on, *_COMMONEST, *named) if selector.requires(key, each)), built_on)


def having(outcome: Outcome, builds: Iterable[Build]) -> list[Build]:
    return [build for build in builds if build_outcome(build.state) is outcome]


def describe(builds: Iterable[Build]) -> str:
    return listing(
        f"{build.architecture}: {build.state}" + (f" on {build.dependencies}" if build.dependencies else "")
        for build in builds
    )


def attempt_of(build: Build) -> str:
    """Launchpad counts no attempts, but each has its own start."""
    return build.started_at.strftime("%Y-%m-%dT%H:%M:%S.%fZ") if build.started_at else "never-started"


def dated_by(release: Release, *times: datetime | None) -> datetime:
    """The latest of `times`, and never before acceptance: copied builds keep their old dates."""
    return max([release.source.created_at, *filter(None, times)])


def inactive(release: Release, superseded_ok: bool = False) -> Verdict | None:
    status = release.source.status
    if status in ACTIVE or (superseded_ok and status == SUPERSEDED):
        return None
    if status in REMOVED:
        return Verdict(None, status, f"{release.key} is {status.lower()} in the PPA.", gone=True)
    return not_yet(Reason.UNKNOWN_STATUS, f"Launchpad gives {release.key} the unknown status {status}.")


def built(release: Release, builds: Sequence[Build]) -> Verdict:
    if unbuilt := _unbuilt(release, builds):
        return unbuilt
    time = dated_by(release, *(build.built_at for build in builds))
    return Verdict(time, "Built", f"Built for {listing(build.architecture for build in builds)}.")


def _unbuilt(release: Release, builds: Sequence[Build]) -> Verdict | None:
    if not builds:
        return not_yet("NoBuilds", "It has no builds that match." if release.builds else "It has no builds.")
    outcomes = [build_outcome(build.state) for build in builds]
    for outcome, reason in _NOT_BUILT:
        if outcome in outcomes:
            return not_yet(reason, f"{describe(having(outcome, builds))}.")
    return None


def source_published(release: Release) -> Verdict:
    source = release.source
    if source.status == PUBLISHED or (source.status == SUPERSEDED and source.published_at):
        return Verdict(dated_by(release, source.published_at), "SourcePublished", "The source is published.")
    return _held_up(release, "AwaitingPublisher", "Launchpad has not published the source yet.")


def binaries_gone(builds: Sequence[Build]) -> Verdict | None:
    gone = [build for build in builds if build.binaries_removed]
    if not gone:
        return None
    fate = gone[0].binaries_removed
    cause = "were taken over by another upload" if fate == SUPERSEDED else "have been deleted"
    message = f"Its binaries for {listing(build.architecture for build in gone)} {cause}, so apt cannot install them."
    return Verdict(None, "BinariesSuperseded" if fate == SUPERSEDED else "BinariesDeleted", message, gone=True)


def published(release: Release, builds: Sequence[Build]) -> Verdict:
    if unready := binaries_gone(builds) or _unbuilt(release, builds):
        return unready
    if not (source := source_published(release)).holds:
        return source
    if late := [build.architecture for build in builds if not build.published_at]:
        return _held_up(release, "AwaitingPublisher", f"Launchpad has not published {listing(late)} yet.")
    if late := [build.architecture for build in builds if not build.installable]:
        return _held_up(release, "AwaitingIndex", f"The apt index does not list {listing(late)} yet.")
    time = dated_by(release, release.source.published_at, *(build.published_at for build in builds))
    if release.binaries and all(binary.architectures == ("all",) for binary in release.binaries):
        return Verdict(time, "Installable", "The apt index lists its packages, which serve every architecture.")
    return Verdict(time, "Installable", f"The apt index lists {listing(build.architecture for build in builds)}.")


def _held_up(release: Release, reason: str, message: str) -> Verdict:
    return not_yet(release.obstacle.reason, release.obstacle.message) if release.obstacle else not_yet(reason, message)


def phase(release: Release, selector: Selector) -> ReleasePhase:
    builds = required_builds(release, selector)
    if release.source.status in REMOVED or binaries_gone(builds):
        return ReleasePhase.REMOVED
    if having(Outcome.FAILED, builds):
        return ReleasePhase.FAILED
    if having(Outcome.BLOCKED, builds):
        return ReleasePhase.BLOCKED
    if not built(release, builds).holds:
        return ReleasePhase.BUILDING
    return ReleasePhase.PUBLISHED if published(release, builds).holds else ReleasePhase.PUBLISHING


def conditions(release: Release, selector: Selector) -> list[Condition]:
    builds = required_builds(release, selector)
    verdicts = {"Built": built(release, builds), "Published": inactive(release) or published(release, builds)}
    return [condition(name, each.holds, each.reason, each.message) for name, each in verdicts.items()]


def awaits_publication(release: Release, superseded_too: bool = False) -> bool:
    succeeded = having(Outcome.SUCCEEDED, release.builds)
    awaited = (build for build in succeeded if not build.installable and not build.binaries_removed)
    return not inactive(release, superseded_too) and any(awaited)


def successors(release: Release, siblings: Iterable[Release]) -> list[Release]:
    """The active, higher versions in its series."""
    return [
        other
        for other in siblings
        if other.key.series == release.key.series
        and other.source.status in ACTIVE
        and compare(other.key.version, release.key.version) > 0
    ]


def _is_building(release: Release) -> bool:
    return any(build_outcome(build.state) in (Outcome.PENDING, Outcome.UNKNOWN) for build in release.builds)


def awaits_only_index(release: Release) -> bool:
    """Whether its next step will change the PPA's InRelease, so that nothing else need be watched."""
    return awaits_publication(release) and not release.obstacle and not _is_building(release)


def quiet_for(release: Release, now: datetime) -> timedelta:
    return now - dated_by(release, release.source.published_at, *(build.built_at for build in release.builds))


def publisher_wait(release: Release, now: datetime) -> timedelta:
    """How soon to ask the API again about the publisher, if the index cannot tell."""
    quiet = quiet_for(release, now)
    return timedelta(seconds=min(max(quiet.total_seconds() / 4, 3), 20) if quiet < PUBLISHER_OVERDUE else 120)


def poll_interval(release: Release, siblings: Iterable[Release], now: datetime) -> timedelta | None:
    """How soon to look again, as Launchpad announces none of this. None: only a retry, copy or removal changes it."""
    if release.source.status in REMOVED:
        return None
    if awaits_publication(release):
        return publisher_wait(release, now)
    quiet = quiet_for(release, now).total_seconds()
    moving = (
        release.source.status == PENDING
        or release.source.status not in ACTIVE
        or _is_building(release)
        or (not release.builds and quiet < 3600)
        or any(other.source.status == PUBLISHED for other in successors(release, siblings))
    )
    return timedelta(seconds=min(max(quiet / 4, 20), 120)) if moving else None
