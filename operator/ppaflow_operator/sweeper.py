"""When to sweep, what else to check each time, and moving the cursor afterwards."""

import asyncio
import math
from datetime import UTC, datetime, timedelta

from ppaflow.api.stage import Per, Trigger
from ppaflow.api.subscription import PPASubscription
from ppaflow.clock import Clock, parse_duration
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.sweep import Swept, removals, sweep
from ppaflow.names import digest
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.status import DELETED, SUPERSEDED
from ppaflow_operator.memory import Memory

FIRST_LOOK_BACK = timedelta(hours=2)
"""Long enough for what is built and still awaits the publisher."""
EXTRAS = ("removals", "deliveries", "webhook", "removals", "deliveries", "refailures")
"""Checks that cost more requests take turns, one to a sweep."""


class Sweeper:
    def __init__(self, clock: Clock, memory: Memory, subscription: PPASubscription) -> None:
        self._clock = clock
        self._memory = memory
        self.interval = parse_duration(subscription.spec.sweep_interval)
        self.due = clock()
        self.last: datetime | None = None
        self._extras = {"removals", "deliveries"}
        self._checked_removals = False

    def follow(self, subscription: PPASubscription) -> None:
        interval = parse_duration(subscription.spec.sweep_interval)
        if interval != self.interval:
            self.interval, self.due = interval, self._clock()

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
        state, marks = self._memory.state, self._memory.bookmarks.marks
        counts_attempts = any(
            step.selector.per is Per.ARCHITECTURE and step.selector.trigger is Trigger.BUILD_FAILED
            for step in pipeline.steps.values()
        )
        cursor = state.cursor or state.started_at - FIRST_LOOK_BACK
        changes = sweep(reader, marks, cursor, counts_attempts and "refailures" in self._extras)
        self._checked_removals = "removals" in self._extras
        if not self._checked_removals:
            return await changes
        # A version that match leaves out is not followed, so what it supersedes has to be looked for.
        statuses = (DELETED, SUPERSEDED) if pipeline.match.versions else (DELETED,)
        is_new = state.removals_cursor is None and self._clock() - state.started_at < timedelta(seconds=10)
        since = None if is_new else state.removals_cursor or state.started_at
        swept, removed = await asyncio.gather(changes, removals(reader, marks, since, statuses))
        marks = swept.marks.but(removed=removed.marks.removed)
        return Swept(swept.sources + removed.sources, swept.builds, marks, min(swept.date, removed.date))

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
        self._extras = (self._extras - {"removals", "refailures"}) | {EXTRAS[turn % len(EXTRAS)]}
