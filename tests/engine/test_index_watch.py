"""While a release awaits the publisher, InRelease is asked in place of the API."""

from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from engine.fleet import Fleet
from engine.rig import key
from launchpad.world import NIGHTLY
from ppaflow.api.release import PackageRelease
from ppaflow.apt.errors import Unreadable
from ppaflow.launchpad.apt import AptIndexes
from ppaflow_sandbox.subscription import condition, job_stage

RUN = "install hello 1.0"


@pytest.fixture
def fleet(rig):
    return Fleet(rig)


async def await_publisher(rig, has_index=True, seconds=5):
    await rig.subscribe(job_stage("install", "Published"), match={"packages": ["hello"]})
    if has_index:
        await rig.release(key("other"))
    await rig.deliver(await rig.upload() + await rig.build())
    await rig.work(seconds)


def reason(rig):
    return condition(rig.all(PackageRelease.resource)[0], "Published")["reason"]


@pytest.mark.parametrize("has_index", [True, False])
async def test_waiting_costs_the_api_nothing_and_the_stage_starts_at_the_next_look(rig, fleet, has_index):
    await await_publisher(rig, has_index)
    stats = await fleet.count(40)
    assert (stats["api_requests"], stats["apt_requests"], stats["index_downloads"]) == (0, 20, 0)
    assert stats["apt_not_modified"] == (20 if has_index else 0)
    await fleet.control("publish", NIGHTLY)
    await rig.work(2)
    assert RUN in rig.runs()
    await rig.work(2)
    assert (await fleet.count(10))["apt_requests"] == 0


async def test_an_index_that_was_written_before_the_first_look_is_not_missed(rig, fleet):
    await await_publisher(rig, seconds=0)
    await fleet.control("publish", NIGHTLY)
    await rig.work(2)
    assert RUN in rig.runs()


async def test_a_change_that_is_about_something_else_costs_one_read_and_starts_nothing(rig, fleet, monkeypatch):
    await await_publisher(rig)
    suite = AptIndexes.suite

    async def rewritten(*arguments):
        return replace(await suite(*arguments), digest="another")

    monkeypatch.setattr(AptIndexes, "suite", rewritten)
    assert (await fleet.count(10))["operations"]["getPublishedSources"] == 1
    assert not rig.runs()


async def test_an_index_that_cannot_be_read_shows_and_the_stage_starts_when_it_can(rig, fleet, monkeypatch):
    await await_publisher(rig)
    await fleet.control("publish", NIGHTLY)
    with monkeypatch.context() as broken:
        broken.setattr("ppaflow.launchpad.apt.download", AsyncMock(side_effect=Unreadable("It is down.", 503)))
        await rig.work(10)
    assert (reason(rig), rig.runs()) == ("IndexUnreadable", {})
    await rig.work(2)
    assert RUN in rig.runs()


async def test_a_slow_packages_file_is_fetched_before_the_api_is_asked(rig, fleet, monkeypatch):
    await await_publisher(rig, seconds=90)
    listed, late = AptIndexes.listed, [Unreadable("It is still being fetched.")]

    async def slow(*arguments):
        if late:
            raise late.pop()
        return await listed(*arguments)

    monkeypatch.setattr(AptIndexes, "listed", slow)
    await fleet.control("publish", NIGHTLY)
    await rig.work(4)
    assert RUN in rig.runs()


async def test_the_deletion_of_what_was_never_published_is_found_by_a_late_poll(rig, fleet, monkeypatch):
    monkeypatch.setattr("ppaflow_operator.engine.index_watch.LOOK_EVERY", 200)
    await await_publisher(rig, seconds=201)
    await rig.control("delete", key("hello"))
    await rig.work(900)
    assert reason(rig) == "Deleted"
