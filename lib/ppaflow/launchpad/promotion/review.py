"""One look at both PPAs: how each copy stands, and which to request now."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta

from ppaflow.api.copy import DELETED_NOTE, Copy, is_begun
from ppaflow.api.release import Release
from ppaflow.base.text import listing
from ppaflow.launchpad.promotion.checks import DELETED_THERE, SOURCE_DELETED, Checks, Refused
from ppaflow.launchpad.promotion.holdings import UNDER_WAY, Holdings, architecture_of, series_architectures
from ppaflow.launchpad.promotion.plan import rank, unless_closed
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import Missing
from ppaflow.model.series import SeriesTable
from ppaflow.model.states import SUPERSEDED
from ppaflow.rules import progress

ASK_AGAIN_AFTER = timedelta(seconds=45)
"""A copy is a queued job, so an empty destination means nothing until it has had time to run."""


class Review:
    """Changes nothing in Launchpad."""

    def __init__(self, origin: Reader, destination: Reader, copies: Sequence[Copy], series: SeriesTable) -> None:
        self._copies = {copy.landing: unless_closed(copy, series) for copy in copies}
        self.due: list[Copy] = []
        """The copies to request now, each with its way."""
        packages = {copy.package for copy in self._open()}
        self._here, self._there = Holdings(origin, packages), Holdings(destination, packages)
        self._series = series
        self._now = origin.client.clock()
        self._busy: dict[tuple[str, str], str] = {}
        """For a package and version, what the destination is still doing with it."""
        self._checks = Checks(self._here, self._there, series, self._now)

    @property
    def copies(self) -> tuple[Copy, ...]:
        return tuple(self._copies.values())

    async def make(self, deleted_since: datetime | None = None) -> None:
        """Raises Refused if any copy that is still to be sent is sure to fail, so that a group goes whole or not."""
        is_first = any(copy.architectures is None for copy in self._open())
        try:
            await self._look()
            if deleted_since:
                self._leave_deleted(deleted_since, is_first)
            await self._choose()
            if self.due or is_first:
                await self._check([copy for copy in self.copies if copy.state == "Planned"])
            await self._check_dropped()
        except Refused as refusal:
            refusal.copies = self.copies
            raise

    async def likely_cause(self, copy: Copy) -> str:
        """Why one of its copies is not published."""
        if not copy.is_unconfirmed:
            return copy.message or "It has not been requested."
        if not self._series.is_open(copy.to_series):
            return f"{copy.to_series} has been closed."
        try:
            await self._check([copy])
        except Refused as refusal:
            return refusal.message
        if copy.state == "Requested":
            return "Launchpad did not answer the request."
        if not self._is_overdue(copy):
            return "Launchpad has queued the copy, and may not have run it yet."
        return f"Launchpad has not run the copy, or has dropped it. The page of {copy.archive} shows a refusal."

    def reorder(self, copies: Sequence[Copy]) -> None:
        """Takes its own copies back from the check of their dependencies."""
        due = {copy.landing: copy for copy in self.due}
        self._copies = {copy.landing: copy for copy in copies}
        self.due = [copy.but(via=due[copy.landing].via) for copy in copies if copy.landing in due]

    def unpublished(self) -> Copy | None:
        """One that is still to be sent, and that its origin has not published. Launchpad would drop the request."""
        planned = ((copy, self._checks.original(copy)) for copy in self.copies if copy.state == "Planned")
        return next((copy for copy, original in planned if not original.source.published_at), None)

    def _open(self) -> list[Copy]:
        return [copy for copy in self._copies.values() if not copy.is_finished]

    def _update(self, copy: Copy, **changes: object) -> None:
        self._copies[copy.landing] = copy.but(**changes)

    async def _look(self) -> None:
        there, copies = self._there, self._open()
        unproven = [copy for copy in copies if copy.state != "Arrived" or copy.architectures is None]
        try:
            await there.read_versions([copy.key for copy in unproven])
            await there.read([copy.landing for copy in copies if copy.state == "Arrived"])
        except Missing:
            await there.reader.info()
            raise
        await self._here.read({copy.key for copy in unproven})
        await self._settle_architectures([copy for copy in copies if copy.architectures is None])
        for copy in unproven:
            await self._checks.same_files(copy)
        releases = await there.with_publication(copy.landing for copy in copies)
        for copy in self._open():
            if copy.landing in releases:
                self._see(copy, releases[copy.landing])

    async def _settle_architectures(self, copies: list[Copy]) -> None:
        """Once, so that a build that ends in the origin later is not waited for."""
        names = list({copy.to_series for copy in copies if copy.to_series != copy.series})
        found = await asyncio.gather(*(series_architectures(self._there.reader, name) for name in names))
        possible = {name: {"all", *some} for name, some in zip(names, found, strict=True)}
        for copy in copies:
            built = self._checks.original(copy).architectures
            wanted = built if copy.to_series == copy.series else built & possible[copy.to_series]
            self._update(copy, architectures=tuple(sorted(wanted)))

    def _see(self, copy: Copy, release: Release) -> None:
        # What was superseded before the request is left from an earlier time there.
        is_ours = copy.requested_at is not None and (release.source.removed_at or self._now) >= copy.requested_at
        if gone := progress.inactive(release, superseded_ok=is_ours):
            if copy.state == "Arrived":
                self._update(copy, message=gone.message)
            return
        if lacking := self._checks.lacking(copy):
            message = f"{copy.archive} has it without {listing(sorted(lacking))}."
            state = "Planned" if copy.state == "Arrived" else copy.state
            self._update(copy, state=state, message=message)
            return
        # Architectures that the origin lacks are built anew in the destination, and are not part of the copy.
        rows = self._there.by_key[copy.landing].undeleted
        wanted = {row.build for row in rows if architecture_of(row) in (copy.architectures or ())}
        verdict = progress.published(release, [build for build in release.builds if build.id in wanted])
        if verdict.holds or (release.source.status == SUPERSEDED and release.source.published_at):
            onward = f"Copied onward from {copy.via}." if copy.via else None
            self._update(copy, state="Installable", message=onward if copy.requested_at else "It was already there.")
        elif verdict.reason == "BinariesSuperseded":
            self._update(copy, state="Arrived", message=verdict.message)
            raise Refused(verdict.reason, f"{copy.archive} has {copy.landing}. {verdict.message}")
        else:
            self._update(copy, state="Arrived", message=verdict.message)

    def _leave_deleted(self, since: datetime, is_first: bool) -> None:
        """Later on, the others have been checked together with it, and may not go without."""
        for copy in self._open():
            if copy.state != "Arrived" and self._checks.was_deleted_there(copy, since):
                message = f"{copy.package} {copy.version} was deleted from {copy.archive}, {DELETED_NOTE}"
                if not is_first:
                    raise Refused(DELETED_THERE, message)
                self._update(copy, state="Skipped", message=message)

    async def _choose(self) -> None:
        wanted = [copy for copy in self.copies if copy.state == "Planned" or self._is_overdue(copy)]
        sources = {row.source.id: row.key for copy in wanted for row in self._there.rows_of(copy.key)}
        summaries = await self._there.reader.build_summaries(sorted(sources))
        self._busy = {
            (key.package, key.version): f"{self._there.reader.archive} is still {UNDER_WAY[summaries[source]]} {key}"
            for source, key in sources.items()
            if summaries.get(source) in UNDER_WAY
        }
        for copy in wanted:
            if copy.state != "Accepted" or self._is_busy(copy) or self._checks.way(copy) != copy.via:
                self._update(copy, state="Planned")
        # A copy can start builds that make Launchpad drop the next, so those of one version go one at a time.
        ahead = {(copy.package, copy.version): copy for copy in self.copies if copy.is_unconfirmed}
        planned = [copy for copy in self.copies if copy.state == "Planned"]
        has_begun = is_begun(self.copies)
        for copy in sorted(planned, key=lambda copy: rank(self._series, copy.to_series)):
            self._checks.not_deleted(copy)
            version = copy.package, copy.version
            if version in self._busy:
                self._update(copy, message=f"Launchpad takes no copy while {self._busy[version]}.")
            elif self._busy and not has_begun:
                self._update(copy, message=f"The group goes together, and {min(self._busy.values())}.")
            elif version in ahead:
                self._update(copy, message=f"It goes after the copy to {ahead[version].to_series}.")
            else:
                ahead[version] = copy
                self._update(copy, message=None)
                # A build may have been published since its binaries were read, and before it was found to be done.
                await self._there.reread(copy.key)
                self.due.append(copy.but(via=self._checks.way(copy)))

    async def _check_dropped(self) -> None:
        """Launchpad refuses in silence, and the destination may be broken until somebody hears of it."""
        for copy in [copy for copy in self.copies if copy.state == "Accepted" and self._is_overdue(copy)]:
            try:
                await self._check([copy])
            except Refused as refusal:
                # It copies a deleted version all the same.
                if refusal.reason != SOURCE_DELETED:
                    self._update(copy, state="Requested")
                    raise

    async def _check(self, copies: list[Copy]) -> None:
        for copy in copies:
            await self._checks.can_be_sent(copy)
            # A build that is under way may yet supply what it lacks.
            if not (self._is_busy(copy) and self._checks.lacking(copy)):
                self._checks.way(copy)
        await self._checks.not_embargoed(copies)

    def _is_busy(self, copy: Copy) -> bool:
        return (copy.package, copy.version) in self._busy

    def _is_overdue(self, copy: Copy) -> bool:
        return copy.is_unconfirmed and self._now >= (copy.requested_at or self._now) + ASK_AGAIN_AFTER
