"""A destination as it would be: which series and architectures count, what lies beside it, and what arrives."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from ppaflow.api.copy import Copy
from ppaflow.api.release import ReleaseKey
from ppaflow.apt.check import Change, Target, Verdict, judge
from ppaflow.apt.listing import Listing
from ppaflow.apt.packages import Package
from ppaflow.base.errors import Stall
from ppaflow.base.text import listing
from ppaflow.launchpad.promotion.contents import ALL, Contents
from ppaflow.launchpad.promotion.holdings import series_architectures
from ppaflow.launchpad.promotion.lag import Lag
from ppaflow.launchpad.reader import Reader
from ppaflow.model.archive import Archive
from ppaflow.model.versions import compare
from ppaflow.rules.match import allows

USUAL = "amd64"
PARTIAL = "i386"
"""Ubuntu has only some libraries for it, so nobody expects an Architecture: all package to install there."""

Place = tuple[str, str]
"""A series of the destination, and an architecture."""


class Arrival(NamedTuple):
    """What one release brings to one series."""

    key: ReleaseKey
    to_series: str
    packages: Sequence[Package]

    @property
    def architectures(self) -> set[str]:
        return {each.architecture for each in self.packages} - {ALL}

    def is_meant_for(self, architecture: str) -> bool:
        return architecture in self.architectures if self.architectures else architecture != PARTIAL

    def on(self, architecture: str) -> list[Package]:
        return [each for each in self.packages if each.architecture in (architecture, ALL)]


class Outlook:
    """The PPAs as they are at one time."""

    def __init__(
        self, origin: Reader, destination: Reader, assume: Sequence[str], architectures: tuple[str, ...]
    ) -> None:
        self.contents: dict[Archive, Contents] = {}
        self.there = self.contents[destination.archive] = Contents(destination)
        self.origin = self.contents.setdefault(origin.archive, Contents(origin))
        self._lag = Lag((), ())
        self._assume, self._architectures = assume, architectures
        self._has_begun = False
        self._ubuntu: dict[Place, Listing] = {}

    async def begun(self) -> Self:
        if not self._has_begun:
            self._lag, self._has_begun = await Lag.read(self.there.reader), True
        return self

    async def judge(
        self, own: Sequence[Arrival], flights: Sequence[Arrival] = (), others: Sequence[Arrival] = ()
    ) -> tuple[Verdict, dict[Change, list[Arrival]]]:
        targets, pending, places = await self.setting([*own, *others])
        changes, candidates = changes_of(own, places), changes_of(others, places)
        pending += changes_of(flights, places)
        return await judge(targets, list(changes), list(candidates), pending, self._assume), changes | candidates

    async def setting(self, arrivals: Sequence[Arrival]) -> tuple[list[Target], list[Change], list[Place]]:
        """Where these have to be judged, and what is about to be listed there."""
        by_series: dict[str, list[Arrival]] = defaultdict(list)
        for each in arrivals:
            by_series[each.to_series].append(each)
        declared = [self.of(each) for each in await self.there.reader.dependencies()]
        found = await asyncio.gather(*(self._targets(name, some, declared) for name, some in by_series.items()))
        targets = [target for some in found for target in some]
        places = [(target.series, target.architecture) for target in targets]
        ours = {each.key._replace(series=each.to_series) for each in arrivals}
        return targets, await self._unlisted_changes(targets, places, ours), places

    async def _unlisted_changes(
        self, targets: list[Target], places: list[Place], ours: set[ReleaseKey]
    ) -> list[Change]:
        listings: dict[str, list[Listing]] = defaultdict(list)
        for target in targets:
            listings[target.series].append(target.destination)
        leaving = [
            Change(key.package, key.version, {place: () for place in places if place[0] == key.series})
            for key in self._lag.leaving(listings)
            if key not in ours
        ]
        coming = {key: source for key, source in self._lag.coming(listings) if key not in ours}
        # Most are copies from the same origin, whose index is at hand.
        copied = (key for key, source in coming.items() if not source.upload)
        known = {key: await self.origin.listed(key, [p[1] for p in places if p[0] == key.series]) for key in copied}
        known |= await self.there.unlisted([key for key in coming if not known.get(key)], active_only=True)
        return [*leaving, *changes_of((Arrival(key, key.series, known[key]) for key in coming), places)]

    async def _targets(self, series: str, arrivals: list[Arrival], declared: list[Contents]) -> list[Target]:
        wanted = {name for each in arrivals for name in each.architectures}
        if any(package.architecture == ALL for each in arrivals for package in each.packages):
            wanted |= await self._served(series)
        if any(each.packages and not each.architectures for each in arrivals) and not wanted - {PARTIAL}:
            wanted.add(USUAL)
        names = sorted(name for name in wanted if allows(self._architectures, name))
        if wanted and not names:
            asked, found = listing(self._architectures), listing(sorted(wanted))
            raise Stall("NoSuchArchitecture", f"{asked} matches none of the architectures in {series}: {found}.")
        places = [(self.there, series), *((each, series) for each in declared)]
        built_for = sorted({each.key.series for each in arrivals})
        places += [(self.origin, name) for name in built_for]
        (there, *others), ubuntu = await asyncio.gather(
            asyncio.gather(*(contents.listings(name, names) for contents, name in places)),
            asyncio.gather(*(self._base(series, name) for name in names)),
        )
        beside = others[: len(declared)]
        origins = [
            found if other == series else {n: replace(each, name=f"{each.name} ({other})") for n, each in found.items()}
            for other, found in zip(built_for, others[len(declared) :], strict=True)
            if found != there
        ]
        return [
            Target(series, name, there[name], [*(e[name] for e in beside), base], [e[name] for e in origins])
            for name, base in zip(names, ubuntu, strict=True)
        ]

    async def _base(self, series: str, architecture: str) -> Listing:
        if (series, architecture) not in self._ubuntu:
            self._ubuntu[series, architecture] = await self.there.reader.client.indexes.ubuntu(series, architecture)
        return self._ubuntu[series, architecture]

    async def _served(self, series: str) -> set[str]:
        """The architectures that the destination has packages of their own for."""
        listings = await self.there.listings(series, await self.of_series(series))
        packages = {name: await asyncio.to_thread(each.packages) for name, each in listings.items()}
        return {name for name, some in packages.items() if any(each.architecture != ALL for each in some)}

    async def of_series(self, series: str) -> set[str]:
        return await series_architectures(self.there.reader, series)

    async def arrivals(self, copies: Iterable[Copy]) -> list[Arrival]:
        by_origin: dict[Contents, list[Copy]] = defaultdict(list)
        for copy in copies:
            by_origin[self.of(Archive.parse(copy.origin)) if copy.origin else self.origin].append(copy)
        return [each for origin, some in by_origin.items() for each in await self._arrivals(origin, some)]

    async def _arrivals(self, origin: Contents, copies: list[Copy]) -> list[Arrival]:
        found = []
        for copy in copies:
            wanted = set(copy.architectures or {ALL, *await self.of_series(copy.to_series)})
            listed = await origin.listed(copy.key, wanted - {ALL} or {USUAL})
            # A publisher that is behind leaves an architecture out of the index.
            is_whole = {each.architecture for each in listed}.issuperset(copy.architectures or ())
            found.append((copy, wanted, listed if is_whole else []))
        unlisted = await origin.unlisted([copy.key for copy, _, listed in found if not listed])
        return [
            Arrival(copy.key, copy.to_series, [p for p in listed or unlisted[copy.key] if p.architecture in wanted])
            for copy, wanted, listed in found
        ]

    def unseen(self, in_flight: Iterable[Copy], own: Sequence[Arrival]) -> list[Copy]:
        """Those that bear on `own`, and that the destination does not show yet."""
        arrived = {row.key for row in self._lag.added}
        ours, series = {(each.key.package, each.to_series) for each in own}, {each.to_series for each in own}
        return [
            copy
            for copy in in_flight
            if not copy.is_finished and copy.to_series in series
            if (copy.package, copy.to_series) not in ours and copy.landing not in arrived
        ]

    async def candidates(self, own: Sequence[Arrival], partners: Sequence[Sequence[Copy]] | None) -> list[Arrival]:
        ours = {each.key.package for each in own}
        if partners is not None:
            return await self.arrivals(c for some in partners for c in planned_of(some) if c.package not in ours)
        found: list[Arrival] = []
        places = (await self.setting(own))[2]
        for series, to_series in {(each.key.series, each.to_series) for each in own}:
            names = [name for place, name in places if place == to_series]
            here, there = await self.origin.listings(series, names), await self.there.listings(to_series, names)
            newer = {
                ReleaseKey(package.source, package.source_version, series)
                for name in names
                for package in here[name].packages()
                if package.source not in ours
                and all(
                    compare(package.source_version, p.source_version) > 0 for p in there[name].binaries(package.source)
                )
            }
            found += [Arrival(key, to_series, await self.origin.listed(key, names)) for key in sorted(newer)]
        return [each for each in found if each.packages]

    def marked(self, copies: Iterable[Copy]) -> list[Copy]:
        return [each.but(is_new=self.there.lacks(each.package, each.to_series) or None) for each in copies]

    def of(self, archive: Archive) -> Contents:
        reader = self.there.reader
        return self.contents.setdefault(archive, Contents(Reader(reader.client, archive, reader.token)))


def planned_of(copies: Iterable[Copy]) -> list[Copy]:
    return [copy for copy in copies if copy.state == "Planned"]


def changes_of(arrivals: Iterable[Arrival], places: Collection[Place]) -> dict[Change, list[Arrival]]:
    """One per version. Where a release has no build, Launchpad keeps the older one's binaries."""
    versions: dict[tuple[str, str], list[Arrival]] = defaultdict(list)
    for each in arrivals:
        if each.packages:
            versions[each.key.package, each.key.version].append(each)
    changes = {}
    for (package, version), some in versions.items():
        binaries = {
            (series, name): each.on(name)
            for each in some
            for series, name in places
            if series == each.to_series and each.on(name)
        }
        meant = {(each.to_series, name) for each in some for _, name in places if each.is_meant_for(name)}
        changes[Change(package, version, binaries, package, frozenset(binaries.keys() - meant))] = some
    return changes
