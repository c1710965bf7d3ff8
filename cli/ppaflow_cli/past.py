"""A PPA's history, read from Launchpad."""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from ppaflow.api.release import Release, ReleaseKey, Source
from ppaflow.launchpad.assemble import with_binaries, with_first_removal
from ppaflow.launchpad.listing import Listing
from ppaflow.launchpad.publication import observe
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import BinaryRow, SourceRow
from ppaflow.launchpad.survey import Survey
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.status import ACTIVE, DELETED, PENDING, PUBLISHED, REMOVED, SUPERSEDED
from ppaflow.rules.versions import by_version, compare
from ppaflow_cli import launchpad
from ppaflow_cli.running import Stop

LEAD_TIME = timedelta(days=2)
"""An upload from this long before the period may still be built or published in it."""
MAX_PUBLICATIONS = 20_000


class Uploads(NamedTuple):
    sources: list[SourceRow]
    newest: Listing[SourceRow] | None = None
    """The listing that they are from, if the search for earlier versions can go on in it."""


class Past(NamedTuple):
    now: dict[ReleaseKey, Release]
    reached: dict[ReleaseKey, Release]
    """The same, but binaries that have gone keep the publication that they once had."""
    publications: Mapping[str, Mapping[ReleaseKey, Mapping[int, Source]]]


async def uploads_since(reader: Reader, pipeline: Pipeline, since: datetime) -> Uploads:
    longest = max((each.after for each in pipeline.selectors if each.after), default=timedelta())
    start = since - LEAD_TIME - longest
    newest = reader.sources(order_by_date=True)
    async with launchpad.explained(reader):
        await newest.until(lambda row: row.source.created_at < start or len(newest.rows) > MAX_PUBLICATIONS)
    rows = [row for row in newest.rows if row.source.created_at >= start]
    if len(rows) > MAX_PUBLICATIONS:
        raise Stop(f"That is over {MAX_PUBLICATIONS} uploads to {reader.archive}. Give a shorter --since.")
    return Uploads(_followed(pipeline, rows), newest)


async def latest_uploads(reader: Reader, pipeline: Pipeline) -> Uploads:
    """The highest active version of each package in each series."""

    async def active(status: str) -> list[SourceRow]:
        listing = reader.sources(status=status)
        if len(await listing.until(lambda _: len(listing.rows) > MAX_PUBLICATIONS)) > MAX_PUBLICATIONS:
            raise Stop(f"{reader.archive} has over {MAX_PUBLICATIONS} active sources. Give --since instead.")
        return _followed(pipeline, listing.rows)

    async with launchpad.explained(reader):
        listings = await asyncio.gather(*map(active, ACTIVE))
    rows = sorted((row for some in listings for row in some), key=lambda row: by_version(row.key.version))
    return Uploads(list({(row.key.package, row.key.series): row for row in rows}.values()))


def _followed(pipeline: Pipeline, rows: Iterable[SourceRow]) -> list[SourceRow]:
    return [row for row in rows if not pipeline.whole.refusal(*row.key)]


async def read_past(reader: Reader, pipeline: Pipeline, uploads: Uploads, also: Iterable[ReleaseKey] = ()) -> Past:
    sources = uploads.sources
    scheme = Scheme(await reader.client.series(), pipeline.spec.series_suffix)
    keys = {*(row.key for row in sources), *also}
    survey = Survey(reader, {key.package for key in keys}, uploads.newest)
    survey.learn(sources)
    if sources:
        await survey.list_binaries(sources)
    if pipeline.snapshots:
        await survey.read_active(None)
        listed = [row for package in list(survey.publications) for row in survey.rows_of(package)]
        keys |= {row.key for row in _followed(pipeline, listed) if row.source.status in ACTIVE}
    if pipeline.needs_predecessors:
        await survey.read_history(keys, scheme)
        kin = list(with_predecessors(keys, survey.publications, scheme))
        keys |= {key for key in kin if not pipeline.whole.refusal(*key)}
    now = await observe(reader, keys, {}, pipeline.selectors, survey=survey)
    rows = await survey.binaries([each for each in now.values() if each.source.status in REMOVED])
    # The publisher can mark a version Published and supersede it in one run, before it writes any index.
    removed = (with_first_removal(now[key], survey.rows_of(key.package)) for key in rows)
    reached = {each.key: _as_once_published(each, rows[each.key], each.source.removed_at) for each in removed}
    bare = [each for each in now.values() if each.key not in rows and any(b.binaries_removed for b in each.builds)]
    for key, binaries in (await survey.binaries(bare)).items():
        reached[key] = _as_once_published(now[key], binaries, await _taken_over_at(reader, binaries))
    return Past(now, now | reached, survey.publications)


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


def with_predecessors(
    keys: Iterable[ReleaseKey], known: Mapping[str, Collection[ReleaseKey]], scheme: Scheme
) -> Iterator[ReleaseKey]:
    for package, some in groupby(sorted(keys), lambda key: key.package):
        yield from scheme.with_predecessors(set(some), known[package])


def _as_once_published(release: Release, rows: Sequence[BinaryRow], end: datetime | None) -> Release:
    """Old apt indexes are gone, so Launchpad's date of publication stands in for them."""
    release = with_binaries(release, [row._replace(status=PUBLISHED if row.published_at else PENDING) for row in rows])
    listed = (bool(build.published_at and not (end and end <= build.published_at)) for build in release.builds)
    return release.but(
        builds=tuple(b.but(installable=was or None) for b, was in zip(release.builds, listed, strict=True))
    )
