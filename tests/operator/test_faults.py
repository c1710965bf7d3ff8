"""A fault stays where it happens: unrelated work starts while it lasts, it is named, and it heals by itself."""

import copy
import json
from contextlib import contextmanager

import pytest

from harness.admission import conflicting_runs, job_webhook_down, refusing_runs
from harness.fixtures import running_stack
from harness.owner import shows
from harness.pipelines import decide
from harness.records import checked, only, run_of, started_jobs
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.deliveries import PING
from ppaflow_sandbox.jobs import ended
from ppaflow_sandbox.subscription import job_stage
from ppaflow_sandbox.waiting import eventually

pytest_plugins = ["harness.chat"]

ACCEPTED = [job_stage("note", "SourceAccepted")]
DONE = "ppaflow.dev/done"


@pytest.fixture(scope="module")
def cluster():
    """Its CRDs get edited. It has no controllers, so a Job ends only when a test says so."""
    with ControlPlane(controllers=False) as plane:
        yield plane


@pytest.fixture(scope="module")
def stack(cluster, simulator, request):
    """Its requests never time out, so what gets done during a hang has not merely waited for the end of it."""
    with running_stack(cluster, request, simulator, {"PPAFLOW_LAUNCHPAD_TIMEOUT": "600"}) as stack:
        yield stack


def job_of(sub, **spec):
    """Waits until the one run with this spec has started its Job."""

    def check():
        name = only(sub.runs(**spec))["status"]["job"]["name"]
        return only([job for job in started_jobs(sub) if job["metadata"]["name"] == name])

    return eventually(check, what=f"the Job of {spec}")


def end(sub, job):
    sub.kube.patch("jobs", job["metadata"]["name"], ended(), subresource="status")


def unrelated_work_starts(sub, package="other", **spec):
    events = sub.ppa.upload(package, "1") + sub.ppa.build(package, "1")
    sub.deliver(events)
    job_of(sub, package=package, **spec)


def complains(sub, *words, kind="Ready"):
    """Waits for the condition to be False with these words."""

    def check():
        found = sub.condition(kind)
        assert found["status"] == "False" and all(word in f"{found['reason']} {found['message']}" for word in words)
        return found

    return eventually(check, what=f"{kind} to be False with {words}")


def test_one_packages_run_is_refused(stack):
    sub = stack.subscribe("refused", ACCEPTED, sweepInterval="1s")
    with refusing_runs(stack.kube, "banned", "not on this cluster"):
        sub.deliver(sub.ppa.upload("banned", "1"))
        unrelated_work_starts(sub)
        reason = complains(sub, "banned", "not on this cluster")["reason"]
        assert only(checked(sub, sub.ppa.upload("later", "1")))["status"]["phase"] == "Processed"
        sub.ppa.upload("undelivered", "1")
        job_of(sub, package="undelivered")
        assert stack.operator.log().count("not on this cluster") < 100, "it does not back off"
        eventually(lambda: f'reason="{reason}"' in stack.operator.metrics())
        assert stack.operator.metric("ppaflow_subscription_condition", subscription=sub.name, condition="Ready") == 0
    job_of(sub, package="banned")
    sub.wait_ready()


def test_one_build_row_cannot_be_parsed(stack):
    sub = stack.subscribe("row", [job_stage("test", "Built")], sweepInterval="1s")
    sub.ppa.faults(corrupt={"where": {"source_package_name": "odd", "arch_tag": "arm64"}, "drop": ["buildstate"]})
    events = sub.ppa.upload("odd", "1", architectures=["amd64", "arm64"]) + sub.ppa.build("odd", "1")
    sub.deliver(events)
    unrelated_work_starts(sub)
    complains(sub, "odd", "+build/")
    unrelated_work_starts(sub, "later")
    sub.ppa.upload("undelivered", "1")
    sub.ppa.build("undelivered", "1")
    job_of(sub, package="undelivered")
    assert sub.runs(package="odd") == []
    sub.ppa.build("odd", "1", architecture="arm64")
    sub.ppa.faults(corrupt=None)
    job_of(sub, package="odd")
    sub.wait_ready()


