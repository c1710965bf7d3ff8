"""Rows that were read before the pass that needs them."""

import time
from typing import NamedTuple

from ppaflow.gather.look import Row
from ppaflow.launchpad.rows import SourceRow
from ppaflow.store.cache import Cache

TRUSTED_FOR = 2.0


class Found(NamedTuple):
    """What a sweep showed of one release, and between which times on the monotonic clock."""

    rows: list[Row]
    began: float
    ended: float

    def current_rows(self, cache: Cache) -> list[Row]:
        """A source's row spares a request, unless it is old or its package has been read since."""
        is_recent = time.monotonic() - self.ended < TRUSTED_FOR
        return [
            row
            for row in self.rows
            if not isinstance(row, SourceRow) or (is_recent and cache.observed_at.get(row.key.package, 0) < self.began)
        ]

    def after(self, earlier: "Found") -> "Found":
        """One sweep finds builds and another binaries, and neither is shown them again."""
        replaced = {SourceRow, *map(type, self.rows)}
        return self._replace(rows=[*(row for row in earlier.rows if type(row) not in replaced), *self.rows])
