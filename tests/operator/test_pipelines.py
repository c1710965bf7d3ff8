"""Needs, approval, order, groups, modes, reruns and backfills. A notification stands in for any action."""

import pytest

from harness.pipelines import ask_for, decide, kubernetes_events, named_run
from harness.records import checked, only, phases, run_of, swept
from ppaflow_sandbox.subscription import job_stage

pytest_plugins = ["harness.chat"]

EVENTS = {"format": "CloudEvents"}


@pytest.fixture
def chat(stack, new_chat):
    return new_chat(stack)


def heard(chat, count, *fields):
    return [tuple(message.body["data"][field] for field in fields) for message in chat.received(count)]


def members(run):
    return [(member["version"], member["series"]) for member in run["status"]["members"]]


def test_a_failed_need_holds_its_successor_until_a_rerun_succeeds(stack, chat, eventually):
    chat.answers = [400]
    stages = [chat.stage("first", "SourceAccepted", EVENTS), chat.stage("second", None, EVENTS, needs=["first"])]
    sub = stack.subscribe("needs", stages)
    sub.deliver(sub.ppa.upload("hello", "1.0"))
    failed = run_of(sub, "Failed", stage="first")
    assert failed["metadata"]["name"] in run_of(sub, "Waiting", "NeedFailed", stage="second")["status"]["message"]
    ask_for(sub, stage="first", package="hello", version="1.0", series="noble")
    second = run_of(sub, "Succeeded", stage="second")
    assert heard(chat, 3, "stage") == [("first",), ("first",), ("second",)]
    assert len({message.headers["Idempotency-Key"] for message in chat.messages}) == 3
    eventually(lambda: ("Warning", "NotifyRefused") in kubernetes_events(sub, failed))
    eventually(lambda: {("Normal", "NeedFailed"), ("Normal", "Sent")} <= kubernetes_events(sub, second))


def test_a_pending_run_is_approved_rejected_or_deleted(stack, chat, new_chat):
    asked = new_chat(stack)
    stages = [
        chat.stage("gate", "SourceAccepted", EVENTS, approval="Manual"),
        chat.stage("after", None, EVENTS, needs=["gate"]),
        asked.stage("ask", "ApprovalPending"),
    ]
    sub = stack.subscribe("approval", stages)
    sub.deliver(event for package in ("yes", "no", "gone") for event in sub.ppa.upload(package, "1.0"))
    yes, no, gone = (run_of(sub, "Waiting", "AwaitingApproval", stage="gate", package=p) for p in ("yes", "no", "gone"))
    assert all("ppaflow approve gate-" in text for text in asked.texts(3)) and chat.messages == []
    # Nothing announces the deletion, so only the recheck can find it.
    sub.ppa.delete("gone", "1.0")
    decide(sub, gone)
    decide(sub, no, approved=False)
    decide(sub, yes)
    assert "deleted" in run_of(sub, "Skipped", "TriggerLapsed", stage="gate", package="gone")["status"]["message"]
    assert run_of(sub, "Skipped", "Rejected", stage="gate", package="no")["status"]["message"] == "tester rejected it."
    run_of(sub, "Skipped", "NeedSkipped", stage="after", package="no")
    run_of(sub, "Skipped", stage="after", package="gone")
    run_of(sub, "Succeeded", stage="after", package="yes")
    assert heard(chat, 2, "stage", "package") == [("gate", "yes"), ("after", "yes")]
    assert len(asked.messages) == 3


@pytest.mark.parametrize(("order", "ran"), [("Versions", ["1.9", "1.10~rc1", "1.10"]), ("Latest", ["1.9", "1.10"])])
def test_versions_take_turns(stack, chat, order, ran):
    sub = stack.subscribe(order.lower(), [chat.stage("tell", "SourceAccepted", EVENTS, order=order)])
    chat.answering.clear()
    sub.deliver(sub.ppa.upload("hello", "1.9"))
    chat.received(1)
    candidate, final = sub.ppa.upload("hello", "1.10~rc1"), sub.ppa.upload("hello", "1.10")
    checked(sub, final, candidate)
    assert "hello 1.9" in run_of(sub, "Waiting", "WaitingForTurn", version="1.10")["status"]["message"]
    chat.answering.set()
    run_of(sub, "Succeeded", version="1.10")
    assert heard(chat, len(ran), "version") == [(version,) for version in ran]
    assert run_of(sub, version="1.10~rc1")["status"]["reason"] == ("Overtaken" if order == "Latest" else "Sent")


def test_an_older_version_runs_over_a_newer_one_only_when_a_person_asks_for_it(stack, chat):
    sub = stack.subscribe("older", [chat.stage("tell", "SourceAccepted", EVENTS, order="Versions", approval="Manual")])
    checked(sub, sub.ppa.upload("hello", "1"), sub.ppa.upload("hello", "2"))
    decide(sub, run_of(sub, version="2"))
    run_of(sub, "Succeeded", version="2")
    decide(sub, run_of(sub, version="1"))
    run_of(sub, "Skipped", "NewerVersionStarted", version="1")
    again = ask_for(sub, stage="tell", package="hello", version="1", series="noble")
    decide(sub, named_run(sub, again, "Waiting", "AwaitingApproval"))
    assert heard(chat, 2, "version") == [("2",), ("1",)]


