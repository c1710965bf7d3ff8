"""What becomes of a superseded or deleted version's files. Only this happens by the clock, with no control."""

from datetime import datetime, timedelta
from heapq import heappop, heappush
from itertools import count

from .packages import BinaryPublication, Source
from .states import Files

Row = Source | BinaryPublication
REMOVED_AFTER = timedelta(hours=1)  # from the scheduled deletion date
STAGES_AFTER_REMOVAL = {Files.EXPIRED: timedelta(days=7), Files.ERASED: timedelta(days=14)}


class Expiry:
    def __init__(self) -> None:
        self._due: list[tuple[datetime, int, Row]] = []
        self._order = count()

    def schedule(self, row: Row, deletion_date: datetime) -> None:
        row.scheduled_deletion_date = deletion_date
        self._look_at(row, deletion_date + REMOVED_AFTER)

    def catch_up(self, now: datetime) -> None:
        while self._due and self._due[0][0] <= now:
            date, _, row = heappop(self._due)
            sharing = _sharing_files(row)
            if not row.date_removed:
                self._remove([other for other in sharing if other.archive is row.archive], date)
            else:
                _expire(sharing, date)

    def _remove(self, rows: list[Row], date: datetime) -> None:
        """Files leave an archive's pool when the last of its rows is due."""
        if all(row.scheduled_deletion_date and row.scheduled_deletion_date < date for row in rows):
            for row in rows:
                row.date_removed = row.date_removed or date
            for wait in STAGES_AFTER_REMOVAL.values():
                self._look_at(rows[0], date + wait)

    def _look_at(self, row: Row, date: datetime) -> None:
        heappush(self._due, (date, next(self._order), row))


def _expire(rows: list[Row], date: datetime) -> None:
    """Files are kept while any archive has them, and for good if a private one ever did."""
    for stage, wait in STAGES_AFTER_REMOVAL.items():
        if all(row.date_removed and row.date_removed + wait <= date and not row.archive.private for row in rows):
            for row in rows:
                row.files = stage


def _sharing_files(row: Row) -> list[Row]:
    if isinstance(row, Source):
        return [*row.release.sources]
    return [other for other in row.build.rows if other.binary is row.binary]
