"""In a burst, Launchpad is asked while the burst is still being taken in."""

import asyncio
from datetime import timedelta

import pytest

from engine.held_reads import hold_reads
from engine.rig import key
from launchpad.world import STABLE
from ppaflow.api.event import PackageUploadEvent
from ppaflow.kube import JOBS
from ppaflow_operator.engine import engine, found
from ppaflow_sandbox.subscription import job_stage

ACCEPT = job_stage("note", "SourceAccepted")
NAMES = [f"p{number}" for number in range(30)]


def started(rig, stage="note"):
    return {name.split()[1] for name, reason in rig.runs().items() if name.startswith(stage) and reason == "JobStarted"}


async def source_reads(rig):
    return (await rig.stats())["operations"].get("getPublishedSources", 0)


async def step_until(rig, is_done):
    """The clock moves although reads hang."""
    for _ in range(20):
        await rig.controller.step()
        if is_done():
            return
        rig.now += timedelta(seconds=0.1)
        await asyncio.sleep(0.02)


async def gather_half(rig):
    """Returns the deliveries that are still to come."""
    events = await rig.each("upload", map(key, NAMES), architectures=["amd64"])
    await rig.stats()
    await rig.deliver(events[:15])
    await rig.controller.step()
    await asyncio.wait(rig.controller.engine.scope.tasks)
    assert not rig.all(JOBS)
    return events[15:]


async def start_first_jobs(rig):
    """The releases are published already, so nothing polls for them."""
    events = await rig.each("upload", map(key, NAMES), architectures=["amd64"])
    await rig.each("build", map(key, NAMES), architecture="amd64", status="FULLYBUILT")
    await rig.publish()
    await rig.deliver(events)
    await rig.work()


async def test_the_pages_that_are_read_for_the_first_deliveries_serve_the_later_ones(rig):
    await rig.subscribe(ACCEPT)
    rest = await gather_half(rig)
    assert await source_reads(rig) == 1
    await rig.deliver(rest)
    await rig.work()
    assert (started(rig), await source_reads(rig), set(rig.phases())) == (set(NAMES), 0, {"Processed"})


async def test_a_burst_that_comes_in_behind_a_pass_is_read_for_in_the_same_step(rig, monkeypatch):
    monkeypatch.setattr(engine, "STUCK_AFTER", None)
    await rig.subscribe(ACCEPT)
    await rig.announce("first")
    await rig.stats()
    asked = asyncio.Event()
    released = hold_reads(rig, monkeypatch, lambda arguments: not asked.set())
    step = asyncio.ensure_future(rig.controller.step())
    await asked.wait()
    await rig.announce(*NAMES)
    released.set()
    await step
    await asyncio.gather(*rig.controller.engine.scope.tasks)
    assert (started(rig), await source_reads(rig)) == ({"first"}, 2)


async def test_the_sources_of_recorded_builds_are_read_while_the_builds_are(rig, monkeypatch):
    await rig.subscribe(job_stage("note", "Built"))
    await rig.announce(*NAMES)
    await rig.work()
    events = await rig.each("build", map(key, NAMES), architecture="amd64", status="FULLYBUILT")
    # Later uploads push them off the first page.
    await rig.each("upload", (key("other", f"1.{number}") for number in range(300)), architectures=["amd64"])
    second_page = asyncio.Event()

    def is_of_builds(arguments):
        if "order_by_date" in arguments and arguments["ws.start"]:
            second_page.set()
        return arguments.get("ws.op") == "getBuildRecords"

    released = hold_reads(rig, monkeypatch, is_of_builds)
    await rig.deliver(events)
    await step_until(rig, second_page.is_set)
    assert second_page.is_set()
    released.set()
    await rig.work()
    assert started(rig) == set(NAMES)


async def test_a_row_that_may_be_of_any_package_has_each_source_asked_for_once(rig):
    await rig.subscribe(job_stage("note", "Built"))
    await rig.announce(*NAMES)
    await rig.work()
    await rig.each("upload", [key("bad")], architectures=["amd64"])
    events = await rig.each("build", map(key, NAMES), architecture="amd64", status="FULLYBUILT")
    nameless = {"where": {"source_package_name": "bad"}, "drop": ["source_package_name", "display_name"]}
    await rig.post("faults", {"corrupt": nameless})
    await rig.stats()
    await rig.deliver(events)
    await rig.work()
    assert (started(rig), await source_reads(rig)) == (set(NAMES), 1 + len(NAMES))


async def test_a_few_recorded_builds_among_many_others_cost_no_read_of_their_own(rig):
    await rig.subscribe(job_stage("note", "Built"))
    await rig.announce(*NAMES[:2])
    await rig.work()
    await rig.each("upload", map(key, NAMES[2:]), architectures=["amd64"])
    events = await rig.each("build", map(key, NAMES), architecture="amd64", status="FULLYBUILT")
    # Later uploads push them to the third page.
    await rig.each("upload", (key("other", f"1.{number}") for number in range(600)), architectures=["amd64"])
    await rig.stats()
    await rig.deliver(events)
    await rig.work()
    assert (started(rig), await source_reads(rig)) == (set(NAMES), 3)


async def test_an_upload_that_is_newer_than_the_pages_is_asked_for(rig):
    await rig.subscribe(ACCEPT)
    await gather_half(rig)
    await rig.announce("late")
    await rig.work()
    assert (started(rig), set(rig.phases())) == ({*NAMES[:15], "late"}, {"Processed"})


