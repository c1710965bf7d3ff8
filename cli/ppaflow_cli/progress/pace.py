"""When to look at Launchpad again, and when to give up."""

import asyncio
import time
from typing import NamedTuple

from ppaflow_cli import inputs, launchpad

SHORTEST_PAUSE = 1.0
ONLY_LOOK = 60.0
"""With a timeout of 0, how long Launchpad has to answer."""


class Patience(NamedTuple):
    """In seconds."""

    timeout: float
    appear_timeout: float
    interval: float

    @classmethod
    def parse(cls, timeout: str, interval: str, appear_timeout: str = "0") -> "Patience":
        typed = {"--timeout": timeout, "--appear-timeout": appear_timeout, "--interval": interval}
        return cls(*(inputs.duration(*each).total_seconds() for each in typed.items()))


class Pace:
    """Looks often just after a change, and ever less often while nothing moves."""

    def __init__(self, patience: Patience) -> None:
        self._patience = patience
        self._started = self._changed = time.monotonic()
        self._last: object = None

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def left(self) -> float:
        return self._patience.timeout - self.elapsed

    @property
    def look_limit(self) -> float:
        """The last look starts as time runs out, and still gets a moment."""
        return max(self.left, launchpad.BRIEFLY) if self._patience.timeout else ONLY_LOOK

    async def pause(self, state: object, at_most: float = float("inf")) -> None:
        if state != self._last:
            self._last, self._changed = state, time.monotonic()
        quiet = time.monotonic() - self._changed
        await asyncio.sleep(min(max(min(quiet / 4, self._patience.interval), SHORTEST_PAUSE), self.left, at_most))
