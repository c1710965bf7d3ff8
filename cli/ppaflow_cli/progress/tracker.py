"""One look at Launchpad for all targets."""

import asyncio
from collections.abc import Awaitable, Collection, Iterable, Sequence
from dataclasses import replace

from ppaflow.api.fields import Match
from ppaflow.api.release import Release, ReleaseKey
from ppaflow.api.stage import Trigger
from ppaflow.base.text import listing
from ppaflow.launchpad.publication import observe
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import SourceRow
from ppaflow.launchpad.survey import Survey
from ppaflow.model.series import SeriesTable
from ppaflow.model.states import ACTIVE
from ppaflow.rules.pipeline import Selector
from ppaflow.rules.schemes import Scheme
from ppaflow_cli import launchpad
from ppaflow_cli.options import Until
from ppaflow_cli.progress.newest import Newest
from ppaflow_cli.progress.state import State, check_architectures, state_of
from ppaflow_cli.progress.targets import Goal, Query, Target
from ppaflow_cli.running import Exit

FEW = 4


class Tracker:
    """Remembers what is final, so that later looks cost less."""

    def __init__(self, reader: Reader, goal: Goal) -> None:
        self.reader = reader
        self.goal = goal
        self._selector = Selector(
            trigger=Trigger.PUBLISHED, scopes=((Match(architectures=tuple(goal.architectures)),),)
        )
        self._known: dict[ReleaseKey, Release] = {}
        self._hints: dict[Query, str] = {}
        self._histories: dict[str, list[SourceRow]] = {}
        self._checksums: dict[int, dict[str, str]] = {}

    async def look(self) -> list[State]:
        series = await self.reader.client.series() if self.goal.needs_series else SeriesTable()
        targets = self.goal.in_each_series(series)
        scheme = Scheme(series, self.goal.suffix)
        survey = Survey(self.reader, {target.package for target in targets})
        async with launchpad.explained(self.reader):
            queries = {target.query for target in targets}
            rows = await self._listed(queries, scheme) if len(queries) > FEW else {}
            rest = queries - rows.keys()
            rows |= zip(rest, await asyncio.gather(*map(self._sources, rest)), strict=True)
            survey.learn(row for some in rows.values() for row in some)
            named = [series.resolve(each) for each in self.goal.series]
            newest = {name: Newest(scheme, rows[name, None], named) for name, version in queries if not version}
            keys = {key for each in newest.values() for key in (*each.members.values(), *each.lookalikes.values())}
            keys.update(key for each in targets if each.version for key in _exact(each, rows[each.query]))
            self._known = await observe(self.reader, keys, self._known, [self._selector], survey=survey)
            states = (self._states(each, rows[each.query], newest.get(each.package)) for each in targets)
            return list(await asyncio.gather(*(each for some in states for each in some)))

    def _states(self, target: Target, rows: Sequence[SourceRow], newest: Newest | None) -> list[Awaitable[State]]:
        if newest and newest.members and not target.version:
            awaited = [target.series] if target.series else newest.awaited(self._known)
            return [self._of_newest(replace(target, series=series), rows, newest) for series in awaited]
        keys = _exact(target, rows) if target.version else []
        return [self._present(target, self._known[key]) for key in keys] or [self._absent(target, rows)]

    async def _of_newest(self, target: Target, rows: Sequence[SourceRow], newest: Newest) -> State:
        series = target.series or ""
        if member := newest.members.get(series):
            return await self._present(target, self._known[member])
        if lookalike := newest.lookalikes.get(series):
            state = await self._present(target, self._known[lookalike])
            if state.code is not Exit.OK:
                return state
        if message := newest.why_behind(series):
            return State(target, Exit.NEVER_APPEARED, "SeriesBehind", message)
        return await self._absent(target, rows)

    async def _listed(self, queries: Collection[Query], scheme: Scheme) -> dict[Query, list[SourceRow]]:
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

        def whole(query: Query, rows: list[SourceRow]) -> list[SourceRow] | None:
            if query in exact:
                # Any copy of an upload is newer than the upload.
                return rows if newest.exhausted or any(row.source.upload for row in rows) else None
            if not all(each.exhausted for each in active):
                return None
            if rows and Newest(scheme, rows, ()).members.keys() == {row.key.series for row in rows}:
                return rows
            # Only the history tells a series that is late from one that was left behind.
            history = self._histories.get(query[0])
            if history is None or _active(history) != _active(rows):
                return None
            return rows + [row for row in history if row.source.status not in ACTIVE]

        return {query: answer for query, rows in found.items() if (answer := whole(query, rows)) is not None}

    async def _sources(self, query: Query) -> list[SourceRow]:
        package, version = query
        sources = self.reader.sources(source_name=package, version=version, exact_match=True)
        if version:
            return await sources.all()
        await sources.prefetch()
        rows = sources.rows
        if not sources.exhausted:
            # A long history can bury the newest version of a quiet series.
            active = (self.reader.sources(source_name=package, status=status, exact_match=True) for status in ACTIVE)
            rows = rows + [row for some in await asyncio.gather(*(each.all() for each in active)) for row in some]
        self._histories[package] = rows
        return rows

    async def _present(self, target: Target, release: Release) -> State:
        if target.checksums and (different := await self._different_file(target, release)):
            message = (
                f"The PPA holds another upload of this version: its {different} is not the one in {target.file}. "
                "Launchpad takes each version once, so upload a higher one."
            )
            return State(target, Exit.FAILED, "OtherUpload", message, release)
        if self.goal.until is not Until.ACCEPTED and release.source.status in ACTIVE:
            check_architectures(release, self.goal.architectures)
        return state_of(target, release, self._selector, self.goal.until)

    async def _different_file(self, target: Target, release: Release) -> str | None:
        source = release.source.id
        if not self._checksums.get(source):
            files = await self.reader.source_files(source)
            self._checksums[source] = {each.name: each.sha256 for each in files}
        theirs = self._checksums[source]
        # The .changes may leave the upstream tarball out, and Launchpad keeps no .buildinfo with the source.
        compared = (name for name in target.checksums if name in theirs or name.endswith(".dsc"))
        return next((name for name in compared if theirs.get(name) != target.checksums[name]), None)

    async def _absent(self, target: Target, rows: Sequence[SourceRow]) -> State:
        if elsewhere := sorted({key.series for key, source in rows if target.version or source.status in ACTIVE}):
            message = f"Not there yet: waiting for {target.series}, found in {listing(elsewhere)}."
            return State(target, Exit.NEVER_APPEARED, "InAnotherSeries", message)
        query = target.query
        if query not in self._hints:
            self._hints[query] = await launchpad.absence_hint(self.reader, *query)
        return State(target, Exit.NEVER_APPEARED, "NotUploaded", f"Not in the PPA yet.{self._hints[query]}")


def _exact(target: Target, rows: Sequence[SourceRow]) -> list[ReleaseKey]:
    rows = [row for row in rows if target.series in (None, row.key.series)]
    return sorted(_active(rows) or {row.key for row in rows})


def _active(rows: Iterable[SourceRow]) -> frozenset[ReleaseKey]:
    return frozenset(key for key, source in rows if source.status in ACTIVE)
