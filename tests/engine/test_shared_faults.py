"""More of promise 10: faults in what a subscription's packages share."""

import asyncio
from datetime import timedelta

from engine.held_reads import hold_reads
from engine.rig import NAMESPACE, key
from engine.test_engine import ACCEPT, GOOD, STARTED, creates
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.kube import CONFIG_MAPS
from ppaflow_operator.engine import passes
from ppaflow_sandbox.subscription import job_stage

BY_VERSION = job_stage("ship", needs=["note"], per="Version")


def patches(resource):
    return lambda request: (request.method, request.resource) == ("PATCH", resource)


def reasons(rig, stage="note"):
    runs = (run for run in rig.all(StageRun.resource) if run["spec"]["stage"] == stage)
    return {run["spec"].get("package"): run["status"]["reason"] for run in runs}


async def add_unreadable_run(rig):
    spec = {"subscription": "sub", "stage": "note", "package": "bad", "trigger": "OfALaterVersion"}
    labels = {"ppaflow.dev/subscription": "sub", "ppaflow.dev/package": "bad"}
    await rig.kube.create(StageRun.resource, NAMESPACE, {"metadata": {"name": "odd", "labels": labels}, "spec": spec})


async def test_a_state_that_cannot_be_written_is_named_and_delays_no_delivery(rig):
    await rig.subscribe(ACCEPT, sweepInterval="1m")
    with rig.kube.refusing(patches(CONFIG_MAPS), 500, "failed calling webhook"):
        await rig.announce("hello")
        await rig.build()
        rig.is_patient = True
        await rig.work(300)
        assert "failed calling webhook" in rig.condition()["message"]
        rig.is_patient = False
        await rig.work()


async def test_a_status_that_cannot_be_written_delays_no_delivery(rig):
    await rig.subscribe(ACCEPT, sweepInterval="1m")
    with rig.kube.refusing(patches(PPASubscription.resource), 500):
        await rig.work(70)
        await rig.announce("hello")
        await rig.work()
        assert reasons(rig) == {"hello": STARTED}


async def test_an_edit_whose_horizon_cannot_be_stored_leaves_no_ended_job_unseen(rig):
    await rig.subscribe(ACCEPT)
    await rig.announce("hello")
    await rig.work()
    rig.is_patient = True
    with rig.kube.refusing(patches(CONFIG_MAPS)):
        await rig.edit(stages=[ACCEPT, job_stage("new", "Built")])
        await rig.end_jobs()
        await rig.work(300)
        assert reasons(rig) == {"hello": "JobComplete"}


async def test_a_job_that_ends_under_a_bad_spec_is_seen_after_a_restart(rig):
    await rig.subscribe(ACCEPT)
    await rig.announce("hello")
    await rig.work()
    await rig.edit(stages=[job_stage("note", needs=["nothing"])])
    await rig.restart()
    await rig.end_jobs()
    await rig.work(60)
    assert reasons(rig) == {"hello": "JobComplete"}


async def test_a_batch_is_split_when_the_rules_trip_over_one_package(rig, monkeypatch):
    def decide(facts, namespace, packages, *more, real=passes.decide):
        return 1 / 0 if "bad" in packages else real(facts, namespace, packages, *more)

    await rig.subscribe(ACCEPT, BY_VERSION)
    monkeypatch.setattr(passes, "decide", decide)
    await rig.announce("bad", *GOOD)
    await rig.work(200)
    assert reasons(rig) == dict.fromkeys(GOOD, STARTED)


async def test_what_a_sweep_finds_of_an_unreadable_package_is_not_lost(rig):
    async def slowly(request, proceed):
        rig.now += timedelta(seconds=creates(PackageRelease.resource)(request))
        return await proceed()

    await rig.subscribe(ACCEPT, sweepInterval="5m")
    await rig.each("upload", map(key, ["bad", *(f"p{number}" for number in range(70))]), architectures=["amd64"])
    await add_unreadable_run(rig)
    rig.now += timedelta(hours=5)
    with rig.kube.hooked(slowly):
        await rig.work(600)
    await rig.kube.delete(StageRun.resource, NAMESPACE, "odd")
    await rig.work(1200)
    assert reasons(rig).get("bad") == STARTED


