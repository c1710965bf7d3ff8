"""From a delivery to a Job, on the real processes."""

import json

import pytest

from harness.records import checked, environment, only, phases, run_of, started_jobs, swept
from ppaflow_sandbox.deliveries import PING
from ppaflow_sandbox.subscription import job_stage

ACCEPTED = [job_stage("note", "SourceAccepted")]


@pytest.mark.pods
def test_an_upload_runs_a_pod_that_gets_its_data_as_text(stack, eventually):
    script = 'echo "$PPAFLOW_PACKAGE $PPAFLOW_VERSION $PPAFLOW_SERIES"; echo "$PPAFLOW_CONTEXT"'
    sub = stack.subscribe("pod", [job_stage("note", "BuildBlocked", script)], sweepInterval="1s")
    sub.ppa.upload("libsigc++-2.0", "1:2.0~rc1+git1")
    sub.ppa.build("libsigc++-2.0", "1:2.0~rc1+git1", status="MANUALDEPWAIT", dependencies="$(PPAFLOW_STAGE) $$ `id`")
    run = run_of(sub, "Succeeded")
    pod = only(stack.kube.list("pods", labels=f"job-name={run['metadata']['name']}"))
    first, context = stack.kube.logs(pod["metadata"]["name"]).splitlines()
    assert first == "libsigc++-2.0 1:2.0~rc1+git1 noble"
    assert json.loads(context)["members"][0]["builds"][0]["dependencies"] == "$(PPAFLOW_STAGE) $$ `id`"
    assert eventually(lambda: only(sub.jobs())["spec"]["ttlSecondsAfterFinished"]) == 7 * 24 * 3600


@pytest.mark.pods
def test_a_failing_job_fails_its_run(stack):
    sub = stack.subscribe("fails", [job_stage("note", "SourceAccepted", "exit 3")])
    sub.deliver(sub.ppa.upload("hello", "1.0"))
    assert "kubectl logs" in run_of(sub, "Failed", "JobFailed")["status"]["message"]


def test_the_journal_shows_what_was_reported_and_what_launchpad_showed(stack):
    sub = stack.subscribe("journal", ACCEPTED)
    upload, build, binary, ping = (
        checked(sub, sub.ppa.upload("hello", "1.10"))
        + sorted(checked(sub, sub.ppa.build("hello", "1.10")), key=lambda each: each["spec"]["event"], reverse=True)
        + checked(sub, [PING])
    )
    assert phases([upload, build, binary, ping]) == ["Processed"] * 4
    assert [each["status"]["observed"] for each in (upload, build, binary)] == [
        "Pending",
        "Successfully built",
        "Accepted",
    ]
    assert {each["status"]["version"] for each in (upload, build, binary)} == {"1.10"}
    assert upload["status"]["release"] == only(sub.releases())["metadata"]["name"]
    assert upload["status"]["runs"] == [only(sub.runs())["metadata"]["name"]]
    assert environment(only(started_jobs(sub)))["PPAFLOW_VERSION"] == "1.10"
    table = stack.kube.kubectl("get", "packageuploadevents", upload["metadata"]["name"]).split()
    assert table[:8] == ["NAME", "EVENT", "PACKAGE", "VERSION", "REPORTED", "LAUNCHPAD", "PHASE", "AGE"]
    assert table[9:15] == ["source", "hello", "1.10", "ACCEPTED", "Pending", "Processed"]


def test_repeats_replays_and_reordering_start_one_job_for_each_stage(stack):
    stages = [*ACCEPTED, job_stage("built", "Built"), job_stage("binary", "BinaryAccepted")]
    sub = stack.subscribe("repeats", stages)
    events = sub.ppa.upload("hello", "1.0", architectures=["amd64", "arm64"])
    events += sub.ppa.build("hello", "1.0") + sub.ppa.build("hello", "1.0", architecture="arm64")
    first = checked(sub, events[::-1])
    assert sub.post(events[-1], first[0]["metadata"]["name"]).status == 200
    checked(sub, events, events)
    assert [len(started_jobs(sub, stage)) for stage in ("note", "built", "binary")] == [1, 1, 2]
    assert len(sub.jobs()) == len(sub.runs()) == 4


def test_a_deleted_job_is_lost_and_is_not_run_again(stack):
    sub = stack.subscribe("lost", [job_stage("note", "SourceAccepted", "sleep 600")], sweepInterval="1s")
    upload = sub.ppa.upload("hello", "1.0")
    checked(sub, upload)
    stack.kube.delete("jobs", run_of(sub, "Running")["status"]["job"]["name"])
    run_of(sub, "Lost", "JobVanished")
    checked(sub, upload)
    swept(sub)
    assert sub.jobs() == []


def test_a_payload_that_launchpad_does_not_bear_out_starts_nothing(stack):
    sub = stack.subscribe("lies", [job_stage("built", "Built"), job_stage("failed", "BuildFailed")])
    (upload,) = sub.ppa.upload("hello", "1.0")
    (failure,) = sub.ppa.build("hello", "1.0", status="FAILEDTOBUILD")
    sub.ppa.build("hello", "1.0", status="NEEDSBUILD")

    def altered(event, **fields):
        return [{**event, "payload": event["payload"] | fields}]

    entries = checked(
        sub,
        altered(upload, package_version="9.9"),
        altered(failure, status="FULLYBUILT"),
        altered(failure, build=failure["payload"]["build"] + "000"),
        altered(failure, status="EXPLODED"),
        [failure],
    )
    assert [(each["status"]["phase"], each["status"]["reason"]) for each in entries] == [
        ("Unconfirmed", "NotInLaunchpad"),
        ("Unconfirmed", "Contradicted"),
        ("Unconfirmed", "NotInLaunchpad"),
        ("Processed", "UnknownStatus"),
        ("Processed", "Overtaken"),
    ]
    assert sub.runs() == []


