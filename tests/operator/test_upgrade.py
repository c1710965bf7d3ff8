"""The operator of 0.1.0 is stopped in mid-pipeline, and today's takes over what it stored. Its examples still work."""

import shlex
from hashlib import sha256
from types import SimpleNamespace

import pytest

from chart.programs import render
from cli.command import OWNER, finished, ppaflow, started
from harness import released
from harness.fixtures import running_stack
from harness.listener import Listener
from harness.pipelines import CREDENTIALS, decide, publishing, requests, subscribe_as_owner
from harness.records import checked, only, phases, run_of, started_jobs, swept
from harness.released import ROOT
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.jobs import ended
from ppaflow_sandbox.subscription import job_stage
from ppaflow_sandbox.waiting import eventually

ACCEPTED = "SourceAccepted"
GATED = {"needs": ["test"], "approval": "Manual"}
SET = {"packages": ["aa", "bb"]}


def tell(name, when=None, **more):
    action = {"urlSecretRef": {"name": "chat", "key": "url"}, "format": "CloudEvents"}
    return {"name": name, **({"when": when} if when else {}), "notify": action, **more}


def both(sub, base):
    return sub.ppa.upload("aa", f"{base}~ubuntu22.04.1", "jammy") + sub.ppa.upload("aa", f"{base}~ubuntu24.04.1")


def fail(sub, version):
    checked(sub, sub.ppa.upload("aa", version), sub.ppa.build("aa", version, status="FAILEDTOBUILD"))


