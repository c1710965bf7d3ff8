"""When a source first went."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable
from datetime import datetime

from ppaflow.api.release import Release
from ppaflow.base.grouping import grouped
from ppaflow.launchpad.rows import SourceRow
from ppaflow.model.versions import by_version


def with_first_removals(releases: Iterable[Release], rows_of: Callable[[str], Iterable[SourceRow]]) -> list[Release]:
    """A source is gone once a higher version is published, whatever date a later deletion gives it."""
    dated = {release.key: release for release in releases}
    removed = (key for key, release in dated.items() if release.source.removed_at)
    for (package, series), keys in grouped(removed, lambda key: (key.package, key.series)).items():
        rows = (row for row in rows_of(package) if row.key.series == series)
        published = sorted((by_version(key.version), each.published_at) for key, each in rows if each.published_at)
        higher: list[datetime] = []
        for key in sorted(keys, key=lambda key: by_version(key.version), reverse=True):
            while published and published[-1][0] > by_version(key.version):
                insort(higher, published.pop()[1])
            source = dated[key].source
            first = bisect_left(higher, source.created_at)
            if source.removed_at and first < len(higher) and higher[first] < source.removed_at:
                dated[key] = dated[key].but(source=source.but(removed_at=higher[first]))
    return list(dated.values())