@pytest.mark.parametrize(("edited", "days"), [("30d", 30), ("for ever", 7)])
def test_a_jobs_ttl_is_edited(stack, edited, days):
    sub = stack.subscribe(f"ttl-{days}", ACCEPTED)
    sub.deliver(sub.ppa.upload("hello", "1"))
    job = job_of(sub)
    name = job["metadata"]["name"]
    stack.kube.patch("jobs", name, {"metadata": {"annotations": {"ppaflow.dev/ttl-seconds": edited}}})
    end(sub, job)
    unrelated_work_starts(sub)
    run_of(sub, "Succeeded", package="hello")
    assert eventually(lambda: stack.kube.get("jobs", name)["spec"]["ttlSecondsAfterFinished"]) == days * 86400
    sub.wait_ready()


def test_the_admission_webhook_for_jobs_is_down(stack, new_chat):
    chat = new_chat(stack)
    sub = stack.subscribe("webhook", [*ACCEPTED, chat.stage("page", "BuildFailed")])
    with job_webhook_down(stack.kube):
        sub.deliver(sub.ppa.upload("hello", "1"))
        eventually(sub.runs)
        sub.deliver(sub.ppa.build("hello", "1", status="FAILEDTOBUILD"))
        chat.received(1)
        eventually(lambda: "policy.example.org" in only(sub.runs(stage="note"))["status"]["message"])
        assert sub.jobs() == []
    job_of(sub, stage="note")
    sub.wait_ready()


def test_one_listing_of_the_sweep_always_fails(stack):
    sub = stack.subscribe("listing", [*ACCEPTED, job_stage("gone", "Removed")], sweepInterval="1s")
    checked(sub, sub.ppa.release("hello", "1"))
    eventually(lambda: DONE in only(sub.releases())["metadata"]["labels"])
    sub.ppa.faults(error_rate=1, error_query={"status": "Deleted"})
    sub.ppa.delete("hello", "1")
    complains(sub, "503", kind="LaunchpadReachable")
    unrelated_work_starts(sub)
    assert only(checked(sub, sub.ppa.upload("later", "1")))["status"]["phase"] == "Processed"
    sub.ppa.upload("undelivered", "1")
    job_of(sub, package="undelivered")
    sub.ppa.faults(error_rate=0)
    job_of(sub, stage="gone")
    shows(sub, "LaunchpadReachable", "True", "Answering")


def test_an_event_that_only_the_crd_accepts(new_stack):
    stack = new_stack()
    sub = stack.subscribe("event", ACCEPTED)
    ping = only(checked(sub, [PING]))

    def store(name):
        metadata = {"name": name, "labels": {"ppaflow.dev/subscription": sub.name}}
        # Go has a year 0, and Python has none.
        spec = ping["spec"] | {"receivedAt": "0000-01-01T00:00:00Z"}
        stack.kube.create(ping | {"metadata": metadata, "spec": spec, "status": {"phase": "Received"}})

    def is_set_aside(name):
        event = stack.kube.get("packageuploadevents", name)
        return event["status"]["reason"] == "Unreadable" and DONE in event["metadata"]["labels"]

    store("while-running")
    unrelated_work_starts(sub)
    eventually(lambda: is_set_aside("while-running"))
    stack.operator.kill()
    store("before-the-start")
    stack.operator.start()
    unrelated_work_starts(sub, "later")
    eventually(lambda: is_set_aside("before-the-start"))
    sub.wait_ready()


def test_a_full_quota_on_runs_is_freed_by_pruning(new_stack):
    stack = new_stack()
    sub = stack.subscribe("quota", ACCEPTED, mode="Shadow", sweepInterval="1s")
    checked(sub, sub.ppa.release("old", "1"))
    sub.ppa.delete("old", "1")
    eventually(lambda: only(sub.releases())["status"]["phase"] == "Removed")
    counted = "count/stageruns.ppaflow.dev"
    quota = {"metadata": {"name": "runs"}, "spec": {"hard": {counted: "1"}}}
    stack.kube.create({"apiVersion": "v1", "kind": "ResourceQuota", **quota})

    def count_as_the_controller_does():
        status = {"hard": {counted: "1"}, "used": {counted: str(len(stack.kube.list("stageruns")))}}
        stack.kube.patch("resourcequotas", "runs", {"status": status}, subresource="status")

    count_as_the_controller_does()
    sub.deliver(sub.ppa.upload("new", "2"))
    complains(sub, "new", "quota")
    sub.edit(retention="1s")
    eventually(lambda: sub.runs(package="old") == [])
    count_as_the_controller_does()
    run_of(sub, "Shadowed", package="new")
    sub.wait_ready()


