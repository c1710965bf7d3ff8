"""The triggers that no webhook announces, by polling alone."""

import json
import os
import shutil
import subprocess

import pytest

from harness.records import checked, only, run_of, started_jobs, swept
from ppaflow_sandbox.subscription import condition, job_stage
from ppaflow_sandbox.waiting import eventually

PUBLISHED = job_stage("smoke", "Published")
POLLING = {"webhook": None, "sweepInterval": "1s", "mode": "Shadow"}


def held_up(sub, reason, kind="Published", **spec):
    def check():
        found = condition(only(sub.releases(**spec)), kind)
        assert (found["status"], found["reason"]) == ("False", reason), found
        return found["message"]

    return eventually(check)


def apt_policy(directory, source_line, package):
    (directory / "lists/partial").mkdir(parents=True, exist_ok=True)
    (directory / "status").touch()
    (directory / "sources.list").write_text(source_line)
    settings = dict.fromkeys(("Dir", "Dir::State", "Dir::Cache", "Dir::Etc"), directory)
    settings |= {"Dir::State::status": directory / "status", "APT::Architecture": "amd64", "APT::Sandbox::User": "root"}
    (directory / "conf").write_text("".join(f'{name} "{value}";\n' for name, value in settings.items()))
    environment = {"PATH": os.environ["PATH"], "APT_CONFIG": str(directory / "conf")}
    subprocess.run(["apt-get", "update"], env=environment, check=True, capture_output=True)
    return subprocess.check_output(["apt-cache", "policy", package], env=environment, text=True)


@pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")
def test_apt_sees_a_version_when_published_first_holds(stack, tmp_path):
    stages = [PUBLISHED, job_stage("source", "SourcePublished")]
    sub = stack.subscribe("apt", stages, **POLLING | {"mode": "Live"})
    line = f"deb [trusted=yes] {stack.simulator.url}/ppa/{stack.namespace}/apt/ubuntu noble main\n"
    sub.ppa.release("other", "1")
    sub.ppa.upload("acme-source", "1:2.0~rc1", binaries=["acme"])
    sub.ppa.build("acme-source", "1:2.0~rc1")
    held_up(sub, "AwaitingPublisher", package="acme-source")
    assert sub.runs(package="acme-source") == []

    sub.ppa.publish(indexes=False)
    held_up(sub, "AwaitingIndex", package="acme-source")
    assert "Candidate" not in apt_policy(tmp_path, line, "acme")
    assert run_of(sub, package="acme-source")["spec"]["stage"] == "source"
    eventually(lambda: sub.ppa.stats()["apt_not_modified"])

    sub.ppa.publish()
    name = only(sub.releases(package="acme-source"))["metadata"]["name"]
    stack.kube.kubectl("wait", "--for=condition=Published", "--timeout=60s", f"packagerelease/{name}")
    assert "Candidate: 1:2.0~rc1\n" in apt_policy(tmp_path, line, "acme")
    eventually(lambda: len(started_jobs(sub, "smoke")) == 2)


def test_publication_is_noticed_between_sweeps(stack):
    sub = stack.subscribe("between", [PUBLISHED], mode="Shadow")
    first_sweep = sub.get()["status"]["lastSweepTime"]
    checked(sub, sub.ppa.upload("hello", "1"), sub.ppa.build("hello", "1"))
    sub.ppa.publish()
    run_of(sub, "Shadowed")
    assert sub.get()["status"]["lastSweepTime"] == first_sweep


def test_copies_are_published_only_once_their_binaries_are_listed(stack):
    origin = stack.simulator.archive(f"ppa:{stack.namespace}/origin")
    origin.release("hello", "1", architectures=["amd64", "arm64"])
    sub = stack.subscribe("copies", [PUBLISHED], **POLLING)
    origin.copy(sub.ppa.name, "hello", "1")
    sub.ppa.publish(indexes=False)
    sub.ppa.copy(sub.ppa.name, "hello", "1", to_series="jammy")
    held_up(sub, "AwaitingPublisher", series="jammy")
    sub.ppa.publish(indexes=False)
    for series in ("noble", "jammy"):
        assert "amd64, arm64" in held_up(sub, "AwaitingIndex", series=series)
    assert sub.runs() == []
    sub.ppa.publish()
    for series in ("noble", "jammy"):
        run_of(sub, "Shadowed", series=series)


def test_required_builds_take_in_architecture_all_and_leave_out_debug_symbols(stack):
    sub = stack.subscribe("required", [PUBLISHED], **POLLING, match={"architectures": ["arm64"]})
    debug, doc = {"name": "plain-dbgsym", "debug": True}, {"name": "mixed-doc", "architecture": "all"}
    sub.ppa.upload("plain", "1", architectures=["amd64", "arm64"], binaries=["plain", debug])
    sub.ppa.upload("mixed", "1", architectures=["amd64", "arm64"], binaries=["mixed", doc])
    sub.ppa.upload("script", "1", architectures=["all"])
    for package, architecture in (("plain", "arm64"), ("mixed", "arm64"), ("script", "amd64")):
        sub.ppa.build(package, "1", architecture=architecture)
    sub.ppa.publish()
    run_of(sub, package="plain")
    run_of(sub, package="script")
    assert "amd64" in held_up(sub, "Building", package="mixed")
    assert sub.runs(package="mixed") == []
    sub.ppa.build("mixed", "1")
    sub.ppa.publish()
    run_of(sub, package="mixed")


