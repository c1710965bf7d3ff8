"""Whether copies would leave a package in their destination uninstallable. Every promotion and rollback asks here."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple, Self

from ppaflow.api.copy import Copy
from ppaflow.api.release import ReleaseKey
from ppaflow.apt.check import Change, Target, Verdict, judge, judge_all
from ppaflow.apt.listing import Listing
from ppaflow.apt.packages import Package
from ppaflow.base.errors import Stall
from ppaflow.base.text import listing
from ppaflow.launchpad.listing import FULL_PAGE
from ppaflow.launchpad.promotion.contents import ALL, Contents, Seen, remembered
from ppaflow.launchpad.reader import Reader
from ppaflow.model.archive import Archive
from ppaflow.model.states import PENDING
from ppaflow.model.versions import compare
from ppaflow.rules.match import allows

USUAL = "amd64"
PARTIAL = "i386"
"""Ubuntu has only some libraries for it, so nobody expects an Architecture: all package to install there."""

Place = tuple[str, str]
"""A series of the destination, and an architecture."""


class Judgement(NamedTuple):
    problems: tuple[str, ...]
    message: str
    missing: tuple[ReleaseKey, ...]
    """The smallest set of further releases that makes it safe, if any does."""
    copies: tuple[Copy, ...]
    """In the order to request them."""
    broken: tuple[ReleaseKey, ...] = ()
    """For a rollback: the destination's other releases that it would break."""

    @property
    def is_safe(self) -> bool:
        return not self.problems


class _Arrival(NamedTuple):
    """What one release brings to one series."""

    key: ReleaseKey
    to_series: str
    packages: Sequence[Package]

    @property
    def architectures(self) -> set[str]:
        return {each.architecture for each in self.packages} - {ALL}


class Guard:
    """It reads each index once. A check raises a Problem, as IndexUnreadable, if an index or a .deb cannot be read."""

    def __init__(
        self, origin: Reader, destination: Reader, assume: Sequence[str] = (), architectures: Sequence[str] = ()
    ) -> None:
        self._assume = tuple(assume)
        self._look = _Look(origin, destination, self._assume, tuple(architectures))

    async def check(
        self, copies: Sequence[Copy], partners: Sequence[Sequence[Copy]] | None = None, in_flight: Iterable[Copy] = ()
    ) -> Judgement:
        """`partners` are the promotions, of one package each, that could go with it. Default: all in the origin.

        The judgement's copies include those of the partners that are needed. `in_flight` have been decided on, and
        may arrive or not, so it must be safe either way.
        """
        if not (planned := _planned(copies)):
            return Judgement((), "", (), tuple(copies))
        look = await self._look.begun()
        own = await look.arrivals(planned)
        flights = await look.arrivals(await look.unseen(in_flight, own))
        verdict = (await look.judge(own, flights))[0]
        message = verdict.message
        missing: tuple[ReleaseKey, ...] = ()
        if not verdict.findings and flights:
            verdict = (await look.judge(own))[0]
            message = verdict.message
        elif flights and not (await look.judge(own))[0].findings:
            message += f" That is once {listing((str(each.key) for each in flights), 3)} has arrived there."
        problems = verdict.sentences
        if problems and (others := await look.candidates(own, partners)):
            joint, grouped = await look.judge(own, flights, others)
            added = [each for change in joint.together or () for each in grouped[change]]
            if added and not (flights and (await look.judge([*own, *added]))[0].findings):
                verdict, missing = joint, tuple(dict.fromkeys(each.key for each in added))
                copies = [
                    *copies,
                    *(copy for some in partners or () if any(each.key in missing for each in some) for copy in some),
                ]
        return Judgement(problems, message, missing, _in_order(look.marked(copies), verdict.order))

    async def check_all(self, copies: Sequence[Copy]) -> tuple[tuple[Copy, ...], dict[str, str]]:
        """The most that can go, in order, and why each other package is held."""
        if not (planned := _planned(copies)):
            return tuple(copies), {}
        look = await self._look.begun()
        own = await look.arrivals(planned)
        targets, pending, places = await look.setting(own)
        order, held = await judge_all(targets, list(_changes(own, places)), pending, self._assume)
        reasons = {change.source: verdict.message for change, verdict in held.items()}
        return _in_order(look.marked(c for c in copies if c.package not in reasons), order), reasons

    async def check_rollback(self, removed: Sequence[ReleaseKey], restored: Sequence[ReleaseKey]) -> Judgement:
        """The judgement's copies are those that restore."""
        look, archive = await self._look.begun(), str(self._look.there.reader.archive)
        found = await asyncio.gather(*map(look.origin.unlisted, restored))
        earlier = {
            (key.package, key.series): _Arrival(key, key.series, each)
            for key, each in zip(restored, found, strict=True)
        }
        gone = [
            _Arrival(key, key.series, await look.there.listed(key, await look.of_series(key.series))) for key in removed
        ]
        targets, pending, places = await look.setting([*earlier.values(), *gone])
        # A deletion takes the version out of every architecture, also where the earlier one has nothing.
        binaries: dict[str, dict[Place, Sequence[Package]]] = defaultdict(dict)
        for each in (*(each._replace(packages=()) for each in gone), *earlier.values()):
            binaries[each.key.package] |= {p: _for(each, p[1]) for p in places if p[0] == each.to_series}
        versions = {key.package: key.version for key in (*removed, *restored)}
        changes = [Change(package, versions[package], some) for package, some in binaries.items()]
        verdict = await judge(targets, changes, (), pending, self._assume)
        copies = [Copy(**key._asdict(), archive=archive, to_series=key.series) for key in restored]
        there = {(each.series, each.architecture): each.destination for each in targets}
        broken = {
            ReleaseKey(package.source, package.source_version, found.series)
            for found in verdict.findings
            for package in there[found.series, found.architecture].called(found.package)
            if not found.copied and (package.name, package.version) == (found.package, found.version)
        }
        return Judgement(
            verdict.sentences, verdict.message, (), _in_order(copies, verdict.order), tuple(sorted(broken))
        )

    @property
    def seen(self) -> Seen:
        """The PPAs' indexes that it has read."""
        return {place: some for each in self._look.contents.values() for place, some in each.seen.items()}

    async def has_changed(self, seen: Seen) -> bool:
        """Asks Launchpad's API nothing."""
        for (archive, series), digests in seen.items():
            listings = await self._look.of(archive).listings(series, digests)
            if digests != {name: each.digest for name, each in listings.items()}:
                return True
        return False

    async def see_origin(self, copies: Iterable[Copy]) -> None:
        for series in {copy.series for copy in copies}:
            await self._look.origin.listings(series, await self._look.of_series(series))


