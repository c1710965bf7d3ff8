"""The parts of one running simulator, which every handler shares."""

import asyncio

from aiohttp import web

from .access import Caller
from .courier import Courier
from .faults import FaultPlan
from .stats import Stats
from .world.copies import Copy, run_queued
from .world.state import Clock, World


class Simulator:
    def __init__(self, clock: Clock) -> None:
        self.world = World(clock)
        self.faults = FaultPlan()
        self.stats = Stats()
        self.courier = Courier(self.world, self.faults)
        self.tokens: dict[str, Caller] = {}

    def queue_copy(self, copy: Copy) -> None:
        copy.archive.queued_copies.append(copy)
        delay = self.faults.of(copy.archive.path).copy_delay_ms / 1000
        asyncio.get_running_loop().call_later(delay, lambda: run_queued(self.world.begin(), copy))


SIMULATOR = web.AppKey("simulator", Simulator)


def origin_of(request: web.Request) -> str:
    """The scheme and host as the client spelled them: launchpadlib follows only links under its own root."""
    return f"{request.scheme}://{request.host}"
