"""The parts of one running simulator, which every handler shares."""

import asyncio
from urllib.parse import parse_qsl

from aiohttp import web
from multidict import MultiDict

from .access import Caller
from .courier import Courier
from .faults import FaultPlan
from .stats import Stats
from .world.copies import Copy, run_queued
from .world.state import Clock, World
from .world.ubuntu import Mirror


class Simulator:
    def __init__(self, clock: Clock) -> None:
        self.world = World(clock)
        self.ubuntu = Mirror()
        self.faults = FaultPlan()
        self.stats = Stats()
        self.courier = Courier(self.world, self.faults)
        self.tokens: dict[str, Caller] = {}

    def queue_copy(self, copy: Copy) -> None:
        copy.archive.queued_copies.append(copy)
        delay = self.faults.of(copy.archive.path).copy_delay_ms / 1000
        asyncio.get_running_loop().call_later(delay, lambda: run_queued(self.world.begin(), copy))


SIMULATOR = web.AppKey("simulator", Simulator)
Arguments = MultiDict[str]


def origin_of(request: web.Request) -> str:
    """The scheme and host as the client spelled them: launchpadlib follows only links under its own root."""
    return f"{request.scheme}://{request.host}"


async def arguments_of(request: web.Request) -> Arguments:
    """A GET's query or a POST's form. launchpadlib sends some forms with no Content-Type, which aiohttp would skip."""
    if request.method == "POST":
        return MultiDict(parse_qsl((await request.read()).decode(errors="replace"), keep_blank_values=True))
    return MultiDict(request.query)
