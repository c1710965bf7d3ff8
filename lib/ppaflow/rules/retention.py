"""What may be pruned under a floor, such that no stage can repeat."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime

from ppaflow.api.release import Release, ReleaseKey, Source
from ppaflow.api.run import RunPhase, StageRun
from ppaflow.model.states import REMOVED
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.state import State

MAX_PRUNED_UPLOADS = 2000


def next_floor(state: State, now: datetime) -> datetime | None:
    """It never falls, and never passes what the sweep has stored."""
    if state.cursor is None or state.removals_cursor is None:
        return state.floor
    floor = min(now - state.retention, state.cursor, state.removals_cursor)
    return max(floor, state.floor or floor)


def is_below(source: Source, floor: datetime | None) -> bool:
    return floor is not None and source.status in REMOVED and (source.removed_at or source.created_at) <= floor


def is_prunable(run: StageRun, has_record: Collection[ReleaseKey], floor: datetime) -> bool:
    """`has_record`: the releases that could bring its trigger back, and are still recorded."""
    return run.done and not has_record and (run.status.finished_at or floor) <= floor


def keepers(
    run: StageRun, recorded: Collection[ReleaseKey], scheme: Scheme, snapshots: Iterable[StageRun] = ()
) -> list[ReleaseKey]:
    """The recorded releases that keep a run: its own, or any of its group's release.

    A member that never changes would keep every snapshot's run, so a later one among `snapshots` takes its place.
    """
    spec = run.spec
    # An alert that began with a rejection may have taken in the failures of releases.
    if spec.upload and not run.members:
        return []
    if spec.series:
        return [key for key in recorded if key == (spec.package, spec.version, spec.series)]
    members = set(run.members)
    if spec.version:
        packages = {spec.package, *(key.package for key in members)}
        near = [key for key in recorded if key.package in packages or not (spec.package or members)]
        same = (each for each in scheme.releases({*near, *members}) if not members.isdisjoint(each))
        members.update(*same, (key for key in near if scheme.base(key) == spec.version))
    elif ended := run.status.finished_at:
        later = (
            each for each in snapshots if each.spec.stage == spec.stage and (each.status.queued_at or ended) > ended
        )
        members.difference_update(
            *(each.members for each in later if each.phase in (RunPhase.SUCCEEDED, RunPhase.SHADOWED))
        )
    return [key for key in recorded if key in members]


def with_pruned_uploads(state: State, uploads: Iterable[int]) -> State:
    """Upload IDs only rise, so the lowest can be folded into one number."""
    ids = sorted({*state.pruned_uploads, *uploads})
    folded, kept = ids[:-MAX_PRUNED_UPLOADS], ids[-MAX_PRUNED_UPLOADS:]
    return state.but(pruned_uploads=tuple(kept), upload_floor=max([state.upload_floor, *folded]))


def flagged(
    new: Collection[Release],
    publications: Mapping[ReleaseKey, Collection[Source]],
    recorded: Mapping[ReleaseKey, Release],
    floor: datetime | None,
    scheme: Scheme,
) -> Iterator[Release]:
    """Of one package's releases without a record, marks those that, or whose group, were here before the floor."""
    below = {key for key, sources in publications.items() if any(is_below(source, floor) for source in sources)}
    in_pruned_group: set[ReleaseKey] = set()
    for same in scheme.releases({*(each.key for each in new), *below, *recorded}):
        kin = [recorded[key] for key in same if key in recorded]
        if any(each.pruned for each in kin) if kin else not below.isdisjoint(same):
            in_pruned_group.update(same)
    for release in new:
        if release.key in below or is_below(release.source, floor):
            yield release.but(pruned="Release")
        elif release.key in in_pruned_group:
            yield release.but(pruned="Group")
