"""Launchpad's filters, orders and summaries."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from .archive import Archive, Publications, Row
from .packages import Build, Source
from .states import FAILED, RUNNING, BuildState, PublishingStatus


class Order(Enum):
    NAME = auto()
    NEWEST_FIRST = auto()
    OLDEST_FIRST = auto()
    ID = auto()


@dataclass(frozen=True, slots=True)
class Search:
    name: str | None
    version: str | None
    exact: bool
    status: PublishingStatus | None
    since: datetime | None
    order: Order
    series: str | None = None
    architecture: str | None = None


def find_publications(archive: Archive, rows: Publications[Row], search: Search) -> list[Row]:
    return archive.remember((rows, search), lambda: _sorted(_matching(rows, search), search))


def _matching(rows: Publications[Row], search: Search) -> list[Row]:
    if search.name is None:
        first = bisect_left(rows.by_date, search.since, key=lambda row: row.date_created) if search.since else 0
        found = rows.by_date[first:]
    else:
        names = [search.name] if search.exact else [name for name in rows.by_name if search.name in name]
        found = [row for name in names for row in rows.by_name.get(name, [])]
        found = [row for row in found if not search.since or row.date_created >= search.since]
    if search.version is not None:
        found = [row for row in found if row.version == search.version]
    if search.status:
        found = [row for row in found if row.status is search.status and not row.raw_status]
    if search.series:
        found = [row for row in found if row.series.name == search.series]
    if search.architecture:
        found = [row for row in found if row.slot[-1] == search.architecture]
    return found


def _sorted(rows: list[Row], search: Search) -> list[Row]:
    order = search.order
    if order is Order.OLDEST_FIRST and search.name is None:
        return rows  # as `by_date` has them
    if order is Order.NEWEST_FIRST and search.name is None:
        return rows[::-1]
    if order is Order.ID:
        return sorted(rows, key=lambda row: -row.id)
    if order is Order.NAME:
        newest_first = sorted(rows, key=lambda row: (row.version_key, row.id), reverse=True)
        return sorted(newest_first, key=lambda row: row.name)
    return sorted(rows, key=lambda row: (row.date_created, row.id), reverse=order is Order.NEWEST_FIRST)


def find_builds(archive: Archive, state: BuildState | None, name: str | None) -> list[Build]:
    def search() -> list[Build]:
        found = [
            build
            for build in archive.builds.values()
            if (not state or build.shown_state == state) and (not name or name in build.release.name)
        ]
        if state in (None, BuildState.SUPERSEDED):
            # Launchpad dates each build of an upload a little later than the one before.
            return sorted(found, key=lambda build: (build.date_created, build.id), reverse=True)
        # The builds are in id order and the sort is stable, so ties stay ascending.
        return sorted(found, key=lambda build: (build.date_built is None, build.date_built), reverse=True)

    return archive.remember(("builds", state, name), search)


def count_builds(archive: Archive, include_needsbuild: bool) -> dict[str, int]:
    states = archive.remember("states", lambda: Counter(build.state for build in archive.builds.values()))
    counters = {
        "pending": sum(states[state] for state in RUNNING) + include_needsbuild * states[BuildState.NEEDSBUILD],
        "failed": sum(states[state] for state in FAILED),
        "succeeded": states[BuildState.FULLYBUILT],
        "superseded": states[BuildState.SUPERSEDED],
    }
    return {"total": sum(counters.values()), **counters}


def summarise(source: Source) -> tuple[str, list[Build]]:
    """A source's summary status, and the builds that account for it."""
    builds = source.builds
    for status, states in (("BUILDING", RUNNING), ("NEEDSBUILD", {BuildState.NEEDSBUILD}), ("FAILEDTOBUILD", FAILED)):
        if matched := [build for build in builds if build.state in states]:
            return status, matched
    published = {row.build for row in source.binaries if row.date_published}
    built = [build for build in builds if build.state is BuildState.FULLYBUILT]
    unpublished = [build for build in built if build not in published]
    if source.active and unpublished:
        return "FULLYBUILT_PENDING", unpublished
    return "FULLYBUILT", built
