"""What a notification's server sees, and what becomes of its answers."""

import json
import time
from datetime import datetime

import pytest
from pydantic import ValidationError

from harness.pipelines import kubernetes_events, not_ready
from harness.records import only, run_of
from ppaflow.api.notify import NotifyAction
from ppaflow_sandbox.cluster.images import BUSYBOX
from ppaflow_sandbox.kube import KubeError
from ppaflow_sandbox.subscription import Subscription

pytest_plugins = ["harness.chat"]


@pytest.fixture
def chat(stack, new_chat):
    return new_chat(stack)


def announce(stack, name, chat, **notify):
    sub = stack.subscribe(name, [chat.stage("tell", "SourceAccepted", notify)])
    sub.deliver(sub.ppa.upload("hello", "1:1.0~rc1"))
    return sub


def seconds_until(run, field):
    until, start = (datetime.fromisoformat(run["status"][each]) for each in (field, "startedAt"))
    return (until - start).total_seconds()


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


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format": "JSON"}, "format: JSON needs a body"),
        ({"body": {"a": 1}}, "a body is sent only with format: JSON"),
        ({"format": "Slack", "body": {}}, "a body is sent only with format: JSON"),
        ({"format": "JSON", "body": '{"a": 1}'}, "must be of type object|valid dictionary"),
    ],
)
def test_a_body_and_its_format_go_together(kube, fields, message):
    notify = {"urlSecretRef": {"name": "chat", "key": "url"}, **fields}
    spec = {"archive": "ppa:acme/nightly", "stages": [{"name": "tell", "when": "Built", "notify": notify}]}
    with pytest.raises(KubeError, match=message):
        Subscription(kube, "mistaken").create(spec)
    with pytest.raises(ValidationError, match=message):
        NotifyAction.model_validate(notify)


def test_a_403_is_waited_out_only_if_it_says_that_the_quota_is_spent(stack, chat, new_chat):
    quota = {"X-RateLimit-Reset": int(time.time()) + 1800}
    chat.answers = [(403, quota | {"X-RateLimit-Remaining": 0})]
    assert 1500 < seconds_until(run_of(announce(stack, "spent", chat), "Waiting", "RateLimited"), "notBefore") < 1900
    other = new_chat(stack)
    other.answers = [(403, quota | {"X-RateLimit-Remaining": 4999})]
    run_of(announce(stack, "forbidden", other), "Failed", "NotifyRefused")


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


def test_a_429_uses_up_nothing_and_a_long_wait_is_stored(stack, chat, eventually):
    chat.answers = [(429, {"Retry-After": "0.01"})] * 2 + [(429, {"Retry-After": "500"})]
    sub = announce(stack, "limited", chat)
    run = run_of(sub, "Waiting", "RateLimited")
    assert ("attempts" in run["status"], len(chat.messages)) == (False, 3)
    assert seconds_until(run, "notBefore") >= 500 and 86_000 < seconds_until(run, "deadline") < 87_000
    eventually(lambda: ("Normal", "RateLimited") in kubernetes_events(sub, run))


def test_it_is_tried_for_a_day_however_many_attempts_that_takes(new_stack, new_chat):
    stack = new_stack()
    chat = new_chat(stack)
    chat.status = 503
    sub = stack.subscribe("bounded", [chat.stage("tell", "SourceAccepted")], suspend=True)
    sub.deliver(sub.ppa.upload("hello", "1.0"))
    name = run_of(sub, "Waiting", "Suspended")["metadata"]["name"]
    stack.kube.patch("stageruns", name, {"status": {"attempts": 150}})
    sub.edit(suspend=False)
    status = run_of(sub, "Waiting", "Retrying")["status"]
    assert status["attempts"] == 151
    chat.shutdown()
    chat.server_close()
    stack.operator.stop()
    stack.kube.patch("stageruns", name, {"status": {"deadline": status["queuedAt"], "notBefore": None}})
    stack.operator.start()
    message = run_of(sub, "Failed", "NotifyFailed")["status"]["message"]
    assert message == "It was not delivered (ClientConnectorError). A day has passed, so it is not tried again."
    assert_nothing_leaked(stack, sub)


def test_subscriptions_share_a_queue_which_holds_up_no_other_url(stack, chat, new_chat):
    chat.answers = [(429, {"Retry-After": "3000"})]
    run_of(announce(stack, "first", chat), "Waiting", "RateLimited")
    second = announce(stack, "second", chat)
    queued = run_of(second, "Waiting", "Queued")
    hanging = new_chat(stack)
    hanging.answering.clear()
    run_of(announce(stack, "hanging", hanging), "Running", "Sending")
    run_of(announce(stack, "elsewhere", new_chat(stack)), "Succeeded")
    assert (only(second.runs()), len(chat.messages)) == (queued, 1)


def test_a_queued_notification_stops_for_a_suspension(stack, chat):
    chat.answering.clear()
    run_of(announce(stack, "ahead", chat), "Running", "Sending")
    sub = announce(stack, "behind", chat)
    run_of(sub, "Waiting", "Queued")
    sub.edit(suspend=True)
    chat.answering.set()
    run_of(sub, "Waiting", "Suspended")
    assert [text for text in (each.body["text"] for each in chat.messages) if sub.ppa.name in text] == []
    sub.edit(suspend=False)
    run_of(sub, "Succeeded")


def test_all_arrive_once_through_a_rate_limit(stack, chat):
    chat.answers = [(429, {"Retry-After": "0.1"}), 200] * 12
    sub = stack.subscribe("many", [chat.stage("tell", "SourceAccepted")])
    packages = [f"package{number:02}" for number in range(12)]
    sub.deliver([event for package in packages for event in sub.ppa.upload(package, "1.0")])
    assert [run_of(sub, "Succeeded", package=package)["status"]["attempts"] for package in packages] == [1] * 12
    texts = chat.texts(24)
    assert texts[::2] == texts[1::2] and len(set(texts)) == 12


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


@pytest.mark.pods
def test_a_jobs_last_words_reach_chat_once_and_a_later_job_as_they_were(stack, chat):
    words = 'E: <!channel> `x` "$(PPAFLOW_STAGE)" $$ é\nsecond line'

    def job(name, script, **stage):
        env = [{"name": "WORDS", "value": words.replace("$", "$$")}]
        pod = {"containers": [{"name": "main", "image": BUSYBOX, "env": env, "command": ["sh", "-c", script]}]}
        return {"name": name, "job": {"spec": {"template": {"spec": pod}}}, **stage}

    stages = [
        job("test", 'printf %s "$WORDS" > /dev/termination-log; exit 3', when="SourceAccepted"),
        job("file", 'printf %s "$PPAFLOW_CONTEXT"', when="StageFailed", per="Version"),
        chat.stage("trouble", "StageFailed", per="Version"),
    ]
    sub = stack.subscribe("words", stages)
    sub.deliver(sub.ppa.upload("hello", "1.0+jammy1", "jammy") + sub.ppa.upload("hello", "1.0+noble1"))
    name = run_of(sub, "Succeeded", stage="file", timeout=180)["metadata"]["name"]
    told = json.loads(stack.kube.logs(only(stack.kube.list("pods", labels=f"job-name={name}"))["metadata"]["name"]))
    assert [(each["exitCode"], each["terminationMessage"]) for each in told["results"]] == [(3, words)] * 2
    assert only(chat.texts(1)).splitlines()[1:-1] == [
        "• 2 runs, `hello` in `jammy, noble`: exit code 3",
        *("```", "E: &lt;!channel&gt; 'x' \"$(PPAFLOW_STAGE)\" $$ é", "second line", "```"),
    ]
