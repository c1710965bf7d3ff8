"""What Launchpad's API shows of a PPA that its index does not show yet. The publisher may be half an hour behind."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple, Self

from ppaflow.api.release import ReleaseKey
from ppaflow.apt.listing import Listing
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import SourceRow
from ppaflow.model.states import ACTIVE, DELETED
from ppaflow.model.versions import by_version, compare

LONGEST_LAG = timedelta(days=1)


class Lag(NamedTuple):
    added: Sequence[SourceRow]
    deleted: Collection[ReleaseKey]

    @classmethod
    async def read(cls, reader: Reader) -> Self:
        """Before any index, so that what is published meanwhile is in one or the other."""
        since = reader.client.clock() - LONGEST_LAG
        recent = await reader.sources(created_since_date=since, order_by_date=True).lenient().all()
        added = [row for row in recent if row.source.status in ACTIVE]
        # Launchpad cannot select by the date of a deletion, and keeps them all. The newest page has to do.
        old = await reader.sources(status=DELETED, order_by_date=True).lenient().first_page()
        deleted = {row.key for row in old if (row.source.removed_at or since) >= since}
        return cls(added, deleted - {row.key for row in added})

    def leaving(self, listings: Mapping[str, Sequence[Listing]]) -> list[ReleaseKey]:
        """`listings` are the PPA's, by series."""
        return [key for key in sorted(self.deleted) if _listed(key, listings)[-1:] == [key.version]]

    def coming(self, listings: Mapping[str, Sequence[Listing]]) -> list[SourceRow]:
        """Oldest first."""

        def is_news(key: ReleaseKey) -> bool:
            staying = (each for each in _listed(key, listings) if key._replace(version=each) not in self.deleted)
            return key.series in listings and all(compare(key.version, each) > 0 for each in staying)

        return sorted((row for row in self.added if is_news(row.key)), key=lambda row: by_version(row.key.version))


def _listed(key: ReleaseKey, listings: Mapping[str, Sequence[Listing]]) -> list[str]:
    found = {each.source_version for listing in listings.get(key.series, ()) for each in listing.binaries(key.package)}
    return sorted(found, key=by_version)