class _Look:
    """The PPAs as they are at one time."""

    def __init__(
        self,
        origin: Reader,
        destination: Reader,
        assume: Sequence[str],
        architectures: tuple[str, ...],
    ) -> None:
        self.contents: dict[Archive, Contents] = {}
        self.there = self.contents[destination.archive] = Contents(destination)
        self.origin = self.contents.setdefault(origin.archive, Contents(origin))
        self._pending: list[ReleaseKey] = []
        """Copies that have arrived, which the destination's next index will list."""
        self._assume, self._architectures = assume, architectures
        self._has_begun = False
        self._ubuntu: dict[Place, Listing] = {}

    async def begun(self) -> Self:
        if not self._has_begun:
            # Before any index, so that what is published meanwhile is in one or the other.
            rows = await self.there.reader.sources(status=PENDING).lenient().all()
            self._pending, self._has_begun = [row.key for row in rows if not row.source.upload], True
        return self

    async def judge(
        self, own: Sequence[_Arrival], flights: Sequence[_Arrival] = (), others: Sequence[_Arrival] = ()
    ) -> tuple[Verdict, dict[Change, list[_Arrival]]]:
        targets, pending, places = await self.setting([*own, *others])
        changes, candidates = _changes(own, places), _changes(others, places)
        pending += _changes(flights, places)
        return await judge(targets, list(changes), list(candidates), pending, self._assume), changes | candidates

    async def setting(self, arrivals: Sequence[_Arrival]) -> tuple[list[Target], list[Change], list[Place]]:
        """Where these have to be judged, and what is about to be listed there."""
        by_series: dict[str, list[_Arrival]] = defaultdict(list)
        for each in arrivals:
            by_series[each.to_series].append(each)
        found = await asyncio.gather(*map(self._targets, by_series, by_series.values()))
        targets = [target for some in found for target in some]
        places = [(target.series, target.architecture) for target in targets]
        ours = {(each.key.package, each.to_series) for each in arrivals}

        async def arrived(key: ReleaseKey) -> _Arrival:
            listed = await self.origin.listed(key, [place[1] for place in places if place[0] == key.series])
            return _Arrival(key, key.series, listed or await self.there.unlisted(key))

        keys = (key for key in self._pending if key.series in by_series and (key.package, key.series) not in ours)
        return targets, list(_changes(await asyncio.gather(*map(arrived, keys)), places)), places

    async def _targets(self, series: str, arrivals: list[_Arrival]) -> list[Target]:
        wanted = {name for each in arrivals for name in each.architectures}
        if any(each.packages and not each.architectures for each in arrivals):
            wanted |= await self._served(series) or ({USUAL} if not wanted - {PARTIAL} else set())
        names = sorted(name for name in wanted if allows(self._architectures, name))
        if wanted and not names:
            asked, found = listing(self._architectures), listing(sorted(wanted))
            raise Stall("NoSuchArchitecture", f"{asked} matches none of the architectures in {series}: {found}.")
        reader = self.there.reader
        declared = [self.of(each.archive) for each in await _declared(reader)]
        places = [(self.there, series), *((each, series) for each in declared)]
        places += [(self.origin, name) for name in sorted({each.key.series for each in arrivals})]
        (there, *others), ubuntu = await asyncio.gather(
            asyncio.gather(*(contents.listings(name, names) for contents, name in places)),
            asyncio.gather(*(self._base(series, name) for name in names)),
        )
        beside, origins = others[: len(declared)], [each for each in others[len(declared) :] if each != there]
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
        listings = await self.there.listings(series, await self.of_series(series) - {PARTIAL})
        return {name for name, each in listings.items() if any(p.architecture != ALL for p in each.packages())}

    async def of_series(self, series: str) -> set[str]:
        path, reader = f"/ubuntu/{series}/architectures", self.there.reader
        tags = reader.listing(path, None, itemgetter("architecture_tag"), FULL_PAGE, {})
        return set(await remembered(reader, path, tags.all))

    async def arrivals(self, copies: Iterable[Copy]) -> list[_Arrival]:
        async def read(copy: Copy) -> _Arrival:
            contents = self.of(Archive.parse(copy.origin)) if copy.origin else self.origin
            wanted = set(copy.architectures or {ALL, *await self.of_series(copy.to_series)})
            packages = await contents.listed(copy.key, wanted - {ALL} or {USUAL})
            # Debug packages alone, or a publisher that is behind, leave an architecture out of the index.
            if not packages or not {each.architecture for each in packages}.issuperset(copy.architectures or ()):
                packages = await contents.unlisted(copy.key)
            return _Arrival(copy.key, copy.to_series, [each for each in packages if each.architecture in wanted])

        return await asyncio.gather(*map(read, copies))

    async def unseen(self, in_flight: Iterable[Copy], own: Sequence[_Arrival]) -> list[Copy]:
        """Those that bear on `own`, and that the destination does not show as pending."""
        ours, series = {(each.key.package, each.to_series) for each in own}, {each.to_series for each in own}
        return [
            copy
            for copy in in_flight
            if not copy.is_finished and copy.to_series in series
            if (copy.package, copy.to_series) not in ours and copy.landing not in self._pending
        ]

    async def candidates(self, own: Sequence[_Arrival], partners: Sequence[Sequence[Copy]] | None) -> list[_Arrival]:
        ours = {each.key.package for each in own}
        if partners is not None:
            return await self.arrivals(c for some in partners for c in _planned(some) if c.package not in ours)
        found: list[_Arrival] = []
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
            found += [_Arrival(key, to_series, await self.origin.listed(key, names)) for key in sorted(newer)]
        return [each for each in found if each.packages]

    def marked(self, copies: Iterable[Copy]) -> list[Copy]:
        return [each.but(is_new=self.there.lacks(each.package, each.to_series) or None) for each in copies]

    def of(self, archive: Archive) -> Contents:
        reader = self.there.reader
        return self.contents.setdefault(archive, Contents(Reader(reader.client, archive, reader.token)))


