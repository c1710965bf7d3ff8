"""The timeout of each copy, which runs from its request, or from when it was found in the destination."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from ppaflow.api.copy import Copy


class Timer(NamedTuple):
    now: datetime
    timeout: timedelta

    def started(self, copies: Iterable[Copy], renew: bool = False) -> tuple[Copy, ...]:
        """With their deadlines. `renew` starts afresh those that have passed."""

        def deadline(copy: Copy) -> datetime | None:
            if copy.state == "Planned" or copy.is_finished:
                return None
            time = copy.deadline or ((copy.is_unconfirmed and copy.requested_at) or self.now) + self.timeout
            return self.now + self.timeout if renew and time <= self.now else time

        return tuple(copy.but(deadline=deadline(copy)) for copy in copies)

    def late(self, copies: Iterable[Copy]) -> list[Copy]:
        """A request that got no answer is never late. It is sent again."""
        timed = (copy for copy in self.started(copies) if copy.state != "Requested")
        return [copy for copy in timed if copy.deadline and copy.deadline <= self.now]
