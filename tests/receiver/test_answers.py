"""Every answer, from the real process."""

import gzip
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ppaflow_sandbox.deliveries import PING, deliver, sign
from ppaflow_sandbox.web import pool
from receiver.hook import ARCHIVE, BINARY, BUILD, SECRET, SOURCE, changed, read_answer, route

ID, TYPE, SIGNATURE = "X-Launchpad-Delivery", "X-Launchpad-Event-Type", "X-Hub-Signature"
LIMIT = 64 * 1024


def body_digest(event):
    return hashlib.sha256(json.dumps(event["payload"]).encode()).hexdigest()


def raw(body):
    return {"type": SOURCE["type"], "payload": body}


def test_a_delivery_is_stored_with_its_fields(hook):
    answer = hook.post(SOURCE)
    assert answer.status == 202
    event = hook.events()[answer.delivery_id]
    assert event["metadata"]["labels"] == {"ppaflow.dev/subscription": "nightly"}
    assert event["spec"].pop("receivedAt").endswith("Z")
    assert event["spec"] == {
        "subscription": "nightly",
        "deliveryID": answer.delivery_id,
        "eventType": "archive:source-package-upload:0.1",
        "schemaVersion": "0.1",
        "bodyDigest": f"sha256:{body_digest(SOURCE)}",
        "event": "source",
        "archive": ARCHIVE,
        "action": "status-changed",
        "status": "ACCEPTED",
        "packageName": "hello",
        "packageVersion": "1:2.10-3~ppa1",
        "packageUpload": "/ubuntu/noble/+upload/7",
    }
    assert event["status"] == {"phase": "Received", "package": "hello", "version": "1:2.10-3~ppa1"}


ACCEPTED = {
    "a ping": {},
    "a binary upload": {"event": BINARY},
    "a build with no log": {"event": BUILD},
    "an early rejection": {"event": changed(SOURCE, ["package_name", "package_version"], status="REJECTED")},
    "an unknown field": {"event": changed(SOURCE, novelty={"a": [1]})},
    "an unknown status": {"event": changed(BUILD, status="TELEPORTED")},
    "control characters": {"event": changed(SOURCE, package_name="a\x00\x1b[2J\n")},
    "exactly 64 KiB": {"event": raw(json.dumps(SOURCE["payload"]).encode().ljust(LIMIT))},
    "a field of 1,024 characters": {"event": changed(SOURCE, package_version="1" * 1024)},
    "an ID of 64 characters": {"delivery_id": "1" * 64},
    "a charset": {"headers": {"Content-Type": "Application/JSON; charset=utf-8"}},
    "a UUID": {"delivery_id": "72d3162e-cc78-11e3-81ab-4c9367dc0958"},
    "a slash after the path": {"to": "nightly/"},
    "a query": {"to": "nightly?from=launchpad"},
}


@pytest.mark.parametrize("request_", ACCEPTED.values(), ids=ACCEPTED)
def test_accepted(hook, request_):
    answer = hook.post(**request_)
    assert answer.status == 202
    assert answer.delivery_id in hook.events()


def test_what_the_simulator_sends_is_accepted(hook, simulator):
    ppa = simulator.archive("ppa:acme/nightly")
    events = ppa.upload("tintin++", "1.0") + ppa.build("tintin++", "1.0") + ppa.reject()
    assert {event["type"] for event in events} == {SOURCE["type"], BINARY["type"], BUILD["type"]}
    assert {hook.post(event).status for event in events} == {202}


def test_a_known_signature_is_accepted(hook):
    hook.publish(vector=route("s3cret"))
    hook.wait_for(202, to="vector", headers={SIGNATURE: "sha1=08cdf73b96f7f56fd6aca3999362654f0a440250"})


