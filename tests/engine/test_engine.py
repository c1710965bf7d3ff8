"""From a delivery to its Job, and promise 10: a fault stays where it happens, shows, and heals."""

from datetime import timedelta
from unittest.mock import AsyncMock

import pytest

from engine.held_reads import hold_reads
from engine.rig import NAMESPACE, key
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.apt.errors import Unreadable
from ppaflow.base.names import DONE_LABEL
from ppaflow.kube import CONFIG_MAPS, JOBS
from ppaflow.launchpad import apt
from ppaflow_operator.engine import passes
from ppaflow_sandbox.subscription import job_stage

ACCEPT = job_stage("note", "SourceAccepted")
STARTED = "JobStarted"
GOOD = [f"good{number}" for number in range(9)]
ALL_GOOD = {f"note {name} 1.0": STARTED for name in GOOD}


def creates(resource, package=None):
    def is_chosen(request):
        is_real = request.method == "POST" and request.resource == resource and "dryRun" not in request.query
        return is_real and package in (None, request.body["spec"].get("package"))

    return is_chosen


async def assert_heals(rig, **runs):
    await rig.work(90)
    assert rig.runs() == ALL_GOOD | {"note bad 1.0": STARTED} | runs
    assert (rig.condition()["status"], set(rig.phases())) == ("True", {"Processed"})


async def test_a_delivery_leads_to_one_job_and_its_end_to_the_next_stage(rig):
    await rig.subscribe(ACCEPT, job_stage("next", needs=["note"]))
    events = await rig.upload()
    await rig.deliver(events * 2)
    await rig.work()
    assert rig.runs() == {"note hello 1.0": STARTED, "next hello 1.0": "WaitingForNeed"}
    await rig.end_jobs()
    await rig.work()
    assert (rig.runs()["next hello 1.0"], len(rig.all(JOBS)), rig.phases()) == (STARTED, 2, ["Processed"] * 2)


async def test_a_burst_is_read_in_one_batch_with_runs_before_releases_before_deliveries(rig):
    await rig.subscribe(ACCEPT)
    await rig.announce(*(f"p{number}" for number in range(100)))
    await rig.stats()
    rig.kube.changes.clear()
    await rig.work()
    assert (len(rig.all(JOBS)), (await rig.stats())["api_requests"]) == (100, 2)
    kinds = [change.resource.kind for change in rig.kube.changes if change.resource.group == "ppaflow.dev"]
    assert list(dict.fromkeys(kinds))[:3] == ["StageRun", "PackageRelease", "PackageUploadEvent"]


async def test_an_idle_subscription_writes_nothing_but_its_status(rig):
    await rig.subscribe(ACCEPT, sweepInterval="10m")
    await rig.work(3600)
    rig.kube.changes.clear()
    await rig.work(3600)
    assert {change.resource for change in rig.kube.changes} == {PPASubscription.resource}


async def test_a_refused_run_holds_up_only_its_package_and_outlasts_a_crash(rig):
    await rig.subscribe(ACCEPT)
    with rig.kube.refusing(creates(StageRun.resource, "bad")):
        await rig.announce("bad", *GOOD)
        await rig.work(2)
        assert (rig.runs(), rig.phases().count("Received")) == (ALL_GOOD, 1)
        assert rig.condition()["message"].startswith("Package bad: refused by the test")
        await rig.restart()
    await assert_heals(rig)


async def test_what_only_a_sweep_found_is_not_lost_when_its_run_is_refused_and_the_operator_crashes(rig):
    await rig.subscribe(job_stage("note", "Published"), sweepInterval="10m")
    with rig.kube.refusing(creates(StageRun.resource)):
        await rig.release()
        await rig.work(3600)
        await rig.restart()
    await rig.work(60)
    assert rig.runs() == {"note hello 1.0": STARTED}


async def test_a_row_that_cannot_be_parsed_holds_up_only_its_package(rig):
    await rig.subscribe(job_stage("note", "Built"))
    keys = list(map(key, ["bad", *GOOD]))
    await rig.each("upload", keys, architectures=["amd64"])
    await rig.post("faults", {"corrupt": {"where": {"source_package_name": "bad"}, "drop": ["buildstate"]}})
    await rig.deliver(await rig.each("build", keys, architecture="amd64", status="FULLYBUILT"))
    await rig.work(2)
    assert (rig.runs(), rig.condition()["reason"]) == (ALL_GOOD, "UnexpectedAnswer")
    await rig.post("faults", {"corrupt": None})
    await assert_heals(rig)


