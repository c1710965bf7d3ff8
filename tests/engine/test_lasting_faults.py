"""A fault that lasts is cheap, stays with its package under every kind of group, and heals."""

import pytest

from engine.held_reads import hold_reads
from engine.rig import NAMESPACE, key
from engine.test_engine import ACCEPT, GOOD, STARTED
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow_sandbox.subscription import job_stage

NEXT = job_stage("next", needs=["note"])


def reasons(rig, stage):
    runs = (run for run in rig.all(StageRun.resource) if run["spec"]["stage"] == stage)
    return {run["spec"].get("package"): run["status"]["reason"] for run in runs}


@pytest.mark.parametrize(
    ("what", "status"),
    [
        ("PATCH jobs", 500),
        ("GET jobs", 403),
        ("PATCH stageruns", 409),
        ("GET stageruns", 500),
        ("GET configmaps", 500),
        ("POST packagereleases", 403),
        ("PATCH packageuploadevents", 403),
    ],
)
async def test_a_refusal_is_named_costs_little_and_heals(rig, what, status):
    await rig.subscribe(ACCEPT, NEXT, sweepInterval="5m")
    rig.is_patient = True
    await rig.announce("hello")
    with rig.kube.refusing(lambda request: f"{request.method} {request.resource.plural}" == what, status, "no way"):
        await rig.work(60)
        await rig.stats()
        rig.kube.requests.clear()
        await rig.work(120)
        assert max(len(rig.kube.requests), (await rig.stats())["api_requests"]) < 150
        assert "no way" in rig.condition()["message"]
    await rig.work(130)
    await rig.end_jobs()
    await rig.work(60)
    assert (reasons(rig, "next"), rig.condition()["status"]) == ({"hello": STARTED}, "True")


@pytest.mark.parametrize("per", ["Version", "Set", "Snapshot"])
async def test_a_bad_row_of_one_member_delays_no_stage_that_another_has_to_itself(rig, per):
    await rig.subscribe(ACCEPT, NEXT | {"per": per}, match={"packages": ["bad", *GOOD]})
    await rig.post("faults", {"corrupt": {"where": {"source_package_name": "bad"}, "drop": ["status"]}})
    await rig.announce("bad")
    await rig.work(100)
    await rig.announce(*GOOD)
    await rig.work(2)
    assert reasons(rig, "note") == dict.fromkeys(GOOD, STARTED)


async def test_a_pass_that_began_before_an_edit_heeds_the_new_gate(rig, monkeypatch):
    await rig.subscribe(ACCEPT)
    await rig.announce("hello")
    released = hold_reads(rig, monkeypatch)
    await rig.work(until=lambda: rig.controller.engine.scope.tasks)
    await rig.edit(stages=[ACCEPT | {"approval": "Manual"}])
    await rig.controller.step()
    released.set()
    await rig.work(5)
    assert reasons(rig, "note") == {"hello": "AwaitingApproval"}


async def test_a_subscription_that_is_made_again_goes_on_from_the_job_that_ended_meanwhile(rig):
    await rig.subscribe(ACCEPT, NEXT)
    await rig.announce("hello")
    await rig.work()
    await rig.kube.delete(PPASubscription.resource, NAMESPACE, "sub")
    await rig.end_jobs()
    await rig.work(5)
    await rig.subscribe(ACCEPT, NEXT)
    assert rig.runs() == {"note hello 1.0": "JobComplete", "next hello 1.0": STARTED}


async def test_packages_that_have_finished_leave_memory(rig):
    await rig.subscribe(ACCEPT, NEXT, sweepInterval="10m")
    await rig.announce(*GOOD)
    await rig.each("build", map(key, GOOD), architecture="amd64", status="FULLYBUILT")
    await rig.publish()
    await rig.work()
    cache = rig.controller.engine.scope.cache
    assert cache.histories.keys() >= set(GOOD)
    for _ in range(3):
        await rig.end_jobs()
        await rig.work(600)
    assert not any(table for table in vars(cache).values() if isinstance(table, dict | set))
