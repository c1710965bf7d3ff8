"""Promotion: copy exact versions with their binaries, and follow each copy until it is installable."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import datetime, timedelta

from ppaflow.api.copy import Copy
from ppaflow.api.release import Release, ReleaseKey
from ppaflow.errors import Stall
from ppaflow.launchpad.archive import Archive
from ppaflow.launchpad.publication import observe
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import SourceRow
from ppaflow.launchpad.session import Missing
from ppaflow.launchpad.survey import Survey
from ppaflow.rules import progress
from ppaflow.rules.pipeline import SUPPORTED
from ppaflow.rules.series import SeriesTable
from ppaflow.rules.status import ACTIVE, SUPERSEDED, Outcome
from ppaflow.rules.versions import compare

ASK_AGAIN_AFTER = timedelta(seconds=45)
"""A copy is a queued job, so an empty destination means nothing until it has had time to run."""
_SENT = ("Requested", "Accepted")
_UNDER_WAY = ("NEEDSBUILD", "BUILDING", "FULLYBUILT_PENDING")

Save = Callable[[tuple[Copy, ...]], Awaitable[None]]


def plan_copies(
    members: Iterable[ReleaseKey], origin: Archive, destination: Archive, to_series: Sequence[str], series: SeriesTable
) -> tuple[Copy, ...]:
    """One copy per package and destination series. A series gets its own release where the members have one."""
    targets = [name for each in to_series for name in (series.supported() if each == SUPPORTED else [each])]

    def age(key: ReleaseKey) -> str:
        return series.by_name[key.series].number.zfill(5) if key.series in series.by_name else ""

    copies: dict[tuple[str, str], Copy] = {}
    # Binaries from the oldest series are the likeliest to run on the others.
    for key in sorted(members, key=age):
        for target in targets or [key.series]:
            if target == key.series or (key.package, target) not in copies:
                copy = Copy(**key._asdict(), archive=str(destination), to_series=target)
                if not series.is_open(target):
                    copy = copy.but(state="Skipped", message=f"{target} is closed.")
                copies[key.package, target] = copy
    return tuple(copy for copy in copies.values() if origin != destination or copy.to_series != copy.series)


def is_finished(copy: Copy) -> bool:
    return copy.state in ("Installable", "Skipped")


def _landing(copy: Copy) -> ReleaseKey:
    return ReleaseKey(copy.package, copy.version, copy.to_series)


class Promotion:
    """`origin` and `destination` are read with a token that may upload to the destination."""

    def __init__(self, origin: Reader, destination: Reader) -> None:
        self.origin = origin
        self.destination = destination

    async def look(self, copies: Sequence[Copy]) -> tuple[Copy, ...]:
        """Reads the destination, and changes nothing."""
        return await self._look(self._survey(copies), copies)

    async def rehearse(self, copies: Sequence[Copy]) -> tuple[Copy, ...]:
        """Makes every check of `advance`, and requests nothing."""
        return tuple((await self._prepare(copies))[0])

    async def advance(self, copies: Sequence[Copy], save: Save) -> tuple[Copy, ...]:
        """Requests the copies that the destination lacks. `save` records the intent first, and may refuse."""
        state, due = await self._prepare(copies)
        if not due:
            return tuple(state)
        for index in due:
            state[index] = state[index].but(state="Requested", requested_at=self.origin.client.clock(), message=None)
        await save(tuple(state))
        outcomes = await asyncio.gather(*(self._request(state[each]) for each in due), return_exceptions=True)
        for index, outcome in zip(due, outcomes, strict=True):
            if outcome is None:
                state[index] = state[index].but(state="Accepted", message="Launchpad has queued the copy.")
        if errors := [outcome for outcome in outcomes if outcome]:
            await save(tuple(state))
            raise max(errors, key=lambda error: isinstance(error, Stall))
        return tuple(state)

    async def likely_cause(self, copy: Copy) -> str:
        """Launchpad reports a refused copy only by e-mail and on the PPA's page."""
        if copy.state in ("Planned", "Arrived"):
            return copy.message or "It was waiting for another copy of this version to arrive."
        if not (await self.origin.client.series(timedelta(minutes=1))).is_open(copy.to_series):
            return f"{copy.to_series} has been closed."
        there = self._survey([copy])
        await there.read_down_to([copy.key])
        if newer := _newer_there(there, copy):
            return newer
        if any(row.key.series == copy.to_series or row.source.upload for row in _same_there(there, copy)):
            return f"{copy.archive} has had this version before, probably with other files or binaries."
        origin = (await observe(self.origin, [copy.key], {})).get(copy.key)
        if origin and (
            unbuilt := [b for b in origin.builds if b not in progress.having(Outcome.SUCCEEDED, origin.builds)]
        ):
            return f"Not every build had finished ({progress.describe(unbuilt)})."
        if (await self.origin.info()).private:
            return "Its files are private, and ppaflow does not lift an embargo."
        return "Launchpad dropped the copy, usually for a file that conflicts. The destination's page shows why."

    def _survey(self, copies: Iterable[Copy]) -> Survey:
        return Survey(self.destination, {copy.package for copy in copies if not is_finished(copy)})

    async def _look(self, there: Survey, copies: Sequence[Copy]) -> tuple[Copy, ...]:
        landings = {_landing(copy) for copy in copies if not is_finished(copy)}
        try:
            found = await observe(self.destination, landings, {}, survey=there)
        except Missing:
            await self.destination.info()
            raise
        return tuple(copy if is_finished(copy) else _seen(copy, found.get(_landing(copy))) for copy in copies)

    async def _prepare(self, copies: Sequence[Copy]) -> tuple[list[Copy], list[int]]:
        """The copies as they now stand, and the places of those to request."""
        there, now = self._survey(copies), self.origin.client.clock()
        state = await self._look(there, copies)
        wanted = [copy for copy in state if copy.state == "Planned" or _is_overdue(copy, now)]
        await there.read_down_to([copy.key for copy in wanted])
        busy = await self._busy_versions(there, wanted)
        versions: dict[tuple[str, str], list[Copy]] = {}
        for copy in state:
            versions.setdefault((copy.package, copy.version), []).append(copy)
        turns = await asyncio.gather(*(self._turn(kin, version in busy, now) for version, kin in versions.items()))
        standing = {_landing(copy): copy for kin, _ in turns for copy in kin}
        stands = [standing[_landing(copy)] for copy in state]
        due = [stands.index(copy) for _, some in turns for copy in some]
        # Launchpad would accept these and drop them in silence. Found before the first request, a set stays whole.
        for index, copy in enumerate(stands if due else ()):
            if (index in due or copy.state == "Planned") and (conflict := _newer_there(there, copy)):
                raise Stall("NewerVersionThere", conflict)
        return stands, due

    async def _turn(self, kin: list[Copy], is_busy: bool, now: datetime) -> tuple[list[Copy], list[Copy]]:
        """The copies of one version as they now stand, and those of them to request.

        Launchpad drops a copy while that version is building or has unpublished binaries in any series of the
        destination. So a copy that brings its builds along goes alone, and after the others.
        """
        sent = [copy for copy in kin if copy.state in _SENT]
        overdue = [copy for copy in sent if _is_overdue(copy, now)]
        planned = [copy for copy in kin if copy.state == "Planned"]
        if is_busy:
            message = f"Launchpad takes no copy while {kin[0].archive} is still building or publishing this version."
            return [c.but(state="Planned", message=message) if c in planned + overdue else c for c in kin], []
        due = [copy for copy in overdue if copy.state == "Requested"]
        if len(planned + sent) == 1 or not planned:
            return kin, due + planned
        heavy = [copy for copy in planned + sent if await self._brings_builds(copy)]
        if any(copy in heavy for copy in sent):
            return kin, due
        return kin, due + ([copy for copy in planned if copy not in heavy] or ([] if sent else planned[:1]))

    async def _busy_versions(self, there: Survey, copies: Iterable[Copy]) -> set[tuple[str, str]]:
        versions = {row.source.id: (copy.package, copy.version) for copy in copies for row in _same_there(there, copy)}
        summaries = await self.destination.build_summaries(sorted(versions))
        return {version for source, version in versions.items() if summaries.get(source) in _UNDER_WAY}

    async def _brings_builds(self, copy: Copy) -> bool:
        if copy.to_series != copy.series:
            return False
        releases = await Survey(self.origin, [copy.package]).releases([copy.key], {})
        return bool(releases and await self.origin.builds_of(releases[0].source.id))

    async def _request(self, copy: Copy) -> None:
        await self.destination.post(
            self.destination.archive.path,
            "copyPackage",
            source_name=copy.package,
            version=copy.version,
            from_archive=self.origin.client.root + self.origin.archive.path,
            from_series=copy.series,
            to_series=copy.to_series,
            to_pocket="Release",
            include_binaries=True,
        )


def _is_overdue(copy: Copy, now: datetime) -> bool:
    return copy.state in _SENT and now >= (copy.requested_at or now) + ASK_AGAIN_AFTER


def _same_there(there: Survey, copy: Copy) -> list[SourceRow]:
    return [row for row in there.rows_of(copy.package) if row.key.version == copy.version]


def _newer_there(there: Survey, copy: Copy) -> str | None:
    for key, source in there.rows_of(copy.package):
        if key.series == copy.to_series and source.status in ACTIVE and compare(key.version, copy.version) > 0:
            return f"{copy.archive} already has the newer {key}."
    return None


def _seen(copy: Copy, release: Release | None) -> Copy:
    if release is None or progress.inactive(release, superseded_ok=copy.requested_at is not None):
        return copy
    # Architectures that the origin lacks are built anew in the destination, and are not part of the copy.
    builds = [build for build in release.builds if build.copied] or release.builds
    verdict = progress.published(release, builds)
    if verdict.holds or (release.source.status == SUPERSEDED and release.source.published_at):
        return copy.but(state="Installable", message=None if copy.requested_at else "It was already there.")
    return copy.but(state="Arrived", message=verdict.message)
