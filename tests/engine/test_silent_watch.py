"""Deliveries are listed as well as watched, so they can arrive while the subscription's watch shows nothing."""

import pytest

from engine.rig import NAMESPACE
from engine.test_engine import ACCEPT
from ppaflow.api.subscription import PPASubscription
from ppaflow.kube import JOBS

BRAKES = {
    "suspend": lambda rig: rig.edit(suspend=True),
    "shadow": lambda rig: rig.edit(mode="Shadow"),
    "delete": lambda rig: rig.kube.delete(PPASubscription.resource, NAMESPACE, "sub"),
}


async def unseen(rig, change):
    rig.kube.watchers.remove(rig.watch)
    await change
    rig.kube.watchers.append(rig.watch)
    await rig.announce("hello")
    await rig.work()


@pytest.mark.parametrize("brake", BRAKES)
async def test_no_job_starts_under_a_brake_that_the_watch_has_not_shown(rig, brake):
    await rig.subscribe(ACCEPT)
    await unseen(rig, BRAKES[brake](rig))
    assert rig.all(JOBS) == []


async def test_after_another_edit_it_starts(rig):
    await rig.subscribe(ACCEPT)
    await unseen(rig, rig.edit(retention="40d"))
    assert [job["spec"]["suspend"] for job in rig.all(JOBS)] == [False]
