"""Whether copies would leave a package in their destination uninstallable. Every promotion and rollback asks here."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ppaflow.api.copy import Copy
from ppaflow.api.release import ReleaseKey
from ppaflow.apt.check import Change, judge, judge_all
from ppaflow.base.text import listing
from ppaflow.launchpad.promotion.contents import Seen
from ppaflow.launchpad.promotion.outlook import Arrival, Outlook, changes_of, planned_of
from ppaflow.launchpad.reader import Reader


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


class Guard:
    """It reads each index once. A check raises a Problem, as IndexUnreadable, if an index or a .deb cannot be read."""

    def __init__(
        self, origin: Reader, destination: Reader, assume: Sequence[str] = (), architectures: Sequence[str] = ()
    ) -> None:
        self._assume = tuple(assume)
        self._look = Outlook(origin, destination, self._assume, tuple(architectures))

    async def check(
        self, copies: Sequence[Copy], partners: Sequence[Sequence[Copy]] | None = None, in_flight: Iterable[Copy] = ()
    ) -> Judgement:
        """`partners` are the promotions, of one package each, that could go with it. Default: all in the origin.

        The judgement's copies include those of the partners that are needed. `in_flight` have been decided on, and
        may arrive or not, so it must be safe either way.
        """
        if not (planned := planned_of(copies)):
            return Judgement((), "", (), tuple(copies))
        look = await self._look.begun()
        own = await look.arrivals(planned)
        flights = await look.arrivals(look.unseen(in_flight, own))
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
        if not (planned := planned_of(copies)):
            return tuple(copies), {}
        look = await self._look.begun()
        own = await look.arrivals(planned)
        targets, pending, places = await look.setting(own)
        order, held = await judge_all(targets, list(changes_of(own, places)), pending, self._assume)
        reasons = {change.source: verdict.message for change, verdict in held.items()}
        return _in_order(look.marked(c for c in copies if c.package not in reasons), order), reasons

    async def check_rollback(self, removed: Sequence[ReleaseKey], restored: Sequence[ReleaseKey]) -> Judgement:
        """The judgement's copies are those that restore."""
        look, archive = await self._look.begun(), str(self._look.there.reader.archive)
        earlier = [Arrival(key, key.series, each) for key, each in (await look.origin.unlisted(restored)).items()]
        gone = [
            Arrival(key, key.series, await look.there.listed(key, await look.of_series(key.series))) for key in removed
        ]
        targets, pending, places = await look.setting([*earlier, *gone])
        # A deletion takes the version out of every architecture, also where the earlier one has nothing.
        after = {
            (each.key.package, each.to_series): each for each in (*(e._replace(packages=()) for e in gone), *earlier)
        }
        changes = [
            Change(
                package,
                each.key.version,
                {place: each.on(place[1]) for place in places if place[0] == series},
                incidental=frozenset(
                    place
                    for place in places
                    if not any(e.is_meant_for(place[1]) for e in (*gone, *earlier) if e.key[::2] == each.key[::2])
                ),
            )
            for (package, series), each in after.items()
        ]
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


def _in_order(copies: Iterable[Copy], order: Sequence[Change]) -> tuple[Copy, ...]:
    places = {change.source: place for place, change in enumerate(order)}
    return tuple(sorted(copies, key=lambda copy: places.get(copy.package, len(places))))