async def _declared(destination: Reader) -> list[Reader]:
    """The PPAs that it names as dependencies. A row for Ubuntu itself only widens what its builds may use."""
    path = f"{destination.archive.path}/dependencies"
    rows = destination.listing(path, None, itemgetter("dependency_link"), FULL_PAGE, {})
    links = await remembered(destination, path, rows.all)
    archives = (Archive.parse("/~" + link.rpartition("/~")[2]) for link in links if link and "/~" in link)
    return [Reader(destination.client, each, destination.token) for each in archives]


def _planned(copies: Iterable[Copy]) -> list[Copy]:
    return [copy for copy in copies if copy.state == "Planned"]


def _for(arrival: _Arrival, architecture: str) -> list[Package]:
    return [each for each in arrival.packages if each.architecture in (architecture, ALL)]


def _changes(arrivals: Iterable[_Arrival], places: Collection[Place]) -> dict[Change, list[_Arrival]]:
    """One per package. Where a release has no build, Launchpad keeps the older one's binaries."""
    packages: dict[str, list[_Arrival]] = defaultdict(list)
    for each in arrivals:
        packages[each.key.package] += [each] if each.packages else []
    changes = {}
    for package, some in packages.items():
        binaries = {
            (series, name): _for(each, name)
            for each in some
            for series, name in places
            if series == each.to_series and name in (each.architectures or {name})
        }
        if some:
            changes[Change(package, some[0].key.version, binaries)] = some
    return changes


def _in_order(copies: Iterable[Copy], order: Sequence[Change]) -> tuple[Copy, ...]:
    places = {change.source: place for place, change in enumerate(order)}
    return tuple(sorted(copies, key=lambda copy: places.get(copy.package, len(places))))
