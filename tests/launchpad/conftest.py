import pytest
from aiohttp.test_utils import TestServer

from launchpad.world import World
from ppaflow.base.settings import LaunchpadSettings
from ppaflow.launchpad import limiter
from ppaflow.launchpad.client import Client
from ppaflow_sandbox.launchpad.server import create_app
from ppaflow_sandbox.services import launchpad_urls


@pytest.fixture(autouse=True)
def _in_every_test(no_public_cas):
    pass


@pytest.fixture
async def lp(monkeypatch):
    """The client, and a simulator that shares its clock."""
    monkeypatch.setattr(limiter, "FIRST_BACKOFF", 0.001)
    world = World()
    async with TestServer(create_app(world.clock)) as server:
        world.url = f"http://127.0.0.1:{server.port}"
        settings = LaunchpadSettings(**launchpad_urls(world.url))
        async with Client.connect(settings, world.clock) as world.client:
            await world.control("archive")
            yield world