def test_a_filtered_delivery_names_the_filter_and_the_value(stack):
    sub = stack.subscribe("filtered", ACCEPTED, match={"packages": ["acme-*"], "series": ["24.04"]})
    other, jammy, _ = checked(
        sub, sub.ppa.upload("other", "1"), sub.ppa.upload("acme-a", "1", "jammy"), sub.ppa.upload("acme-a", "2")
    )
    assert phases([other, jammy]) == ["Ignored", "Ignored"]
    assert other["status"]["message"] == "match.packages [acme-*] does not allow other."
    assert jammy["status"]["message"] == "match.series [noble] does not allow jammy."
    assert only(sub.runs())["spec"]["version"] == "2"


def test_a_rejected_upload_runs_once_and_leaves_the_release_alone(stack):
    sub = stack.subscribe("rejected", [job_stage("tell", "UploadRejected"), job_stage("held", "UploadUnapproved")])
    (upload,) = sub.ppa.upload("hello", "1.0")
    checked(sub, [upload])
    before = only(sub.releases())
    again, nameless = sub.ppa.upload("hello", "1.0"), sub.ppa.reject()
    checked(sub, again, again, nameless, [{**upload, "payload": upload["payload"] | {"status": "UNAPPROVED"}}])
    assert sorted(environment(job)["PPAFLOW_PACKAGE"] for job in started_jobs(sub, "tell")) == ["", "hello"]
    assert len(started_jobs(sub, "held")) == 1
    assert only(sub.releases())["status"] == before["status"]


def test_neither_a_new_subscription_nor_a_new_mode_nor_a_new_stage_fires_for_the_past(stack):
    old = stack.simulator.archive(f"ppa:{stack.namespace}/past").upload("hello", "1")
    sub = stack.subscribe("past", ACCEPTED, mode="Shadow", sweepInterval="1s")
    shadowed = sub.ppa.upload("hello", "2")
    checked(sub, old, shadowed)
    sub.edit(mode="Live", stages=[*ACCEPTED, job_stage("added", "SourceAccepted")])
    sub.wait_ready()
    checked(sub, old, shadowed, sub.ppa.upload("hello", "3"))
    swept(sub)
    runs = sorted((run["spec"]["version"], run["spec"]["stage"], "job" in run["status"]) for run in sub.runs())
    assert runs == [("2", "note", False), ("3", "added", True), ("3", "note", True)]
    run_of(sub, "Shadowed", version="2")
    assert len(sub.jobs()) == 2


def test_the_sweep_finds_what_no_webhook_announced(stack):
    sub = stack.subscribe("dropped", [*ACCEPTED, job_stage("failed", "BuildFailed")], sweepInterval="1s")
    sub.ppa.upload("hello", "1.0")
    sub.ppa.build("hello", "1.0", status="CHROOTWAIT")
    run_of(sub, stage="note")
    run_of(sub, stage="failed")
    assert sub.events() == []


def test_nothing_is_concluded_while_launchpad_is_down(stack, eventually):
    sub = stack.subscribe("outage", ACCEPTED)
    sub.ppa.faults(error_rate=1, error_body_bytes=1_000_000)
    sub.deliver(sub.ppa.upload("hello", "1.0"))
    eventually(lambda: sub.condition("LaunchpadReachable")["status"] == "False")
    assert sub.condition("LaunchpadReachable")["message"] == "Launchpad answered 503."
    assert phases(sub.events()) == ["Received"] and sub.runs() == []
    sub.ppa.faults(error_rate=0)
    eventually(lambda: started_jobs(sub) and sub.condition("LaunchpadReachable")["status"] == "True")


def test_each_fault_of_the_secret_has_its_reason_and_heals(stack, eventually):
    sub = stack.subscribe("heals", ACCEPTED, wait=False, webhook={"secretRef": {"name": "late", "key": "secret"}})

    def becomes(reason):
        eventually(lambda: sub.condition("Ready")["reason"] == reason and sub.get()["status"]["lastSweepTime"])

    becomes("SecretNotFound")
    version = sub.get()["metadata"]["resourceVersion"]
    passes = stack.operator.metric("ppaflow_passes_total", outcome="ok")
    eventually(lambda: stack.operator.metric("ppaflow_passes_total", outcome="ok") > passes + 1)
    assert sub.get()["metadata"]["resourceVersion"] == version
    stack.create_secret("late", other="x")
    sub.edit(sweepInterval="1s")
    becomes("SecretKeyNotFound")
    stack.kube.patch("secrets", "late", {"stringData": {"secret": "\n"}})
    becomes("SecretValueEmpty")
    stack.kube.patch("secrets", "late", {"stringData": {"secret": sub.secret + "\n"}})
    sub.wait_ready()
    sub.wait_routed()
    assert sub.post(PING).status == 202
    assert sub.secret not in stack.operator.log()