def test_three_ppas_hang(stack):
    healthy, *hanging = (stack.subscribe(name, ACCEPTED) for name in ("healthy", "hang-a", "hang-b", "hang-c"))
    try:
        for sub in hanging:
            sub.ppa.faults(hang="api")
            sub.ppa.control("stats")
            sub.deliver(sub.ppa.upload("hello", "1"))
            eventually(lambda sub=sub: sub.ppa.stats()["api_requests"] >= 2)
        unrelated_work_starts(healthy)
        assert [sub.runs() for sub in hanging] == [[], [], []]
    finally:
        for sub in hanging:
            sub.ppa.faults(hang=None)
    for sub in hanging:
        job_of(sub)


def test_a_ppa_that_hangs_is_named_once_its_requests_time_out(new_stack):
    sub = new_stack(PPAFLOW_LAUNCHPAD_TIMEOUT="1").subscribe("silent", ACCEPTED)
    sub.ppa.faults(hang="api")
    sub.deliver(sub.ppa.upload("hello", "1"))
    complains(sub, "did not answer in time", kind="LaunchpadReachable")
    sub.ppa.faults(hang=None)
    job_of(sub)
    shows(sub, "LaunchpadReachable", "True", "Answering")


def test_the_apt_server_hangs(stack):
    sub = stack.subscribe("apt", [*ACCEPTED, job_stage("smoke", "Published")])
    stack.simulator.faults(hang="apt")
    try:
        sub.deliver(sub.ppa.release("hello", "1"))
        job_of(sub, stage="note")
        unrelated_work_starts(sub)
        eventually(lambda: "IndexUnreadable" in json.dumps(only(sub.releases(package="hello"))["status"]["conditions"]))
        assert sub.runs(stage="smoke") == []
    finally:
        stack.simulator.faults(hang=None)
    job_of(sub, stage="smoke")


def test_one_notify_endpoint_hangs(stack, new_chat):
    silent, chat = new_chat(stack), new_chat(stack)
    silent.answering.clear()
    stages = [
        silent.stage("first", "SourceAccepted"),
        chat.stage("second", "SourceAccepted"),
        job_stage("job", "Built"),
    ]
    sub = stack.subscribe("notify", stages)
    sub.deliver(event for number in range(20) for event in sub.ppa.upload(f"p{number}", "1"))
    chat.received(20)
    unrelated_work_starts(sub, stage="job")
    eventually(lambda: {"Sending", "Queued"} <= {run["status"]["reason"] for run in sub.runs(stage="first")})
    assert not any(run["status"]["phase"] == "Succeeded" for run in sub.runs(stage="first"))
    silent.answering.set()
    eventually(lambda: [run["status"]["phase"] for run in sub.runs(stage="first")] == ["Succeeded"] * 21)


def test_a_package_never_settles(stack, tmp_path):
    stages = [job_stage("ask", "SourceAccepted", approval="Manual"), job_stage("test", "Built")]
    sub = stack.subscribe("restless", stages)
    with conflicting_runs(stack.kube, "restless", tmp_path) as lost:
        sub.deliver(sub.ppa.upload("restless", "1"))
        eventually(lambda: lost)
        unrelated_work_starts(sub, stage="test")
        complains(sub, "Unsettled", "restless")
        assert len(lost) < 50 and sub.ppa.stats()["api_requests"] < 50
        assert any("Unsettled" in line and "restless" in line for line in stack.operator.log().splitlines())
    run_of(sub, "Waiting", "AwaitingApproval", package="restless")
    sub.wait_ready()


