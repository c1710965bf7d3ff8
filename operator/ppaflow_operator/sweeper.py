"""When to sweep, what else to check each time, and moving the cursor afterwards."""

import asyncio
import math
from datetime import UTC, datetime, timedelta

from ppaflow.api.stage import Per, Trigger
from ppaflow.api.subscription import PPASubscription
from ppaflow.clock import Clock, parse_duration
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import ANONYMOUS
from ppaflow.launchpad.sweep import Refailures, Swept, removals, sweep, with_copied_binaries
from ppaflow.names import digest
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.status import DELETED, SUPERSEDED
from ppaflow_operator.memory import Memory

FIRST_LOOK_BACK = timedelta(hours=2)
"""Long enough for what is built and still awaits the publisher."""
EXTRAS = ("removals", "deliveries", "webhook", "removals", "deliveries", "refailures")
"""Checks that cost more requests take turns, one to a sweep. Copied binaries are looked for with refailures."""
_BY_ATTEMPT = (Trigger.BUILD_FAILED, Trigger.BUILD_BLOCKED)


class Sweeper:
    def __init__(self, clock: Clock, memory: Memory, subscription: PPASubscription) -> None:
        self._clock = clock
        self._memory = memory
        self.interval = parse_duration(subscription.spec.sweep_interval)
        self.due = clock()
        self.last: datetime | None = None
        self._extras = {"removals", "deliveries", "refailures"}
        self._turn: int | None = None
        self._checked_removals = False

    def follow(self, subscription: PPASubscription) -> None:
        interval = parse_duration(subscription.spec.sweep_interval)
        if interval != self.interval:
            self.interval, self.due, self._turn = interval, self._clock(), None

    def is_due(self) -> bool:
        # If the clock has stepped back, the next sweep would otherwise be far away.
        return not timedelta(0) < self.due - self._clock() <= self.interval + timedelta(minutes=5)

    def is_overdue(self) -> bool:
        return self._memory.state.cursor is None or self._clock() - self.due > min(self.interval, timedelta(seconds=10))

    def take(self, extra: str) -> bool:
        is_due = self.last is not None and extra in self._extras
        if is_due:
            self._extras.remove(extra)
        return is_due

    async def sweep(self, reader: Reader, pipeline: Pipeline) -> Swept:
        swept = await self._sources_and_builds(reader, pipeline)
        return await with_copied_binaries(reader, swept) if "refailures" in self._extras else swept

    async def _sources_and_builds(self, reader: Reader, pipeline: Pipeline) -> Swept:
        state, marks = self._memory.state, self._memory.bookmarks.marks
        if "refailures" in self._extras and self.last and reader.token is not ANONYMOUS:
            # Launchpad still lists a PPA to its owner while deleting it, and if it was empty no count changes.
            await reader.info()
        cursor = state.cursor or state.started_at - FIRST_LOOK_BACK
        changes = sweep(reader, marks, cursor, self._refailures(pipeline), len(EXTRAS) * self.interval)
        self._checked_removals = "removals" in self._extras
        if not self._checked_removals:
            return await changes
        # A version that match leaves out is not followed, so what it supersedes has to be looked for.
        statuses = (DELETED, SUPERSEDED) if pipeline.match.versions else (DELETED,)
        since = state.removals_cursor or (state.started_at if self._may_have_missed_removals(pipeline) else None)
        swept, removed = await asyncio.gather(changes, removals(reader, marks, since, statuses))
        marks = swept.marks.but(removed=removed.marks.removed)
        return Swept(swept.sources + removed.sources, swept.builds, marks, min(swept.date, removed.date))

    def _refailures(self, pipeline: Pipeline) -> Refailures:
        if "refailures" not in self._extras:
            return Refailures.NONE
        selectors = (step.selector for step in pipeline.steps.values())
        counts_attempts = any(each.per is Per.ARCHITECTURE and each.trigger in _BY_ATTEMPT for each in selectors)
        return Refailures.ALL if counts_attempts else Refailures.BLOCKED

    def _may_have_missed_removals(self, pipeline: Pipeline) -> bool:
        """With no earlier count to go by, finding them takes the whole history, so there has to be a reason."""
        state = self._memory.state
        came_late = self._clock() - state.started_at > timedelta(seconds=10)
        return came_late and Trigger.REMOVED in pipeline.triggers

    async def finish(self, swept: Swept) -> None:
        """Only after all that it found is stored. A quiet sweep writes nothing."""
        memory = self._memory
        state = memory.state.but(cursor=swept.date)
        if self._checked_removals:
            state = state.but(removals_cursor=swept.date)
        if swept.marks == memory.bookmarks.marks and memory.state.cursor:
            memory.state = state
        else:
            await memory.save(state, memory.bookmarks.but(marks=swept.marks))
        # Subscriptions to one archive sweep at the same moments, and so share their reads. Archives are spread out.
        self.last, seconds = self._clock(), self.interval.total_seconds()
        offset = int(digest(state.archive), 16) % 10**6 / 10**6
        turn = math.floor(self.last.timestamp() / seconds - offset) + 1
        self.due = datetime.fromtimestamp((turn + offset) * seconds, UTC)
        # A slow sweep skips turns, and could otherwise skip the same check every time.
        turns = range(min(turn if self._turn is None else self._turn + 1, turn), turn + 1)[-len(EXTRAS) :]
        self._extras = (self._extras - {"removals", "refailures"}) | {EXTRAS[each % len(EXTRAS)] for each in turns}
        self._turn = turn
