"""Launchpad's paged collections."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, Self, TypeVar

from ppaflow.api.base import Json
from ppaflow.launchpad.rows import BadRow, parsed, parsed_row
from ppaflow.launchpad.session import Answer

FULL_PAGE = 300
SMALL_PAGE = 50
NEW_FORM = 25
"""A page of this many bad rows and no good one means that reading on would find no end."""

Row = TypeVar("Row")
Get = Callable[[Mapping[str, object], float | None], Awaitable[Answer]]
"""Takes a query, and the monotonic time that a shared answer must have been asked for after."""


@dataclass(eq=False, repr=False)
class Listing(Generic[Row]):
    """A collection, read one page after the other.

    Pages are plain offsets. A row that arrives meanwhile can repeat another, and one that leaves a filter on the
    status can hide another.
    """

    _get: Get
    _arguments: Mapping[str, object]
    _parse: Callable[[Json], Row]
    _first_size: int
    rows: list[Row] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)
    exhausted: bool = False
    pages: int = 0
    date: datetime | None = None
    """Launchpad's clock at the first page."""
    _start: int = 0
    _since: float | None = None
    _next: asyncio.Task[None] | None = None
    _package: str | None = None
    _is_lenient: bool = False

    def about(self, package: str | None) -> Self:
        """All its rows are of this package, also one that is too bad to say so."""
        self._package = package
        return self

    def lenient(self) -> Self:
        """A row that cannot be parsed goes to `bad_rows` and fails no read. The caller must look there."""
        self._is_lenient = True
        return self

    def prefetch(self) -> "asyncio.Task[None]":
        if self._next is None:
            self._next = asyncio.create_task(self._read_page())
            # A page that nobody came to need may fail unnoticed.
            self._next.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._next

    async def first_page(self) -> list[Row]:
        """As many rows as its size says, also if the client has to ask for them in smaller pages."""
        return await self.until(lambda _: self._start >= self._first_size)

    async def until(self, enough: Callable[[Row], bool]) -> list[Row]:
        """Reads until the last row is far `enough`."""
        while not self.exhausted and not (self.rows and enough(self.rows[-1])):
            await self.prefetch()
        return self.rows

    async def all(self) -> list[Row]:
        return await self.until(lambda _: False)

    async def cover(self, missing: Callable[[], int]) -> None:
        """Reads on while that is cheaper than asking singly for what is still `missing`."""
        while not self.exhausted and self.pages < missing():
            await self.prefetch()

    async def _read_page(self) -> None:
        size = self._first_size if self._start < self._first_size else FULL_PAGE
        arguments = {**self._arguments, "ws.size": size, "ws.start": self._start or None}
        answer = await self._get(arguments, self._since)
        rows, bad_rows = [], []
        for entry in parsed(lambda page: list(page["entries"]), answer.body):
            try:
                rows.append(parsed_row(self._parse, entry, self._package))
            except BadRow as bad:
                bad_rows.append(bad)
        if bad_rows and (not self._is_lenient or (not rows and len(bad_rows) >= NEW_FORM)):
            raise bad_rows[0]
        self.rows += rows
        self.bad_rows += bad_rows
        self.exhausted = "next_collection_link" not in answer.body
        self.date = self.date or answer.date
        self.pages += 1
        self._start += answer.page_size
        self._since = answer.started
        self._next = None