def test_an_arm64_stage_for_an_all_only_source_is_told_arm64_under_the_builds_key(stack):
    stage = job_stage("smoke", "Published", per="Architecture", match={"architectures": ["!amd64"]})
    sub = stack.subscribe("told", [stage], **POLLING | {"mode": "Live"})
    sub.ppa.upload("script", "1", architectures=["all"])
    sub.ppa.build("script", "1")
    sub.ppa.publish()
    job = only(eventually(lambda: started_jobs(sub, "smoke")))
    told = {each["name"]: each["value"] for each in job["spec"]["template"]["spec"]["containers"][0]["env"]}
    assert told["PPAFLOW_ARCHITECTURE"] == json.loads(told["PPAFLOW_CONTEXT"])["architecture"] == "arm64"
    assert only(sub.runs())["spec"]["architecture"] == "amd64"


def test_a_release_whose_binaries_were_taken_over_is_closed(stack):
    sub = stack.subscribe("taken", [PUBLISHED], **POLLING)
    for package, version in (("hello", "1"), ("hello-ng", "2")):
        sub.ppa.upload(package, version, binaries=["hello"])
        sub.ppa.build(package, version)
    sub.ppa.publish()
    assert "taken over" in held_up(sub, "BinariesSuperseded", package="hello")
    eventually(lambda: only(sub.releases(package="hello"))["metadata"]["labels"]["ppaflow.dev/done"])
    assert run_of(sub)["spec"]["package"] == "hello-ng"


def test_binaries_copied_onto_a_finished_source_are_noticed(stack):
    origin = stack.simulator.archive(f"ppa:{stack.namespace}/onto-origin")
    sub = stack.subscribe("onto", [job_stage("smoke", "Published", per="Architecture")], **POLLING)
    sub.ppa.control("archive", processors=["amd64"])
    origin.upload("hello", "1", architectures=["amd64", "arm64"])
    for architecture in ("amd64", "arm64"):
        origin.build("hello", "1", architecture=architecture)
        origin.publish()
        origin.copy(sub.ppa.name, "hello", "1")
        sub.ppa.publish()
        run_of(sub, "Shadowed", architecture=architecture)
        eventually(lambda: only(sub.releases())["metadata"]["labels"]["ppaflow.dev/done"])


def test_what_cannot_be_confirmed_names_its_cause_and_is_not_published(stack):
    faults = {
        "truncated": ({"index_fault": "truncated"}, {"index_fault": None}, "IndexUnreadable", "truncated"),
        "garbage": ({"index_fault": "garbage"}, {"index_fault": None}, "IndexUnreadable", "not a Release file"),
        "error": ({"index_fault": "error"}, {"index_fault": None}, "IndexUnreadable", "503"),
        "off": ({"publish": False}, {"publish": True}, "PublishingDisabled", "switched off"),
    }
    subs = {name: stack.subscribe(f"index-{name}", [PUBLISHED], **POLLING) for name in faults}
    for name, sub in subs.items():
        sub.ppa.control("archive", **faults[name][0])
        sub.ppa.release("hello", "1")
    for name, sub in subs.items():
        _, repair, reason, words = faults[name]
        assert words in held_up(sub, reason)
        assert sub.runs() == []
        sub.ppa.control("archive", **repair)
        sub.ppa.publish()
    for sub in subs.values():
        run_of(sub, "Shadowed")


def test_odd_builds_and_unknown_statuses_are_neither_success_nor_absence(stack):
    stages = [job_stage("built", "Built"), job_stage("gone", "Removed")]
    sub = stack.subscribe("odd", stages, **POLLING)
    origin = stack.simulator.archive(f"ppa:{stack.namespace}/odd-origin")
    origin.upload("none", "1", architectures=["s390x"])
    sub.ppa.control("archive", processors=["amd64"])
    origin.copy(sub.ppa.name, "none", "1", include_binaries=False)
    for package in ("cancelled", "build", "source"):
        sub.ppa.upload(package, "1")
    sub.ppa.build("cancelled", "1", status="CANCELLED")
    sub.ppa.build("build", "1", status="BUILDING", raw_state="Teleported")
    sub.ppa.control("source", package="source", version="1", series="noble", raw_status="Embargoed")
    held_up(sub, "NoBuilds", "Built", package="none")
    held_up(sub, "BuildFailed", "Built", package="cancelled")
    assert "Teleported" in held_up(sub, "UnknownStatus", "Built", package="build")
    assert "Embargoed" in held_up(sub, "UnknownStatus", package="source")
    swept(sub, 1)
    assert sub.runs() == []


def test_an_endless_dependency_wait_is_blocked_then_stalled_then_removed(stack):
    stages = [job_stage("blocked", "BuildBlocked"), job_stage("late", "Stalled", after="1s")]
    sub = stack.subscribe("blocked", [*stages, job_stage("gone", "Removed")], **POLLING)
    sub.ppa.upload("hello", "1")
    sub.ppa.build("hello", "1", status="MANUALDEPWAIT", dependencies="libmissing (>= 2)")
    assert "libmissing (>= 2)" in held_up(sub, "DependencyWait")
    run_of(sub, "Shadowed", stage="blocked")
    run_of(sub, "Shadowed", stage="late")
    sub.ppa.delete("hello", "1")
    run_of(sub, "Shadowed", stage="gone")
    eventually(lambda: only(sub.releases())["status"]["phase"] == "Removed")
