"""One look at Launchpad for all targets."""

import asyncio
from collections.abc import Collection, Sequence

from ppaflow.api.fields import Match
from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.stage import Trigger
from ppaflow.launchpad.publication import observe
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import SourceRow
from ppaflow.launchpad.survey import Survey
from ppaflow.rules.pipeline import Selector
from ppaflow.rules.series import SeriesTable
from ppaflow.rules.status import ACTIVE
from ppaflow.rules.versions import by_version
from ppaflow.text import listing
from ppaflow_cli import launchpad
from ppaflow_cli.options import Until
from ppaflow_cli.running import Exit
from ppaflow_cli.waiting.standing import Standing, check_architectures, stand
from ppaflow_cli.waiting.targets import Goal, Target

FEW = 4
Query = tuple[str, str | None]


class Lookout:
    """Remembers what is final, so that later looks cost less."""

    def __init__(self, reader: Reader, goal: Goal) -> None:
        self.reader = reader
        self.goal = goal
        self._selector = Selector(
            trigger=Trigger.PUBLISHED, scopes=((Match(architectures=tuple(goal.architectures)),),)
        )
        self._known: dict[ReleaseKey, Release] = {}
        self._hints: dict[Query, str] = {}
        self._checksums: dict[int, dict[str, str]] = {}

    async def look(self) -> list[Standing]:
        series = await self.reader.client.series() if self.goal.needs_series else SeriesTable()
        targets = self.goal.in_each_series(series)
        survey = Survey(self.reader, {target.package for target in targets})
        async with launchpad.explained(self.reader):
            queries = {(target.package, target.version) for target in targets}
            rows = await self._listed(queries) if len(queries) > FEW else {}
            rest = queries - rows.keys()
            rows |= zip(rest, await asyncio.gather(*map(self._sources, rest)), strict=True)
            survey.learn(row for some in rows.values() for row in some)
            chosen = {target: _choose(target, rows[target.package, target.version], series) for target in targets}
            keys = {key for some in chosen.values() for key in some}
            self._known = await observe(self.reader, keys, self._known, [self._selector], survey=survey)
            standings = (
                [self._present(target, self._known[key]) for key in some]
                or [self._absent(target, rows[target.package, target.version])]
                for target, some in chosen.items()
            )
            return list(await asyncio.gather(*(each for some in standings for each in some)))

    async def _listed(self, queries: Collection[Query]) -> dict[Query, list[SourceRow]]:
        """Those that the archive's own listings answer in full, as far as reading these is cheaper."""
        exact = {query for query in queries if query[1]}
        newest = self.reader.sources(order_by_date=True)
        active = [self.reader.sources(status=status) for status in ACTIVE]
        await asyncio.gather(
            newest.cover(lambda: min(len(exact), 1)),
            *(each.cover(lambda: (len(queries) - len(exact)) // 4) for each in active),
        )
        found: dict[Query, list[SourceRow]] = {query: [] for query in queries}
        for row in newest.rows:
            found.get((row.key.package, row.key.version), []).append(row)
        for row in (row for each in active for row in each.rows):
            found.get((row.key.package, None), []).append(row)

        def is_whole(query: Query) -> bool:
            if query not in exact:
                return all(each.exhausted for each in active)
            # Any copy of an upload is newer than the upload.
            return newest.exhausted or any(row.source.upload for row in found[query])

        return {query: rows for query, rows in found.items() if is_whole(query)}

    async def _sources(self, query: Query) -> list[SourceRow]:
        package, version = query
        sources = self.reader.sources(source_name=package, version=version, exact_match=True)
        if version:
            return await sources.all()
        await sources.prefetch()
        if sources.exhausted:
            return sources.rows
        # A long history can bury the newest version of a quiet series.
        active = (self.reader.sources(source_name=package, status=status, exact_match=True) for status in ACTIVE)
        return [row for some in await asyncio.gather(*(each.all() for each in active)) for row in some]

    async def _present(self, target: Target, release: Release) -> Standing:
        if target.checksums and (different := await self._different_file(target, release)):
            message = (
                f"The PPA holds another upload of this version: its {different} is not the one in {target.file}. "
                "Launchpad takes each version once, so upload a higher one."
            )
            return Standing(target, Exit.FAILED, "OtherUpload", message, release)
        if self.goal.until is not Until.ACCEPTED and release.source.status in ACTIVE:
            check_architectures(release, self.goal.architectures)
        return stand(target, release, self._selector, self.goal.until)

    async def _different_file(self, target: Target, release: Release) -> str | None:
        source = release.source.id
        if not self._checksums.get(source):
            files = await self.reader.source_files(source)
            self._checksums[source] = {each.name: each.sha256 for each in files}
        theirs = self._checksums[source]
        # The .changes may leave the upstream tarball out, and Launchpad keeps no .buildinfo with the source.
        compared = (name for name in target.checksums if name in theirs or name.endswith(".dsc"))
        return next((name for name in compared if theirs.get(name) != target.checksums[name]), None)

    async def _absent(self, target: Target, rows: Sequence[SourceRow]) -> Standing:
        if elsewhere := sorted({key.series for key, source in rows if target.version or source.status in ACTIVE}):
            message = f"Not there yet: waiting for {target.series}, found in {listing(elsewhere)}."
            return Standing(target, Exit.NEVER_APPEARED, "InAnotherSeries", message)
        query = (target.package, target.version)
        if query not in self._hints:
            self._hints[query] = await launchpad.absence_hint(self.reader, *query)
        return Standing(target, Exit.NEVER_APPEARED, "NotUploaded", f"Not in the PPA yet.{self._hints[query]}")


def _choose(target: Target, rows: Sequence[SourceRow], series: SeriesTable) -> list[ReleaseKey]:
    rows = [row for row in rows if target.series in (None, row.key.series)]
    active = [key for key, source in rows if source.status in ACTIVE]
    if target.version:
        return sorted(set(active or (row.key for row in rows)))
    # The newest upload, in each series that got it. A series that was left behind long ago is not part of it.
    newest = max(map(series.base, active), key=by_version, default=None)
    active.sort(key=lambda key: by_version(key.version))
    return sorted({key.series: key for key in active if series.base(key) == newest}.values())
