"""The source publications of the packages that a person names, in few requests however many they are."""

import asyncio
from collections.abc import Collection, Iterable

from ppaflow.api.release import ReleaseKey
from ppaflow.base.grouping import grouped
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import SourceRow
from ppaflow.model.states import ACTIVE, PENDING, PUBLISHED
from ppaflow.model.version_parts import lowest
from ppaflow.model.versions import compare
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.version_forms import is_glob, meant_by
from ppaflow_cli.progress.newest import Newest
from ppaflow_cli.progress.targets import Goal

FEW = 4

Query = tuple[str, str | None]
"""A package with one whole version, or with None for its history."""


class Sources:
    def __init__(self, reader: Reader, goal: Goal) -> None:
        self._reader = reader
        self._suffix = goal.suffix
        self._targets = grouped(goal.targets, lambda target: target.package)
        self._histories: dict[str, list[SourceRow]] = {}

    async def read(self, queries: Collection[Query]) -> dict[Query, list[SourceRow]]:
        rows = await self._listed(queries) if len(queries) > FEW else {}
        rest = [query for query in queries if query not in rows]
        return rows | dict(zip(rest, await asyncio.gather(*map(self._singly, rest)), strict=True))

    async def _listed(self, queries: Collection[Query]) -> dict[Query, list[SourceRow]]:
        """Those that the archive's own listings answer in full, as far as reading these is cheaper."""
        exact = {query for query in queries if query[1]}
        newest = self._reader.sources(order_by_date=True)
        active = [self._reader.sources(status=status) for status in ACTIVE]
        await asyncio.gather(
            newest.cover(lambda: min(len(exact), 1)),
            *(each.cover(lambda: (len(queries) - len(exact)) // 4) for each in active),
        )
        found: dict[Query, list[SourceRow]] = {query: [] for query in queries}
        for row in newest.rows:
            found.get((row.key.package, row.key.version), []).append(row)
        for row in (row for each in active for row in each.rows):
            found.get((row.key.package, None), []).append(row)

        async def whole(query: Query, rows: list[SourceRow]) -> list[SourceRow] | None:
            if query in exact:
                # Any copy of an upload is newer than the upload.
                return rows if newest.exhausted or any(row.source.upload for row in rows) else None
            if not all(each.exhausted for each in active):
                return None
            scheme, keys = Scheme(await self._reader.client.series(), self._suffix), active_keys(rows)
            has_all = all(meant_by(each.version, keys, scheme) for each in self._targets[query[0]])
            if has_all and Newest(scheme, rows, ()).members.keys() == {key.series for key in keys}:
                return rows
            # Only the history tells a series that is late from one that was left behind.
            history = self._histories.get(query[0])
            if history is None or active_keys(history) != keys:
                return None
            return rows + [row for row in history if row.source.status not in ACTIVE]

        return {query: answer for query, rows in found.items() if (answer := await whole(query, rows)) is not None}

    async def _singly(self, query: Query) -> list[SourceRow]:
        package, version = query
        sources = self._reader.sources(source_name=package, version=version, exact_match=True)
        if version:
            return await sources.all()
        floors = [lowest(each.version) for each in self._targets[package] if each.version and not is_glob(each.version)]
        rows = await sources.until(lambda row: all(compare(row.key.version, floor) < 0 for floor in floors))
        if not sources.exhausted:
            # A long history can bury the newest version of a quiet series.
            rows = rows + await active_rows(self._reader, package)
        self._histories[package] = rows
        return rows


async def active_rows(reader: Reader, package: str | None = None) -> list[SourceRow]:
    # In the order that a source passes through them, so that it cannot slip between the two.
    exact = True if package else None
    listings = (reader.sources(status=each, source_name=package, exact_match=exact) for each in (PENDING, PUBLISHED))
    return [row for listing in listings for row in await listing.all()]


def active_keys(rows: Iterable[SourceRow]) -> frozenset[ReleaseKey]:
    return frozenset(key for key, source in rows if source.status in ACTIVE)
