"""Stopping work for certain. Both kopf and aiohttp leave tasks behind, and can lose a cancellation."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection, Coroutine
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any, NoReturn
from weakref import WeakSet

import structlog

Task = asyncio.Task[Any]
MOST_CANCELLATIONS = 30
"""One a second. They are counted, since a clock would also run while the process is paused."""
_begun: ContextVar[WeakSet[Task]] = ContextVar("begun")
log = structlog.get_logger()


@asynccontextmanager
async def task_scope() -> AsyncIterator[list[Task]]:
    """On leaving, stops the tasks that were put in the list, and then all others that began inside at any depth."""
    asyncio.get_running_loop().set_task_factory(_new_task)
    first: list[Task] = []
    begun: WeakSet[Task] = WeakSet()
    token = _begun.set(begun)
    try:
        yield first
    finally:
        _begun.reset(token)
        await _stop(first, begun)


async def first_of(*calls: Coroutine[object, object, object]) -> None:
    async with task_scope() as tasks:
        tasks += map(asyncio.create_task, calls)
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in ended:
        task.result()


def _new_task(loop: asyncio.AbstractEventLoop, coro: Any, **options: Any) -> Task:
    task = asyncio.Task(coro, loop=loop, **options)
    if (begun := _begun.get(None)) is not None:
        begun.add(task)
    return task


async def _stop(tasks: Collection[Task], begun: WeakSet[Task]) -> None:
    for _ in range(MOST_CANCELLATIONS):
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=1)
        if not (tasks := [task for task in begun if not task.done()]):
            return
    _exit(tasks)


def _exit(stuck: Collection[Task]) -> NoReturn:
    """It would otherwise look healthy, and never work again."""
    names = sorted({frame.f_code.co_qualname for task in stuck for frame in task.get_stack(limit=1)})
    message = f"This work had not stopped after {MOST_CANCELLATIONS} s: {', '.join(names)}."
    log.error("The operator cannot run", reason="StopTimedOut", message=message)
    # An orderly exit would wait for the same tasks.
    os._exit(1)
