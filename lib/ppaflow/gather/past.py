"""A PPA's history, read from Launchpad with the operator's own look."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, timedelta

from ppaflow.api.release import Release, ReleaseKey
from ppaflow.base.errors import Stall
from ppaflow.gather.look import Look
from ppaflow.gather.removals import with_first_removals
from ppaflow.launchpad.assemble import with_binaries
from ppaflow.launchpad.listing import Listing
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import BinaryRow, SourceRow
from ppaflow.launchpad.survey import Survey
from ppaflow.model.series import SeriesTable
from ppaflow.model.states import ACTIVE, DELETED, PENDING, PUBLISHED, REMOVED, SUPERSEDED
from ppaflow.model.versions import by_version, compare
from ppaflow.rules.facts import listing_of
from ppaflow.rules.pipeline import Pipeline
from ppaflow.store.cache import Cache

LEAD_TIME = timedelta(days=2)
"""An upload from this long before the period may still be built or published in it."""
MAX_PUBLICATIONS = 20_000


async def look_at(
    survey: Survey,
    cache: Cache,
    pipeline: Pipeline,
    series: SeriesTable,
    floor: datetime | None,
    keys: Collection[ReleaseKey],
) -> None:
    """Brings these releases into the cache, as the operator would see them."""
    async for _ in Look(survey.reader, cache, pipeline, series, floor, begun=survey).read(keys):
        pass


class Past:
    """Choose the uploads with `since` or `latest`, and then `read` them."""

    def __init__(self, reader: Reader, pipeline: Pipeline) -> None:
        self._reader = reader
        self._pipeline = pipeline
        self._newest: Listing[SourceRow] | None = None
        self.sources: list[SourceRow] = []
        self.now: dict[ReleaseKey, Release] = {}
        """What was read: those, and the earlier versions that deciding for them takes."""

    async def since(self, time: datetime) -> None:
        longest = max((each.after for each in self._pipeline.selectors if each.after), default=timedelta())
        start = time - LEAD_TIME - longest
        self._newest = self._reader.sources(order_by_date=True)
        message = f"That is over {MAX_PUBLICATIONS} uploads to {self._reader.archive}. Give a shorter --since."
        self.sources = await self._followed(self._newest, message, lambda row: row.source.created_at < start)

    async def latest(self) -> None:
        """The highest active version of each package in each series."""
        message = f"{self._reader.archive} has over {MAX_PUBLICATIONS} active sources. Give --since instead."
        listings = await asyncio.gather(*(self._followed(self._reader.sources(status=s), message) for s in ACTIVE))
        rows = sorted((row for some in listings for row in some), key=lambda row: by_version(row.key.version))
        self.sources = list({(row.key.package, row.key.series): row for row in rows}.values())

    async def read(
        self, series: SeriesTable, cache: Cache, floor: datetime | None = None, also: Iterable[ReleaseKey] = ()
    ) -> None:
        keys = {*(row.key for row in self.sources), *also}
        survey = self._survey = Survey(self._reader, {key.package for key in keys}, self._newest)
        survey.learn(self.sources)
        if self.sources:
            await survey.list_binaries(self.sources)
        # The operator takes a record's word for what is final, and an audit must not.
        for known in filter(None, map(cache.release, keys)):
            bare = Release(key=known.key, source=known.source, pruned=known.pruned)
            cache.histories[known.key.package].releases[known.key] = bare
        listings = [listing_of(None)] if self._pipeline.snapshots else []
        await look_at(survey, cache, self._pipeline, series, floor, [*keys, *listings])
        for absent in filter(cache.release, keys - cache.unsaved):
            cache.forget_release(absent)
        self.now = {key: cache.histories[key.package].releases[key] for key in sorted(cache.unsaved)}

    async def reached(self) -> dict[ReleaseKey, Release]:
        """As `now`, but binaries that have gone keep the publication that they once had."""
        survey, now = self._survey, self.now
        rows = await survey.binaries([each for each in now.values() if each.source.status in REMOVED])
        # The publisher can mark a version Published and supersede it in one run, before it writes any index.
        removed = with_first_removals((now[key] for key in rows), survey.rows_of)
        reached = {each.key: _as_once_published(each, rows[each.key], each.source.removed_at) for each in removed}
        bare = [each for each in now.values() if each.key not in rows and any(b.binaries_removed for b in each.builds)]
        for key, binaries in (await survey.binaries(bare)).items():
            reached[key] = _as_once_published(now[key], binaries, await _taken_over_at(self._reader, binaries))
        return now | reached

    async def _followed(
        self, listing: Listing[SourceRow], too_many: str, is_old: Callable[[SourceRow], bool] = lambda _: False
    ) -> list[SourceRow]:
        await listing.until(lambda row: is_old(row) or len(listing.rows) > MAX_PUBLICATIONS)
        rows = [row for row in listing.rows if not is_old(row)]
        if len(rows) > MAX_PUBLICATIONS:
            raise Stall("TooManyUploads", too_many)
        return [row for row in rows if not self._pipeline.whole.refusal(*row.key)]


async def _taken_over_at(reader: Reader, rows: Sequence[BinaryRow]) -> datetime | None:
    """When a higher version of one of these binaries was first published."""
    if not (ours := max((row for row in rows if row.status == SUPERSEDED), key=lambda row: row.id, default=None)):
        return None
    falling = reader.binaries(binary_name=ours.name, exact_match=True)
    higher = (
        row.published_at
        for row in await falling.until(lambda row: compare(row.version, ours.version) <= 0)
        if (row.key.series, row.architecture) == (ours.key.series, ours.architecture)
        and row.status != DELETED
        and compare(row.version, ours.version) > 0
    )
    return min(filter(None, higher), default=None)


def _as_once_published(release: Release, rows: Sequence[BinaryRow], end: datetime | None) -> Release:
    """Old apt indexes are gone, so Launchpad's date of publication stands in for them."""
    release = with_binaries(release, [row._replace(status=PUBLISHED if row.published_at else PENDING) for row in rows])
    listed = (bool(build.published_at and not (end and end <= build.published_at)) for build in release.builds)
    return release.but(
        builds=tuple(b.but(installable=was or None) for b, was in zip(release.builds, listed, strict=True))
    )
