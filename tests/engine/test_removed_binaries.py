"""Releases whose binaries have left the index, in part or whole."""

from datetime import timedelta

import pytest

from engine import test_install as installing
from engine.test_install import binary
from engine.test_release_examples import CANDIDATE, SHIP, chat, land, pass_jobs, release, subscribe  # noqa: F401
from harness.examples import load
from harness.records import environment
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import StageRun
from ppaflow.kube import JOBS

ONE = ["noble"]


def runs(rig, stage):
    return [each for each in rig.all(StageRun.resource) if each["spec"]["stage"] == stage]


async def test_install_leaves_out_a_binary_that_another_source_has_taken_over(rig):
    await rig.subscribe(installing.stage({"suspend": True}))
    await installing.release(rig, "aa", "1.0", binary("aa"), binary("shared"))
    await installing.release(rig, "bb", "2.0", binary("bb"), binary("shared"))
    await rig.edit(stages=[installing.stage()])
    await rig.work(30)
    assert {environment(each)["PPAFLOW_INSTALL_BINARIES"] for each in rig.all(JOBS)} == {"aa=1.0", "bb=2.0 shared=2.0"}


async def test_a_superseded_snapshot_goes_on_soaking_after_a_restore_without_status(rig, chat):  # noqa: F811
    spec = load("nightly-to-stable")
    spec["match"]["series"] = ONE
    await subscribe(rig, chat, spec.pop("stages"), **spec)
    for night in "12":
        await release(rig, {"acme-aa": night}, series=ONE)
        await pass_jobs(rig)
        await land(rig, CANDIDATE)
    await rig.controller.drop_engine()
    for body in (*rig.all(StageRun.resource), *rig.all(PackageRelease.resource)):
        del body["status"]
    await rig.restart()
    await rig.work(60)
    rig.now += timedelta(days=2)
    await rig.work(60)
    assert [each["status"]["reason"] for each in runs(rig, "to-stable")] == ["AwaitingApproval", "AwaitingApproval"]


@pytest.mark.parametrize("per", ["Release", "Version", "Snapshot"])
async def test_a_version_that_was_published_and_superseded_unseen_gets_no_run(rig, chat, per):  # noqa: F811
    await subscribe(rig, chat, [SHIP | {"per": per, "approval": "Manual"}])
    await rig.controller.drop_engine()
    events = []
    for version in "12":
        key = installing.key("aa", version)
        events += [*await rig.upload(key, ["amd64"]), *await rig.build(key, "amd64")]
        await rig.publish()
    await rig.restart()
    await rig.deliver(events)
    await rig.work(60)
    assert [[member["version"] for member in each["status"]["members"]] for each in runs(rig, "ship")] == [["2"]]
