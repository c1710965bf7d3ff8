"""Everything that a subscription has to do, and when. It is the only place that holds work."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from itertools import islice
from typing import Any, NamedTuple

from ppaflow.base.backoff import doubled
from ppaflow.base.clock import Clock
from ppaflow.base.errors import Problem
from ppaflow.launchpad.budget import Ticket
from ppaflow_operator.engine.found import Found

AT_ONCE = datetime.min.replace(tzinfo=UTC)
NEVER = datetime.max.replace(tzinfo=UTC)
FIRST_RETRY = 0.25
LONGEST_RETRY = 30.0
FORGET_FAULT = timedelta(minutes=1)
BURST = 3
"""This many deliveries in a second, each while another still waited, make a burst."""
LULL = timedelta(seconds=0.1)
LONGEST_GATHERING = timedelta(seconds=2)
LONGEST_YIELD = timedelta(minutes=1)


class Kind(Enum):
    CONFIGURE = auto()
    WEBHOOK = auto()
    RELIST = auto()
    RUN_SEEN = auto()
    """Somebody else has written a run."""
    JOB = auto()
    """A Job has ended, vanished, or not been started."""
    CHECK = auto()
    """Look in on a run's action."""
    RECHECK = auto()
    """Look in on a stage's held promotions."""
    SWEEP = auto()
    DELIVERY = auto()
    READ = auto()
    POLL = auto()
    """A read that can wait for company."""
    INDEX = auto()
    """Look at the InRelease of releases that await the publisher."""
    DECIDE = auto()
    RECORD = auto()
    EVENT = auto()
    """Write a delivery's status."""
    TTL = auto()
    PRUNE = auto()


class Item(NamedTuple):
    kind: Kind
    package: str | None = None
    what: Any = None


class Fault(NamedTuple):
    failures: int
    problem: Problem | None
    until: datetime


class Limit(NamedTuple):
    """What keeps the items of one kind from being taken when they are due."""

    not_before: datetime = AT_ONCE
    is_free: Callable[[Item], bool] | None = None
    lag: timedelta = timedelta()
    ticket: Ticket | None = None
    """They wait for a turn in its budget."""


_NO_LIMIT = Limit()
Items = dict[Item, Any]
"""Each with the value that it was added with."""


class Queue:
    """An item that is added twice is taken once, at the earlier time. One that is added while taken comes again."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._entries: dict[Kind, dict[Item, tuple[datetime, Any]]] = defaultdict(dict)
        self._faults: dict[Item, Fault] = {}
        self._overlaps: deque[datetime] = deque(maxlen=BURST)
        self._gathering_since: datetime | None = None
        self.changed = asyncio.Event()

    def __contains__(self, item: Item) -> bool:
        return item in self._entries[item.kind]

    def is_backing_off(self, item: Item) -> bool:
        return item in self._faults and self._clock() < self._faults[item].until

    def add(self, item: Item, value: Any = None, at: datetime = AT_ONCE) -> None:
        entries = self._entries[item.kind]
        due, old = entries.get(item, (None, None))
        at = max(at, self._faults[item].until) if item in self._faults else at
        if due is None or at < due:
            due = at
            self.changed.set()
        entries[item] = due, _joined(old, value)

    def retry(self, item: Item, problem: Problem | None, value: Any = None, longest: float = LONGEST_RETRY) -> int:
        """Backs off that item alone, and returns how often it has failed. The first retry is at once."""
        failures = self._faults.pop(item).failures if item in self._faults else 0
        until = self._clock()
        if failures:
            # Keeping to the clock, in place of jitter, lets many that failed share one batch of reads.
            step = doubled(failures, FIRST_RETRY, longest) / 2
            until = datetime.fromtimestamp((until.timestamp() // step + 2) * step, UTC)
        self.add(item, _joined(value, self.drop(item)), until)
        self._faults[item] = Fault(failures + 1, problem, until)
        return failures + 1

    def succeeded(self, item: Item) -> None:
        self._faults.pop(item, None)

    def drop(self, item: Item) -> Any:
        return self._entries[item.kind].pop(item, (None, None))[1]

    def clear(self, keep: Iterable[Kind]) -> None:
        self._entries = defaultdict(dict, {kind: self._entries[kind] for kind in keep})
        self._faults.clear()

    def take(self, kind: Kind, limit: Limit = _NO_LIMIT, most: int | None = None) -> Items:
        entries, now = self._entries[kind], self._clock()
        if now < limit.not_before:
            return {}
        if kind is Kind.DELIVERY:
            self._gathering_since = None
        by, is_free = now - limit.lag, limit.is_free
        due = (item for item, (at, _) in entries.items() if at <= by and (not is_free or is_free(item)))
        taken = list(islice(due, most))
        if taken and limit.ticket and not limit.ticket.budget.take(limit.ticket, kind):
            return {}
        return {item: entries.pop(item)[1] for item in taken}

    def due(self, kind: Kind, limit: Limit = _NO_LIMIT) -> datetime:
        """Any time that has passed, if something is due."""
        first, now = NEVER, self._clock()
        for item, (at, _) in self._entries[kind].items():
            if at < first and (not limit.is_free or limit.is_free(item)):
                first = at
                if at + limit.lag <= now:
                    break
        at = NEVER if first is NEVER else max(first + limit.lag, limit.not_before)
        return limit.ticket.budget.due(limit.ticket, kind) if limit.ticket and at <= now else at

    def count(self, kind: Kind) -> int:
        return len(self._entries[kind])

    def items(self, kind: Kind) -> list[Item]:
        return list(self._entries[kind])

    def faults(self) -> dict[Item, Fault]:
        """One whose item has not come back is forgotten."""
        recent = self._clock() - FORGET_FAULT
        self._faults = {item: each for item, each in self._faults.items() if item in self or each.until > recent}
        return self._faults

    def note_overlap(self) -> None:
        """A delivery has come while another still waited."""
        self._overlaps.append(self._clock())

    def lull(self) -> datetime:
        """When to read. A lone delivery waits for nothing; in a burst, a short wait saves Launchpad many requests."""
        now, overlaps = self._clock(), self._overlaps
        if len(overlaps) < BURST or abs(now - overlaps[0]) > timedelta(seconds=1) or not self._entries[Kind.DELIVERY]:
            return AT_ONCE
        self._gathering_since = self._gathering_since or now
        return min(overlaps[-1] + LULL, self._gathering_since + LONGEST_GATHERING)


def _joined(older: Any, newer: Any) -> Any:
    if isinstance(older, Found) and isinstance(newer, Found):
        return newer.after(older)
    return older if newer is None else newer
