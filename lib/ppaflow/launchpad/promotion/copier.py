"""The requests of a promotion."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta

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

    async def review(self, copies: Sequence[Copy], deleted_since: datetime | None = None) -> Review:
        """Makes every check, and requests nothing.

        A version that a person has deleted from the destination after `deleted_since` is not copied there again.
        """
        review = Review(self.origin, self.destination, copies, await self.origin.client.series(SERIES_MAX_AGE))
        await review.make(deleted_since)
        return review

    async def send(self, review: Review, save: Save) -> tuple[Copy, ...]:
        """Requests those that are due, in order, until one fails. `save` records the intent first, and may refuse."""
        if not review.due:
            return review.copies
        before, now = {copy.landing: copy for copy in review.copies}, self.origin.client.clock()
        due = [copy.but(state="Requested", requested_at=now, deadline=None, message=None) for copy in review.due]
        state = before | {copy.landing: copy for copy in due}
        await save(tuple(state.values()))
        for place, copy in enumerate(due):
            try:
                await self._request(copy)
            except Exception as error:
                # After a Stall, Launchpad has said no, so that one is not on its way either.
                unsent = due[place if isinstance(error, Stall) else place + 1 :]
                await save(tuple((state | {each.landing: before[each.landing] for each in unsent}).values()))
                raise
            state[copy.landing] = copy.but(state="Accepted", message="Launchpad has queued the copy.")
        return tuple(state.values())

    async def _request(self, copy: Copy) -> None:
        await request_copy(self.destination if copy.via else self.origin, self.destination, copy)


async def request_copy(source: Reader, destination: Reader, copy: Copy) -> None:
    await destination.post(
        destination.archive.path,
        "copyPackage",
        source_name=copy.package,
        version=copy.version,
        from_archive=source.client.root + source.archive.path,
        from_series=copy.via or copy.series,
        to_series=copy.to_series,
        to_pocket="Release",
        include_binaries=True,
    )