def test_a_version_waits_for_the_series_that_had_the_last_and_a_late_member_gets_a_run_of_the_group(stack, chat):
    sub = stack.subscribe("late", [chat.stage("all", "SourceAccepted", EVENTS, per="Version")])
    checked(sub, sub.ppa.upload("hello", "1+jammy1", "jammy"))
    assert members(run_of(sub, "Succeeded", version="1")) == [("1+jammy1", "jammy")]
    checked(sub, sub.ppa.upload("hello", "1+noble1"))
    assert sorted(map(len, map(members, sub.runs()))) == [1, 2]
    checked(sub, sub.ppa.upload("hello", "2+noble1"))
    assert len(sub.runs()) == 2
    checked(sub, sub.ppa.upload("hello", "2+jammy1", "jammy"))
    assert members(run_of(sub, "Succeeded", version="2")) == [("2+jammy1", "jammy"), ("2+noble1", "noble")]
    chat.received(3)


def test_a_backfill_runs_for_the_past_even_where_nothing_is_recorded(stack, chat):
    ppa = stack.simulator.archive(f"ppa:{stack.namespace}/backfill")
    for package, version, series in (("one", "1", "noble"), ("two", "1+jammy1", "jammy"), ("two", "1+noble1", "noble")):
        ppa.upload(package, version, series, date="2026-01-01T00:00:00Z")
        ppa.build(package, version, series, date="2026-01-01T01:00:00Z")
    ppa.publish(date="2026-01-01T02:00:00Z")
    stages = [chat.stage("each", "Published", EVENTS), chat.stage("all", "Published", EVENTS, per="Version")]
    sub = stack.subscribe("backfill", stages)
    assert sub.runs() == sub.releases(package="two") == []
    named_run(sub, ask_for(sub, stage="each", package="one", version="1", series="noble"), "Succeeded")
    group = named_run(sub, ask_for(sub, stage="all", package="two", version="1"), "Succeeded")
    assert members(group) == [("1+jammy1", "jammy"), ("1+noble1", "noble")]
    named_run(sub, ask_for(sub, stage="each", package="one", version="9", series="noble"), "Skipped")
    named_run(sub, ask_for(sub, stage="all", package="one", version="9"), "Waiting", "WaitingForMembers")
    named_run(sub, ask_for(sub, stage="typo", package="one", version="1", series="noble"), "Skipped", "NoSuchStage")
    assert heard(chat, 2, "stage", "package") == [("each", "one"), ("all", "two")]


def test_notify_mode_runs_only_notifications_and_a_stages_own_mode_wins(stack, chat):
    stages = [
        chat.stage("tell", "SourceAccepted"),
        chat.stage("quiet", "SourceAccepted", mode="Shadow"),
        chat.stage("after", needs=["work"]),
        job_stage("work", "SourceAccepted"),
        job_stage("trial", "SourceAccepted", mode="Live"),
    ]
    sub = stack.subscribe("modes", stages, mode="Notify")
    checked(sub, sub.ppa.upload("hello", "1.0"))
    run_of(sub, "Succeeded", stage="tell")
    run_of(sub, "Shadowed", stage="quiet")
    assert "job would run" in run_of(sub, "Shadowed", "ShadowMode", stage="work")["status"]["message"]
    run_of(sub, "Waiting", "NeedShadowed", stage="after")
    assert only(sub.jobs())["metadata"]["labels"]["ppaflow.dev/stage"] == "trial"
    chat.received(1)


def test_failing_handlers_of_failures_feed_neither_themselves_nor_each_other(stack, chat, eventually):
    chat.status = 400
    stages = [
        chat.stage("work", "SourceAccepted"),
        chat.stage("page", "StageFailed"),
        chat.stage("mail", "StageFailed"),
    ]
    sub = stack.subscribe("loop", stages, sweepInterval="1s")
    sub.deliver(sub.ppa.upload("hello", "1.0"))
    # Each handler hears of the work, and of the other's failure to tell of it.
    eventually(lambda: phases(sub.runs()) == ["Failed"] * 5)
    swept(sub)
    assert sorted(run["spec"]["stage"] for run in sub.runs()) == ["mail", "mail", "page", "page", "work"]
    assert sum("failed stage `work`" in text and "answered 400" in text for text in chat.texts(5)) == 2


def test_a_dependency_wait_is_named_and_then_stalls(stack, chat):
    stages = [chat.stage("blocked", "BuildBlocked"), chat.stage("stalled", "Stalled", after="2s")]
    sub = stack.subscribe("depwait", stages)
    upload = sub.ppa.upload("hello", "1.0")
    sub.ppa.build("hello", "1.0", status="MANUALDEPWAIT", dependencies="libfoo-dev (>= 2)")
    sub.deliver(upload)
    stalled, blocked = sorted(chat.texts(2))
    assert "is waiting for a build dependency" in blocked and "is still not published" in stalled
    assert all("Dependency wait on libfoo-dev (&gt;= 2)" in text for text in (blocked, stalled))
