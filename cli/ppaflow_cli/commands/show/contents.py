"""What a PPA holds. The apt indexes say what is listed, so the API is asked only about the rest."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from ppaflow.api.base import Json
from ppaflow.api.fields import Match
from ppaflow.api.release import Build, ReleaseKey, Source
from ppaflow.apt.errors import Unreadable
from ppaflow.base.grouping import grouped
from ppaflow.launchpad.arch_all import likely_builder
from ppaflow.launchpad.listing import FULL_PAGE, Listing, Row
from ppaflow.launchpad.publication import NO_SUBSCRIPTION
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import BuildRow
from ppaflow.model.states import BUILD_STATES, PENDING, PUBLISHED
from ppaflow.rules.match import allows, mismatch, normalise
from ppaflow_cli import launchpad
from ppaflow_cli.progress.state import word_for

ALL = "all"
LISTED = "listed"
BUILT = "built"
FEW_BUILDS = 2 * FULL_PAGE
# As Launchpad's counters group them, the commonest first.
_UNFINISHED = ("NEEDSBUILD", "BUILDING", "UPLOADING", "GATHERING")
_FAILED = ("FAILEDTOBUILD", "MANUALDEPWAIT", "FAILEDTOUPLOAD", "CHROOTWAIT")
_WORST_FIRST = ("failed", "cancelled", "dependency wait", "superseded", "building", "queued", BUILT, LISTED)


@dataclass(frozen=True)
class Entry:
    key: ReleaseKey
    source: Source
    words: dict[str, str]
    """By architecture."""
    builds: dict[str, Build]
    """Those that are not listed."""
    is_index_read: bool

    @property
    def state(self) -> str:
        words = set(self.words.values())
        # A state that Launchpad has newly gained comes first.
        worst = [*sorted(words - {*_WORST_FIRST}), *(word for word in _WORST_FIRST if word in words)]
        return worst[0] if worst else "not listed" if self.is_index_read else "unknown"

    def dump(self) -> Json:
        return {
            **self.key._asdict(),
            "state": self.state,
            "architectures": self.words,
            "source": self.source.dump(),
            "builds": [build.dump() for build in self.builds.values()],
        }


@dataclass
class Contents:
    reader: Reader
    entries: list[Entry] = field(default_factory=list)
    packages: set[str] = field(default_factory=set)
    """Also those that do not match."""
    gaps: list[str] = field(default_factory=list)
    """What could not be read."""

    async def read(self, match: Match) -> "Contents":
        async with launchpad.explained(self.reader):
            table, sources, counters = await asyncio.gather(
                self.reader.client.series(), self._sources(), self.reader.counters()
            )
            self.packages, match = {key.package for key in sources}, normalise(match, table)
            if not (keys := [key for key in sources if not mismatch([match], *key)]):
                return self
            listed, unread = await self._listed({key.series for key in keys})

            def is_awaited(row: BuildRow) -> bool:
                return row.key in sources and listed[row.key].isdisjoint((row.build.architecture, ALL))

            if counters.total <= FEW_BUILDS:
                rows = await self._rows(self.reader.builds())
            else:
                oldest = min(sources[key].created_at for key in keys)
                found = await asyncio.gather(
                    self._in_states(_UNFINISHED, counters.pending, oldest),
                    self._in_states(_FAILED, counters.failed, oldest),
                    # Launchpad counts these nowhere.
                    self._in_states(["CANCELLED"], 1, oldest),
                    # The latest to finish come first, and those before a listed one have been published too.
                    self._rows(self._builds("FULLYBUILT"), lambda row: row.key.series in unread or not is_awaited(row)),
                )
                rows = [row for some in found for row in some]
        builds = grouped(rows, lambda row: row.key)
        for key in keys:
            entry = _entry(key, sources[key], listed[key], builds[key], match, key.series not in unread)
            self.entries += [entry] if entry else []
        return self

    async def _sources(self) -> dict[ReleaseKey, Source]:
        # In the order that a source passes through them, so that it cannot slip between the two.
        listings = (self.reader.sources(status=status) for status in (PENDING, PUBLISHED))
        return {key: source for listing in listings for key, source in await self._rows(listing)}

    async def _listed(self, series: Collection[str]) -> tuple[dict[ReleaseKey, set[str]], set[str]]:
        """The architectures for which apt sees each source's binaries, and the series that could not be read."""
        listed, unread = defaultdict[ReleaseKey, set[str]](set), set(series)
        repository = await self.reader.repository(self.reader.info)
        if repository.is_locked:
            self.gaps.append(NO_SUBSCRIPTION)
            return listed, unread

        async def read(name: str) -> None:
            indexes, url = self.reader.client.indexes, repository.secret_url or repository.url
            try:
                for architecture, listing in (await indexes.whole_ppa(str(self.reader.archive), url, name)).items():
                    for package, version, own in listing.sources():
                        listed[ReleaseKey(package, version, name)].add(ALL if own == ALL else architecture)
                unread.remove(name)
            except Unreadable as error:
                self.gaps.append(error.message)

        await asyncio.gather(*map(read, series))
        return listed, unread

    async def _in_states(self, states: Iterable[str], count: int, oldest: datetime) -> list[BuildRow]:
        """Asks for one state after the other, until `count` builds are accounted for."""
        rows: list[BuildRow] = []
        for state in states:
            if len(rows) < count:
                rows += await self._rows(self._builds(state), lambda row: (row.build.built_at or oldest) < oldest)
        return rows

    def _builds(self, state: str) -> Listing[BuildRow]:
        return self.reader.builds(build_state=BUILD_STATES[state].title)

    async def _rows(self, listing: Listing[Row], enough: Callable[[Row], bool] = lambda _: False) -> list[Row]:
        rows = await listing.lenient().until(enough)
        self.gaps += (bad.message for bad in listing.bad_rows)
        return rows


def _entry(
    key: ReleaseKey, source: Source, listed: set[str], rows: Iterable[BuildRow], match: Match, is_index_read: bool
) -> Entry | None:
    """None if it is only for other architectures."""
    every = {row.build.architecture: row.build for row in rows}
    builds = {name: build for name, build in every.items() if name not in listed}
    words = {name: word_for(build) for name, build in builds.items()} | dict.fromkeys(listed - {ALL}, LISTED)
    if ALL in listed:
        # The build that made the Architecture: all packages may have made nothing else.
        builder = likely_builder(words)
        if builder and words[builder] == BUILT:
            del words[builder], builds[builder]
        if LISTED not in words.values():
            words[ALL] = LISTED
    wanted = {name: words[name] for name in sorted(words) if name == ALL or allows(match.architectures, name)}
    if words and not wanted:
        return None
    return Entry(key, source, wanted, {name: builds[name] for name in wanted if name in builds}, is_index_read)
