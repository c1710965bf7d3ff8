"""Promotion: copy exact versions with their binaries, and follow each copy until it is installable."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import timedelta

from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.run import Copy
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
        try:
            found = await observe(self.destination, {_landing(copy) for copy in copies if not is_finished(copy)}, {})
        except Missing:
            await self.destination.info()
            raise
        return tuple(copy if is_finished(copy) else _seen(copy, found.get(_landing(copy))) for copy in copies)

    async def advance(self, copies: Sequence[Copy], save: Save) -> tuple[Copy, ...]:
        """Requests the copies that the destination lacks. `save` records the intent first, and may refuse."""
        state = list(await self.look(copies))
        versions: dict[tuple[str, str], list[Copy]] = {}
        for copy in state:
            versions.setdefault((copy.package, copy.version), []).append(copy)
        turns = await asyncio.gather(*map(self._turn, versions.values()))
        standing = {_landing(copy): copy for kin, _ in turns for copy in kin}
        state = [standing[_landing(copy)] for copy in state]
        due = [state.index(copy) for _, some in turns for copy in some]
        if not due:
            return tuple(state)
        unsent = [copy for index, copy in enumerate(state) if index in due or copy.state == "Planned"]
        # Launchpad would accept these and drop them in silence. Found before the first request, a set stays whole.
        for conflict in await asyncio.gather(*map(self._newer_there, unsent)):
            if conflict:
                raise Stall("NewerVersionThere", conflict)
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
        if newer := await self._newer_there(copy):
            return newer
        if any(row.key.series == copy.to_series or row.source.upload for row in await self._same_there(copy)):
            return f"{copy.archive} has had this version before, probably with other files or binaries."
        origin = (await observe(self.origin, [copy.key], {})).get(copy.key)
        if origin and (
            unbuilt := [b for b in origin.builds if b not in progress.having(Outcome.SUCCEEDED, origin.builds)]
        ):
            return f"Not every build had finished ({progress.describe(unbuilt)})."
        if (await self.origin.info()).private:
            return "Its files are private, and ppaflow does not lift an embargo."
        return "Launchpad dropped the copy, usually for a file that conflicts. The destination's page shows why."

    async def _turn(self, kin: list[Copy]) -> tuple[list[Copy], list[Copy]]:
        """The copies of one version as they now stand, and those of them to request.

        Launchpad drops a copy while that version is building or has unpublished binaries in any series of the
        destination. So a copy that brings its builds along goes alone, and after the others.
        """
        now = self.origin.client.clock()
        sent = [copy for copy in kin if copy.state in ("Requested", "Accepted")]
        overdue = [copy for copy in sent if now >= (copy.requested_at or now) + ASK_AGAIN_AFTER]
        planned = [copy for copy in kin if copy.state == "Planned"]
        if (planned or overdue) and await self._is_busy_there(kin[0]):
            message = f"Launchpad takes no copy while {kin[0].archive} is still building or publishing this version."
            return [c.but(state="Planned", message=message) if c in planned + overdue else c for c in kin], []
        due = [copy for copy in overdue if copy.state == "Requested"]
        if len(planned + sent) == 1 or not planned:
            return kin, due + planned
        heavy = [copy for copy in planned + sent if await self._brings_builds(copy)]
        if any(copy in heavy for copy in sent):
            return kin, due
        return kin, due + ([copy for copy in planned if copy not in heavy] or ([] if sent else planned[:1]))

    async def _is_busy_there(self, copy: Copy) -> bool:
        summaries = await self.destination.build_summaries([row.source.id for row in await self._same_there(copy)])
        return bool(summaries & {"NEEDSBUILD", "BUILDING", "FULLYBUILT_PENDING"})

    async def _same_there(self, copy: Copy) -> list[SourceRow]:
        return await self.destination.sources(source_name=copy.package, version=copy.version, exact_match=True).all()

    async def _brings_builds(self, copy: Copy) -> bool:
        if copy.to_series != copy.series:
            return False
        releases = await Survey(self.origin, [copy.package]).releases([copy.key], {})
        return bool(releases and await self.origin.builds_of(releases[0].source.id))

    async def _newer_there(self, copy: Copy) -> str | None:
        listing = self.destination.sources(50, source_name=copy.package, exact_match=True)
        for key, source in await listing.until(lambda row: compare(row.key.version, copy.version) <= 0):
            if key.series == copy.to_series and source.status in ACTIVE and compare(key.version, copy.version) > 0:
                return f"{copy.archive} already has the newer {key}."
        return None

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


def _seen(copy: Copy, release: Release | None) -> Copy:
    if release is None or progress.inactive(release, superseded_ok=copy.requested_at is not None):
        return copy
    # Architectures that the origin lacks are built anew in the destination, and are not part of the copy.
    builds = [build for build in release.builds if build.copied] or release.builds
    verdict = progress.published(release, builds)
    if verdict.holds or (release.source.status == SUPERSEDED and release.source.published_at):
        return copy.but(state="Installable", message=None if copy.requested_at else "It was already there.")
    return copy.but(state="Arrived", message=verdict.message)
