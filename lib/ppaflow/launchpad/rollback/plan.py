"""Which version comes back in each series. It follows from the PPA's history alone, so a repeat finds the same."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from ppaflow.api.base import Json
from ppaflow.api.release import ReleaseKey, Source
from ppaflow.base.text import listing
from ppaflow.launchpad.listing import FULL_PAGE
from ppaflow.launchpad.promotion.checks import Refused
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import BinaryRow, SourceRow
from ppaflow.model.archive import Archive
from ppaflow.model.states import ACTIVE, DELETED
from ppaflow.model.versions import by_version, compare

COMMENT = "Rolled back to {} with ppaflow."
"""Launchpad keeps it with the deleted version, which ties a repeat to the first choice."""
_COMMENTED = re.compile(COMMENT.format(r"(\S+)"))


class Publication(NamedTuple):
    key: ReleaseKey
    source: Source
    copied_from: Archive | None
    rolled_back_to: str | None

    @classmethod
    def parse(cls, entry: Json) -> "Publication":
        origin = None
        # It may also be Ubuntu's archive, or hidden.
        with suppress(ValueError):
            origin = Archive.parse("~" + (entry.get("copied_from_archive_link") or "").partition("/~")[2])
        comment = _COMMENTED.fullmatch(entry.get("removal_comment") or "")
        return cls(*SourceRow.parse(entry), origin, comment[1] if comment else None)


class Step(NamedTuple):
    """One package in one series."""

    removed: tuple[ReleaseKey, ...]
    restored: ReleaseKey
    origins: tuple[Archive, ...] = ()
    """The PPAs that `restored` came from."""
    is_begun: bool = False
    """An earlier rollback has made its deletions."""
    notes: tuple[str, ...] = ()


async def history(reader: Reader, package: str) -> list[Publication]:
    filters = {"source_name": package, "exact_match": True}
    rows = reader.listing(reader.archive.path, "getPublishedSources", Publication.parse, FULL_PAGE, filters)
    return await rows.about(package).all()


async def plan_step(reader: Reader, removed: Collection[ReleaseKey], package: Sequence[Publication]) -> Step:
    """`removed` are of one series, and `package` is their package's history."""
    lowest, *_ = ordered = sorted(removed, key=lambda key: by_version(key.version))
    rows = sorted((row for row in package if row.key.series == lowest.series), key=_standing)
    latest = {row.key: row for row in rows}
    lower = [row for row in latest.values() if compare(row.key.version, lowest.version) < 0]
    # Not by version: after a rollback, what users had last is below the version that was deleted.
    lower.sort(key=_standing, reverse=True)
    is_begun = all(latest[key].source.status == DELETED and latest[key].rolled_back_to for key in removed)
    if chosen := latest[lowest].source.status == DELETED and latest[lowest].rolled_back_to:
        lower = [row for row in lower if row.key.version == chosen]

    passed: list[str] = []
    for row in lower:
        if row.source.status == DELETED:
            passed.append(f"{row.key.version} was deleted")
        elif not (binaries := _published(await reader.binaries_of(row.source.id, lowest.package))):
            passed.append(f"{row.key.version} never had binaries published")
        else:
            notes = [f"{listing(passed, 3)}."] if passed else []
            had = await reader.binaries_of(latest[ordered[-1]].source.id, lowest.package)
            if lost := _architectures(had) - _architectures(binaries) if _architectures(binaries) else None:
                notes.append(f"{row.key.version} has no binaries for {listing(sorted(lost))}.")
            origins = {each.copied_from: None for each in rows if each.key == row.key and each.copied_from}
            return Step(tuple(ordered), row.key, tuple(origins), is_begun, tuple(notes))

    if chosen:
        raise Refused("RolledBack", f"{lowest} has been rolled back to {chosen} already, which is deleted now.")
    cause = f": {listing(passed, 3)}." if passed else "."
    advice = "To remove the package, delete it on the PPA's page."
    raise Refused("NothingEarlier", f"{reader.archive} has no version before {lowest} to restore{cause} {advice}")


def _standing(row: Publication) -> tuple[bool, int]:
    """A version that was copied back has several publications. The active one counts, or else the newest."""
    return row.source.status in ACTIVE, row.source.id


def _published(binaries: list[BinaryRow]) -> list[BinaryRow]:
    return [row for row in binaries if row.published_at]


def _architectures(binaries: list[BinaryRow]) -> set[str]:
    return {row.architecture for row in binaries if not row.for_all}