async def test_a_package_that_trips_the_rules_up_is_found_and_holds_up_no_other(rig, monkeypatch):
    def decide(facts, namespace, packages, *more, real=passes.decide):
        return 1 / 0 if "bad" in packages else real(facts, namespace, packages, *more)

    await rig.subscribe(ACCEPT)
    with monkeypatch.context() as patched:
        patched.setattr(passes, "decide", decide)
        await rig.announce("bad", *GOOD)
        await rig.work(200)
        assert rig.runs() == ALL_GOOD
        assert rig.condition()["message"].startswith("Package bad: ZeroDivisionError")
    await assert_heals(rig)


async def test_jobs_that_cannot_be_made_say_so_and_stop_no_other_stage(rig):
    await rig.subscribe(ACCEPT, job_stage("other", "SourceAccepted"))

    def is_of_note(request):
        return creates(JOBS)(request) and request.name.startswith("note-")

    with rig.kube.refusing(is_of_note, 500, "failed calling webhook"):
        await rig.announce("hello")
        await rig.work(5)
        assert rig.runs() == {"note hello 1.0": "JobRefused", "other hello 1.0": STARTED}
        assert "failed calling webhook" in rig.condition()["message"]
    await rig.work(60)
    assert (set(rig.runs().values()), rig.condition()["status"]) == ({STARTED}, "True")


@pytest.mark.parametrize("what", ["its Job", "its read"])
async def test_what_hangs_for_one_package_holds_up_no_other(rig, monkeypatch, what):
    async def hold_job(request, proceed):
        if what == "its Job" and creates(JOBS)(request) and "bad" in request.name:
            await released.wait()
        return await proceed()

    await rig.subscribe(ACCEPT)
    released = hold_reads(rig, monkeypatch, lambda asked: what == "its read" and asked.get("source_name") == "bad")
    with rig.kube.hooked(hold_job):
        await rig.announce("bad")
        await rig.work(until=lambda: rig.controller.engine.scope.tasks)
        await rig.announce(*GOOD)
        rig.now += timedelta(seconds=1)
        await rig.work(until=lambda: rig.phases().count("Processed") >= len(GOOD))
        assert ALL_GOOD.items() <= rig.runs().items() and rig.runs().get("note bad 1.0") != STARTED
        released.set()
        await assert_heals(rig)


async def test_a_listing_that_always_fails_stops_neither_deliveries_nor_the_other_sweeps(rig):
    await rig.subscribe(ACCEPT, job_stage("gone", "Removed"), sweepInterval="1m")
    await rig.post("faults", {"error_rate": 1, "error_query": {"status": "Deleted"}})
    await rig.work(200)
    await rig.announce("hello")
    await rig.upload(key("unannounced"))
    await rig.work(61)
    await rig.control("delete", key("hello"))
    assert (len(rig.runs()), rig.phases()) == (2, ["Processed"])
    assert (rig.condition("LaunchpadReachable")["status"], rig.condition()["status"]) == ("False", "True")
    await rig.post("faults", {"error_rate": 0})
    await rig.work(240)
    assert (rig.runs()["gone hello 1.0"], rig.condition("LaunchpadReachable")["status"]) == (STARTED, "True")


async def test_a_delivery_that_cannot_be_read_is_set_aside(rig):
    await rig.subscribe(ACCEPT)
    await rig.deliver(await rig.upload(key("bad")), event="of-a-later-version")
    await rig.announce(*GOOD)
    await rig.work()
    assert (rig.runs(), rig.phases().count("Ignored")) == (ALL_GOOD, 1)


