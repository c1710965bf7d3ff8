"""The publisher's steps, and deletion. None of this sends a webhook."""

from collections import deque
from datetime import timedelta
from enum import IntEnum
from itertools import count

from .archive import Archive, Publications, Row, Suite
from .packages import BinaryPublication, Source
from .state import Transaction
from .states import PublishingStatus, UploadStatus
from .uploads import add_binaries

SUITES_KEPT_BY_HASH = 3
SUPERSEDED_STAY = timedelta(days=1)


class Step(IntEnum):
    ACCEPT = 1
    PUBLISH = 2
    SUPERSEDE = 3
    INDEX = 4


def run_publisher(tx: Transaction, archive: Archive, last_step: Step = Step.INDEX) -> None:
    if archive.open and archive.publish and archive.signing_key:
        for step in (_accept, _publish, _supersede, _write_indexes)[:last_step]:
            step(tx, archive)
        archive.changed()


def delete(tx: Transaction, source: Source, comment: str | None) -> None:
    """The API shows a deletion at once; apt sees it after the next publisher run."""
    source.archive.sources.retire(source, PublishingStatus.DELETED, tx.now)
    source.removal_comment = comment
    for row in source.binaries:
        if row.active:
            delete_binary(tx, row, comment)
    source.archive.changed()


def delete_binary(tx: Transaction, row: BinaryPublication, comment: str | None) -> None:
    row.archive.binaries.retire(row, PublishingStatus.DELETED, tx.now)
    row.removal_comment = comment
    row.archive.changed()


def delete_archive(tx: Transaction, archive: Archive) -> None:
    """The archive is renamed, so that its owner can use the name again."""
    for source in archive.sources.by_date:
        if source.active or any(row.active for row in source.binaries):
            delete(tx, source, "Removed when deleting archive")
    for row in (*archive.sources.by_date, *archive.binaries.by_date):
        row.date_removed = row.date_removed or tx.now
    archive.suites.clear()
    archive.publish = False
    archives = tx.world.archives
    del archives[archive.owner, archive.name]
    names = (f"{archive.name}-deletedppa{number or ''}" for number in count())
    archive.name = next(name for name in names if (archive.owner, name) not in archives)
    archives[archive.owner, archive.name] = archive


def _accept(tx: Transaction, archive: Archive) -> None:
    for upload in archive.accepted_uploads:
        assert upload.build
        for binary in upload.build.output:
            add_binaries(tx, archive, upload.series, upload.build, binary)
        upload.status = UploadStatus.DONE
    archive.accepted_uploads.clear()


def _publish(tx: Transaction, archive: Archive) -> None:
    for rows in (archive.sources, archive.binaries):
        for row in rows.pending:
            if row.active:
                row.status, row.date_published = PublishingStatus.PUBLISHED, tx.now
                rows.contested.add(row.slot)
                archive.stale_series.add(row.series)
        rows.pending.clear()


def _supersede(tx: Transaction, archive: Archive) -> None:
    for source in _overtaken(archive.sources):
        archive.sources.retire(source, PublishingStatus.SUPERSEDED, tx.now)
    for row in sorted(_overtaken(archive.binaries), key=lambda row: row.binary.independent):
        if row.binary.independent and _still_needed(row):
            archive.binaries.contested.add(row.slot)
        else:
            archive.binaries.retire(row, PublishingStatus.SUPERSEDED, tx.now)
    _schedule_deletions(tx, archive)


def _schedule_deletions(tx: Transaction, archive: Archive) -> None:
    """A row gets these dates once, so deleting a superseded source renews only its `date_superseded`."""
    waiting = [source for source in archive.sources.unscheduled if _has_binaries_to_serve(source)]
    ready: set[Source | BinaryPublication] = {*archive.binaries.unscheduled, *archive.sources.unscheduled}
    for row in ready.difference(waiting):
        row.date_made_pending = tx.now
        tx.world.expiry.schedule(row, tx.now if row.status is PublishingStatus.DELETED else tx.now + SUPERSEDED_STAY)
    archive.binaries.unscheduled, archive.sources.unscheduled = [], waiting


def _has_binaries_to_serve(source: Source) -> bool:
    latest = source.archive.find_source(source.name, source.version, source.series)
    return any(row.active for row in source.binaries) and not (latest and latest.active)


def _overtaken(rows: Publications[Row]) -> list[Row]:
    overtaken = [row for slot in rows.contested for row in rows.active[slot][:-1]]
    rows.contested.clear()
    return overtaken


def _still_needed(row: BinaryPublication) -> bool:
    """An Architecture: all package stays while any architecture still has the rest of its version."""
    siblings = row.release.binaries_in(row.archive, row.series)
    return any(sibling.active and not sibling.binary.independent for sibling in siblings)


def _write_indexes(tx: Transaction, archive: Archive) -> None:
    for series in archive.stale_series:
        slots = (rows for slot, rows in archive.binaries.active.items() if slot[0] == series.name)
        listed = [row for rows in slots for row in rows if not row.binary.debug]
        suites = archive.suites.setdefault(series.name, deque(maxlen=SUITES_KEPT_BY_HASH))
        modified = tx.now.replace(microsecond=0)
        if suites:
            # Last-Modified counts seconds, and a real publisher never runs twice in one.
            modified = max(modified, suites[0].modified + timedelta(seconds=1))
        suites.appendleft(Suite(series, listed, tx.now, modified))
    archive.stale_series.clear()
