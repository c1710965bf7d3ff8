"""Retries of failed builds, and the alert that waits for them."""

from harness.pipelines import CREDENTIALS, ask_for, decide, named_run, requests, subscribe_as_owner
from harness.records import checked, only, phases, run_of

pytest_plugins = ["harness.chat"]


def retry(limit=2, delay="0s"):
    return {"name": "retry", "retryBuild": {"limit": limit, "delay": delay}}


def fail(sub, architecture="amd64", status="FAILEDTOBUILD"):
    checked(sub, sub.ppa.build("hello", "1.0", architecture=architecture, status=status))


def test_each_build_has_its_own_limit_and_only_the_last_failure_alerts(stack, new_chat, eventually):
    chat = new_chat(stack)
    sub = subscribe_as_owner(stack, "limit", [retry(), chat.stage("page", "BuildFailed")])
    sub.ppa.upload("hello", "1.0", architectures=["amd64", "arm64"])
    for count, architecture in enumerate(["amd64", "amd64", "arm64"], 1):
        fail(sub, architecture)
        eventually(lambda count=count: phases(sub.runs()) == ["Succeeded"] * count)
    assert chat.messages == []
    fail(sub)
    assert "on `amd64`" in only(chat.texts(1)) and requests(sub.ppa, "retry") == 3


def test_a_flaky_build_that_passes_makes_neither_an_alert_nor_a_recovery(stack, new_chat):
    chat = new_chat(stack)
    stages = [retry(delay="1s"), chat.stage("page", "BuildFailed"), chat.stage("fixed", "Recovered")]
    sub = subscribe_as_owner(stack, "flaky", stages)
    sub.ppa.upload("hello", "1.0")
    fail(sub)
    run_of(sub, "Succeeded", "Retried")
    checked(sub, sub.ppa.build("hello", "1.0"))
    assert len(sub.runs()) == 1


def test_a_build_that_somebody_retries_during_the_delay_is_left_alone(stack):
    sub = subscribe_as_owner(stack, "delay", [retry(delay="1h")])
    sub.ppa.upload("hello", "1.0")
    fail(sub)
    assert "1h" in run_of(sub, "Waiting", "RetryDelay")["status"]["message"]
    checked(sub, sub.ppa.build("hello", "1.0"))
    run_of(sub, "Skipped", "TriggerLapsed")
    assert requests(sub.ppa, "retry") == 0


def test_a_retry_that_a_person_rejects_lets_the_alert_go(stack, new_chat, eventually):
    chat = new_chat(stack)
    sub = subscribe_as_owner(stack, "rejected", [retry() | {"approval": "Manual"}, chat.stage("page", "BuildFailed")])
    sub.ppa.upload("hello", "1.0")
    sub.ppa.publish()
    fail(sub)
    eventually(lambda: only(sub.releases())["metadata"]["labels"]["ppaflow.dev/done"])
    decide(sub, run_of(sub, "Waiting", "AwaitingApproval"), approved=False)
    run_of(sub, "Succeeded", stage="page")
    assert requests(sub.ppa, "retry") == 0


def test_a_cancelled_build_is_not_retried(stack, new_chat):
    chat = new_chat(stack)
    sub = subscribe_as_owner(stack, "cancelled", [retry(), chat.stage("page", "BuildFailed")])
    sub.ppa.upload("hello", "1.0")
    fail(sub, status="CANCELLED")
    assert "Cancelled" in only(chat.texts(1)) and requests(sub.ppa, "retry") == 0


def test_a_retry_whose_answer_is_lost_is_not_sent_again(stack):
    sub = subscribe_as_owner(stack, "lost", [retry()])
    sub.ppa.faults(lost_answer_rate=1)
    sub.ppa.upload("hello", "1.0")
    fail(sub)
    run_of(sub, "Succeeded", "Retried")
    assert requests(sub.ppa, "retry") == 1


def test_a_token_that_may_not_retry_fails_the_run_and_lets_the_alert_go(stack, new_chat):
    chat = new_chat(stack)
    stack.simulator.control("token", {"token": "read-only", "write": False})
    stack.create_secret("read-only", credentials=CREDENTIALS.replace("a-token", "read-only"))
    credentials = {"name": "read-only", "key": "credentials"}
    sub = stack.subscribe("denied", [retry(), chat.stage("page", "BuildFailed")], credentialsSecretRef=credentials)
    sub.ppa.upload("hello", "1.0")
    fail(sub)
    run_of(sub, "Failed", "AccessDenied", stage="retry")
    chat.received(1)


def test_a_person_can_ask_for_one_more_retry_than_the_limit(stack):
    sub = subscribe_as_owner(stack, "more", [retry(limit=1)])
    sub.ppa.upload("hello", "1.0")
    fail(sub)
    run_of(sub, "Succeeded")
    fail(sub)
    again = ask_for(sub, stage="retry", package="hello", version="1.0", series="noble", architecture="amd64")
    named_run(sub, again, "Succeeded", "Retried")
    assert requests(sub.ppa, "retry") == 2
