"""Private PPAs, and a reason for each archive or token that cannot be used."""

import base64
import json
import re

from harness.owner import credentials, credentials_file, shows, told
from harness.records import only, run_of, started_jobs
from ppaflow_sandbox.subscription import Subscription, condition, job_stage

POLLING = {"webhook": None, "sweepInterval": "1s", "mode": "Shadow"}
ACCEPTED = [job_stage("note", "SourceAccepted")]


def archive(stack, name, **settings):
    ppa = stack.simulator.archive(f"ppa:{stack.namespace}/{name}")
    ppa.control("archive", **settings)
    return ppa


def test_a_private_ppa_is_published_by_its_own_index_and_only_with_a_subscription(stack, eventually):
    ppa = archive(stack, "private", private=True, subscribed=False)
    stages = [*ACCEPTED, job_stage("smoke", "Published")]
    sub = stack.subscribe("private", stages, **POLLING | {"mode": "Live"}, credentialsSecretRef=credentials(stack))
    outsider = stack.subscribe("nosy", ACCEPTED, **POLLING, archive=ppa.name, wait=False)
    ppa.upload("hello", "1")
    ppa.build("hello", "1")
    ppa.publish(indexes=False)

    def published():
        return condition(only(sub.releases()), "Published")

    def apt_source(stage):
        job = only(eventually(lambda: started_jobs(sub, stage)))
        context = job["spec"]["template"]["spec"]["containers"][0]["env"][-1]["value"]
        return json.loads(context)["members"][0]["aptSource"]

    eventually(lambda: "Manage access" in published()["message"])
    path = f"{stack.namespace}/private/ubuntu noble main"
    assert apt_source("note") == f"deb https://private-ppa.launchpadcontent.net/{path}"
    ppa.control("archive", subscribed=True)
    eventually(lambda: published()["reason"] == "AwaitingIndex")
    assert sub.runs(stage="smoke") == []
    ppa.publish()
    assert apt_source("smoke") == f"deb {stack.simulator.url}/private-ppa/{path}"
    shown = [json.dumps(stack.kube.list(kind)) for kind in ("packagereleases", "stageruns", "jobs", "events")]
    assert "simulated-user:" not in "".join([*shown, stack.operator.log(), stack.operator.metrics()])
    assert "Give credentials" in shows(outsider, "Ready", "False", "ArchiveRedacted")
    assert outsider.releases() == []


def test_an_unknown_ppa_or_series_is_named_and_heals(stack, eventually):
    name = f"ppa:{stack.namespace}/not-yet"
    unknown = Subscription(stack.kube, "unknown")
    unknown.create({"archive": name, "sweepInterval": "1s", "stages": ACCEPTED})
    misspelt = stack.subscribe("misspelt", ACCEPTED, **POLLING, match={"series": ["nobel"]}, wait=False)
    assert "not-yet" in shows(unknown, "Ready", "False", "ArchiveNotFound")
    assert "nobel" in shows(misspelt, "Ready", "False", "UnknownSeries")
    stack.simulator.archive(name).upload("hello", "1")
    misspelt.edit(match={"series": ["noble"]})
    run_of(unknown)
    for sub in (unknown, misspelt):
        sub.wait_ready()
    assert len(eventually(lambda: told(unknown, "ArchiveNotFound"))) == 1


def test_a_ppa_that_goes_away_is_named_and_removes_nothing(stack):
    changes = {
        "disabled": ({"enabled": False}, None, "ArchiveDisabled"),
        "hidden": ({"private": True}, None, "ArchiveRedacted"),
        "deleted": ({"status": "Deleted"}, credentials(stack), "ArchiveDeleted"),
    }
    subs = {
        name: stack.subscribe(name, [*ACCEPTED, job_stage("gone", "Removed")], **POLLING, credentialsSecretRef=ref)
        for name, (_, ref, _) in changes.items()
    }
    empty = stack.subscribe("empty", ACCEPTED, **POLLING, credentialsSecretRef=credentials(stack))
    empty.ppa.control("archive", status="Deleted")
    for sub in subs.values():
        sub.ppa.release("hello", "1")
    for name, sub in subs.items():
        run_of(sub, stage="note")
        sub.ppa.control("archive", **changes[name][0])
    for name, sub in subs.items():
        shows(sub, "Ready", "False", changes[name][2])
        assert sub.runs(stage="gone") == []
    subs["disabled"].ppa.control("archive", enabled=True)
    subs["disabled"].wait_ready()
    shows(empty, "Ready", "False", "ArchiveDeleted")


def test_each_unusable_token_has_its_reason_and_no_secret_shows_anywhere(stack):
    ppa = archive(stack, "guarded", private=True)
    ppa.upload("hello", "1")
    stack.create_secret("junk", credentials="token-s3cr3t-junk")
    cases = {
        "expired": (credentials(stack, "token-s3cr3t-a", role="expired"), "CredentialsRejected"),
        "revoked": (credentials(stack, "token-s3cr3t-b", role="unknown"), "CredentialsRejected"),
        "public-only": (credentials(stack, "token-s3cr3t-c", private=False), "ArchiveRedacted"),
        "subscriber": (credentials(stack, "token-s3cr3t-d", role="subscriber"), "ArchiveRedacted"),
        "junk": ({"name": "junk", "key": "credentials"}, "CredentialsInvalid"),
        "absent": ({"name": "absent", "key": "credentials"}, "SecretNotFound"),
    }
    spec = {**POLLING, "archive": ppa.name, "webhook": {"managed": True}, "wait": False}
    subs = {name: stack.subscribe(name, ACCEPTED, **spec, credentialsSecretRef=cases[name][0]) for name in cases}
    for name, sub in subs.items():
        shows(sub, "Ready", "False", cases[name][1])
        assert sub.releases() == []

    renewed = {"stringData": {"credentials": credentials_file("token-s3cr3t-new")}}
    stack.kube.patch("secrets", cases["expired"][0]["name"], renewed)
    shows(subs["expired"], "WebhookHealthy", "True", "Delivering")
    subs["expired"].wait_ready()

    made = base64.b64decode(stack.kube.get("secrets", "expired-webhook")["data"]["secret"]).decode()
    kinds = ("ppasubscriptions", "packageuploadevents", "packagereleases", "stageruns", "configmaps", "events")
    shown = [json.dumps(stack.kube.list(kind)) for kind in kinds]
    shown += [text for service in (stack.operator, stack.receiver) for text in (service.log(), service.metrics())]
    assert "CredentialsRejected" in stack.operator.log()
    assert re.findall(f"s3cr3t|hush|{made}", "".join(shown)) == []
