"""Each kind of sweep sees only a part of what has happened to a release."""

import pytest

from engine.rig import key
from engine.test_engine import ACCEPT, STARTED
from launchpad.world import NIGHTLY, STABLE
from ppaflow.api.release import PackageRelease
from ppaflow_operator.engine import engine
from ppaflow_sandbox.subscription import job_stage

HELLO = key("hello")


def stored(rig):
    (release,) = rig.all(PackageRelease.resource)
    return release["status"]


async def sweep_with_no_pass(rig, monkeypatch):
    """What the sweeps find waits together, as it does while a package is being read."""
    with monkeypatch.context() as patch:
        patch.setattr(engine, "MOST_PASSES", 0)
        await rig.work(400)


@pytest.mark.parametrize("is_back", [True, False])
async def test_a_deleted_version_counts_as_removed_unless_it_was_copied_back(rig, monkeypatch, is_back):
    await rig.subscribe(ACCEPT, job_stage("gone", "Removed"), sweepInterval="1m")
    await rig.release(HELLO)
    await rig.work(400)
    await rig.control("delete", HELLO)
    if is_back:
        await rig.copy(HELLO)
        await rig.publish()
    await sweep_with_no_pass(rig, monkeypatch)
    await rig.work()
    assert stored(rig)["source"]["status"] == ("Published" if is_back else "Deleted")
    assert rig.runs().get("gone hello 1.0") == (None if is_back else STARTED)


async def test_a_copy_that_adds_both_binaries_and_a_build_is_seen_whole(rig, monkeypatch):
    await rig.subscribe(job_stage("ship", "Published"), sweepInterval="1m")
    await rig.control("archive", processors=["amd64"])
    await rig.release(HELLO, STABLE, architectures=["amd64", "arm64", "s390x"])
    await rig.copy(HELLO, STABLE, NIGHTLY)
    await rig.publish()
    await rig.work(400)
    assert [build["architecture"] for build in stored(rig)["builds"]] == ["amd64"]

    await rig.build(HELLO, "arm64", archive=STABLE)
    await rig.publish(STABLE)
    await rig.control("archive", processors=["amd64", "s390x"])
    await rig.copy(HELLO, STABLE, NIGHTLY)
    await sweep_with_no_pass(rig, monkeypatch)
    await rig.work()
    assert [build["architecture"] for build in stored(rig)["builds"]] == ["amd64", "arm64", "s390x"]