def restore_without_status(stack):
    """As from a backup of ppaflow's own kinds. The Jobs are gone."""
    kube, kinds = stack.kube, ("stageruns", "packagereleases", "packageuploadevents", "ppasubscriptions")
    stack.operator.kill()
    backup = [each for kind in kinds for each in kube.list(kind)]
    for each in (*backup, *(job | {"kind": "Job"} for job in kube.list("jobs"))):
        kube.patch(each["kind"], each["metadata"]["name"], {"metadata": {"finalizers": None}})
        kube.delete(each["kind"], each["metadata"]["name"])
    for each in backup:
        metadata = {key: each["metadata"].get(key) for key in ("name", "labels", "annotations", "finalizers")}
        kube.create({key: each[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata})
    stack.operator.start()


def test_a_backup_is_restored_without_status(new_stack):
    stack = new_stack()
    sub = stack.subscribe(
        "restored", [job_stage("test", "Built"), job_stage("ship", needs=["test"], approval="Manual")]
    )

    def pass_the_test(package, version):
        sub.deliver(sub.ppa.upload(package, version) + sub.ppa.build(package, version))
        end(sub, job_of(sub, stage="test", package=package, version=version))
        return run_of(sub, "Waiting", "AwaitingApproval", stage="ship", package=package, version=version)

    pass_the_test("hello", "1.0")
    decide(sub, pass_the_test("hello", "2.0"))
    end(sub, job_of(sub, stage="ship", version="2.0"))
    run_of(sub, "Succeeded", stage="ship", version="2.0")
    waiting = pass_the_test("tool", "3.0")
    finished = {run["metadata"]["name"] for run in sub.runs(stage="test") + sub.runs(stage="ship", version="2.0")}
    eventually(lambda: all(DONE in stack.kube.get("stageruns", name)["metadata"]["labels"] for name in finished))

    restore_without_status(stack)
    sub.wait_ready()
    unrelated_work_starts(sub, stage="test")
    for version in ("1.0", "3.0"):
        decide(sub, only(sub.runs(stage="ship", version=version)))
    assert job_of(sub, stage="ship", version="3.0")["metadata"]["name"] == waiting["metadata"]["name"]
    run_of(sub, "Skipped", stage="ship", version="1.0")
    assert len(sub.jobs()) == 2
    eventually(lambda: {stack.kube.get("stageruns", name)["status"]["phase"] for name in finished} == {"Succeeded"})
    eventually(lambda: [each["status"]["phase"] for each in sub.releases()] == ["Publishing"] * 4)
    sub.wait_ready()


@contextmanager
def newer_crd(kube):
    """Subscriptions and their stages each have one more field, with a default."""
    kind, name = "customresourcedefinitions", "ppasubscriptions.ppaflow.dev"
    before = kube.get(kind, name)["spec"]["versions"]
    versions = copy.deepcopy(before)
    spec = versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    spec["futureGate"] = {"type": "boolean", "default": False}
    spec["stages"]["items"]["properties"]["futureLimit"] = {"type": "integer", "default": 3}
    kube.patch(kind, name, {"spec": {"versions": versions}})
    try:
        yield
    finally:
        kube.patch(kind, name, {"spec": {"versions": before}})


def test_the_crd_has_fields_that_the_operator_does_not_know(new_stack):
    """It comes last, since the API server goes on using an edited CRD for a few seconds."""
    stack = new_stack()
    old = stack.subscribe("old", ACCEPTED)
    with newer_crd(stack.kube):
        eventually(lambda: "futureGate" in old.get()["spec"])
        old.edit(futureGate=True)
        complains(old, "futureGate")
        old.edit(futureGate=False)
        sub = stack.subscribe("new", ACCEPTED)
        unrelated_work_starts(sub)
        unrelated_work_starts(old)

        sub.edit(futureGate=True)
        complains(sub, "futureGate")
        sub.deliver(sub.ppa.upload("gated", "1"))
        sub.edit(futureGate=False, stages=[ACCEPTED[0] | {"futureLimit": 0}])
        complains(sub, "futureLimit")
        assert sub.runs(package="gated") == []
        sub.edit(stages=ACCEPTED)
        job_of(sub, package="gated")

        sub.edit(futureGate=True)
        complains(sub, "futureGate")
        for each in (old, sub):
            stack.kube.delete("ppasubscriptions", each.name)
        eventually(lambda: stack.kube.list("ppasubscriptions") == [])
