"""One look at Launchpad for all targets."""

import asyncio
from collections.abc import Awaitable, Sequence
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
from ppaflow.model.versions import by_version
from ppaflow.rules.match import mismatch
from ppaflow.rules.pipeline import Selector
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.version_forms import meant_by
from ppaflow_cli import launchpad
from ppaflow_cli.options import Until
from ppaflow_cli.progress.newest import Newest
from ppaflow_cli.progress.rejections import Rejections
from ppaflow_cli.progress.sources import FEW, Query, Sources, active_keys, active_rows
from ppaflow_cli.progress.state import State, check_architectures, is_wanted, state_of
from ppaflow_cli.progress.targets import ANYTHING, Goal, Target
from ppaflow_cli.running import Exit

NO_PACKAGES = "NoPackages"


class Tracker:
    """Remembers what is final, so that later looks cost less."""

    def __init__(self, reader: Reader, goal: Goal, is_for_copying: bool = False) -> None:
        self.reader = reader
        self.goal = goal
        self._is_for_copying = is_for_copying
        self._selector = _selector(goal.architectures)
        self._scheme = Scheme(SeriesTable(), goal.suffix)
        self._sources = Sources(reader, goal)
        self._rejections = Rejections(reader)
        self._known: dict[ReleaseKey, Release] = {}
        self._hints: dict[Query, str] = {}
        self._is_first = True
        # One version for several series is most likely a base version.
        is_base = len(goal.series) > len(goal.targets)
        self._by_history = {target.package for target in goal.targets if target.is_moving or is_base}
        """The packages for which it is not enough to ask for whole versions."""

    async def look(self) -> list[State]:
        async with launchpad.explained(self.reader):
            return await (self._named() if self.goal.targets else self._everything())

    async def _everything(self) -> list[State]:
        """The newest version of each package in each series."""
        _, rows = await asyncio.gather(self._read_series(self.goal.needs_series), active_rows(self.reader))
        wanted = Match(packages=tuple(f"!{each}" for each in self.goal.excluded), series=self._named_series())
        keys = (key for key, _ in rows if not mismatch([wanted], key.package, series=key.series))
        newest = {(key.package, key.series): key for key in sorted(keys, key=lambda key: by_version(key.version))}
        if not newest:
            return [self._nothing(ANYTHING, rows)]
        survey, chosen = Survey(self.reader, {package for package, _ in newest}), set(newest.values())
        survey.learn(rows)
        if len(unread := [row for row in rows if row.key in chosen and row.key not in self._known]) > FEW:
            # The survey would ask singly for all but the last day's.
            await survey.list_binaries(unread)
        self._known = await observe(self.reader, chosen, self._known, [self._selector], survey=survey)
        if self.goal.until is not Until.ACCEPTED:
            check_architectures(list(self._known.values()), self.goal.architectures)
        states = []
        for key, release in sorted(self._known.items()):
            if is_wanted(release, self.goal.architectures):
                states.append(state_of(Target(*key), release, self._selector, self.goal.until))
            elif self._is_for_copying:
                # It is built only for other architectures, but it is copied all the same.
                states.append(state_of(Target(*key), release, _selector(()), self.goal.until))
        if not self._is_for_copying:
            empty = sorted({*self._named_series()} - {each.target.series for each in states})
            states += [self._nothing(replace(ANYTHING, series=series), rows) for series in empty]
        return states or [self._nothing(ANYTHING, rows)]

    def _nothing(self, target: Target, rows: Sequence[SourceRow]) -> State:
        matching = " that match" if any(target.series in (None, key.series) for key, _ in rows) else ""
        place = f" in {target.series}" if target.series else ""
        return State(
            target, Exit.NEVER_APPEARED, NO_PACKAGES, f"{self.reader.archive} has no packages{matching}{place}."
        )

    async def _named(self) -> list[State]:
        queries = set(map(self._query, self.goal.targets))
        packages = {package for package, _ in queries}
        survey = Survey(self.reader, packages)
        if self._is_first and self.goal.until is not Until.ACCEPTED:
            # It saves a round trip. Later, it would waste a request on each look for an upload that is absent.
            survey.prefetch((), packages)
        self._is_first = False
        _, rows = await asyncio.gather(self._read_series(self.goal.needs_series), self._sources.read(queries))
        targets = self.goal.in_each_series(self._scheme.series)
        # It may be a base version, or be kept out by another.
        if absent := {each.package for each in targets if not _exact(each, rows[self._query(each)])} - self._by_history:
            self._by_history |= absent
            _, more = await asyncio.gather(self._read_series(), self._sources.read([(name, None) for name in absent]))
            rows |= more
        survey.learn(row for some in rows.values() for row in some)
        found = {each: rows[self._query(each)] for each in targets}
        exact = {each: _exact(each, some) for each, some in found.items()}
        newest = {each: self._newest(each, some) for each, some in found.items() if not (exact[each] or each.file)}
        keys = {key for each in newest.values() for key in (*each.members.values(), *each.lookalikes.values())}
        keys.update(*exact.values())
        self._known = await observe(self.reader, keys, self._known, [self._selector], survey=survey)
        states = (self._states(each, found[each], exact[each], newest.get(each)) for each in targets)
        return list(await asyncio.gather(*(each for some in states for each in some)))

    def _query(self, target: Target) -> Query:
        return target.package, None if target.package in self._by_history else target.version

    async def _read_series(self, is_needed: bool = True) -> None:
        if is_needed:
            self._scheme = Scheme(await self.reader.client.series(), self.goal.suffix)

    def _named_series(self) -> tuple[str, ...]:
        return tuple(map(self._scheme.series.resolve, self.goal.series))

    def _newest(self, target: Target, rows: Sequence[SourceRow]) -> Newest:
        named = {*self._named_series(), *target.places}
        return Newest(self._scheme, rows, named, target.version)

    def _states(
        self, target: Target, rows: Sequence[SourceRow], exact: Sequence[ReleaseKey], newest: Newest | None
    ) -> list[Awaitable[State]]:
        if newest and newest.members:
            awaited = target.places or newest.awaited(self._known)
            return [self._of_newest(replace(target, series=series), rows, newest) for series in awaited]
        return [self._present(target, self._known[key]) for key in exact] or [self._absent(target, rows)]

    async def _of_newest(self, target: Target, rows: Sequence[SourceRow], newest: Newest) -> State:
        series = target.series or ""
        if member := newest.members.get(series):
            return await self._present(target, self._known[member])
        if lookalike := newest.lookalikes.get(series):
            state = await self._present(target, self._known[lookalike])
            if state.code is not Exit.OK:
                return state
        state = await self._absent(target, rows)
        if not state.is_hopeless and (message := newest.why_behind(series)):
            return State(target, Exit.NEVER_APPEARED, "SeriesBehind", message)
        return state

    async def _present(self, target: Target, release: Release) -> State:
        if target.checksums and (message := await self._rejections.other_upload(target, release.source.id)):
            return State(target, Exit.FAILED, "OtherUpload", message, release, is_hopeless=True)
        if self.goal.until is not Until.ACCEPTED and release.source.status in ACTIVE:
            check_architectures([release], self.goal.architectures)
        return state_of(target, release, self._selector, self.goal.until)

    async def _absent(self, target: Target, rows: Sequence[SourceRow]) -> State:
        if cause := await self._rejections.cause(target, rows, self._scheme):
            code = Exit.FAILED if target.file else Exit.NEVER_APPEARED
            return State(target, code, "CannotArrive", f"Launchpad will reject it. {cause}", is_hopeless=True)
        if rows and not target.version and not active_keys(rows):
            return State(target, Exit.REMOVED, "Removed", "Every version of it is deleted or superseded.")
        keys = active_keys(rows) if target.is_moving else {row.key for row in rows}
        same = [key for each in meant_by(target.version, keys, self._scheme) for key in each]
        if elsewhere := sorted({key.series for key in same if not target.file or key.version == target.version}):
            message = f"Not there yet: waiting for {' or '.join(target.places)}, found in {listing(elsewhere)}."
            return State(target, Exit.NEVER_APPEARED, "InAnotherSeries", message)
        query = target.package, target.version
        if rows:
            self._hints[query] = launchpad.version_hint(target.version or "", (row.key for row in rows))
        elif query not in self._hints:
            self._hints[query] = await launchpad.absence_hint(self.reader, *query)
        return State(target, Exit.NEVER_APPEARED, "NotUploaded", f"Not in the PPA yet.{self._hints[query]}")


def _selector(architectures: Sequence[str]) -> Selector:
    return Selector(trigger=Trigger.PUBLISHED, scopes=((Match(architectures=tuple(architectures)),),))


def _exact(target: Target, rows: Sequence[SourceRow]) -> list[ReleaseKey]:
    places = target.places
    rows = [row for row in rows if row.key.version == target.version and (not places or row.key.series in places)]
    return sorted(active_keys(rows) or {row.key for row in rows})