# Where a request has two faults, the row shows which is checked first.
REFUSED = {
    "an unknown route, too large": (404, "NoSuchRoute", {"to": "other", "event": raw(b" " * (LIMIT + 1))}),
    "a longer path": (404, "NoSuchRoute", {"to": "nightly/x"}),
    "a path that is not UTF-8": (404, "NoSuchRoute", {"to": "%ff%00%0a"}),
    "one byte too many, no ID": (413, "BodyTooLarge", {"event": raw(b" " * (LIMIT + 1)), "headers": {ID: None}}),
    "8 MiB": (413, "BodyTooLarge", {"event": raw(b" " * 2**23)}),
    "no ID, a form": (400, "BadHeader", {"headers": {ID: None, "Content-Type": "text/plain"}}),
    "no type": (400, "BadHeader", {"headers": {TYPE: None}}),
    "an empty type": (400, "BadHeader", {"headers": {TYPE: ""}}),
    "a type that is not ASCII": (400, "BadHeader", {"headers": {TYPE: "p\xefng"}}),
    **{
        f"the ID {value[:20]!r}": (400, "BadHeader", {"delivery_id": value})
        for value in ("", "../1", "1 2", "-1", "A1", "1..2", "\xb2", "1" * 65, "12-0123abcd")
    },
    "a form, unsigned": (415, "NotJson", {"headers": {"Content-Type": "text/plain"}, "secret": None}),
    "no content type": (415, "NotJson", {"headers": {"Content-Type": None}}),
    "gzip": (415, "NotJson", {"event": raw(gzip.compress(b" " * 2**24)), "headers": {"Content-Encoding": "gzip"}}),
    "false gzip": (415, "NotJson", {"headers": {"Content-Encoding": "gzip"}}),
    "unsigned": (401, "SignatureMissing", {"secret": None}),
    "another secret, not JSON": (401, "SignatureWrong", {"secret": "guess", "event": raw(b"{")}),
    "an empty secret": (401, "SignatureWrong", {"secret": ""}),
    "another body's signature": (401, "SignatureWrong", {"headers": {SIGNATURE: sign(b"{}", SECRET)}}),
    "a signature that is not ASCII": (401, "SignatureWrong", {"headers": {SIGNATURE: "sha1=\xff\xfe"}}),
    **{
        f"the body {body[:12]!r}": (422, "NotAnObject", {"event": raw(body)})
        for body in (b"", b"{", b"[]", b"null", b"\xff", b"[" * 60000, b'{"a": "\\ud800"}')
    },
    "another event": (422, "UnknownEventType", {"headers": {TYPE: "git:push:0.1"}}),
    "a later schema": (422, "UnknownSchemaVersion", {"event": BUILD, "headers": {TYPE: "archive:binary-build:0.2"}}),
    "an upload sent as a ping": (422, "MissingField", {"event": SOURCE, "headers": {TYPE: "ping"}}),
    "no archive": (422, "MissingField", {"event": changed(SOURCE, ["archive"])}),
    "no status": (422, "MissingField", {"event": changed(BINARY, ["status"])}),
    "no build": (422, "MissingField", {"event": changed(BUILD, ["build"])}),
    "a version that is a number": (422, "InvalidField", {"event": changed(SOURCE, package_version=1.1)}),
    "a field of 1,025 characters": (422, "InvalidField", {"event": changed(SOURCE, package_version="1" * 1025)}),
    "another PPA's build": (422, "InvalidField", {"event": changed(BUILD, build=f"{ARCHIVE}2/+build/9")}),
    "another PPA": (422, "WrongArchive", {"event": changed(SOURCE, archive=f"{ARCHIVE}2")}),
}


@pytest.mark.parametrize(("code", "reason", "request_"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_is_counted_logged_once_and_not_stored(hook, code, reason, request_):
    def count():
        return hook.metric("ppaflow_deliveries_total", code=str(code), reason=reason)

    counted, logged, stored = count(), len(hook.log().splitlines()), hook.events().keys()
    answer = hook.post(**request_)
    assert (answer.status, answer.text.partition(":")[0]) == (code, reason)
    assert count() == counted + 1
    (line,) = map(json.loads, hook.log().splitlines()[logged:])
    assert (line["code"], f"{line['reason']}: {line['message']}\n") == (code, answer.text)
    assert hook.events().keys() == stored


@pytest.mark.parametrize("method", ["GET", "HEAD", "PUT"])
def test_only_a_post_can_succeed(hook, method):
    response = pool.request(method, hook.url + hook.path())
    assert (response.status, response.headers["Allow"]) == (405, "POST")


@pytest.mark.parametrize("path", ["/", "/metrics", "/hooks/elsewhere/nightly"])
def test_nothing_else_is_served(hook, path):
    assert deliver(hook.url + path, PING, SECRET).status == 404


def test_a_repeated_header_is_refused(hook):
    with hook.connect(hook.request("11", f"{ID}: 12")) as connection:
        assert read_answer(connection) == (400, "BadHeader")


def test_a_replay_cannot_shut_out_the_delivery_whose_id_it_took(hook):
    assert [hook.post(event, delivery_id="20").status for event in (PING, SOURCE, SOURCE, PING)] == [202, 202, 200, 200]
    assert hook.events()[f"20-{body_digest(SOURCE)[:8]}"]["spec"]["deliveryID"] == "20"


def test_the_same_body_under_another_type_or_route_is_another_delivery(hook):
    hook.publish(twin=route())
    hook.wait_for(202, to="twin")
    requests = [{"headers": {TYPE: BINARY["type"]}}, {"to": "twin"}, {}]
    for status in (202, 200):
        assert [hook.post(SOURCE, delivery_id="30", **each).status for each in requests] == [status] * 3


@pytest.mark.parametrize(
    ("ids", "statuses"),
    [
        pytest.param(["40"] * 50, [200] * 49 + [202], id="identical"),
        pytest.param([str(n) for n in range(100, 150)], [202] * 50, id="distinct"),
    ],
)
def test_fifty_at_once(hook, ids, statuses):
    before = hook.events().keys()
    with ThreadPoolExecutor(50) as threads:
        assert sorted(threads.map(lambda each: hook.post(SOURCE, delivery_id=each).status, ids)) == statuses
    assert hook.events().keys() - before == set(ids)


def test_no_secret_or_signature_is_shown(hook):
    answers = [hook.post(SOURCE), hook.post(SOURCE, "guess"), hook.post(SOURCE, headers={ID: None})]
    with hook.connect(hook.request("50").replace(b"X-Hub-Signature:", b"X-Hub-Signature :")) as connection:
        assert read_answer(connection) == (400, "BadHeader")
    shown = "".join([hook.log(), hook.metrics(), json.dumps(hook.events()), *(answer.text for answer in answers)])
    assert "SignatureWrong" in hook.log()
    assert SECRET not in shown
    assert "sha1=" not in shown
