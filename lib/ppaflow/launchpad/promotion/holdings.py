"""What one PPA holds, or has held, of the versions being promoted. Each thing is read once."""

import asyncio
from collections.abc import Collection, Iterable
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.release import Release, ReleaseKey, Source
from ppaflow.launchpad.assemble import current, with_binaries
from ppaflow.launchpad.listing import FULL_PAGE
from ppaflow.launchpad.publication import with_publication
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import BinaryRow, SourceRow, date, parsed
from ppaflow.launchpad.survey import Survey
from ppaflow.model.states import DELETED

SOURCE = "the source"
MANY = 20
"""The binaries of more releases than this are sought in one listing, however old the oldest is."""
UNDER_WAY = {"NEEDSBUILD": "building", "BUILDING": "building", "FULLYBUILT_PENDING": "publishing"}
"""The build summaries under which Launchpad takes no copy of that version, each in a word."""


def architecture_of(row: BinaryRow) -> str:
    return "all" if row.for_all else row.architecture


async def series_architectures(reader: Reader, series: str) -> set[str]:
    path = f"/ubuntu/{series}/architectures"
    tags = reader.listing(path, None, itemgetter("architecture_tag"), FULL_PAGE, {})
    return set(await reader.remembered(path, tags.all))


class Holding(NamedTuple):
    """One release, with every binary that it has ever had there. Launchpad copies and compares them all."""

    key: ReleaseKey
    source: Source
    binaries: list[BinaryRow]

    @property
    def builds(self) -> set[int]:
        """A copied binary keeps its build, so two releases that share one have the same source."""
        return {row.build for row in self.binaries}

    @property
    def architectures(self) -> set[str]:
        return set(map(architecture_of, self.binaries))

    @property
    def undeleted(self) -> list[BinaryRow]:
        return [row for rows in current(self.binaries).values() for row in rows if row.status != DELETED]


class Holdings:
    def __init__(self, reader: Reader, packages: Collection[str]) -> None:
        self.reader = reader
        self.survey = Survey(reader, packages)
        self.by_key: dict[ReleaseKey, Holding] = {}
        self._checksums: dict[int, dict[str, str]] = {}

    async def read(self, keys: Collection[ReleaseKey]) -> None:
        releases = await self.survey.releases([key for key in keys if key not in self.by_key], {})
        if len(releases) > MANY:
            await self.survey.list_binaries([SourceRow(each.key, each.source) for each in releases])
        binaries = await self.survey.binaries(releases)
        self.by_key |= {each.key: Holding(each.key, each.source, binaries[each.key]) for each in releases}

    async def read_versions(self, keys: Collection[ReleaseKey]) -> None:
        """Reads these versions in every series, and learns of all that are higher."""
        await self.survey.read_down_to(keys)
        await self.read({row.key for key in keys for row in self.rows_of(key)})

    async def reread(self, key: ReleaseKey) -> None:
        """The binaries of this version's copies, for which Launchpad builds what they lack."""
        for each in (each for each in self.of(key) if not each.source.upload):
            self.by_key[each.key] = each._replace(binaries=await self.reader.binaries_of(each.source.id))

    async def with_publication(self, keys: Iterable[ReleaseKey]) -> dict[ReleaseKey, Release]:
        """Those that have been read, each with just the builds that its binaries tell of."""
        found = (self.by_key[key] for key in keys if key in self.by_key)
        releases = [with_binaries(Release(key=each.key, source=each.source), each.binaries) for each in found]
        return {each.key: each for each in await with_publication(self.survey, releases, (), self.reader.info)}

    def rows_of(self, key: ReleaseKey) -> list[SourceRow]:
        """The version's publications in every series."""
        return [row for row in self.survey.rows_of(key.package) if row.key.version == key.version]

    def of(self, key: ReleaseKey) -> list[Holding]:
        """The version's releases in every series."""
        return [
            self.by_key[each] for each in dict.fromkeys(row.key for row in self.rows_of(key)) if each in self.by_key
        ]

    async def checksums(self, source: Source) -> dict[str, str]:
        """Empty once Launchpad has erased the files."""
        if source.id not in self._checksums:
            self._checksums[source.id] = {each.name: each.sha256 for each in await self.reader.source_files(source.id)}
        return self._checksums[source.id]

    async def removals(self, rows: Iterable[SourceRow]) -> list[tuple[str, datetime | None]]:
        """When each publication of the source, and of each of its binaries, left the PPA's disk, if it has."""

        def of_binary(entry: Json) -> tuple[str, datetime | None]:
            row = BinaryRow.parse(entry)
            return binary_name(row), date(entry["date_removed"])

        async def read(row: SourceRow) -> list[tuple[str, datetime | None]]:
            path = f"{self.reader.archive.path}/+sourcepub/{row.source.id}"
            removed = parsed(lambda entry: date(entry["date_removed"]), (await self.reader.get(path, {})).body)
            filters = {"active_binaries_only": False}
            binaries = await self.reader.listing(path, "getPublishedBinaries", of_binary, FULL_PAGE, filters).all()
            return [(SOURCE, removed), *binaries]

        return [each for some in await asyncio.gather(*map(read, rows)) for each in some]


def binary_name(row: BinaryRow) -> str:
    return f"{row.name} ({architecture_of(row)})"
