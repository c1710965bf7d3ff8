"""Telling why a webhook did not arrive."""

from harness.owner import by_hand, credentials, shows, webhooks
from harness.records import checked, only, run_of, swept
from ppaflow_sandbox.deliveries import PING
from ppaflow_sandbox.subscription import job_stage

STAGES = [job_stage("note", "SourceAccepted"), job_stage("smoke", "Published"), job_stage("tell", "UploadRejected")]
CAUSES = ("NeverGenerated", "NotDelivered", "Refused", "Unknown")


def audited(stack, name, is_owner=True, **hook):
    ppa = stack.simulator.archive(f"ppa:{stack.namespace}/{name}")
    stack.create_secret(name, secret="right")
    url = f"{stack.receiver.url}/hooks/{stack.namespace}/{name}"
    ppa.control("webhook", **{"url": url, "secret": "right", **hook})
    sub = stack.subscribe(
        name,
        STAGES,
        mode="Shadow",
        sweepInterval="1s",
        webhook={"secretRef": {"name": name, "key": "secret"}},
        credentialsSecretRef=credentials(stack) if is_owner else None,
    )
    sub.secret = "right"
    return sub


def missed(stack, sub):
    counts = {
        cause: stack.operator.metric("ppaflow_webhooks_missed_total", subscription=sub.name, cause=cause)
        for cause in CAUSES
    }
    return {cause: count for cause, count in counts.items() if count}


def test_each_miss_is_classed_once_and_a_copy_or_a_publication_is_none(stack, eventually):
    subs = {
        "NeverGenerated": audited(stack, "ungenerated"),
        "NotDelivered": audited(stack, "dropped"),
        "Refused": audited(stack, "refused", secret="wrong"),
        "Unknown": audited(stack, "anonymous", is_owner=False),
    }
    healthy = [audited(stack, "healthy"), audited(stack, "healthy-anonymous", is_owner=False)]
    origin = stack.simulator.archive(f"ppa:{stack.namespace}/origin")
    origin.release("copied", "1")
    for sub in healthy:
        sub.ppa.faults(duplicate_rate=1, reorder=True)
        origin.copy(sub.ppa.name, "copied", "1")
        sub.ppa.release("hello", "1", architectures=["amd64", "arm64"])
    subs["NeverGenerated"].ppa.faults(ungenerated_rate=1)
    subs["NotDelivered"].ppa.faults(drop_rate=1)
    subs["Unknown"].ppa.faults(drop_rate=1)
    for sub in subs.values():
        sub.ppa.upload("hello", "1")

    words = {"NeverGenerated": "hello 1", "NotDelivered": "Connection error", "Refused": "401", "Unknown": "hello 1"}
    for cause, sub in subs.items():
        assert words[cause] in shows(sub, "WebhookHealthy", "False", "DeliveryMissed" if cause == "Unknown" else cause)
        run_of(sub, stage="note")
    swept(healthy[0], 3)
    assert {cause: missed(stack, sub) for cause, sub in subs.items()} == {cause: {cause: 1} for cause in CAUSES}
    for sub in healthy:
        assert len(sub.runs(stage="smoke")) == 2 and missed(stack, sub) == {}
        shows(sub, "WebhookHealthy", "True", "Delivering")

    silent = subs["NeverGenerated"]
    checked(silent, [PING])
    assert silent.condition("WebhookHealthy")["reason"] == "NeverGenerated"
    silent.ppa.faults(ungenerated_rate=0)
    silent.ppa.upload("hello", "2")
    shows(silent, "WebhookHealthy", "True", "Delivering")


def test_a_rejection_that_never_arrived_is_recovered_and_runs_once(stack, eventually):
    sub = audited(stack, "recovered")
    sub.ppa.faults(drop_rate=1)
    sub.ppa.reject(package="hello", version="1")
    run_of(sub, "Shadowed", stage="tell", package="hello")
    assert only(sub.events())["spec"]["recovered"]
    sub.ppa.faults(drop_rate=0)
    deliveries = only(webhooks(sub.ppa))["deliveries_collection_link"]
    by_hand("POST", only(by_hand("GET", deliveries)["entries"])["self_link"], **{"ws.op": "retry"})
    eventually(lambda: only(by_hand("GET", deliveries)["entries"])["successful"])
    checked(sub, [PING])
    assert len(sub.runs()) == 1 and missed(stack, sub) == {"NotDelivered": 1}


def test_what_is_wrong_with_a_webhook_made_by_hand_is_named_and_left_alone(stack):
    absent = stack.subscribe("absent", STAGES, credentialsSecretRef=credentials(stack))
    narrow = audited(stack, "narrow", event_types=["archive:binary-build:0.1"])
    assert f"/hooks/{stack.namespace}/absent" in shows(absent, "WebhookHealthy", "False", "WebhookNotFound")
    assert "source-package-upload" in shows(narrow, "WebhookHealthy", "False", "EventTypesMissing")
    absent.register_webhook()
    hook = only(webhooks(narrow.ppa))
    assert hook["event_types"] == ["archive:binary-build:0.1"]
    by_hand("PATCH", hook["self_link"], active=False)
    shows(narrow, "WebhookHealthy", "False", "WebhookInactive")
    shows(absent, "WebhookHealthy", "Unknown", "NoDeliveryYet")
    assert absent.condition("Ready")["status"] == narrow.condition("Ready")["status"] == "True"