async def test_a_snapshot_that_waited_for_an_unreadable_package_forms_once_that_is_mended(rig):
    await rig.subscribe(
        ACCEPT, job_stage("ship", "Published", per="Snapshot"), match={"packages": ["bad", "good"]}, sweepInterval="5m"
    )
    await rig.release(key("bad"))
    await rig.release(key("good"))
    for _ in range(3):
        await rig.work(400)
        await rig.end_jobs()
    await add_unreadable_run(rig)
    await rig.release(key("good", "2.0"))
    for _ in range(3):
        await rig.work(400)
        await rig.end_jobs()
    await rig.kube.delete(StageRun.resource, NAMESPACE, "odd")
    await rig.work(3600)
    shipped = [
        m["version"] for r in rig.all(StageRun.resource) if r["spec"]["stage"] == "ship" for m in r["status"]["members"]
    ]
    assert "1.0" in shipped and "2.0" in shipped


async def test_a_pass_from_before_an_edit_skips_no_run_of_the_new_stage(rig, monkeypatch):
    await rig.subscribe(ACCEPT)
    await rig.announce("hello")
    await rig.work()
    await rig.deliver(await rig.build())
    released = hold_reads(rig, monkeypatch)
    await rig.work(until=lambda: rig.controller.engine.scope.tasks)
    await rig.edit(stages=[ACCEPT, job_stage("new", "SourceAccepted")])
    spec = rig.all(StageRun.resource)[0]["spec"] | {"stage": "new", "requestedBy": "somebody"}
    labels = {"ppaflow.dev/subscription": "sub", "ppaflow.dev/package": "hello", "ppaflow.dev/stage": "new"}
    await rig.kube.create(StageRun.resource, NAMESPACE, {"metadata": {"name": "asked", "labels": labels}, "spec": spec})
    await rig.controller.step()
    released.set()
    await rig.work(5)
    assert reasons(rig, "new") == {"hello": STARTED}


async def test_a_job_ends_while_the_list_of_series_hangs(rig):
    await rig.subscribe(ACCEPT, BY_VERSION)
    await rig.announce("hello")
    await rig.work()
    await rig.post("faults", {"hang": "api"})
    rig.now += timedelta(days=2)
    await rig.end_jobs()
    await asyncio.wait_for(rig.work(until=lambda: reasons(rig) == {"hello": "JobComplete"}), 25)


async def test_a_refused_deletion_holds_up_no_other_pruning(rig):
    await rig.subscribe(ACCEPT, sweepInterval="1m", retention="10m")
    await rig.announce("bad", "old")
    await rig.work()
    await rig.end_jobs()
    await rig.each("delete", [key("bad"), key("old")])
    with rig.kube.refusing(
        lambda r: r.method == "DELETE" and r.resource == PackageRelease.resource and "bad" in r.name
    ):
        await rig.work(1800)
        assert list(reasons(rig)) == ["bad"]


async def test_a_full_quota_costs_launchpad_few_requests_however_much_waits(rig):
    await rig.subscribe(ACCEPT)
    with rig.kube.refusing(creates(StageRun.resource)):
        await rig.announce(*(f"p{number}" for number in range(30)))
        await rig.work(90)
        await rig.stats()
        await rig.work(60)
        assert (await rig.stats())["api_requests"] < 100


async def test_a_lost_state_does_not_begin_without_the_floor_that_an_unreadable_status_holds(rig):
    await rig.subscribe(ACCEPT)
    (state,) = rig.all(CONFIG_MAPS)
    await rig.kube.delete(CONFIG_MAPS, NAMESPACE, state["metadata"]["name"])
    await rig.kube.patch(PPASubscription.resource, NAMESPACE, "sub", {"status": {"lastDeliveryTime": "?"}}, "status")
    await rig.restart()
    rig.is_patient = True
    await rig.work(30)
    assert (rig.all(CONFIG_MAPS), rig.condition()["status"]) == ([], "False")
