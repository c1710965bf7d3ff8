"""Slots, cancellations and `order: Replace`, which need Jobs."""

import pytest

from engine.rig import NAMESPACE, key
from engine.test_dependencies import DONE, HELD, land, plugin, reasons, run, subscribe
from ppaflow.api.run import StageRun
from ppaflow.kube import JOBS, PODS
from ppaflow_sandbox.jobs import ended
from ppaflow_sandbox.subscription import job_stage

NOTE = job_stage("note", "SourceAccepted")
PAGE = job_stage("page", "StageFailed")
SLOT, STARTED = "WaitingForSlot", "JobStarted"


@pytest.fixture
def most_at_once(rig):
    """After each change in the store, how many Jobs were running."""
    counts = [0]
    rig.kube.watchers.append(lambda _: counts.append(len(running(rig))))
    return lambda: max(counts)


def running(rig):
    jobs = (job for job in rig.all(JOBS) if not (job["spec"]["suspend"] or job.get("status")))
    return [job["metadata"]["name"] for job in jobs]


def started(rig):
    return [name for name, reason in rig.runs().items() if reason == STARTED]


async def upload(rig, *packages, version="1.0"):
    for package in packages:
        await rig.deliver(await rig.upload(key(package, version)))
        await rig.work()


async def amend(rig, package, version="1.0", stage="note", **spec):
    await rig.kube.patch(StageRun.resource, NAMESPACE, run(rig, package, version, stage).name, {"spec": spec})
    await rig.work()


async def test_the_oldest_run_takes_each_freed_slot_at_once_also_after_a_restart(rig, most_at_once):
    await rig.subscribe(NOTE, maxConcurrentJobs=2)
    await upload(rig, "ee", "dd", "cc", "bb")
    await rig.restart()
    await upload(rig, "aa")
    order = []
    for _ in range(4):
        order.append(sorted(name.split()[1] for name in started(rig)))
        await rig.kube.patch(JOBS, NAMESPACE, running(rig)[0], ended(True, rig.now), "status")
        await rig.work(0)
    assert (order, most_at_once()) == ([["dd", "ee"], ["cc", "dd"], ["bb", "cc"], ["aa", "bb"]], 2)


async def test_a_delivery_that_is_first_after_a_restart_counts_the_jobs_from_before(rig, most_at_once):
    await rig.subscribe(NOTE, maxConcurrentJobs=1)
    await upload(rig, "aa")
    await rig.announce("bb")
    await rig.restart(first_sweep=rig.now.replace(year=2030))
    await rig.work()
    assert (rig.runs()["note bb 1.0"], most_at_once()) == (SLOT, 1)


async def test_a_burst_of_two_stages_keeps_to_the_cap(rig, most_at_once):
    await rig.subscribe(NOTE, job_stage("also", "SourceAccepted"), maxConcurrentJobs=3)
    await rig.announce(*(f"p{number}" for number in range(6)))
    await rig.work()
    for _ in range(4):
        assert len(running(rig)) == 3
        await rig.end_jobs()
        await rig.work(0)
    assert (set(rig.runs().values()), len(rig.all(JOBS)), most_at_once()) == ({"JobComplete"}, 12, 3)


async def test_a_version_that_waits_for_a_slot_keeps_its_place_in_its_package(rig):
    await rig.subscribe(NOTE, maxConcurrentJobs=1)
    await upload(rig, "other", "hello")
    await upload(rig, "hello", version="2.0")
    assert list(rig.runs().values()) == [STARTED, SLOT, "WaitingForTurn"]
    await rig.edit(maxConcurrentJobs=5)
    await rig.work()
    assert started(rig) == ["note other 1.0", "note hello 1.0"]


async def test_a_slot_passes_on_when_its_run_was_deleted_in_the_ppa_and_the_timeout_counts_from_it(rig):
    await rig.subscribe(NOTE, maxConcurrentJobs=1)
    await upload(rig, "aa", "bb", "cc")
    await rig.control("delete", key("bb"))
    await rig.end_jobs()
    await rig.work(0)
    assert list(rig.runs().values()) == ["JobComplete", "TriggerLapsed", STARTED]
    assert (run(rig, "cc", "1.0", "note").status.deadline - rig.now).total_seconds() == 3600


async def test_a_package_whose_run_cannot_be_written_keeps_no_slot_empty(rig):
    await rig.subscribe(NOTE, maxConcurrentJobs=1)
    await upload(rig, "aa", "bb", "cc")
    with rig.kube.refusing(lambda request: request.method != "GET" and "-bb-" in request.name, 500):
        await rig.end_jobs()
        await rig.work(2)
        assert started(rig) == ["note cc 1.0"]


async def test_a_cancelled_job_keeps_its_slot_until_its_pod_has_gone_and_raises_no_alert(rig):
    await rig.subscribe(NOTE, PAGE, maxConcurrentJobs=1)
    await upload(rig, "aa", "bb", "cc")
    labels = {"batch.kubernetes.io/controller-uid": rig.all(JOBS)[0]["metadata"]["uid"]}
    await rig.kube.create(PODS, NAMESPACE, {"metadata": {"name": "pod", "labels": labels}})
    for package in ("bb", "aa"):
        await amend(rig, package, cancellation={"by": "ann", "reason": "wrong\nimage"})
    assert (list(rig.runs().values()), rig.all(JOBS)) == (["Cancelling", "Cancelled", SLOT], [])
    await rig.restart()
    await rig.kube.delete(PODS, NAMESPACE, "pod")
    await rig.work(5)
    status = run(rig, "aa", "1.0", "note").status
    assert (status.phase, status.message) == ("Skipped", "ann cancelled it: wrong image")
    assert list(rig.runs().values()) == ["Cancelled", "Cancelled", STARTED]


async def test_a_job_that_ended_before_its_cancellation_was_seen_keeps_its_outcome(rig):
    await rig.subscribe(NOTE)
    await upload(rig, "aa")
    await rig.end_jobs()
    await amend(rig, "aa", cancellation={"by": "ann"})
    assert rig.runs() == {"note aa 1.0": "JobComplete"}


async def test_replace_stops_the_older_job_before_the_newer_starts_and_spares_other_packages(rig, most_at_once):
    await rig.subscribe(NOTE | {"order": "Replace"}, PAGE)
    await upload(rig, "other", "hello")
    await upload(rig, "hello", version="2.0")
    assert (list(rig.runs().values()), most_at_once()) == ([STARTED, "Cancelled", STARTED], 2)
    assert run(rig, "hello", "1.0", "note").status.message == "The run of hello 2.0 noble takes its place."


async def test_a_waived_promotion_goes_although_it_is_uninstallable(rig):
    await subscribe(rig)
    await plugin(rig, "2.0")
    await rig.work()
    await amend(rig, "plugin", "2.0", "ship", waivers=(first := [{"by": "ann", "reason": "x", "passes": ["Soaking"]}]))
    assert reasons(rig) == {"plugin 2.0": HELD}
    await amend(rig, "plugin", "2.0", "ship", waivers=[*first, {"by": "ann", "reason": "x", "passes": [HELD]}])
    await land(rig)
    assert reasons(rig) == {"plugin 2.0": DONE}
