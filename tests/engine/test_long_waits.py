"""A run that waits for longer than the retention period is not taken for one that was pruned and made again."""

import pytest

from engine.rig import key
from engine.test_engine import STARTED
from engine.test_lasting_faults import reasons
from ppaflow.api.release import PackageRelease
from ppaflow_sandbox.subscription import job_stage

HOUR = 3600
SPEC = {"retention": "1h", "sweepInterval": "20m"}


async def outlast_retention(rig, stages):
    """The last stage is suspended meanwhile. The floor rises only if there is something to prune, as a delivery."""
    await rig.work(60)
    began = rig.now
    await rig.deliver(await rig.control("reject", key("elsewhere")), archive="/~acme/+archive/ubuntu/stable")
    await rig.work(3 * HOUR)
    assert rig.controller.engine.scope.state.value.floor > began
    await rig.edit(stages=stages)
    await rig.work(60)


@pytest.mark.parametrize(
    ("when", "per"),
    [("Published", "Release"), ("Published", "Snapshot"), ("StageFailed", "Release"), ("StageFailed", "Version")],
)
async def test_a_new_series_of_a_version_that_was_pruned(rig, when, per):
    test, late = job_stage("test", "Built"), job_stage("late", when, per=per)
    await rig.subscribe(test, late | {"suspend": True}, **SPEC)
    await rig.announce("hello")
    await rig.work()
    await rig.control("delete", key("hello"))
    await rig.work(3 * HOUR)
    assert not rig.all(PackageRelease.resource)
    await rig.release(key("hello", "1.0~jammy1")._replace(series="jammy"))
    await rig.work(1200)
    await rig.end_jobs(succeeded=False)
    assert [each["status"]["pruned"] for each in rig.all(PackageRelease.resource)] == ["Group"]
    await outlast_retention(rig, [test, late])
    assert list(reasons(rig, "late").values()) == [STARTED]


@pytest.mark.parametrize("per", ["Version", "Snapshot"])
async def test_an_alert_that_is_about_no_release(rig, per):
    tell, late = job_stage("tell", "UploadRejected"), job_stage("late", "StageFailed", per=per)
    await rig.subscribe(tell, late | {"suspend": True}, **SPEC)
    await rig.deliver(await rig.control("reject", key("hello")))
    await rig.work()
    await rig.end_jobs(succeeded=False)
    await outlast_retention(rig, [tell, late])
    assert list(reasons(rig, "late").values()) == [STARTED]


@pytest.mark.parametrize("when", ["UploadRejected", "StageFailed"])
async def test_a_rejection_whose_other_run_has_ended(rig, when):
    tell, late = job_stage("tell", "UploadRejected"), job_stage("late", when)
    await rig.subscribe(tell, late | {"suspend": True}, **SPEC)
    await rig.deliver(await rig.control("reject", key("hello")))
    await rig.work()
    await rig.end_jobs(succeeded=False)
    await outlast_retention(rig, [tell, late])
    assert reasons(rig, "late") == {"hello": STARTED}
    await rig.end_jobs()
    await rig.work(3 * HOUR)
    assert not rig.runs()
