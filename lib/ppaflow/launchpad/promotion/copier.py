"""The requests of a promotion."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta

from ppaflow.api.copy import Copy
from ppaflow.base.errors import Stall
from ppaflow.launchpad.promotion.review import Review
from ppaflow.launchpad.reader import Reader

SERIES_MAX_AGE = timedelta(minutes=1)
"""A series can close while a copy waits for its turn."""

Save = Callable[[tuple[Copy, ...]], Awaitable[None]]


class Copier:
    """`origin` and `destination` are read with a token that may upload to the destination."""

    def __init__(self, origin: Reader, destination: Reader) -> None:
        self.origin = origin
        self.destination = destination

    async def review(self, copies: Sequence[Copy]) -> Review:
        """Makes every check, and requests nothing."""
        review = Review(self.origin, self.destination, copies, await self.origin.client.series(SERIES_MAX_AGE))
        await review.make()
        return review

    async def send(self, review: Review, save: Save) -> tuple[Copy, ...]:
        """Requests the copies that are due. `save` records the intent first, and may refuse."""
        if not review.due:
            return review.copies
        before, now = {copy.landing: copy for copy in review.copies}, self.origin.client.clock()
        due = [copy.but(state="Requested", requested_at=now, deadline=None, message=None) for copy in review.due]
        state = before | {copy.landing: copy for copy in due}
        await save(tuple(state.values()))
        outcomes = await asyncio.gather(*map(self._request, due), return_exceptions=True)
        for copy, outcome in zip(due, outcomes, strict=True):
            if outcome is None:
                state[copy.landing] = copy.but(state="Accepted", message="Launchpad has queued the copy.")
            elif isinstance(outcome, Stall):
                # Launchpad said no, so nothing is on its way.
                state[copy.landing] = before[copy.landing]
        if errors := [outcome for outcome in outcomes if outcome]:
            await save(tuple(state.values()))
            raise max(errors, key=lambda error: isinstance(error, Stall))
        return tuple(state.values())

    async def _request(self, copy: Copy) -> None:
        source = self.destination if copy.via else self.origin
        await self.destination.post(
            self.destination.archive.path,
            "copyPackage",
            source_name=copy.package,
            version=copy.version,
            from_archive=source.client.root + source.archive.path,
            from_series=copy.via or copy.series,
            to_series=copy.to_series,
            to_pocket="Release",
            include_binaries=True,
        )
