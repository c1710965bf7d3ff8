"""Finding what changed in an archive with no webhook to say so. A quiet one costs two small requests."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from ppaflow.api.marks import Counters, Marks
from ppaflow.api.release import ReleaseKey
from ppaflow.launchpad.listing import FULL_PAGE, SMALL_PAGE, Listing, Row
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import BadRow, BinaryRow, BuildRow, SourceRow
from ppaflow.model.states import ACTIVE, BUILD_STATES, PENDING

OVERLAP = timedelta(hours=1)
"""A row is dated when its transaction began, so it can appear behind the cursor."""
BINARY_OVERLAP = timedelta(minutes=10)
"""Shorter, because binaries are many and a copy is one short transaction."""
_WAITING = ("NEEDSBUILD", "BUILDING")
_FAILED = ("FAILEDTOBUILD", "MANUALDEPWAIT", "CHROOTWAIT", "FAILEDTOUPLOAD")


class Swept(NamedTuple):
    rows: Sequence[SourceRow | BuildRow | BinaryRow]
    marks: Marks
    date: datetime
    bad_rows: Sequence[BadRow]

    @property
    def unreadable(self) -> list[ReleaseKey]:
        """The releases that may have changed, though their rows do not say how."""
        return [bad.key for bad in self.bad_rows if bad.key]


class Refailures(Enum):
    """A build that is retried and fails again between two sweeps changes none of Launchpad's counters."""

    NONE = auto()
    BLOCKED = auto()
    """Find those that entered or left dependency wait, for one more request."""
    ALL = auto()


async def sweep(
    reader: Reader,
    marks: Marks,
    cursor: datetime,
    refailures: Refailures = Refailures.NONE,
    lag: timedelta = timedelta(),
) -> Swept:
    """`lag` is how long before `cursor` refailures were last looked for, at most."""
    since = cursor - OVERLAP
    # Rounded, so that subscriptions to one archive ask the same question and can share the answer.
    since -= timedelta(minutes=since.minute % 10, seconds=since.second, microseconds=since.microsecond)
    bad_rows: list[BadRow] = []
    (sources, counted, date), (builds, counters, blocked) = await asyncio.gather(
        _sources(reader, marks, since, bad_rows), _builds(reader, marks, since, refailures, lag, bad_rows)
    )
    return Swept([*sources, *builds], counted.but(counters=counters, blocked=blocked), date, bad_rows)


async def _all(listing: Listing[Row], bad_rows: list[BadRow]) -> list[Row]:
    rows = await listing.lenient().all()
    bad_rows += listing.bad_rows
    return rows


async def _sources(
    reader: Reader, marks: Marks, since: datetime, bad_rows: list[BadRow]
) -> tuple[list[SourceRow], Marks, datetime]:
    if marks.anchor:
        count, date = await reader.count_sources(created_since_date=marks.anchor)
        if count == marks.sources:
            return [], marks, date
    listing = reader.sources(created_since_date=since, order_by_date_ascending=True)
    rows = await _all(listing, bad_rows)
    # A bad row is not counted, so the next sweep looks at it again.
    counted = marks.but(anchor=since, sources=len({row.source.id for row in rows}))
    if marks.anchor is None:
        rows = rows + await _all(reader.sources(status=PENDING), bad_rows)
    return rows, counted, listing.date or since


async def _builds(
    reader: Reader, marks: Marks, since: datetime, refailures: Refailures, lag: timedelta, bad_rows: list[BadRow]
) -> tuple[list[BuildRow], Counters, int]:
    """A retried build keeps its place in the list of all builds, however old, but leads the list of its state."""
    now, before = await reader.counters(), marks.counters or Counters(0, 0, 0, 0, 0)
    blocked = marks.blocked if now.failed else 0
    if now.failed and (now != before or refailures is not Refailures.NONE):
        blocked = await reader.count_builds(build_state=BUILD_STATES["MANUALDEPWAIT"].title)
    states: list[str] = []
    if now != before and now.pending:
        states += _WAITING
    if now.succeeded != before.succeeded:
        states.append("FULLYBUILT")
    if now.failed and (now != before or blocked != marks.blocked or refailures is Refailures.ALL):
        states += _FAILED
    # A cancelled build counts nowhere, so it shows only as one that has gone.
    if now.failed < before.failed:
        states.append("CANCELLED")

    async def recent(state: str) -> list[BuildRow]:
        oldest = since - lag if state in _FAILED and marks.counters else since
        # Builds that never started have no date, and come first.
        listing = reader.builds(FULL_PAGE if state in _WAITING else SMALL_PAGE, build_state=BUILD_STATES[state].title)
        rows = await listing.lenient().until(lambda row: row.build.built_at is not None and row.build.built_at < oldest)
        bad_rows.extend(bad for bad in listing.bad_rows if not bad.is_before(oldest, "datebuilt"))
        return [row for row in rows if state in _WAITING or (row.build.built_at or row.created_at) >= oldest]

    return [row for rows in await asyncio.gather(*map(recent, states)) for row in rows], now, blocked


async def copied_binaries(reader: Reader, marks: Marks, cursor: datetime) -> Swept:
    """Copying binaries onto a source that is there already makes no new source and no new build."""
    copied: list[BinaryRow] = []
    bad_rows: list[BadRow] = []
    anchor = marks.binary_anchor or cursor - BINARY_OVERLAP
    count = await reader.count_binaries(created_since_date=anchor)
    if marks.binary_anchor and count != marks.binaries:
        rows = await _all(reader.binaries(created_since_date=anchor, order_by_date_ascending=True), bad_rows)
        anchor = max(anchor, cursor - BINARY_OVERLAP)
        count = len({row.id for row in rows if row.created_at >= anchor})
        copied = [row for row in rows if row.copied and row.status in ACTIVE]
    return Swept(copied, marks.but(binary_anchor=anchor, binaries=count), cursor, bad_rows)


async def removals(reader: Reader, marks: Marks, cursor: datetime | None, statuses: Sequence[str]) -> Swept:
    """Sources that reached one of `statuses`, Deleted first, since `cursor`.

    Nothing filters on that, so it reads until it has found as many as their number has risen by.
    """
    found: list[SourceRow] = []
    bad_rows: list[BadRow] = []
    counts = {}
    adds_up = True
    for status in statuses:
        counts[status], date = await reader.count_sources(status=status)
        rise = counts[status] - marks.removed.get(status, 0)
        if cursor and (rise or not adds_up):
            listing = reader.sources(status=status, order_by_date=True).lenient()
            new = 0
            while not listing.exhausted and not (adds_up and 0 < rise <= new):
                await listing.prefetch()
                dates = [row.source.removed_at for row in listing.rows if row.source.removed_at]
                # `cursor` has whole seconds, and those of its own second may have been counted already.
                new = sum(removed >= cursor + timedelta(seconds=1) for removed in dates)
            # A deleted source may have been a superseded one, whose number then says nothing.
            adds_up = False
            found += (row for row in listing.rows if (row.source.removed_at or cursor) >= cursor - OVERLAP)
            bad_rows += (bad for bad in listing.bad_rows if not bad.is_before(cursor - OVERLAP, "date_superseded"))
    return Swept(found, marks.but(removed=counts), date, bad_rows)
