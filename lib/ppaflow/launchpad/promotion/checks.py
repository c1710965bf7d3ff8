"""Why Launchpad would refuse a copy. It accepts every request, and reports a refusal only by e-mail."""

from datetime import datetime, timedelta
from functools import partial

from ppaflow.api.copy import Copy
from ppaflow.api.release import ReleaseKey
from ppaflow.base.errors import Stall
from ppaflow.base.text import listing, one_line
from ppaflow.launchpad.promotion.holdings import SOURCE, Holding, Holdings, architecture_of, binary_name
from ppaflow.launchpad.promotion.plan import rank
from ppaflow.model.series import SeriesTable
from ppaflow.model.states import ACTIVE, DELETED, REMOVED
from ppaflow.model.versions import compare

SOURCE_DELETED = "SourceDeleted"
DELETED_THERE = "DeletedThere"
FILES_KEPT = timedelta(days=7)
"""After it has left a public PPA's disk. The API goes on listing an expired file for a week, so only dates tell."""
_NEW_VERSION = "Upload it again under a new version."


class Refused(Stall):
    """A copy cannot be made. `copies` are all of the promotion's, as they stood."""

    copies: tuple[Copy, ...] = ()


class Checks:
    """Each raises Refused. `here` is the origin and `there` the destination, as one look has read them."""

    def __init__(self, here: Holdings, there: Holdings, series: SeriesTable, now: datetime) -> None:
        self._here = here
        self._there = there
        self._series = series
        self._now = now

    def original(self, copy: Copy) -> Holding:
        if original := self._here.by_key.get(copy.key):
            return original
        raise Refused("SourceNotFound", f"{self._here.reader.archive} does not have {copy.key}.")

    def not_deleted(self, copy: Copy) -> None:
        """A request can come long after the start, and Launchpad copies a deleted version as readily as any other."""
        if self.original(copy).source.status == DELETED:
            origin = self._here.reader.archive
            raise Refused(SOURCE_DELETED, f"{copy.key} has been deleted from {origin}, so it is copied no further.")

    def was_deleted_there(self, copy: Copy, since: datetime) -> bool:
        """In its own series if it has been there, or else in all where it has."""
        landed = self._there.by_key.get(copy.landing)
        sources = [each.source for each in ([landed] if landed else self._there.of(copy.key))]
        return bool(sources) and all(s.status == DELETED and (s.removed_at or self._now) > since for s in sources)

    async def same_files(self, copy: Copy) -> None:
        """A .dsc does not count, since it changes whenever the same files are signed again."""
        original = self.original(copy)
        for other in self._there.of(copy.key):
            if other.builds & original.builds:
                continue
            ours, theirs = await self._here.checksums(original.source), await self._there.checksums(other.source)
            names = {name for name in (*ours, *theirs) if not name.endswith(".dsc")} or {*ours, *theirs}
            if ours and theirs and (differing := [name for name in names if ours.get(name) != theirs.get(name)]):
                raise _other_files(copy, other.key, differing)

    async def can_be_sent(self, copy: Copy) -> None:
        self.not_deleted(copy)
        if not self.original(copy).binaries:
            raise Refused("NoBinaries", f"{copy.key} has no binaries in {self._here.reader.archive} to copy.")
        for key, source in self._there.survey.rows_of(copy.package):
            if key.series == copy.to_series and source.status in ACTIVE and compare(key.version, copy.version) > 0:
                raise Refused("NewerVersionThere", f"{copy.archive} already has the newer {key}.")
        await self._not_expired(copy)
        if not self._there.of(copy.key):
            await self._same_orig_files(copy)

    async def not_embargoed(self, copies: list[Copy]) -> None:
        """What was itself copied into a private PPA may be public already."""
        uploads = [copy for copy in copies if self.original(copy).source.upload and not self._there.of(copy.key)]
        if uploads and (await self._here.reader.info()).private and not (await self._there.reader.info()).private:
            message = f"The files of {uploads[0].key} are private, and ppaflow does not lift an embargo."
            raise Refused("FilesPrivate", f"{message} {uploads[0].archive} is public.")

    def way(self, copy: Copy) -> str | None:
        """The destination's series to copy onward from, or None for the origin.

        Launchpad builds the architectures that a copy lacks, and from then on takes only a copy that brings every
        binary that the destination has of that version.
        """
        original, others = self.original(copy), self._there.of(copy.key)
        builds = {build for other in others for build in other.builds}
        uploads = {row.source.upload for row in self._there.rows_of(copy.key)} - {None, original.source.upload}
        if builds <= original.builds and not (uploads and original.source.upload):
            return None
        lacking = self.lacking(copy)
        ways = [
            other.key.series
            for other in others
            if other.builds == builds
            and other.builds & original.builds
            and other.source.status != DELETED
            and lacking <= other.architectures
        ]
        if not ways:
            where = listing(other.key.series for other in others)
            without = f" It lacks {listing(sorted(lacking))} in {copy.to_series}." if lacking else ""
            raise Refused(
                "OtherBinariesThere",
                f"{copy.archive} has had its own upload or builds of {copy.package} {copy.version} in {where}, so "
                f"Launchpad would refuse these.{without} {_NEW_VERSION}",
            )
        age = partial(rank, self._series)
        return max((name for name in ways if age(name) <= age(copy.to_series)), key=age, default=min(ways, key=age))

    def lacking(self, copy: Copy) -> set[str]:
        """The architectures that are missing where the source is already active."""
        landed = self._there.by_key.get(copy.landing)
        if not landed or landed.source.status not in ACTIVE:
            return set()
        return set(copy.architectures or ()) - set(map(architecture_of, landed.undeleted))

    async def _not_expired(self, copy: Copy) -> None:
        """A file lasts while any PPA holds it. Only these two can be asked."""
        original, origin = self.original(copy), self._here.reader
        removed_at = original.source.removed_at
        is_old = removed_at is not None and self._now - removed_at > FILES_KEPT
        if not is_old and not (
            original.source.status in ACTIVE and any(r.status in REMOVED for r in original.binaries)
        ):
            return
        await self._here.survey.read_down_to([copy.key])
        ours = await self._here.removals(self._here.rows_of(copy.key))
        theirs = await self._there.removals(self._there.rows_of(copy.key))
        kept = {name for name, time in ours + theirs if time is None or self._now - time <= FILES_KEPT}
        expired = [name for name in (SOURCE, *map(binary_name, original.binaries)) if name not in kept]
        if expired and not (await origin.info()).private:
            raise Refused(
                "FilesExpired",
                f"The files of {copy.key} have expired: Launchpad removed {one_line(listing(expired, 4))} from "
                f"{origin.archive} over {FILES_KEPT.days} days ago. Promote it from a PPA that still has it, or upload "
                "it again under a new version.",
            )

    async def _same_orig_files(self, copy: Copy) -> None:
        """The revisions of one upstream version share their orig tarballs, and a PPA has one file of each name."""
        if not (upstream := copy.version.rpartition("-")[0]):
            return
        await self._there.survey.read_down_to([copy.key._replace(version=f"{upstream}~")])
        rows = [row for row in self._there.survey.rows_of(copy.package) if row.key.version.startswith(f"{upstream}-")]
        if not (other := max(rows, key=lambda row: row.source.id, default=None)):
            return
        ours, theirs = await self._here.checksums(self.original(copy).source), await self._there.checksums(other.source)
        if differing := [name for name in ours.keys() & theirs.keys() if ours[name] != theirs[name]]:
            raise _other_files(copy, other.key, differing, "Build it from the destination's tarball.")


def _other_files(copy: Copy, other: ReleaseKey, names: list[str], advice: str = _NEW_VERSION) -> Refused:
    files = one_line(listing(sorted(names), 3))
    return Refused(
        "OtherFilesThere", f"{copy.archive} has had {other} with other files: the checksum of {files} differs. {advice}"
    )
