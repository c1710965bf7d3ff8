"""An apt server that hangs or is slow, seen by a client with little patience."""

import asyncio

import pytest

from launchpad.world import HELLO, JAMMY, STABLE, token
from ppaflow.base.settings import LaunchpadSettings
from ppaflow.launchpad import limiter
from ppaflow.launchpad.client import Client
from ppaflow_sandbox.services import launchpad_urls

OTHER = JAMMY._replace(package="other")
UNFETCHED = "InRelease is still being fetched."


@pytest.fixture
async def lp(lp, request, monkeypatch):
    monkeypatch.setattr(limiter, "SLOW_AFTER", 0.05)
    settings = LaunchpadSettings(**launchpad_urls(lp.url), launchpad_timeout=600)
    async with Client.connect(settings, lp.clock, getattr(request, "param", 0.02)) as lp.client:
        yield lp


async def until_published(lp, **where):
    async with asyncio.timeout(30):
        while await lp.reason(**where) != "Installable":
            await asyncio.sleep(0.02)


async def test_a_hanging_index_is_an_obstacle_is_asked_for_once_and_heals(lp):
    await lp.release()
    await lp.post("faults", {"hang": "apt"})
    for _ in range(3):
        obstacle = (await lp.see()).obstacle
        assert (obstacle.reason, obstacle.message) == ("IndexUnreadable", UNFETCHED)
    await lp.post("faults", {"hang": None})
    while not (asked := (await lp.stats(reset=False))["apt_requests"]):
        await asyncio.sleep(0.06)
    assert asked == 1
    await until_published(lp)


async def test_nobody_waits_for_an_archive_that_is_overdue(lp):
    await lp.release()
    await lp.release(OTHER)
    await lp.post("faults", {"hang": "apt"})
    await lp.see()
    lp.client.apt.background._patience = 600
    async with asyncio.timeout(30):
        assert {(await lp.see(key)).obstacle.message for key in (HELLO, OTHER)} == {UNFETCHED}


async def test_hanging_indexes_use_up_nothing_that_another_archive_needs(lp):
    names = [f"ppa:acme/p{number}" for number in range(10)]
    for name in names:
        await lp.release(archive=name)
        await lp.control("faults", archive=name, hang="apt")
        await lp.see(archive=name)
    await lp.release(archive=STABLE)
    await until_published(lp, archive=STABLE)
    assert {(await lp.see(archive=name)).obstacle.message for name in names} == {UNFETCHED}


@pytest.mark.parametrize("private", [False, True])
async def test_a_server_that_is_always_too_slow_still_leads_to_published_for_every_caller(lp, private):
    await lp.control("archive", private=private)
    await lp.release()
    await lp.post("faults", {"apt_latency_ms": 100})
    await until_published(lp, token=token())
    lp.known.clear()
    assert await lp.reason(token=token()) == "Installable"


async def test_a_failure_that_came_late_is_told_to_the_next_caller(lp):
    await lp.release()
    await lp.post("faults", {"apt_latency_ms": 100})
    await lp.control("archive", index_fault="error")
    async with asyncio.timeout(30):
        while (message := (await lp.see()).obstacle.message) == UNFETCHED:
            await asyncio.sleep(0.02)
    assert message == "The request for InRelease was answered 503."


@pytest.mark.parametrize("lp", [600], indirect=True)
async def test_an_index_that_comes_in_time_is_used_at_once(lp):
    await lp.release()
    assert await lp.reason() == "Installable"
