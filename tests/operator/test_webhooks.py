"""Managed webhooks, and rotating a secret."""

import base64

from harness.owner import by_hand, credentials, shows, told, webhooks
from harness.records import only, run_of
from ppaflow_sandbox.deliveries import PING, deliver
from ppaflow_sandbox.stack import Stack
from ppaflow_sandbox.subscription import Subscription, job_stage
from ppaflow_sandbox.waiting import eventually

ACCEPTED = [job_stage("note", "SourceAccepted")]
SOURCE, BUILD = "archive:source-package-upload:0.1", "archive:binary-build:0.1"


def manage(stack, name, stages=ACCEPTED, **spec):
    spec = {"mode": "Shadow", "webhook": {"managed": True}, "credentialsSecretRef": credentials(stack), **spec}
    return stack.subscribe(name, stages, **spec)


def pings(sub):
    return len(sub.events(event="ping"))


def is_gone(sub):
    return not sub.kube.list("ppasubscriptions", fields=f"metadata.name={sub.name}")


def test_a_managed_webhook_follows_the_stages_and_goes_with_the_subscription(stack):
    theirs = stack.simulator.archive(f"ppa:{stack.namespace}/managed")
    theirs.control("webhook", url=f"{stack.receiver.url}/another/cluster/hooks/{stack.namespace}/managed")
    before = only(webhooks(theirs))
    sub = manage(stack, "managed")

    def ours():
        return only([hook for hook in webhooks(sub.ppa) if hook != before])

    assert (ours()["delivery_url"], ours()["event_types"]) == (sub.url, [f"{SOURCE}::accepted"])
    shows(sub, "WebhookHealthy", "True", "Delivering")
    sub.ppa.upload("hello", "1")
    run_of(sub)
    sub.edit(stages=[*ACCEPTED, job_stage("built", "Built"), job_stage("tell", "UploadRejected")])
    eventually(lambda: ours()["event_types"] == [f"{BUILD}::fullybuilt", SOURCE])
    assert "five minutes" in only(eventually(lambda: told(sub, "ShortRetryWindow")))["message"]
    stack.kube.delete("ppasubscriptions", sub.name)
    eventually(lambda: is_gone(sub))
    assert webhooks(sub.ppa) == [before]


def test_drift_is_repaired(stack):
    edited, deleted, doubled, rekeyed = subs = [
        manage(stack, name, sweepInterval="1s") for name in ("edited", "deleted", "doubled", "rekeyed")
    ]
    links = {sub: only(webhooks(sub.ppa))["self_link"] for sub in subs}
    eventually(lambda: all(map(pings, subs)))
    by_hand("PATCH", links[edited], active=False, event_types=[BUILD], delivery_url=f"{stack.receiver.url}/elsewhere")
    by_hand("DELETE", links[deleted])
    doubled.register_webhook()
    by_hand("POST", links[rekeyed], **{"ws.op": "setSecret", "secret": '"changed by hand"'})
    rekeyed.ppa.upload("hello", "1")

    eventually(lambda: [pings(sub) for sub in (edited, deleted, rekeyed)] == [2, 2, 2])
    for sub in subs:
        hook = eventually(lambda sub=sub: only(webhooks(sub.ppa)))
        assert (hook["delivery_url"], hook["event_types"], hook["active"]) == (sub.url, [f"{SOURCE}::accepted"], True)
        assert (hook["self_link"] == links[sub]) == (sub is not deleted)
        shows(sub, "WebhookHealthy", "True", "Delivering")
    assert stack.operator.metric("ppaflow_webhooks_missed_total", subscription="rekeyed", cause="Refused") == 1
    assert told(deleted, "NotFound") == []


def test_handing_a_webhook_over_keeps_it_and_dropping_it_removes_it(stack):
    sub = manage(stack, "handed")

    def finalizers():
        return sub.get()["metadata"].get("finalizers")

    sub.edit(webhook={"managed": False, "secretRef": {"name": "handed-webhook", "key": "secret"}})
    eventually(lambda: not finalizers())
    assert len(webhooks(sub.ppa)) == 1
    sub.edit(webhook={"managed": True})
    eventually(finalizers)
    sub.edit(webhook=None)
    eventually(lambda: not finalizers() and sub.post(PING).status == 404)
    assert webhooks(sub.ppa) == []


def test_a_token_that_cannot_manage_is_named_and_blocks_no_deletion(stack):
    uploader = credentials(stack, role="uploader")
    denied = manage(stack, "denied", credentialsSecretRef=uploader, sweepInterval="1s", wait=False)
    assert "owner" in shows(denied, "Ready", "False", "WebhookDenied")
    denied.ppa.upload("hello", "1")
    run_of(denied)
    assert "finalizers" not in denied.get()["metadata"]

    revoked = manage(stack, "revoked", credentialsSecretRef=credentials(stack, "soon-revoked"))
    stack.simulator.control("token", {"token": "soon-revoked", "role": "expired"})
    stack.kube.delete("ppasubscriptions", revoked.name)
    assert "by hand" in only(eventually(lambda: told(revoked, "WebhookLeftBehind")))["message"]
    eventually(lambda: is_gone(revoked))


def test_old_and_new_secrets_overlap_for_the_stated_time(stack):
    sub = stack.subscribe("rotated", ACCEPTED, sweepInterval="1s")
    managed = manage(stack, "rotated-too", sweepInterval="1s")
    made = base64.b64decode(stack.kube.get("secrets", "rotated-too-webhook")["data"]["secret"]).decode()
    eventually(lambda: pings(managed))
    for each in (sub, managed):
        stack.kube.patch("secrets", f"{each.name}-webhook", {"stringData": {"secret": "the new one\n"}})
    eventually(lambda: pings(managed) == 2)
    for each, old in ((sub, sub.secret), (managed, made)):
        eventually(lambda each=each: deliver(each.url, PING, "the new one").status == 202)
        assert deliver(each.url, PING, old).status == 202
        each.edit(webhook={"rotationOverlap": "1s"})
    eventually(lambda: deliver(sub.url, PING, sub.secret).status == deliver(managed.url, PING, made).status == 401)
    managed.ppa.upload("hello", "1")
    eventually(lambda: managed.events(event="source"))
    # One that is made by hand is warned of too.
    eventually(lambda: told(sub, "ShortRetryWindow"))


def test_exactly_one_webhook_through_lost_answers_and_crashes_until_its_namespace_goes(cluster, new_stack):
    tenant = cluster.create_namespace("tenant")
    stack = new_stack(PPAFLOW_WATCH_NAMESPACES=tenant.namespace)
    assert "ShortRetryWindow" in stack.operator.log()
    ppa = stack.simulator.archive(f"ppa:{tenant.namespace}/crash")
    ppa.faults(lost_answer_rate=1, lost_answer="disconnect")
    sub = Subscription(tenant, "crash")
    ref = credentials(Stack(stack.workspace, tenant, stack.simulator))
    sub.create({"archive": ppa.name, "webhook": {"managed": True}, "credentialsSecretRef": ref, "stages": ACCEPTED})
    first = only(eventually(lambda: webhooks(ppa)))
    shows(sub, "WebhookHealthy", "False", "LaunchpadUnavailable")
    stack.operator.kill()
    ppa.faults(lost_answer_rate=0)
    stack.operator.start()
    shows(sub, "WebhookHealthy", "True", "Delivering")
    assert only(webhooks(ppa))["self_link"] == first["self_link"]

    cluster.kube.delete("namespaces", tenant.namespace)
    eventually(lambda: is_gone(sub))
    assert webhooks(ppa) == []
