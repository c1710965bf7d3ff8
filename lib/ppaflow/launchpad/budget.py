"""So many requests a second for all subscriptions together.

Every request is counted, and none waits here. Work that can wait takes a turn before it begins, so it holds nothing
while it waits, and gets what the rest has left.
"""

from bisect import insort
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cachetools import TTLCache
from prometheus_client import Gauge

from ppaflow.base.clock import Clock

ACTIVE_FOR = timedelta(minutes=1)
LOOK_IN_AFTER = timedelta(seconds=30)
"""Those further back are woken when they are first. Waking them at every turn would keep the operator busy."""
MOST_OWED = 25
"""Requests beyond these between two turns are not made up for, so turns come however much else is asked."""

WAIT = Gauge("ppaflow_launchpad_budget_wait_seconds", "How long the latest turn was waited for.", ["budget"])


class Budget:
    """Archives take turns, and the subscriptions to one archive share its turns."""

    def __init__(self, name: str, per_second: float, few: int, clock: Clock) -> None:
        """While no more than `few` subscriptions ask for turns, each has them at once, and keeps its own pace."""
        self.few = few
        self._clock = clock
        self._cost = timedelta(seconds=1 / per_second)
        self._wait = WAIT.labels(name)
        self._line: list[Ticket] = []
        self._active: TTLCache[Ticket, None, datetime] = TTLCache(few + 1, ACTIVE_FOR, clock)
        self._round = 0
        self._last_to_move: Ticket | None = None
        self._last_turn = self._paid_until = clock() - self._cost

    def spend(self) -> None:
        owed_until = max(self._paid_until, self._clock()) + self._cost
        self._paid_until = min(owed_until, self._last_turn + MOST_OWED * self._cost)

    def take(self, ticket: "Ticket", work: Hashable) -> bool:
        """Whether `work` may begin. If not, it is in line. Whoever asks moves the line on, so none can block it."""
        if work not in ticket.granted:
            if not ticket.wanted:
                ticket.round = 1 + max([self._round, *(t.round for t in self._line if t.archive == ticket.archive)])
                ticket.since, self._active[ticket] = self._clock(), None
                insort(self._line, ticket, key=lambda each: each.round)
            ticket.wanted.add(work)
            while self._line and self._next_turn() <= self._clock():
                self._last_to_move = ticket
                self._grant(self._line.pop(0))
        is_granted = work in ticket.granted
        ticket.granted.discard(work)
        return is_granted

    def due(self, ticket: "Ticket", work: Hashable) -> datetime:
        """When to try `take` again. The last to move the line comes back too, in case the first in it does not."""
        if work not in ticket.wanted:
            return self._clock()
        return self._next_turn() + (timedelta() if ticket in (self._line[0], self._last_to_move) else LOOK_IN_AFTER)

    def leave(self, ticket: "Ticket") -> None:
        self._active.pop(ticket, None)
        self._line = [each for each in self._line if each is not ticket]
        ticket.wanted.clear()

    def _next_turn(self) -> datetime:
        now = self._clock()
        if len({*self._active, *self._line[: self.few + 1]}) <= self.few or now < self._last_turn:
            return now
        # The last turn's requests may not have been sent yet.
        return max(self._paid_until, self._last_turn + self._cost)

    def _grant(self, ticket: "Ticket") -> None:
        self._last_turn = self._paid_until = now = self._clock()
        self._round, self._active[ticket] = ticket.round, None
        self._wait.set(max((now - (ticket.since or now)).total_seconds(), 0))
        ticket.granted |= ticket.wanted
        ticket.wanted.clear()
        for each in (ticket, *self._line[:1]):
            each.wake()


@dataclass(eq=False)
class Ticket:
    """One subscription's place in a budget's line. A turn serves each kind of work that was waiting, once."""

    budget: Budget
    archive: Hashable
    wake: Callable[[], None]
    granted: set[Hashable] = field(default_factory=set)
    wanted: set[Hashable] = field(default_factory=set)
    round: int = 0
    since: datetime | None = None
