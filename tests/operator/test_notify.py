"""What a notification's server sees, and what becomes of its answers."""

import json

import pytest

from harness.pipelines import kubernetes_events, not_ready
from harness.records import only, run_of

pytest_plugins = ["harness.chat"]


@pytest.fixture
def chat(stack, new_chat):
    return new_chat(stack)


def announce(stack, name, chat, **notify):
    sub = stack.subscribe(name, [chat.stage("tell", "SourceAccepted", notify)])
    sub.deliver(sub.ppa.upload("hello", "1:1.0~rc1"))
    return sub


def assert_nothing_leaked(stack, sub, *secrets):
    records = [sub.get(), sub.runs(), stack.kube.list("events")]
    everything = json.dumps(records) + stack.operator.log() + stack.operator.metrics()
    assert [word for word in ("secret-path", "words-from-the-listener", *secrets) if word in everything] == []


def test_a_cloud_event_carries_the_headers_of_a_secret_to_the_exact_url(stack, chat):
    signed = "?sp=%2Ftriggers%2Frun&sig=a%2Bb%3D"
    stack.kube.patch("secrets", chat.secret, {"stringData": {"url": chat.url + signed}})
    stack.create_secret("headers", Authorization="Bearer sesame\n", **{"X-Team": "release"})
    sub = announce(stack, "events", chat, format="CloudEvents", headersSecretRef={"name": "headers"})
    run = run_of(sub, "Succeeded", "Sent")
    path, headers, event = only(chat.received(1))
    assert path == f"/secret-path{signed}"
    assert [headers[name] for name in ("Authorization", "X-Team")] == ["Bearer sesame", "release"]
    assert (headers["Content-Type"], headers["Idempotency-Key"]) == ("application/cloudevents+json", event["id"])
    assert (event["specversion"], event["type"]) == ("1.0", "dev.ppaflow.SourceAccepted")
    assert (event["subject"], event["data"]["run"]) == ("hello 1:1.0~rc1", run["metadata"]["name"])
    assert_nothing_leaked(stack, sub, "sesame")


def test_a_failed_build_without_a_log_is_still_announced(stack, chat):
    sub = stack.subscribe("nolog", [chat.stage("page", "BuildFailed")])
    sub.deliver(sub.ppa.upload("hello", "1.0") + sub.ppa.build("hello", "1.0", status="CHROOTWAIT", log=None))
    text = only(chat.texts(1))
    assert "`hello 1.0` in `noble` on `amd64`: `Chroot problem` <http" in text and "|build>" in text


def test_a_redirect_is_not_followed(stack, chat, new_chat):
    elsewhere = new_chat(stack)
    chat.answers = [(307, {"Location": elsewhere.url})]
    sub = announce(stack, "redirect", chat)
    assert "Redirects are not followed" in run_of(sub, "Failed", "NotifyRefused")["status"]["message"]
    assert (len(chat.messages), elsewhere.messages) == (1, [])
    assert_nothing_leaked(stack, sub)


def test_a_passing_error_is_retried_with_the_same_key(stack, chat):
    chat.answers = [503]
    sub = announce(stack, "passing", chat)
    assert run_of(sub, "Succeeded")["status"]["attempts"] == 2
    first, second = chat.received(2)
    assert (first.headers["Idempotency-Key"], first.body) == (second.headers["Idempotency-Key"], second.body)


def test_retries_heed_retry_after_and_come_to_an_end(stack, chat, eventually):
    chat.answers = [(429, {"Retry-After": "500"})]
    sub = announce(stack, "bounded", chat)
    run = run_of(sub, "Waiting", "Retrying")
    assert (run["status"]["attempts"], len(chat.messages)) == (1, 1)
    eventually(lambda: ("Normal", "Retrying") in kubernetes_events(sub, run))
    chat.shutdown()
    chat.server_close()
    # As if a quarter of an hour had passed.
    stack.kube.patch("stageruns", run["metadata"]["name"], {"status": {"attempts": 7, "notBefore": None}})
    message = run_of(sub, "Failed", "NotifyFailed")["status"]["message"]
    assert message == "It was not delivered (ClientConnectorError). That was the last of 8 attempts."
    assert_nothing_leaked(stack, sub)


def test_a_failure_that_was_retried_meanwhile_is_not_sent_again(stack, chat):
    chat.answering.clear()
    chat.status = 503
    sub = stack.subscribe("lapsed", [chat.stage("page", "BuildFailed")])
    sub.deliver(sub.ppa.upload("hello", "1.0") + sub.ppa.build("hello", "1.0", status="FAILEDTOBUILD"))
    chat.received(1)
    sub.ppa.build("hello", "1.0", status="NEEDSBUILD")
    chat.answering.set()
    run_of(sub, "Skipped", "TriggerLapsed")
    chat.received(1)


def test_a_bad_url_or_header_is_named_without_its_value_and_heals(stack, chat, eventually):
    stack.create_secret("odd", **{"X-Token": "sesame\r\nX-Other: 1"})
    stage = chat.stage("tell", "SourceAccepted", {"headersSecretRef": {"name": "odd"}})
    sub = stack.subscribe("unusable", [stage], wait=False, sweepInterval="1s")
    assert "Stage tell, notify: The key X-Token of the Secret odd" in not_ready(sub, "InvalidHeader")
    sub.ppa.upload("hello", "1.0")
    run_of(sub, "Waiting", "InvalidHeader")
    stack.kube.patch("secrets", chat.secret, {"stringData": {"url": "http://127.0.0.1:99999/secret-path"}})
    not_ready(sub, "InvalidURL")
    assert_nothing_leaked(stack, sub, "sesame")
    stack.kube.patch("secrets", "odd", {"stringData": {"X-Token": "sesame"}})
    stack.kube.patch("secrets", chat.secret, {"stringData": {"url": chat.url}})
    run_of(sub, "Succeeded")
