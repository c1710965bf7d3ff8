"""One look at some releases of an archive, in as few requests as their number allows."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from datetime import timedelta
from functools import partial

from ppaflow.api.release import Release, ReleaseKey, Source
from ppaflow.base.grouping import K, T, grouped
from ppaflow.launchpad.assemble import with_binaries, with_builds, with_source
from ppaflow.launchpad.listing import FULL_PAGE, SMALL_PAGE, Listing, Row
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import BadRow, BinaryRow, BuildRow, SourceRow, UploadRow, link_id
from ppaflow.model.states import ACTIVE, PENDING, PUBLISHED, REMOVED, Outcome
from ppaflow.model.versions import by_version, compare
from ppaflow.rules.progress import having
from ppaflow.rules.schemes import Scheme

FEW = 2
MAX_PREDECESSOR_PAGES = 3


class Survey:
    """A few packages are each asked for by name. Many are picked out of the archive's newest rows.

    Whatever a bad row of such a listing may be about is asked for singly, and only that read raises BadRow.
    """

    def __init__(self, reader: Reader, packages: Collection[str], newest: Listing[SourceRow] | None = None) -> None:
        """`newest` is the archive's sources by falling date, if the caller has begun to read them."""
        self.reader = reader
        self.publications: dict[str, dict[ReleaseKey, dict[int, Source]]] = defaultdict(dict)
        """Every source publication seen so far, by package."""
        self._by_name = len(packages) <= FEW
        self._size = SMALL_PAGE if len(packages) <= 10 else FULL_PAGE
        self._sources: dict[str | None, Listing[SourceRow]] = {None: newest.lenient()} if newest else {}
        self._builds: dict[str | None, Listing[BuildRow]] = {}
        self._learnt: dict[str | None, int] = {}
        self._active: dict[str | None, list[BadRow]] = {}
        """The scopes whose active publications were listed, but for these."""
        self._binaries: dict[int, list[BinaryRow]] = {}

    def prefetch(self, sources: Iterable[str], builds: Iterable[str]) -> None:
        """Asks for both at once, so that a lone delivery waits for Launchpad once."""
        for package in sources:
            self._source_listing(self._scope(package)).prefetch()
        for package in builds:
            self._build_listing(self._scope(package)).prefetch()

    def learn(self, rows: Iterable[SourceRow]) -> None:
        for key, source in rows:
            self.publications[key.package].setdefault(key, {})[source.id] = source

    def source(self, key: ReleaseKey) -> Source | None:
        """A version that was deleted and copied back has several; the active one counts, or else the newest."""
        sources = self.publications[key.package].get(key, {}).values()
        return max(sources, key=lambda source: (source.status in ACTIVE, source.id), default=None)

    async def releases(self, keys: Collection[ReleaseKey], known: Mapping[ReleaseKey, Release]) -> list[Release]:
        """Those of `keys` that exist, with the source as it is now and the rest as `known` has it."""
        await _each(self._find_sources, self._scoped(keys))
        found = ((key, self.source(key)) for key in keys)
        return [with_source(key, source, known.get(key)) for key, source in found if source]

    async def page_to(self, keys: Collection[ReleaseKey]) -> None:
        """Reads the pages that `releases` would for these, and asks for nothing singly."""
        await _each(self._page_to, self._scoped(keys))

    async def with_builds(self, releases: Collection[Release]) -> list[Release]:
        """Only a successful build is final. A copy's builds may lie elsewhere, so its binaries are read too."""
        unsettled = {each.key: each for each in releases if needs_builds(each)}
        copies = [each for each in unsettled.values() if each.source.upload is None]
        uploads = self._scoped([key for key, each in unsettled.items() if each.source.upload is not None])
        listed = (self._find_builds(scope, [unsettled[key] for key in keys]) for scope, keys in uploads.items())
        binaries, found = await asyncio.gather(self.binaries(copies), asyncio.gather(self._own_builds(copies), *listed))
        builds = {key: rows for some in found for key, rows in some.items()}
        for key, release in unsettled.items():
            release = with_builds(release, builds[key], self.reader.archive)
            unsettled[key] = with_binaries(release, binaries[key]) if key in binaries else release
        return [unsettled.get(each.key, each) for each in releases]

    async def binaries(self, releases: Collection[Release]) -> dict[ReleaseKey, list[BinaryRow]]:
        unread = [SourceRow(each.key, each.source) for each in releases if each.source.id not in self._binaries]
        if len(unread) > FEW:
            newest = max(row.source.created_at for row in unread)
            await self.list_binaries([row for row in unread if newest - row.source.created_at < timedelta(days=1)])
        rest = {row.source.id: row.key.package for row in unread if row.source.id not in self._binaries}
        found = await asyncio.gather(*map(self.reader.binaries_of, rest, rest.values()))
        self._binaries.update(zip(rest, found, strict=True))
        return {each.key: self._binaries[each.source.id] for each in releases}

    async def list_binaries(self, sources: Collection[SourceRow]) -> None:
        """Reads their binaries in one listing of the archive's, unless that takes more requests than asking singly."""
        since = min(row.source.created_at for row in sources)
        listing = self.reader.binaries(created_since_date=since, order_by_date_ascending=True).lenient()
        await listing.cover(lambda: len(sources) // 2)
        if listing.exhausted:
            found = grouped(listing.rows, lambda row: row.key)
            self._binaries.update({row.source.id: found[row.key] for row in sources if _is_sound(listing, row.key)})

    async def builds_by_id(self, wanted: Mapping[int, str | None]) -> dict[int, BuildRow]:
        """`wanted` gives each build's package, as far as it is known."""
        found: dict[int, BuildRow] = {}

        async def read(scope: str | None, ids: list[int]) -> None:
            listing = self._build_listing(scope)
            await listing.cover(lambda: len(set(ids) - {row.build.id for row in listing.rows}))
            found.update((row.build.id, row) for row in listing.rows)

        await _each(read, grouped(wanted, lambda build_id: self._scope(wanted[build_id])))
        singly = await asyncio.gather(*map(self.reader.build, wanted.keys() - found.keys()))
        found |= {row.build.id: row for row in singly if row and row.archive_link.endswith(self.reader.archive.path)}
        return {build_id: found[build_id] for build_id in wanted if build_id in found}

    async def uploads(self, paths: Collection[str]) -> dict[int, UploadRow]:
        """Those that belong to this archive, which an upload's path does not say."""
        found: dict[int, UploadRow] = {}

        async def read(series: str, some: list[str]) -> None:
            ids, listing = set(map(link_id, some)), self.reader.uploads(series).lenient()
            if len(ids) > FEW and series in (await self.reader.client.series()).by_name:
                await listing.cover(lambda: len(ids - {row.id for row in listing.rows}))
            found.update((row.id, row) for row in listing.rows)

        await _each(read, grouped(paths, lambda path: path.split("/")[2]))
        singly = await asyncio.gather(*(self.reader.upload(path) for path in paths if link_id(path) not in found))
        found |= {row.id: row for row in singly if row}
        return {row.id: row for row in found.values() if row.archive_link.endswith(self.reader.archive.path)}

    async def read_newest(self, package: str) -> bool:
        """Learns the package's highest versions. Returns whether those are all."""
        await self._source_listing(package).prefetch()
        self._learn_from(package)
        return self._source_listing(package).exhausted

    async def read_history(self, keys: Collection[ReleaseKey], scheme: Scheme) -> None:
        """Learns every publication of these base versions, and of the ones just before them."""
        await _each(partial(self._read_package, scheme), await self._learn_everything(keys))

    async def read_down_to(self, keys: Collection[ReleaseKey]) -> None:
        """Learns every publication of these versions, in any series, and of all that are higher."""

        async def read(package: str, some: list[ReleaseKey]) -> None:
            lowest = min((key.version for key in some), key=by_version)
            await self._source_listing(package).until(lambda row: compare(row.key.version, lowest) < 0)
            self._learn_from(package)

        await _each(read, await self._learn_everything(keys))

    async def read_active(
        self, packages: Collection[str] | None, matters: Callable[[str], bool] = lambda _: True
    ) -> None:
        """Learns every active publication of these packages, or of all in the archive for which it `matters`."""

        async def read(package: str) -> None:
            if self._by_name:
                await self._source_listing(package).first_page()
            if not self.knows_active(package):
                await self._list_active(package)

        if packages is None or len(packages) > FEW:
            if self._gaps(None) is None:
                await self._list_active(None)
            for bad in self._gaps(None) or () if packages is None else ():
                if not bad.package or matters(bad.package):
                    raise bad
            packages = [package for package in packages or () if not self.knows_active(package)]
        await asyncio.gather(*map(read, packages))

    def knows_active(self, package: str | None) -> bool:
        listed = (gaps for scope in {None, package} if (gaps := self._gaps(scope)) is not None)
        return any(not any(package is None or bad.may_be_of(package) for bad in gaps) for gaps in listed)

    def _gaps(self, scope: str | None) -> list[BadRow] | None:
        """The bad rows among a scope's active publications. None unless all of those have been listed."""
        if scope not in self._active and (listing := self._sources.get(scope)) and listing.exhausted:
            self._learn_from(scope)
            return [bad for bad in listing.bad_rows if bad.status not in REMOVED]
        return self._active.get(scope)

    async def _list_active(self, package: str | None) -> None:
        gaps = []
        # In the order that a source passes through them, so that it cannot slip between the two.
        for status in (PENDING, PUBLISHED):
            listing = self.reader.sources(status=status, source_name=package, exact_match=True if package else None)
            self.learn(await (listing if package else listing.lenient()).all())
            gaps += listing.bad_rows
        self._active[package] = gaps

    def rows_of(self, package: str) -> list[SourceRow]:
        """As far as they have been learnt."""
        return [SourceRow(key, each) for key, by_id in self.publications[package].items() for each in by_id.values()]

    async def _learn_everything(self, keys: Collection[ReleaseKey]) -> dict[str, list[ReleaseKey]]:
        """Reads the archive's whole history if that takes fewer requests. Returns the packages left to ask about."""
        packages, listing = grouped(keys, lambda key: key.package), self._source_listing(None)
        if len(packages) > FEW:
            await listing.cover(lambda: len(packages) // 2)
        self._learn_from(None)
        if not listing.exhausted:
            return packages
        return {name: some for name, some in packages.items() if any(bad.may_be_of(name) for bad in listing.bad_rows)}

    async def _read_package(self, scheme: Scheme, package: str, keys: list[ReleaseKey]) -> None:
        listing = self._source_listing(package)
        # 1.0~noble1 sorts below its base, 1.0, and 1.0+noble1 above.
        bottoms = [scheme.floor(key) for key in keys]
        await listing.until(lambda row: all(compare(row.key.version, bottom) < 0 for bottom in bottoms))

        def lacks_predecessor(key: ReleaseKey) -> bool:
            theirs = (row.key for row in listing.rows if row.key.series == key.series)
            before = next((each for each in theirs if compare(each.version, scheme.floor(key)) < 0), None)
            return before is None or compare(listing.rows[-1].key.version, scheme.floor(before)) >= 0

        await listing.cover(lambda: MAX_PREDECESSOR_PAGES if any(map(lacks_predecessor, keys)) else 0)
        self._learn_from(package)

    def _scope(self, package: str | None) -> str | None:
        return package if self._by_name else None

    def _scoped(self, keys: Collection[ReleaseKey]) -> dict[str | None, list[ReleaseKey]]:
        # A listing of the whole archive may have led to many more packages than were first asked about.
        if len({key.package for key in keys}) > FEW:
            return {None: list(keys)}
        return grouped(keys, lambda key: self._scope(key.package))

    def _source_listing(self, package: str | None) -> Listing[SourceRow]:
        """One package's publications by falling version, or the archive's by falling date."""
        if package not in self._sources:
            reader = self.reader
            self._sources[package] = (
                reader.versions(package) if package else reader.sources(self._size, order_by_date=True).lenient()
            )
        return self._sources[package]

    def _build_listing(self, package: str | None) -> Listing[BuildRow]:
        if package not in self._builds:
            # Launchpad takes the name for a part of one, so there may be other packages' rows either way.
            self._builds[package] = self.reader.builds(self._size, source_name=package).lenient()
        return self._builds[package]

    def _learn_from(self, scope: str | None) -> None:
        rows = self._source_listing(scope).rows
        self.learn(rows[self._learnt.get(scope, 0) :])
        self._learnt[scope] = len(rows)

    def _missing(self, scope: str | None, keys: list[ReleaseKey]) -> list[ReleaseKey]:
        self._learn_from(scope)
        return [key for key in keys if key not in self.publications[key.package]]

    async def _page_to(self, scope: str | None, keys: list[ReleaseKey]) -> None:
        await self._source_listing(scope).cover(lambda: len(self._missing(scope, keys)))

    async def _find_sources(self, scope: str | None, keys: list[ReleaseKey]) -> None:
        await self._page_to(scope, keys)
        listing, missing = self._source_listing(scope), self._missing(scope, keys)
        in_doubt = [key for key in keys if not _is_sound(listing, key)]
        versions = {(key.package, key.version) for key in in_doubt + ([] if listing.exhausted else missing)}
        exact = (self.reader.sources(source_name=name, version=version, exact_match=True) for name, version in versions)
        for rows in await asyncio.gather(*(each.all() for each in exact)):
            self.learn(rows)

    async def _find_builds(self, scope: str | None, releases: list[Release]) -> dict[ReleaseKey, list[BuildRow]]:
        """An upload's builds are made with it, so the listing has them all once it has gone back past the upload."""
        listing = self._build_listing(scope)

        def is_covered(release: Release) -> bool:
            return listing.exhausted or (bool(listing.rows) and listing.rows[-1].created_at < release.source.created_at)

        await listing.cover(lambda: sum(not is_covered(each) for each in releases))
        listed = grouped(listing.rows, lambda row: row.key)
        rest = [each for each in releases if not (is_covered(each) and _is_sound(listing, each.key))]
        return {each.key: listed[each.key] for each in releases} | await self._own_builds(rest)

    async def _own_builds(self, releases: list[Release]) -> dict[ReleaseKey, list[BuildRow]]:
        rows = await asyncio.gather(*(self.reader.builds_of(each.source.id, each.key.package) for each in releases))
        return {each.key: some for each, some in zip(releases, rows, strict=True)}


def _is_sound(listing: Listing[Row], key: ReleaseKey) -> bool:
    return not any(bad.may_be_about(key) for bad in listing.bad_rows)


async def _each(read: Callable[[K, T], Awaitable[None]], groups: Mapping[K, T]) -> None:
    await asyncio.gather(*map(read, groups, groups.values()))


def needs_builds(release: Release) -> bool:
    return not release.builds or len(having(Outcome.SUCCEEDED, release.builds)) < len(release.builds)
