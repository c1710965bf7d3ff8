"""Finding what no webhook announced. Each kind of sweep runs apart, so one that fails or hangs holds up nothing."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from ppaflow.api.release import ReleaseKey
from ppaflow.api.stage import Per, Trigger
from ppaflow.base.errors import Problem
from ppaflow.gather.look import Row
from ppaflow.kube import KUBE_ERRORS
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import BuildRow, SourceRow
from ppaflow.launchpad.session import ANONYMOUS
from ppaflow.launchpad.sweep import Refailures, Swept, copied_binaries, removals, sweep
from ppaflow.model.states import DELETED, REMOVED, SUPERSEDED
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.retention import is_below
from ppaflow.store.cache import Cache
from ppaflow_operator.engine.found import Found
from ppaflow_operator.engine.queue import AT_ONCE, Item, Kind, Limit
from ppaflow_operator.engine.scope import Scope

FIRST_LOOK_BACK = timedelta(hours=2)
"""Long enough for what is built and still awaits the publisher."""
TURNS = {"changes": (1, 0), "removals": (3, 0), "binaries": (6, 5)}
"""Every how many intervals each is made, and in which. Those that cost more requests take turns."""
CURSORS = {"changes": "cursor", "removals": "removals_cursor"}
REFAILURES = (6, 5)


class Unstored(NamedTuple):
    keys: set[ReleaseKey]
    marks: dict[str, object]
    date: datetime


class Sweeper:
    def __init__(self, scope: Scope, first: datetime) -> None:
        self._scope, self._queue = scope, scope.queue
        self._interval = scope.config.sweep_interval
        self._under_way: dict[str, Unstored | None] = {}
        self._untried = {"changes", "removals"}
        self._refailures_due = AT_ONCE
        self.last: datetime | None = None
        for name in TURNS:
            self._queue.add(Item(Kind.SWEEP, None, name), at=first)

    def _next(self, every: int, turn: int) -> datetime:
        return self._scope.next_turn(self._interval.total_seconds(), every, turn)

    def start(self, limit: Limit) -> None:
        scope = self._scope
        interval = scope.config.sweep_interval
        is_new, self._interval = interval != self._interval, interval
        for name in TURNS.keys() - self._under_way.keys():
            # Worked out afresh each time, in case the clock has stepped back.
            self._queue.add(Item(Kind.SWEEP, None, name), at=AT_ONCE if is_new else self._next(*TURNS[name]))
        for item in self._queue.take(Kind.SWEEP, limit):
            self._under_way[item.what] = None
            scope.spawn(self._sweep(item))

    async def _sweep(self, item: Item) -> None:
        scope, name, began = self._scope, item.what, time.monotonic()
        pipeline, marks = scope.config.pipeline, scope.state.bookmarks.marks
        assert pipeline
        try:
            swept = await self._read(name, scope.access.reader(may_share=True, lane=name), pipeline)
            await scope.cache.load(row.key.package for row in swept.rows if _is_of_interest(pipeline, row))
        except Exception as error:
            if isinstance(error, Problem) and not isinstance(error, KUBE_ERRORS) and not await scope.access.is_sound():
                self._queue.add(item)
            else:
                self._fail(item, error)
                self._untried -= {name} - {"changes"}
            del self._under_way[name]
            return
        scope.access.answered(True)
        if unplaced := next((row for row in swept.bad_rows if not row.key), None):
            scope.services.events.add(scope.config.subscription, unplaced.reason, unplaced.message, warning=True)
        found: dict[ReleaseKey, list[Row]] = defaultdict(
            list, {key: [] for key in swept.unreadable if not pipeline.whole.refusal(*key)}
        )
        for row in _news(scope.cache, pipeline, swept, scope.state.value.floor):
            # A listing of removals does not show whether the version is back, so those are read again.
            found[row.key] += [] if name == "removals" else [row]
        for poll in self._queue.items(Kind.POLL) if name == "changes" else ():
            self._queue.add(poll)
        for key, some in found.items():
            self._queue.add(Item(Kind.READ, key.package, key), Found(some, began, time.monotonic()))
        keys = found.keys() | ({row.key for row in swept.rows} & scope.cache.unsaved)
        self._under_way[name] = Unstored(keys, {k: v for k, v in swept.marks if v != getattr(marks, k)}, swept.date)

    def _fail(self, item: Item, error: Exception) -> None:
        self._scope.fail(item, error, longest=max(self._interval.total_seconds(), 2))

    async def _read(self, name: str, reader: Reader, pipeline: Pipeline) -> Swept:
        access, state, marks = self._scope.access, self._scope.state.value, self._scope.state.bookmarks.marks
        now = self._scope.services.clock()
        if name == "binaries":
            return await copied_binaries(reader, marks, state.cursor or now)
        if name == "removals":
            # A version that match leaves out is not followed, so what it supersedes has to be looked for.
            statuses = (DELETED, SUPERSEDED) if pipeline.match.versions else (DELETED,)
            # With no earlier count to go by, finding them takes the whole history, so there has to be a reason.
            is_owed = now - state.started_at > timedelta(seconds=10) and Trigger.REMOVED in pipeline.triggers
            swept = await removals(
                reader, marks, state.removals_cursor or (state.started_at if is_owed else None), statuses
            )
            if swept.marks.removed != marks.removed and self.last:
                # Deleting a PPA deletes all that is in it.
                await access.info(timedelta(0))
            return swept
        refailures = Refailures.NONE
        if not timedelta(0) < self._refailures_due - now <= REFAILURES[0] * self._interval:
            attempts = ((each.per, each.trigger) for each in pipeline.selectors)
            counts = any(
                per is Per.ARCHITECTURE and t in (Trigger.BUILD_FAILED, Trigger.BUILD_BLOCKED) for per, t in attempts
            )
            refailures = Refailures.ALL if counts else Refailures.BLOCKED
        # Launchpad still lists a PPA to its owner while deleting it, and if it was empty no count changes.
        if (
            access.problem
            or not state.cursor
            or (refailures is not Refailures.NONE and self.last and reader.token is not ANONYMOUS)
        ):
            await access.info(timedelta(0))
        cursor = state.cursor or state.started_at - FIRST_LOOK_BACK
        swept = await sweep(reader, marks, cursor, refailures, REFAILURES[0] * self._interval)
        if refailures is not Refailures.NONE:
            self._refailures_due = self._next(*REFAILURES)
        return swept

    async def finish(self, is_being_read: Callable[[ReleaseKey], bool]) -> None:
        """A cursor moves once all that its sweep found is stored. A quiet sweep writes nothing."""
        scope, cache = self._scope, self._scope.cache
        for name, unstored in list(self._under_way.items()):
            if not unstored:
                continue
            keys, marks, date = unstored
            keys &= {k for k in keys if k in cache.unsaved or k.package in cache.unreadable or is_being_read(k)}
            if {key.package for key in keys} - {item.package for item in self._queue.faults()}:
                continue
            del self._under_way[name]
            item, cursors = Item(Kind.SWEEP, None, name), {CURSORS[name]: date} if name in CURSORS else {}
            try:
                if not keys:
                    await scope.state.advance(cursors, marks)
            except Problem as problem:
                self._fail(item, problem)
                continue
            self._untried.discard(name)
            self._queue.succeeded(item)
            self._queue.add(item, at=self._next(*TURNS[name]))
            if name == "changes" or not self.last:
                self.last = None if self._untried else scope.services.clock()


def _news(cache: Cache, pipeline: Pipeline, swept: Swept, floor: datetime | None) -> Iterator[Row]:
    """A sweep overlaps the one before, so much of what it lists is recorded already, or even pruned."""
    sources = [row for row in swept.rows if isinstance(row, SourceRow)]
    pruned = {row.key for row in sources} - {row.key for row in sources if not is_below(row.source, floor)}
    for row in (each for each in swept.rows if _is_of_interest(pipeline, each)):
        if not (known := cache.release(row.key)):
            is_new = row.key not in pruned and not pipeline.whole.refusal(*row.key)
        elif isinstance(row, SourceRow):
            is_new = known.source != row.source and row.source.id >= known.source.id
        elif isinstance(row, BuildRow):
            new = row.build
            is_new = all((b.id, b.state, b.started_at) != (new.id, new.state, new.started_at) for b in known.builds)
        else:
            is_new = all(build.id != row.build or build.binaries_removed for build in known.builds)
        if is_new:
            yield row


def _is_of_interest(pipeline: Pipeline, row: Row) -> bool:
    """A record that match has since come to leave out must still learn of its removal, or it is never pruned."""
    return not pipeline.whole.refusal(*row.key) or (isinstance(row, SourceRow) and row.source.status in REMOVED)
