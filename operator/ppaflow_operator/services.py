"""What all subscriptions share."""

import asyncio
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from ppaflow.base.clock import Clock
from ppaflow.kube import Kube
from ppaflow.launchpad.client import Client
from ppaflow_operator.destinations import Destinations
from ppaflow_operator.kube_events import KubeEvents
from ppaflow_operator.outbox import Outbox
from ppaflow_operator.settings import OperatorSettings

WRITES_IN_FLIGHT = 16

T = TypeVar("T")


@dataclass(frozen=True)
class Services:
    settings: OperatorSettings
    kube: Kube
    launchpad: Client
    events: KubeEvents
    clock: Clock
    destinations: Destinations
    outbox: Outbox = field(default_factory=Outbox)
    scanning: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while a journal is read for pruning. All subscriptions come due together, an hour after a start."""


async def in_parallel(calls: Iterable[Awaitable[T]]) -> list[T]:
    """A bounded number at a time, taken lazily. After a failure, those under way finish and no more begin."""
    pending = iter(calls)
    results: list[T] = []
    errors: list[Exception] = []

    async def drain() -> None:
        while not errors and (call := next(pending, None)) is not None:
            try:
                results.append(await call)
            except Exception as error:
                errors.append(error)

    await asyncio.gather(*(drain() for _ in range(WRITES_IN_FLIGHT)))
    if errors:
        raise errors[0]
    return results