async def test_a_run_that_cannot_be_read_stops_its_package_until_it_goes(rig):
    await rig.subscribe(ACCEPT)
    spec = {"subscription": "sub", "stage": "note", "package": "bad", "trigger": "OfALaterVersion"}
    labels = {"ppaflow.dev/subscription": "sub", "ppaflow.dev/package": "bad"}
    await rig.kube.create(StageRun.resource, NAMESPACE, {"metadata": {"name": "odd", "labels": labels}, "spec": spec})
    await rig.announce("bad", *GOOD)
    await rig.work(2)
    assert len(rig.all(JOBS)) == len(GOOD)
    assert (rig.condition()["reason"], "StageRun odd" in rig.condition()["message"]) == ("UnreadableRecord", True)
    await rig.kube.delete(StageRun.resource, NAMESPACE, "odd")
    await assert_heals(rig)


async def test_a_package_that_never_settles_is_named_and_costs_few_requests(rig):
    await rig.subscribe(ACCEPT)
    with rig.kube.refusing(creates(StageRun.resource, "bad"), 409):
        await rig.announce("bad", *GOOD)
        await rig.work(60)
        assert (rig.runs(), rig.condition()["reason"]) == (ALL_GOOD, "Unsettled")
        assert sum(map(creates(StageRun.resource, "bad"), rig.kube.requests)) < 30
    await assert_heals(rig)


@pytest.mark.parametrize(("ttl", "seconds"), [("30d", 30 * 86400), ("60", 60), ("soon", 7 * 86400)])
async def test_an_edited_ttl(rig, ttl, seconds):
    await rig.subscribe(ACCEPT)
    await rig.announce("hello")
    await rig.work()
    name = rig.all(JOBS)[0]["metadata"]["name"]
    await rig.kube.patch(JOBS, NAMESPACE, name, {"metadata": {"annotations": {"ppaflow.dev/ttl-seconds": ttl}}})
    await rig.end_jobs()
    await rig.work()
    assert rig.all(JOBS)[0]["spec"]["ttlSecondsAfterFinished"] == seconds


async def test_a_full_quota_is_freed_by_pruning_what_is_removed_later(rig):
    await rig.subscribe(ACCEPT, sweepInterval="1m", retention="10m")
    await rig.announce("old")
    await rig.work()
    await rig.end_jobs()
    with rig.kube.refusing(lambda request: creates(StageRun.resource)(request) and rig.all(StageRun.resource)):
        await rig.upload(key("new"))
        await rig.work(300)
        assert list(rig.runs()) == ["note old 1.0"]
        await rig.control("delete", key("old"))
        await rig.work(1800)
        assert rig.runs() == {"note new 1.0": STARTED}


async def test_outcomes_outlast_a_restore_without_status(rig):
    await rig.subscribe(ACCEPT, job_stage("ship", needs=["note"], approval="Manual"))
    await rig.deliver(await rig.upload(key("hello", "2.0")))
    await rig.work()
    await rig.end_jobs()
    await rig.work()
    for (resource, _, _), body in rig.kube.objects.items():
        if resource in (StageRun.resource, PackageRelease.resource):
            del body["status"]
    await rig.restart()
    await rig.work()
    assert rig.runs() == {"note hello 2.0": "JobComplete", "ship hello 2.0": "AwaitingApproval"}
    assert (len(rig.all(JOBS)), rig.all(PackageRelease.resource)[0]["status"]["phase"]) == (1, "Building")


async def test_an_operator_that_is_overtaken_starts_over_and_loses_no_delivery(rig):
    await rig.subscribe(ACCEPT)
    name = rig.all(CONFIG_MAPS)[0]["metadata"]["name"]
    await rig.kube.patch(CONFIG_MAPS, NAMESPACE, name, {"metadata": {"annotations": {"touched": "yes"}}})
    await rig.announce(*GOOD)
    with pytest.raises(Exception, match="changed by somebody else"):
        await rig.work()
    assert not rig.runs()
    await rig.work()
    assert rig.runs() == ALL_GOOD


async def test_a_failed_run_stays_open_until_its_alert_is_stored(rig):
    await rig.subscribe(ACCEPT, job_stage("tell", "StageFailed"))
    await rig.announce("hello")
    await rig.work()
    await rig.end_jobs(succeeded=False)
    with rig.kube.refusing(creates(StageRun.resource)):
        await rig.work(5)
        assert DONE_LABEL not in rig.all(StageRun.resource)[0]["metadata"]["labels"]
        await rig.restart()
    await rig.work()
    assert rig.runs() == {"note hello 1.0": "JobFailed", "tell hello 1.0": STARTED}


