"""One batch of reads: from keys, deliveries and a sweep's finds to releases as they are now, in the cache."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from enum import IntEnum

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import Build, Release, ReleaseKey, Source
from ppaflow.api.stage import Trigger
from ppaflow.base.grouping import grouped
from ppaflow.gather.removals import with_first_removals
from ppaflow.launchpad.assemble import with_builds
from ppaflow.launchpad.publication import may_have_gained, once, with_built, with_publication
from ppaflow.launchpad.reader import Info, Reader
from ppaflow.launchpad.rows import BinaryRow, BuildRow, SourceRow, link_id
from ppaflow.launchpad.survey import FEW, Survey, needs_builds
from ppaflow.model.series import SeriesTable
from ppaflow.model.states import ACTIVE, DELETED, SUPERSEDED, Outcome, build_outcome
from ppaflow.model.versions import by_version
from ppaflow.rules.deliveries import Sighting, claimed_key
from ppaflow.rules.facts import listing_of
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.retention import flagged, is_below
from ppaflow.rules.schemes import Scheme
from ppaflow.store.cache import Cache

Row = SourceRow | BuildRow | BinaryRow
HEAD_START = 0.02
"""Seconds for which builds are awaited before sources are yielded alone. They were asked for together."""


class Depth(IntEnum):
    SOURCE = 1
    BUILDS = 2
    PUBLICATION = 3


def is_upload_of(event: PackageUploadEvent, source: Source) -> bool:
    return source.upload == link_id(event.spec.package_upload or "0")


class Look:
    def __init__(
        self,
        reader: Reader,
        cache: Cache,
        pipeline: Pipeline,
        series: SeriesTable,
        floor: datetime | None = None,
        info: Info | None = None,
        begun: Survey | None = None,
    ) -> None:
        """`begun` is what a command has read so far. Its look follows no sweep, and leads to no run."""
        self._reader = reader
        self._cache = cache
        self._pipeline = pipeline
        self._scheme = Scheme(series, pipeline.spec.series_suffix)
        self._floor = floor
        self._info = once(info or reader.info)
        self._begun = begun
        self._survey = Survey(reader, ())
        self.keys: set[ReleaseKey] = set()
        """Every release and listing that was asked about, found or not."""
        self.sightings: dict[str, Sighting | None] = {}
        """What each delivery turned out to be about."""

    async def read(
        self,
        keys: Collection[ReleaseKey],
        events: Sequence[PackageUploadEvent] = (),
        swept: Mapping[ReleaseKey, Sequence[Row]] | None = None,
    ) -> AsyncIterator[Depth]:
        """Yields a depth once the cache has it. `swept` were found beforehand, with any rows that are current.

        A key with no series asks for the releases of that base version, and one with no version for a listing.
        """
        self.keys, rows = set(swept or ()), [row for some in (swept or {}).values() for row in some]
        self.sightings = {event.name: seen for event in events if (seen := self._already_seen(event))}
        events = [event for event in events if event.name not in self.sightings]
        if not (keys or events or swept):
            return
        releases = await self._sources(keys, events, rows)
        self._cache.observe(releases)
        builds = asyncio.ensure_future(self._builds(releases, rows))
        try:
            if not (await asyncio.wait([builds], timeout=HEAD_START))[0]:
                yield Depth.SOURCE
            releases = await builds
        finally:
            builds.cancel()
        self._cache.observe(releases)
        yield Depth.BUILDS
        self._cache.observe(await with_publication(self._survey, releases, self._pipeline.selectors, self._info))
        yield Depth.PUBLICATION

    async def _sources(
        self, wanted: Collection[ReleaseKey], events: Sequence[PackageUploadEvent], rows: Sequence[Row]
    ) -> list[Release]:
        cache, asked = self._cache, {key for key in wanted if key.series}
        self.keys |= asked
        named = {event.spec.package_name for event in events if event.spec.package_name}
        packages = named | {key.package for key in (*self.keys, *wanted)}
        survey = self._survey = self._begun or Survey(self._reader, packages)
        survey.learn(row for row in rows if isinstance(row, SourceRow))
        claimed = {event.name: key for event in events if (key := claimed_key(event))}
        unclaimed = {name for event in events if (name := event.spec.package_name) and event.name not in claimed}
        unsettled = (key for key in self.keys if not (known := cache.release(key)) or needs_builds(known))
        survey.prefetch(
            sources=unclaimed | {key.package for key in (*self.keys, *claimed.values()) if not survey.source(key)},
            builds=named | {key.package for key in unsettled},
        )
        # The survey keeps these for later, so that rechecking a published release also waits for Launchpad once.
        binaries = survey.binaries(
            [each for each in map(cache.release, self.keys) if each and self._rests_on_index(each)]
        )
        # The sources of builds that are on record are looked for while the builds are.
        expected = {found[0].key for event in events if (found := self._known_build(event))}
        await asyncio.gather(cache.load(packages), self._sight(events), binaries, survey.page_to(expected))

        sighted = {seen.key for event in events if (seen := self.sightings.get(event.name)) and seen.key}
        self.keys.update(filter(self._follows, (*claimed.values(), *sighted)))
        listings = await self._list({key for key in wanted if not key.version}, packages)
        releases = await self._releases(self.keys)
        for name, key in claimed.items():
            self.sightings[name] = Sighting(key, None, source.status) if (source := survey.source(key)) else None
        # A sweep's overlap, or a replay, leads to what was pruned. Only a run that asks brings such a record back.
        self.keys -= {each.key for each in releases if self._is_pruned(each)} - asked
        groups = [key for key in wanted if key.version and not key.series]
        releases = await self._with_history([each for each in releases if each.key in self.keys], groups, asked)
        self.keys |= {*listings, *groups}
        if releases and not self._begun and (repository := await self._reader.repository(self._info)).private:
            return [each.but(private_url=repository.url) for each in releases]
        return releases

    async def _builds(self, releases: list[Release], rows: Sequence[Row]) -> list[Release]:
        # A copy can add builds and binaries to a source that had finished, and whose own are not read again.
        added = grouped((row for row in rows if isinstance(row, BuildRow)), lambda row: row.key)
        gained = {row.key for row in rows if isinstance(row, BinaryRow)}
        releases = [
            with_builds(r, added[r.key], self._reader.archive) if r.key in added and not needs_builds(r) else r
            for r in releases
        ]

        def is_stale(release: Release) -> bool:
            if self._begun and release.key not in self._cache.stored and may_have_gained(release):
                return True
            return release.key in gained or self._rests_on_index(release)

        return await with_built(self._survey, releases, self._pipeline.selectors, self._info, is_stale)

    def _rests_on_index(self, release: Release) -> bool:
        """No stage may rest on binaries that have gone meanwhile."""
        was_installable = release.source.status in ACTIVE and any(build.installable for build in release.builds)
        return was_installable and not self._begun and Trigger.PUBLISHED in self._pipeline.triggers

    def _follows(self, key: ReleaseKey) -> bool:
        return not self._pipeline.whole.refusal(*key)

    def _is_pruned(self, release: Release) -> bool:
        return is_below(release.source, self._floor) and not self._cache.release(release.key)

    async def _releases(self, keys: Collection[ReleaseKey]) -> list[Release]:
        await self._cache.load({key.package for key in keys})
        return await self._survey.releases(keys, {key: known for key in keys if (known := self._cache.release(key))})

    def _already_seen(self, event: PackageUploadEvent) -> Sighting | None:
        """An upload or a successful build that an earlier batch has found cannot be news."""
        claimed = self._cache.release(key) if (key := claimed_key(event)) else None
        if claimed and is_upload_of(event, claimed.source):
            return Sighting(claimed.key, None, claimed.source.status)
        if (found := self._known_build(event)) and build_outcome(found[1].state) is Outcome.SUCCEEDED:
            return Sighting(found[0].key, found[1].architecture, found[1].state)
        return None

    def _known_build(self, event: PackageUploadEvent) -> tuple[Release, Build] | None:
        history = self._cache.histories.get(event.spec.package_name)
        if not (history and event.spec.build):
            return None
        wanted = link_id(event.spec.build)
        return next(((each, b) for each in history.releases.values() for b in each.builds if b.id == wanted), None)

    async def _sight(self, events: Iterable[PackageUploadEvent]) -> None:
        """A build or a binary upload names no version, so Launchpad has to say which release it belongs to."""
        builds = {event.name: event.spec for event in events if event.spec.build}
        uploads = {e.name: e.spec.package_upload for e in events if e.spec.package_upload and not claimed_key(e)}
        build_rows, upload_rows = await asyncio.gather(
            self._survey.builds_by_id({link_id(spec.build or "0"): spec.package_name for spec in builds.values()}),
            self._survey.uploads(set(uploads.values())),
        )
        for name, spec in builds.items():
            row = build_rows.get(link_id(spec.build or "0"))
            self.sightings[name] = Sighting(row.key, row.build.architecture, row.build.state) if row else None
        for name, path in uploads.items():
            upload = upload_rows.get(link_id(path))
            self.sightings[name] = Sighting(upload.key, upload.architecture, upload.status) if upload else None

    async def _list(self, wanted: set[ReleaseKey], packages: set[str]) -> set[ReleaseKey]:
        """Adds to `keys` whatever a listing shows to differ from the records. Returns the listings that are whole."""
        survey, cache = self._survey, self._cache
        if not wanted and not any(step.selector.grouped for step in self._pipeline.steps.values()):
            return wanted
        is_all = listing_of(None) in wanted
        # One or two packages are listed by name anyway.
        names = {key.package for key in wanted} | (packages if len(packages) <= FEW else set())
        await survey.read_active(
            None if is_all else names, matters=self._pipeline.is_joint if is_all else names.__contains__
        )
        whole = set(filter(survey.knows_active, packages))
        if is_all:
            whole.update(
                name for name in (*survey.publications, *cache.histories) if name and self._pipeline.is_joint(name)
            )
        await cache.load(whole)
        for package in whole:
            for key in {*survey.publications[package], *cache.histories[package].releases}:
                sources = survey.source(key), (known.source if (known := cache.release(key)) else None)
                if sources[0] != sources[1] and any(s and s.status in ACTIVE for s in sources) and self._follows(key):
                    self.keys.add(key)
        return wanted | set(map(listing_of, whole - {"*"}))

    async def _with_history(
        self, releases: list[Release], groups: Collection[ReleaseKey], asked: Collection[ReleaseKey]
    ) -> list[Release]:
        """Adds what groups and recoveries need to know of earlier versions, and marks what was pruned before."""
        wide = self._pipeline.needs_predecessors
        new = [release for release in releases if not self._cache.release(release.key)]
        # Launchpad never takes the same version twice as an upload, so only a copy can bring a pruned one back.
        curious = [*groups, *(each.key for each in new if wide or (self._floor and each.source.upload is None))]
        if wide:
            # A rebuild may have taken its place and gone again, which no listing of what is active shows.
            curious += (each.key for each in releases if each.key in asked and each.source.status == SUPERSEDED)
        if curious:
            await self._survey.read_history(curious, self._scheme)
        if more := {*(self._kin(curious) if wide or groups else ()), *self._maybe_superseded(releases)} - self.keys:
            self.keys |= more
            releases = releases + await self._releases(more)
        return self._marked(releases)

    def _maybe_superseded(self, releases: Iterable[Release]) -> Iterator[ReleaseKey]:
        """A version that has just been seen to go may have superseded lower ones first, which nothing would reopen."""
        gone = (each for each in releases if each.source.status not in ACTIVE)
        news = (each.key for each in gone if not (old := self._cache.release(each.key)) or old.source != each.source)
        for (package, series), keys in grouped(news, lambda key: (key.package, key.series)).items():
            highest = max(by_version(key.version) for key in keys)
            active = (
                key for key, each in self._cache.histories[package].releases.items() if each.source.status in ACTIVE
            )
            yield from (key for key in active if key.series == series and by_version(key.version) < highest)

    def _kin(self, keys: Iterable[ReleaseKey]) -> set[ReleaseKey]:
        """The unrecorded uploads of their releases, of the ones before, and of any that are still active."""
        kin: set[ReleaseKey] = set()
        for package, some in grouped(keys, lambda key: key.package).items():
            others = list(filter(self._follows, self._survey.publications[package]))
            kin |= self._scheme.with_predecessors(some, others)
            kin.update(other for other in others if (source := self._survey.source(other)) and source.status in ACTIVE)
        return {key for key in kin if not self._cache.release(key)}

    def _marked(self, releases: list[Release]) -> list[Release]:
        cache, marked = self._cache, {each.key: each for each in releases}
        # Deleting a version that was superseded long ago is no news, even if its record has been pruned.
        deleted = (each for each in releases if each.source.status == DELETED)
        marked |= {each.key: each for each in with_first_removals(deleted, self._survey.rows_of)}
        new = [each for each in marked.values() if not cache.release(each.key)] if self._floor else []
        for package, some in grouped(new, lambda each: each.key.package).items():
            publications = {key: by_id.values() for key, by_id in self._survey.publications[package].items()}
            recorded = cache.histories[package].releases
            marked |= {each.key: each for each in flagged(some, publications, recorded, self._floor, self._scheme)}
        return list(marked.values())