async def test_pages_that_have_grown_old_are_read_again(rig, monkeypatch):
    monkeypatch.setattr(found, "TRUSTED_FOR", 0)
    await rig.subscribe(ACCEPT)
    await gather_half(rig)
    await rig.control("delete", key("p3"))
    await rig.work()
    assert started(rig) == set(NAMES[:15]) - {"p3"}


async def test_a_failure_to_read_ahead_loses_nothing(rig):
    await rig.subscribe(ACCEPT)
    await rig.post("faults", {"error_rate": 1})
    rest = await gather_half(rig)
    await rig.post("faults", {"error_rate": 0})
    await rig.deliver(rest)
    await rig.work()
    assert started(rig) == set(NAMES)


@pytest.mark.parametrize(
    ("gate", "reads"), [({}, 1), ({"approval": "Manual"}, 0), ({"suspend": True}, 0), ({"needs": ["note", "held"]}, 0)]
)
async def test_many_jobs_ends_cost_one_read_if_a_stage_can_follow(rig, gate, reads):
    held = job_stage("held", "SourceAccepted", suspend=True)
    await rig.subscribe(ACCEPT, held, job_stage("next", needs=["note"]) | gate)
    await start_first_jobs(rig)
    await rig.end_jobs()
    await rig.stats()
    await rig.work()
    assert (started(rig, "next"), await source_reads(rig)) == (set(NAMES) if reads else set(), reads)


async def test_the_read_for_the_next_stage_does_not_wait_for_the_outcomes_to_be_stored(rig):
    await rig.subscribe(ACCEPT, job_stage("next", needs=["note"]))
    await start_first_jobs(rig)
    await rig.end_jobs()
    await rig.stats()
    with rig.kube.refusing(lambda request: request.method == "PATCH" and request.resource.kind == "StageRun"):
        await rig.work(0)
    assert (await source_reads(rig), started(rig, "next")) == (1, set())


async def test_a_release_that_was_deleted_during_its_job_gets_no_next_stage(rig):
    await rig.subscribe(ACCEPT, job_stage("next", needs=["note"]))
    await start_first_jobs(rig)
    await rig.control("delete", key("p3"))
    await rig.end_jobs()
    await rig.work()
    assert started(rig, "next") == set(NAMES) - {"p3"}


async def test_a_stage_about_failed_jobs_does_not_wait_for_a_read_that_hangs(rig, monkeypatch):
    await rig.subscribe(ACCEPT, job_stage("next", needs=["note"]), job_stage("mourn", "StageFailed"))
    await start_first_jobs(rig)
    hold_reads(rig, monkeypatch)
    await rig.end_jobs(succeeded=False)
    await rig.work(60, until=lambda: len(rig.all(JOBS)) > len(NAMES))
    assert len(rig.all(JOBS)) > len(NAMES)


async def test_a_read_that_failed_half_way_counts_for_nothing(rig):
    """The row that can be read says Deleted, and the one of the copy that came back cannot."""
    await rig.subscribe(ACCEPT, job_stage("next", needs=["note"]))
    await rig.control("archive", archive=STABLE)
    await start_first_jobs(rig)
    await rig.copy(key("p3"), to=STABLE)
    await rig.publish(STABLE)
    await rig.control("delete", key("p3"))
    await rig.copy(key("p3"), origin=STABLE)
    bad = {"where": {"source_package_name": "p3", "status": "Pending"}, "drop": ["date_created"]}
    await rig.post("faults", {"corrupt": bad})
    await rig.end_jobs()
    await rig.work(5)
    assert (started(rig, "next"), rig.runs()["next p3 1.0"]) == (set(NAMES) - {"p3"}, "WaitingForNeed")


async def test_a_read_that_hangs_holds_up_no_delivery_that_it_is_not_about(rig, monkeypatch):
    await rig.subscribe(ACCEPT, job_stage("next", needs=["note"]))
    await start_first_jobs(rig)
    hold_reads(rig, monkeypatch, lambda asked: "order_by_date" in asked)
    await rig.end_jobs()
    await rig.announce("other")
    with rig.kube.refusing(lambda request: request.method == "PATCH" and "-p" in request.name):
        await step_until(rig, lambda: "other" in started(rig))
    assert "other" in started(rig)


async def test_a_package_at_fault_is_left_out(rig, monkeypatch):
    await rig.subscribe(ACCEPT)
    await rig.post("faults", {"corrupt": {"where": {"source_package_name": "bad"}, "drop": ["status"]}})
    await rig.announce("bad")
    await rig.work(200)
    hold_reads(rig, monkeypatch, lambda asked: asked.get("source_name") == "bad")
    events = await rig.each("upload", map(key, NAMES), architectures=["amd64"])
    await rig.deliver(events)
    await step_until(rig, lambda: started(rig) == set(NAMES))
    assert started(rig) == set(NAMES)


async def test_a_burst_that_names_no_new_release_is_not_parsed_at_every_step(rig, monkeypatch):
    await rig.subscribe(ACCEPT)
    await start_first_jobs(rig)
    events = await rig.each("upload", (key("one", f"1.{number}") for number in range(40)), architectures=["amd64"])
    parsed, parse = [], PackageUploadEvent.model_validate
    monkeypatch.setattr(PackageUploadEvent, "model_validate", lambda body: parsed.append(body) or parse(body))
    await rig.deliver(events[:4])
    for event in events[4:]:
        await rig.deliver([event])
        await rig.controller.step()
    assert len(parsed) <= 2 * len(events)