async def test_a_rival_that_keeps_rewriting_a_run_is_named_and_not_raced(rig):
    await rig.subscribe(job_stage("ask", "SourceAccepted", approval="Manual"))
    await rig.announce("hello")
    await rig.work()
    name, rewrites = rig.all(StageRun.resource)[0]["metadata"]["name"], 0
    for _ in range(100):
        if rig.runs() == {"ask hello 1.0": "AwaitingApproval"}:
            await rig.kube.patch(StageRun.resource, NAMESPACE, name, {"status": {"reason": "Rival"}})
            rewrites += 1
        await rig.work(0.2)
    assert (rig.condition()["reason"], name in rig.condition()["message"], rewrites < 15) == ("Unsettled", True, True)
    await rig.work(150)
    assert (rig.runs(), rig.condition()["status"]) == ({"ask hello 1.0": "AwaitingApproval"}, "True")


async def test_an_apt_index_that_stays_unreadable_shows_on_the_subscription(rig, monkeypatch):
    await rig.subscribe(job_stage("smoke", "Published"), sweepInterval="1m")
    with monkeypatch.context() as patched:
        patched.setattr(apt, "download", AsyncMock(side_effect=Unreadable("InRelease was answered 503.")))
        await rig.release()
        await rig.work(300)
        assert "hello 1.0 in noble waits for the PPA's apt index" in rig.condition("LaunchpadReachable")["message"]
    await rig.work(300)
    assert (rig.runs(), rig.condition("LaunchpadReachable")["status"]) == ({"smoke hello 1.0": STARTED}, "True")


async def test_a_version_is_seen_to_be_superseded_by_one_that_came_and_went_unseen(rig):
    await rig.subscribe(job_stage("gone", "Removed"), sweepInterval="10m")
    await rig.release()
    await rig.work(3 * 3600)
    await rig.release(key("hello", "2.0"))
    await rig.control("delete", key("hello", "2.0"))
    await rig.work(3600)
    assert rig.runs() == {"gone hello 1.0": STARTED, "gone hello 2.0": STARTED}


async def test_an_open_release_is_polled_after_a_restart_though_an_ended_job_loaded_it_first(rig):
    await rig.subscribe(job_stage("smoke", "Built"), job_stage("install", "Published"))
    await rig.announce("hello")
    await rig.deliver(await rig.each("build", [key("hello")], architecture="amd64", status="FULLYBUILT"))
    await rig.control("publish", indexes=False)
    await rig.work(60)
    await rig.end_jobs()
    await rig.work(until=lambda: rig.runs()["smoke hello 1.0"] == "JobComplete")
    await rig.restart(first_sweep=rig.now + timedelta(seconds=0.3))
    await rig.work()
    await rig.control("publish")
    await rig.work(300)
    assert "install hello 1.0" in rig.runs()


async def test_releases_that_are_recorded_slowly_share_their_first_poll(rig):
    async def slowly(request, proceed):
        rig.now += timedelta(milliseconds=40 * (request.resource == PackageRelease.resource))
        return await proceed()

    await rig.subscribe(job_stage("note", "BuildFailed"))
    keys = [key(f"p{number}") for number in range(260)]
    events = await rig.each("upload", keys, architectures=["amd64"])
    await rig.each("build", keys, architecture="amd64", status="FULLYBUILT")
    await rig.deliver(events)
    await rig.stats()
    with rig.kube.hooked(slowly):
        await rig.work(30)
    assert (await rig.stats())["operations"]["getPublishedSources"] <= 4


async def test_a_sweep_does_not_take_up_again_what_was_pruned_within_its_overlap(rig, monkeypatch):
    await rig.subscribe(job_stage("note", "BuildFailed"), sweepInterval="1m", retention="1m")
    for version in ("1.0", "2.0"):
        await rig.release(key("hello", version))
        await rig.work(300)
    assert [each["spec"]["version"] for each in rig.all(PackageRelease.resource)] == ["2.0"]
    await rig.upload(key("other"))
    added, add = [], rig.controller.inbox.queue.add
    monkeypatch.setattr(rig.controller.inbox.queue, "add", lambda *a, **k: (added.append(a[0].what), add(*a, **k)))
    await rig.work(60)
    assert key("other") in added and key("hello") not in added
