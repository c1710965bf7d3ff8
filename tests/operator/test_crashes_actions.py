"""`kill -9` of the operator between an action's intent and its outcome, before the effect and after it."""

import pytest

from harness.fixtures import running_stack
from harness.pipelines import publishing, requests, subscribe_as_owner
from harness.records import only, run_of
from harness.tripwire import Tripwire

pytest_plugins = ["harness.chat"]


@pytest.fixture(scope="module")
def rig(cluster, simulator, request):
    with running_stack(cluster, request, simulator, start=False) as stack, Tripwire(stack) as wire:
        yield stack.start(), wire


def crash(wire, acted, intent, outcome):
    """Before the effect, the intent is the last write to be applied. After it, the outcome is the first to be lost."""
    is_fatal = outcome if acted else intent
    return wire.killing(lambda write: write.plural == "stageruns" and is_fatal(write.body["status"]), not acted)


def phase(name):
    return lambda status: status.get("phase") == name


def copy_state(name):
    return lambda status: any(copy["state"] == name for copy in status.get("copies") or ())


either_side = pytest.mark.parametrize("acted", [False, True], ids=["before the effect", "after the effect"])


@either_side
def test_a_notification_is_sent_again_only_with_the_same_key(rig, new_chat, acted):
    stack, wire = rig
    chat = new_chat(stack)
    sub = stack.subscribe(f"notify{acted:d}", [chat.stage("tell", "SourceAccepted", {"format": "CloudEvents"})])
    with crash(wire, acted, phase("Running"), phase("Succeeded")):
        sub.deliver(sub.ppa.upload("hello", "1.0"))
    assert (only(sub.runs())["status"]["phase"], len(chat.messages)) == ("Running", acted)
    wire.revive()
    run_of(sub, "Succeeded")
    messages = chat.received(1 + acted)
    assert {each.headers["Idempotency-Key"] for each in messages} == {each.body["id"] for each in messages}
    assert all(each.body == messages[0].body for each in messages)


@either_side
def test_a_version_is_copied_once(rig, acted):
    stack, wire = rig
    stable = stack.simulator.archive(f"ppa:{stack.namespace}/stable{acted:d}")
    stage = {"name": "promote", "when": "Published", "promote": {"archive": stable.name}}
    sub = subscribe_as_owner(stack, f"promote{acted:d}", [stage])
    with crash(wire, acted, copy_state("Requested"), copy_state("Accepted")):
        sub.deliver(sub.ppa.release("hello", "1.0"))
    run = only(sub.runs())
    (copy,) = run["status"]["copies"]
    assert (copy["state"], requests(stable, "copyPackage")) == ("Requested", acted)
    # As if the operator had been down for long enough to ask again.
    stable.publish(until="Pending")
    long_ago = [copy | {"requestedAt": "2020-01-01T00:00:00Z"}]
    stack.kube.patch("stageruns", run["metadata"]["name"], {"status": {"copies": long_ago}})
    wire.revive()
    publishing(sub, [stable], reason="Promoted")
    assert requests(stable, "copyPackage") == 1 and not stable.stats()["refused_copies"]


@either_side
def test_a_failure_is_retried_once_and_still_counts(rig, new_chat, acted):
    stack, wire = rig
    chat = new_chat(stack)
    stages = [{"name": "retry", "retryBuild": {"limit": 1, "delay": "0s"}}, chat.stage("page", "BuildFailed")]
    sub = subscribe_as_owner(stack, f"retry{acted:d}", stages)
    with crash(wire, acted, phase("Running"), phase("Succeeded")):
        sub.deliver(sub.ppa.upload("hello", "1.0") + sub.ppa.build("hello", "1.0", status="FAILEDTOBUILD"))
    assert (only(sub.runs())["status"]["phase"], requests(sub.ppa, "retry")) == ("Running", acted)
    wire.revive()
    run_of(sub, "Succeeded", "Retried")
    sub.deliver(sub.ppa.build("hello", "1.0", status="FAILEDTOBUILD"))
    run_of(sub, "Succeeded", stage="page")
    assert requests(sub.ppa, "retry") == len(sub.runs(stage="retry")) == len(chat.messages) == 1
