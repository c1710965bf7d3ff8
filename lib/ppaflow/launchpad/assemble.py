"""Joins Launchpad's rows into a Release, keeping what only an earlier look could see."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ppaflow.api.release import Binary, Build, Release, ReleaseKey, Source
from ppaflow.base.grouping import grouped
from ppaflow.launchpad.arch_all import NOMINATED_ARCHITECTURE, likely_builder
from ppaflow.launchpad.rows import BinaryRow, BuildRow
from ppaflow.model.archive import Archive
from ppaflow.model.states import ACTIVE, BUILD_STATES, DELETED, PUBLISHED, REMOVED, SUPERSEDED, Outcome, build_outcome
from ppaflow.rules.progress import attempt_of

MAX_FAILURES = 50
GUESSED = "IndexNotReadable"
"""The obstacle in a stored record whose `installable` rests on no index."""


def with_source(key: ReleaseKey, source: Source, known: Release | None) -> Release:
    if known is None:
        return Release(key=key, source=source)
    if known.source.id != source.id:
        # Copied back, so it has to be published all over again.
        return Release(key=key, source=source, pruned=known.pruned)
    if source.status == DELETED and known.source.removed_at:
        # It was superseded before it was deleted, which Launchpad's dates may no longer show.
        source = source.but(removed_at=known.source.removed_at)
    if source.status in ACTIVE and known.obstacle and known.obstacle.reason == GUESSED:
        known = known.but(obstacle=None, builds=tuple(build.but(installable=None) for build in known.builds))
    return known.but(source=source)


def with_builds(release: Release, rows: Iterable[BuildRow], archive: Archive) -> Release:
    builds = {build.architecture: build for build in release.builds}
    for row in rows:
        build, old = row.build, builds.get(row.build.architecture)
        if old and build_outcome(old.state) is Outcome.SUCCEEDED:
            continue
        failures = old.failures if old else None
        if build_outcome(build.state) is Outcome.FAILED:
            failures = tuple(dict.fromkeys((*(failures or ()), attempt_of(build))))[-MAX_FAILURES:]
        copied = not row.archive_link.endswith(archive.path) or None
        builds[build.architecture] = build.but(failures=failures, copied=copied) if failures or copied else build
    release = release.but(builds=tuple(builds[name] for name in sorted(builds)))
    if release.dsc_read or release.binaries:
        return release
    # The API does not say whether there are such packages until they are published, so assume so.
    return release.but(arch_all_builder=likely_builder(builds))


def current(rows: Iterable[BinaryRow]) -> dict[int, list[BinaryRow]]:
    """Each build's binaries. Only the newest row of each counts: an older one may be from before a deletion."""
    newest = {(row.build, row.name, row.version, row.architecture): row for row in sorted(rows, key=lambda r: r.id)}
    return grouped(newest.values(), lambda row: row.build)


def with_binaries(release: Release, rows: Iterable[BinaryRow]) -> Release:
    by_build = current(rows)
    builds = {build.id: build for build in release.builds}
    for build_id, binaries in by_build.items():
        if build_id not in builds:
            # Copied from another series, where only its binaries tell of it.
            architecture = next((row.architecture for row in binaries if not row.for_all), NOMINATED_ARCHITECTURE)
            state = BUILD_STATES["FULLYBUILT"].title
            builds[build_id] = Build(id=build_id, architecture=architecture, state=state, copied=True)
        builds[build_id] = _with_publication(builds[build_id], binaries, release.source)
        # Binaries can go without their source: deleted alone, or taken over by those of another upload.
        if release.source.status not in REMOVED and all(row.status in REMOVED for row in binaries):
            fate = max(binaries, key=lambda row: row.id).status
            builds[build_id] = builds[build_id].but(published_at=None, installable=None, binaries_removed=fate)
        elif builds[build_id].binaries_removed and release.source.status not in REMOVED:
            builds[build_id] = builds[build_id].but(binaries_removed=None)
    # A build that came with a copy replaces one that had failed here.
    ranked = sorted(builds.values(), key=lambda build: (build.architecture, build.id in by_build))
    builder = next((builds[b].architecture for b, some in by_build.items() if any(r.for_all for r in some)), None)
    shown = {builds[b].architecture for b in by_build}
    return release.but(
        builds=tuple({build.architecture: build for build in ranked}.values()),
        binaries=_summary([row for some in by_build.values() for row in some], release.source),
        arch_all_builder=builder or _possible_builder(release, shown),
    )


def _possible_builder(release: Release, shown: set[str]) -> str | None:
    """While the architectures in `shown` have binaries, and none of those is Architecture: all."""
    builder = release.arch_all_builder
    if NOMINATED_ARCHITECTURE in shown and not release.dsc_read:
        return None
    return likely_builder({build.architecture for build in release.builds} - shown) if builder in shown else builder


def _with_publication(build: Build, rows: Sequence[BinaryRow], source: Source) -> Build:
    """A binary that another source has since taken over does not keep its build from being published."""
    if remaining := [row for row in rows if row.status not in REMOVED]:
        if any(row.status != PUBLISHED for row in remaining):
            return build
        return build.but(published_at=max(filter(None, (row.published_at for row in remaining)), default=None))
    if source.status != SUPERSEDED or build.binaries_removed or build.installable:
        return build
    # It may still be promoted. The index that listed it is gone, so Launchpad's dates stand in for that.
    dates = [row.published_at for row in rows if row.status == SUPERSEDED]
    return build.but(published_at=max(filter(None, dates)), installable=True) if dates and all(dates) else build


def _summary(rows: Iterable[BinaryRow], source: Source) -> tuple[Binary, ...]:
    """While the source is in the PPA, a binary that was deleted or taken over is no longer one of its own."""
    found: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in rows:
        if not row.unindexed and (row.status not in REMOVED or source.status in REMOVED):
            found[row.name, row.version].add("all" if row.for_all else row.architecture)
    return tuple(Binary(name=n, version=v, architectures=tuple(sorted(found[n, v]))) for n, v in sorted(found))
