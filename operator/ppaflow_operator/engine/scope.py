"""What an engine's parts are given: one subscription's configuration, its stores and its queue."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Hashable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

import structlog

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import Release, ReleaseFacts
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.clock import parse_duration
from ppaflow.base.errors import Problem, Stall
from ppaflow.base.names import digest
from ppaflow.kube import Conflict
from ppaflow.launchpad.budget import Ticket
from ppaflow.model.series import SeriesTable
from ppaflow.rules.occurrences import Waiting
from ppaflow.rules.pipeline import Pipeline
from ppaflow.store.cache import Cache
from ppaflow.store.state import Overtaken, StateStore
from ppaflow_operator.access import Access
from ppaflow_operator.engine.inbox import Inbox
from ppaflow_operator.engine.queue import LONGEST_RETRY, Item, Kind, Queue
from ppaflow_operator.services import Services

log = structlog.get_logger()


@dataclass(frozen=True)
class Config:
    subscription: PPASubscription
    pipeline: Pipeline | None = None
    """None if the stages are wrong, or the subscription is gone. What has started is still seen to its end."""
    series: SeriesTable = field(default_factory=SeriesTable)
    blocked: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Stages that cannot start, with the reason and the message."""

    @property
    def sweep_interval(self) -> timedelta:
        return parse_duration(self.subscription.spec.sweep_interval)


class Listener(Protocol):
    """Whoever judges whether webhooks are arriving."""

    hook: int | None

    def arrived(self, event: PackageUploadEvent) -> None: ...

    def found(self, old: ReleaseFacts | None, new: Release) -> None: ...

    def count_miss(self, cause: str, what: str) -> None: ...


@dataclass
class Scope:
    services: Services
    inbox: Inbox
    cache: Cache
    state: StateStore
    access: Access
    listener: Listener
    config: Config
    tasks: set[asyncio.Task[None]] = field(default_factory=set)
    waiting: list[Waiting] = field(default_factory=list)
    is_overtaken: bool = False
    """Another operator has written the state, so the engine has to be replaced."""

    def __post_init__(self) -> None:
        launchpad, archive = self.services.launchpad, self.access.archive
        # Somebody is waiting for a new subscription to become Ready, so it comes with its first turn.
        granted: set[Hashable] = set() if self.state.value.cursor else {Kind.SWEEP}
        self.ticket = Ticket(launchpad.budget, archive, self.queue.changed.set, granted)
        self.index_ticket = Ticket(launchpad.apt_budget, archive, self.queue.changed.set)

    @property
    def queue(self) -> Queue:
        return self.inbox.queue

    def has_outdated(self, config: Config) -> bool:
        return self.inbox.is_edited or self.config.subscription is not config.subscription

    async def look_for_edit(self) -> None:
        """The watch may be silent for minutes, and the edit may be a brake."""
        ours = self.config.subscription
        self.inbox.put_subscription(await self.services.kube.get(ours.resource, ours.namespace, ours.name))

    def next_turn(self, seconds: float, every: int = 1, turn: int = 0, after: float = 0) -> datetime:
        """Keeping to the clock puts reads in batches, also across subscriptions. Archives are spread out."""
        offset = int(digest(self.state.value.archive), 16) % 10**9 / 1000
        number = math.floor((self.services.clock().timestamp() + after - offset) / seconds) + 1
        return datetime.fromtimestamp(min((number + (turn - number) % every) * seconds + offset, 2**35), UTC)

    def spawn(self, work: Coroutine[Any, Any, None], then: Callable[[], object] | None = None) -> asyncio.Task[None]:
        """Work that the engine need not wait for. It hands its failures to `fail`."""

        def ended(task: asyncio.Task[None]) -> None:
            self.tasks.discard(task)
            self.queue.changed.set()
            if then:
                then()

        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(ended)
        return task

    def fail(
        self, item: Item, error: Exception, value: object = None, longest: float = LONGEST_RETRY, is_known: bool = True
    ) -> None:
        """Every failure ends here, and holds up that item alone. It shows, if it `is_known` to be the item's own."""
        self.is_overtaken |= isinstance(error, Overtaken)
        if not is_known:
            self.queue.retry(item, None, value, longest)
            return
        subscription = self.config.subscription
        problem = logged(error, namespace=subscription.namespace, subscription=subscription.name, package=item.package)
        self.queue.retry(item, problem, value, longest)


def logged(error: Exception, **about: object) -> Problem:
    if not isinstance(error, Problem):
        log.error("The work failed", exc_info=error, **about)
        return Stall("InternalError", f"{type(error).__name__}; see the operator's log.")
    say = log.debug if isinstance(error, Conflict) else log.warning
    say("The work will be repeated", reason=error.reason, message=error.message, **about)
    return error