def leave_in_mid_pipeline(stack):
    """One subscription for each state, by name."""
    stable = stack.simulator.archive(f"ppa:{stack.namespace}/stable")
    named = {"match": {"series": ["jammy", "noble"]}}
    gated = [tell("test", ACCEPTED, per="Version"), tell("ship", per="Version", **GATED)]
    specs = {
        "alert": ([tell("page", "BuildFailed", per="Version")], {}),
        "version": ([*gated, tell("announce", needs=["ship"], per="Version")], {}),
        "set": ([tell("test", ACCEPTED), tell("ship", per="Set", **GATED)], {"match": SET}),
        "suspended": (gated, {}),
        "late-done": (gated, {}),
        "late-waiting": (gated, {}),
        "rejected": (gated, {}),
        "split": ([tell("ship", ACCEPTED, per="Version")], named),
        "split-waiting": (gated, named),
        "gap": ([tell("note", ACCEPTED)], {}),
        "unseen": ([tell("note", ACCEPTED)], {}),
        "job": ([job_stage("test", ACCEPTED, per="Version"), tell("ship", needs=["test"], per="Version")], {}),
        "copy": ([{"name": "ship", "when": "Published", "per": "Version", "promote": {"archive": stable.name}}], {}),
    }
    subs = {name: subscribe_as_owner(stack, name, stages, wait=False, **spec) for name, (stages, spec) in specs.items()}
    for sub in subs.values():
        sub.wait_ready()
        sub.wait_routed()

    fail(subs["alert"], "0.9-1~noble~ppa1")
    subs["copy"].deliver(subs["copy"].ppa.release("aa", "1.0~ubuntu24.04.1"))
    checked(subs["set"], subs["set"].ppa.upload("aa", "1.0"), subs["set"].ppa.upload("bb", "1.0"))
    for name in ("version", "suspended", "late-done", "late-waiting", "rejected", "job"):
        # Both are there before it looks, or the second would be a late member.
        checked(subs[name], both(subs[name], "1.0"))
    for name in ("split", "split-waiting"):
        for number, series in (("24.04", "noble"), ("22.04", "jammy")):
            checked(subs[name], subs[name].ppa.upload("aa", f"1.0~gpu{number}.1", series))
    unseen = subs["unseen"]
    checked(unseen, unseen.ppa.release("aa", "1.0"), unseen.ppa.release("aa", "2.0"))

    def awaiting(name, **spec):
        return run_of(subs[name], "Waiting", "AwaitingApproval", stage="ship", **spec)

    for name in ("version", "set", "suspended"):
        awaiting(name)
    subs["suspended"].edit(suspend=True)
    subs["suspended"].wait_ready()
    decide(subs["suspended"], awaiting("suspended"))
    for name in ("late-done", "late-waiting", "rejected"):
        decide(subs[name], awaiting(name), approved=name != "rejected")
        run_of(subs[name], "Skipped" if name == "rejected" else "Succeeded", stage="ship")
        checked(subs[name], subs[name].ppa.upload("aa", "1.0~ubuntu24.04.2"))
    decide(subs["late-done"], awaiting("late-done", series="noble"))
    run_of(subs["late-done"], "Succeeded", stage="ship", series="noble")
    awaiting("late-waiting", series="noble")
    run_of(subs["rejected"], "Succeeded", stage="test", series="noble")
    for number in ("22.04", "24.04"):
        run_of(subs["split"], "Succeeded", version=f"1.0~gpu{number}.1")
    awaiting("split-waiting", version="1.0~gpu22.04.1")
    run_of(subs["suspended"], "Waiting", "Suspended", stage="ship")
    run_of(subs["alert"], "Succeeded")
    fail(subs["alert"], "0.9-1~noble~ppa2")
    run_of(unseen, "Succeeded")
    eventually(lambda: started_jobs(subs["job"]) and requests(stable, "copyPackage"))
    return subs, stable


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return released.unpack(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def upgraded(simulator, request, old):
    with ControlPlane(crds=False, controllers=False) as plane, Listener() as chat:

        def apply_crds(tree):
            plane.kube.kubectl("apply", "--server-side", "-f", tree / "deploy/crds")
            plane.kube.kubectl("wait", "--for=condition=Established", "crds", "--all")

        apply_crds(old)
        with running_stack(plane, request, simulator, start=False) as stack:
            stack.create_secret("chat", url=chat.url)
            for service in (stack.operator, stack.receiver):
                service.env["PYTHONPATH"] = ":".join(str(old / each) for each in ("lib", "operator", "receiver", "cli"))
            subs, stable = leave_in_mid_pipeline(stack.start())
            stack.operator.stop()
            assert not any("members" in run["spec"] for sub in subs.values() for run in sub.runs()), "it was today's"
            before = len(chat.messages)
            subs["gap"].deliver(subs["gap"].ppa.upload("announced", "1.0"))
            subs["gap"].ppa.upload("unannounced", "2.0")
            stack.receiver.stop()

            apply_crds(ROOT)
            for service in (stack.operator, stack.receiver):
                del service.env["PYTHONPATH"]
            stack.start()

            def heard(name):
                """The stage and the members' versions of each message since the upgrade."""
                subs[name].edit(sweepInterval="1s")
                swept(subs[name])
                subs[name].edit(sweepInterval="3650d")
                data = (message.body["data"] for message in chat.messages[before:])
                ours = (each for each in data if each["subscription"] == name)
                return [(each["stage"], *(member["version"] for member in each["members"])) for each in ours]

            def command(*arguments):
                return ppaflow("-n", stack.namespace, "--kubeconfig", plane.kubeconfig, *arguments)

            yield SimpleNamespace(
                subs=subs, stable=stable, heard=heard, command=command, kube=stack.kube, stack=stack, plane=plane
            )


FIRST = ("1.0~ubuntu22.04.1", "1.0~ubuntu24.04.1")


def test_a_waiting_approval_of_a_version_can_be_given(upgraded):
    sub = upgraded.subs["version"]
    assert upgraded.command("approve", "aa=1.0", "--subscription", sub.name).code == 0
    run_of(sub, "Succeeded", stage="announce")
    assert upgraded.heard("version") == [("ship", *FIRST), ("announce", *FIRST)]


def test_a_waiting_approval_of_a_set_can_be_given(upgraded):
    sub = upgraded.subs["set"]
    decide(sub, run_of(sub, "Waiting", "AwaitingApproval", stage="ship"))
    run_of(sub, "Succeeded", stage="ship")
    assert upgraded.heard("set") == [("ship", "1.0", "1.0")]


def test_an_approval_that_was_given_under_suspend_holds(upgraded):
    sub = upgraded.subs["suspended"]
    sub.edit(suspend=False)
    run_of(sub, "Succeeded", stage="ship")
    assert upgraded.heard("suspended") == [("ship", *FIRST)]


def test_a_late_members_own_run_goes_on(upgraded):
    sub = upgraded.subs["late-waiting"]
    decide(sub, run_of(sub, "Waiting", "AwaitingApproval", stage="ship", series="noble"))
    run_of(sub, "Succeeded", stage="ship", series="noble")
    assert upgraded.heard("late-waiting") == [("ship", "1.0~ubuntu24.04.2")]


def test_the_waiting_halves_of_a_split_release_become_one_approval_and_are_not_tested_again(upgraded):
    sub = upgraded.subs["split-waiting"]
    decide(sub, run_of(sub, "Waiting", "AwaitingApproval", stage="ship", version="1.0"))
    run_of(sub, "Succeeded", stage="ship", version="1.0")
    assert upgraded.heard("split-waiting") == [("ship", "1.0~gpu22.04.1", "1.0~gpu24.04.1")]


def test_what_was_uploaded_while_no_operator_ran_gets_its_stage(upgraded):
    sub = upgraded.subs["gap"]
    for package in ("announced", "unannounced"):
        run_of(sub, "Succeeded", package=package)
    assert sorted(upgraded.heard("gap")) == [("note", "1.0"), ("note", "2.0")]
    eventually(lambda: phases(sub.events()) == ["Processed"])


def test_a_running_job_is_followed_to_its_end(upgraded):
    sub = upgraded.subs["job"]
    job = only(sub.jobs())["metadata"]
    upgraded.kube.patch("jobs", job["name"], ended(), subresource="status")
    run_of(sub, "Succeeded", stage="ship")
    assert (upgraded.heard("job"), only(sub.jobs())["metadata"]["uid"]) == ([("ship", *FIRST)], job["uid"])


def test_a_promotion_in_mid_copy_ends_without_another_request(upgraded):
    publishing(upgraded.subs["copy"], [upgraded.stable])
    assert requests(upgraded.stable, "copyPackage") == 1


@pytest.mark.parametrize("name", ["late-done", "rejected", "split", "unseen", "alert"])
def test_what_was_decided_stays_so_when_an_edit_or_an_upload_touches_the_package(upgraded, name):
    sub = upgraded.subs[name]
    sub.edit(retention="40d", match={"packages": ["a*"]})
    sub.wait_ready()
    checked(sub, both(sub, "3.0"))
    new = upgraded.heard(name)
    assert all(version.startswith("3.0") for _, *versions in new for version in versions), new
    waiting = [run["spec"]["version"] for run in sub.runs() if run["status"]["phase"] == "Waiting"]
    assert set(waiting) <= {"3.0"}


def test_what_got_no_run_says_so_and_can_be_asked_for(upgraded):
    sub = upgraded.subs["rejected"]
    skipped = only([run for run in sub.runs(stage="ship") if run["status"]["reason"] == "BeforeUpgrade"])
    asked = upgraded.command("rerun", skipped["metadata"]["name"])
    assert asked.code == 0, asked
    decide(sub, run_of(sub, "Waiting", "AwaitingApproval", requestedBy="admin"))
    run_of(sub, "Succeeded", requestedBy="admin")
    assert upgraded.heard("rejected")[-1] == ("ship", FIRST[0], "1.0~ubuntu24.04.2")


DSC = "Source: hello\n"
EXAMPLES = {
    "nightly": {"smoke", "to-stable", "page"},
    "subscription": {"smoke", "to-stable", "page"},
    "install": {"smoke"},
    "alert-on-failure": {"broken", "fixed"},
    "daily-set": {"promote"},
    "rebuild-image": {"image"},
    "release-to-stable": {"spread", "smoke", "ask", "to-stable", "announce"},
    "update-catalogue": {"record"},
}
"""The stages that succeed in each subscription of 0.1.0's docs, after the uploads of `examples`."""


@pytest.fixture(scope="module")
def examples(upgraded, old):
    """They are live, sweep often and have names of their own. The upgrade steps ask for no edit of them.

    No Pod runs: Jobs are ended here. The simulator is the mirror of Ubuntu, and the chat's address is allowed.
    """
    stack, specs, subs = upgraded.stack, released.subscriptions(old), {}
    assert specs.keys() == EXAMPLES.keys()
    stack.create_secret("launchpad", credentials=CREDENTIALS)
    stack.create_secret("catalogue", url="unused", token="unused")
    stack.create_secret("registry", **{".dockerconfigjson": "{}"})
    for name in ("nightly", "alerts", "catalogue"):
        stack.create_secret(f"{name}-webhook", secret=name * 8)
    for name, spec in specs.items():
        spec |= {"mode": spec.get("mode", "Live").replace("Shadow", "Live"), "sweepInterval": "2s"}
        subs[name] = stack.subscribe(name, spec.pop("stages"), wait=False, **{"webhook": None} | spec)
    for sub in subs.values():
        sub.wait_ready()

    carry_on(stack)
    nightly = subs["nightly"].ppa
    nightly.upload("acme-broken", "1.0")
    nightly.build("acme-broken", "1.0", status="FAILEDTOBUILD")
    nightly.release("hello", "1.2-1", files={"hello_1.2-1.dsc": {"content": DSC}})
    for series, number in (("jammy", "22.04"), ("noble", "24.04")):
        nightly.release("acme-tool", f"1.0~ubuntu{number}.1", series)
    subs["install"].ppa.release("world", "1.0")
    subs["rebuild-image"].ppa.release("python3.13", "3.13.1-1+noble1")
    subs["release-to-stable"].ppa.release("editor", "3.0-1", "jammy")
    for package in specs["daily-set"]["match"]["packages"]:
        subs["daily-set"].ppa.release(package, "5.0~git1+noble1")
    return subs


def carry_on(stack):
    """Makes the destinations, runs their publishers, and ends the Jobs."""
    for name in ("nightly", "staging", "stable", "tested"):
        stack.simulator.archive(f"ppa:acme/{name}").publish()
    for job in stack.kube.list("jobs", labels=f"ppaflow.dev/subscription in ({','.join(EXAMPLES)})"):
        if not job["spec"]["suspend"] and not job["status"].get("conditions"):
            stack.kube.patch("jobs", job["metadata"]["name"], ended(), subresource="status")


def test_the_subscriptions_of_its_docs_still_run(upgraded, examples):
    def succeeded(name):
        return {run["spec"]["stage"] for run in examples[name].runs() if run["status"]["phase"] == "Succeeded"}

    def have_all_run():
        carry_on(upgraded.stack)
        for name in ("nightly", "subscription", "release-to-stable"):
            for run in examples[name].runs(stage="to-stable"):
                is_asked = "ask" not in EXAMPLES[name] or "ask" in succeeded(name)
                if run["status"]["reason"] == "AwaitingApproval" and run["spec"]["package"] != "hello" and is_asked:
                    decide(examples[name], run)
        assert {name: succeeded(name) for name in EXAMPLES} == EXAMPLES
        return True

    for name in ("nightly", "subscription", "alert-on-failure"):
        run_of(examples[name], "Succeeded", trigger="BuildFailed")
    examples["nightly"].ppa.build("acme-broken", "1.0")
    eventually(have_all_run, 120)


def test_the_commands_of_its_docs_still_succeed(upgraded, examples, old, tmp_path):
    stack, nightly = upgraded.stack, examples["nightly"]
    changes = tmp_path / "hello_1.2-1_source.changes"
    sums = f"Checksums-Sha256:\n {sha256(DSC.encode()).hexdigest()} {len(DSC)} hello_1.2-1.dsc\n"
    changes.write_text(f"Source: hello\nVersion: 1.2-1\nDistribution: noble\n{sums}")
    eventually(lambda: carry_on(stack) or "Succeeded" in phases(nightly.runs(package="hello")))
    run_of(nightly, reason="AwaitingApproval", package="hello", stage="to-stable")
    ended_run = run_of(nightly, "Succeeded", stage="page")["metadata"]["name"]
    blanks = {
        "release": stack.namespace,
        "RUN": ended_run,
        "../*_source.changes": changes,
        "./*_source.changes": changes,
    }
    # `login` needs a person, and `doctor` an installed chart.
    lines = [line for line in released.commands(old) if not line.startswith(("login", "doctor"))]
    assert len(lines) == 13
    # hello has to be in stable before it can spread there.
    for line in sorted(lines, key=lambda line: "--to-series" in line):
        arguments = [blanks.get(word, word) for word in shlex.split(line)]
        if arguments[0] not in ("wait", "promote", "init"):
            arguments += ["-n", stack.namespace, "--kubeconfig", upgraded.plane.kubeconfig]
        with started(*arguments, PPAFLOW_CREDENTIALS=OWNER) as process:
            eventually(lambda: carry_on(stack) or process.poll() is not None, 120)
            assert (result := finished(process)).code == 0, (line, result)


def test_the_chart_takes_the_values_of_its_docs(old):
    values = released.chart_values(old)
    assert len(values) == 6 and all(render(**each) for each in values)
