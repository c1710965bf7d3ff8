"""Fetches from the apt server that go on when their caller stops waiting."""

import asyncio
from collections.abc import Awaitable, Callable, Sized
from typing import Any, NamedTuple, TypeVar, cast

from cachetools import TTLCache

from ppaflow.apt.errors import Unreadable

LATE_SECONDS = 3600
"""An older index could list a version that was deleted since, and has only just been copied back."""
LATE_ROWS = 200_000

T = TypeVar("T")


class _Fetch(NamedTuple):
    task: asyncio.Task[Any]
    overdue_at: float


class Background:
    """A caller gets a new answer if that comes within `patience` seconds, or else the last one that came late."""

    def __init__(self, patience: float | None) -> None:
        self._patience = patience
        self._running: dict[str, dict[str, _Fetch]] = {}
        """By archive and URL."""
        self._late: TTLCache[str, object] = TTLCache(LATE_ROWS, LATE_SECONDS, getsizeof=_rows)

    async def get(self, archive: str, url: str, name: str, fetch: Callable[[], Awaitable[T]]) -> T:
        if self._patience is None:
            return await fetch()
        now = asyncio.get_running_loop().time()
        running = self._running.setdefault(archive, {})
        if url not in running:
            # While one of an archive's files is overdue, nobody waits for its others.
            overdue_at = min((each.overdue_at for each in running.values()), default=now + self._patience)
            running[url] = _Fetch(asyncio.create_task(self._run(archive, url, fetch)), overdue_at)
        task, overdue_at = running[url]
        if overdue_at > now:
            await asyncio.wait([task], timeout=overdue_at - now)
        outcome = task.result() if task.done() else self._late.get(url, Unreadable(f"{name} is still being fetched."))
        if isinstance(outcome, Unreadable):
            raise _bare(outcome)
        return cast(T, outcome)

    def close(self) -> None:
        for running in self._running.values():
            for each in running.values():
                each.task.cancel()

    async def _run(self, archive: str, url: str, fetch: Callable[[], Awaitable[object]]) -> object:
        running = self._running[archive]
        try:
            outcome = await fetch()
        except Unreadable as error:
            outcome = _bare(error)
        finally:
            overdue_at = running.pop(url).overdue_at
            if not running:
                del self._running[archive]
        if asyncio.get_running_loop().time() >= overdue_at:
            self._late[url] = outcome
        else:
            self._late.pop(url, None)
        return outcome


def _bare(error: Unreadable) -> Unreadable:
    """Without the traceback, which holds what was downloaded."""
    return type(error)(error.message, error.status)


def _rows(outcome: object) -> int:
    return min(100 + (len(outcome) if isinstance(outcome, Sized) else 0), LATE_ROWS)
