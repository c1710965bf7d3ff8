"""What an engine's parts are given: one subscription's configuration, its stores and its queue."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import structlog

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import Release, ReleaseFacts
from ppaflow.api.subscription import PPASubscription
from ppaflow.errors import Problem, Stall
from ppaflow.kube import Conflict
from ppaflow.rules.pipeline import Pipeline
from ppaflow.rules.series import SeriesTable
from ppaflow.store.cache import Cache
from ppaflow.store.state import Overtaken, StateStore
from ppaflow_operator.access import Access
from ppaflow_operator.engine.inbox import Inbox
from ppaflow_operator.engine.queue import LONGEST_RETRY, Item, Queue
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
    is_overtaken: bool = False
    """Another operator has written the state, so the engine has to be replaced."""

    @property
    def queue(self) -> Queue:
        return self.inbox.queue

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

    def fail(self, item: Item, error: Exception, value: object = None, longest: float = LONGEST_RETRY) -> Problem:
        """Every failure ends here. It holds up that item alone, and shows in the subscription's conditions."""
        self.is_overtaken |= isinstance(error, Overtaken)
        subscription = self.config.subscription
        about = log.bind(namespace=subscription.namespace, subscription=subscription.name, package=item.package)
        if not isinstance(problem := error, Problem):
            about.error("The work failed", work=item.kind.name, exc_info=error)
            problem = Stall("InternalError", f"{type(error).__name__}; see the operator's log.")
        failures = self.queue.retry(item, problem, value, longest)
        say = about.debug if isinstance(problem, Conflict) and failures < 3 else about.warning
        say("The work will be repeated", work=item.kind.name, reason=problem.reason, message=problem.message)
        return problem
