"""Pruning, suspending, deleting and applying again: none of it repeats or loses a stage."""

import json
from datetime import UTC, datetime, timedelta

from harness.owner import shows, state_of
from harness.records import checked, only, run_of, started_jobs, swept
from ppaflow_sandbox.deliveries import PING
from ppaflow_sandbox.subscription import job_stage
from ppaflow_sandbox.waiting import eventually

ACCEPTED = [job_stage("note", "SourceAccepted")]


def versions(objects):
    return sorted(each["spec"].get("version", "") for each in objects)


def remove(sub):
    sub.kube.delete("ppasubscriptions", sub.name)
    eventually(lambda: sub.post(PING).status == 404)


def backdate_deletion(sub, days):
    eventually(lambda: state_of(sub)[1]["deletedAt"])
    name, state = state_of(sub)
    state["deletedAt"] = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    sub.kube.patch("configmaps", name, {"data": {"state.json": json.dumps(state)}})


def test_nothing_that_is_replayed_copied_back_or_reconfigured_repeats_a_pruned_stage(stack):
    stages = [
        job_stage("smoke", "Published"),
        job_stage("group", "Built", per="Version"),
        job_stage("tell", "UploadRejected"),
    ]
    sub = stack.subscribe("pruned", stages, mode="Shadow", sweepInterval="1s")
    elsewhere = stack.simulator.archive(f"ppa:{stack.namespace}/elsewhere")
    events = sub.ppa.release("hello", "1") + sub.ppa.release("kept", "7") + sub.ppa.reject()
    sub.ppa.copy(elsewhere.name, "hello", "1")
    elsewhere.publish()
    checked(sub, events)
    eventually(lambda: versions(sub.runs()) == ["", "1", "1", "7", "7"])
    kept = {run["metadata"]["uid"] for run in sub.runs(version="7")}

    sub.ppa.delete("hello", "1")
    sub.edit(retention="1s")
    eventually(lambda: (versions(sub.releases()), versions(sub.runs()), sub.events()) == (["7"], ["7", "7"], []))
    floor = state_of(sub)[1]["floor"]

    sub.edit(retention="30d", sweepInterval="1001ms")
    sub.wait_ready()
    checked(sub, events, sub.ppa.release("kept", "8"))
    eventually(lambda: len(sub.runs(version="8")) == 2)
    kept |= {run["metadata"]["uid"] for run in sub.runs(version="8")}
    swept(sub)
    assert sub.releases(package="hello") == [], "a replay or a sweep's overlap brought a pruned record back"
    elsewhere.copy(sub.ppa.name, "hello", "1")
    sub.ppa.publish()
    eventually(lambda: only(sub.releases(package="hello"))["status"]["phase"] == "Published")
    checked(sub, events)
    assert {run["metadata"]["uid"] for run in sub.runs()} == kept
    assert state_of(sub)[1]["floor"] >= floor

    checked(sub, sub.ppa.release("hello", "2"), sub.ppa.reject())
    eventually(lambda: versions(sub.runs()) == ["", "2", "2", "7", "7", "8", "8"])


def test_a_suspended_subscription_stores_and_catches_up(stack):
    sub = stack.subscribe("suspended", [*ACCEPTED, job_stage("tell", "UploadRejected")], suspend=True)
    shows(sub, "Ready", "True", "Suspended")
    checked(sub, sub.ppa.upload("hello", "1"), sub.ppa.upload("dropped", "1"), sub.ppa.reject())
    assert sub.jobs() == []
    sub.ppa.delete("dropped", "1")
    sub.edit(suspend=False)
    run_of(sub, "Skipped", package="dropped")
    eventually(lambda: (len(started_jobs(sub, "note")), len(started_jobs(sub, "tell"))) == (1, 1))


def test_deleting_and_applying_again_loses_and_repeats_nothing(stack):
    sub = stack.subscribe("reapplied", ACCEPTED, sweepInterval="1s")
    first, spec = sub.ppa.upload("first", "1"), sub.get()["spec"]
    checked(sub, first)
    job = only(eventually(lambda: started_jobs(sub)))
    remove(sub)
    sub.ppa.upload("meanwhile", "2")
    sub.create(spec)
    sub.wait_ready()
    sub.wait_routed()
    checked(sub, first)
    eventually(lambda: len(started_jobs(sub)) == 2)
    assert versions(sub.runs()) == ["1", "2"]
    assert job["metadata"]["uid"] in [each["metadata"]["uid"] for each in sub.jobs()]


def test_after_more_than_a_day_it_starts_afresh_and_old_records_still_learn_of_their_removal(stack):
    sub = stack.subscribe("afresh", ACCEPTED, mode="Shadow", sweepInterval="1s")
    sub.ppa.upload("old", "1", date=(datetime.now(UTC) - timedelta(days=9)).isoformat())
    checked(sub, sub.ppa.build("old", "1"), sub.ppa.publish())
    eventually(lambda: only(sub.releases())["metadata"]["labels"]["ppaflow.dev/done"])
    spec = sub.get()["spec"]
    remove(sub)
    sub.ppa.upload("meanwhile", "2")
    sub.ppa.delete("old", "1")
    backdate_deletion(sub, 2)
    sub.create(spec)
    sub.wait_ready()
    sub.ppa.upload("new", "3")
    run_of(sub, version="3")
    assert versions(sub.runs()) == ["3"]
    eventually(lambda: only(sub.releases(package="old"))["status"]["phase"] == "Removed")


def test_damaged_state_is_reported_and_lost_state_repeats_nothing(stack):
    sub = stack.subscribe("damaged", ACCEPTED, mode="Shadow", sweepInterval="1s")
    upload = sub.ppa.upload("hello", "1")
    checked(sub, upload)
    swept(sub, 1)
    name, _ = state_of(sub)
    stack.kube.patch("configmaps", name, {"data": {"state.json": "{"}})
    sub.deliver(sub.ppa.build("hello", "1"))
    assert name in shows(sub, "Ready", "False", "StateUnreadable")
    labels = {"subscription": "damaged", "condition": "Ready"}
    eventually(lambda: 'reason="StateUnreadable"' in stack.operator.metrics())
    assert stack.operator.metric("ppaflow_subscription_condition", **labels) == 0
    stack.kube.delete("stageruns", only(sub.runs())["metadata"]["name"])
    stack.kube.delete("configmaps", name)
    sub.wait_ready()
    checked(sub, upload, sub.ppa.upload("other", "2"))
    swept(sub, 1)
    assert versions(sub.runs()) == ["2"]


def test_the_records_of_a_long_deleted_subscription_go_and_no_others(new_stack):
    stack = new_stack()
    dead, moved = (stack.subscribe(name, ACCEPTED, mode="Shadow") for name in ("dead", "moved"))
    for sub in (dead, moved):
        checked(sub, sub.ppa.upload("hello", "1"), [PING])
    spec = moved.get()["spec"]
    for sub in (dead, moved):
        remove(sub)
        backdate_deletion(sub, 31)
    # The name is taken up for another archive, and happens to be pruned by GitOps just now.
    other = stack.simulator.archive(f"ppa:{stack.namespace}/other")
    moved.create(spec | {"archive": other.name})
    moved.wait_ready()
    moved.wait_routed()
    checked(moved, other.upload("hello", "2"))
    remove(moved)

    stack.operator.restart()
    eventually(lambda: len(stack.kube.list("configmaps", labels="ppaflow.dev/subscription")) == 1)
    assert (dead.events(), dead.releases(), dead.runs()) == ([], [], [])
    assert versions(moved.runs()) == versions(moved.releases()) == ["2"]
