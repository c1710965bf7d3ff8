"""What ships is exactly what was tested and approved, whole or not at all. A notification stands in for a test."""

import json

import pytest

from cli.command import ppaflow
from harness.pipelines import ask_for, decide, named_run, publishing, requests, subscribe_as_owner
from harness.records import checked, environment, only, swept
from ppaflow_sandbox.subscription import job_stage
from ppaflow_sandbox.waiting import eventually

pytest_plugins = ["harness.chat"]

EVENTS = {"format": "CloudEvents"}
ACCEPTED = "SourceAccepted"
POLLING = {"webhook": None, "sweepInterval": "1s"}
LONG_AGO = "2026-01-01T00:00:00Z"


@pytest.fixture
def chat(stack, new_chat):
    return new_chat(stack)


def named(members):
    return " ".join(f"{each['package']}={each['version']}" for each in members)


def heard(chat, stage):
    return [named(each.body["data"]["members"]) for each in chat.messages if each.body["data"]["stage"] == stage]


def group(sub, stage, members, reason):
    """Waits for the stage's one run for these members to have that reason."""

    def check():
        runs = {named(run.get("status", {}).get("members", ())): run for run in sub.runs(stage=stage)}
        reasons = {key: run["status"]["reason"] for key, run in runs.items()}
        assert reasons.get(members) == reason, reasons
        return runs[members]

    return eventually(check, 30)


def command(sub, *arguments):
    result = ppaflow("-n", sub.kube.namespace, *arguments)
    assert result.code == 0, result
    return result


def from_the_past(stack, name, *packages):
    ppa = stack.simulator.archive(f"ppa:{stack.namespace}/{name}")
    sources = [
        {"archive": ppa.name, "package": p, "version": "0.1", "series": "noble", "date": LONG_AGO} for p in packages
    ]
    stack.simulator.control("upload", [each | {"architectures": ["amd64"]} for each in sources])
    stack.simulator.control("build", [each | {"architecture": "amd64", "status": "FULLYBUILT"} for each in sources])
    ppa.publish(date=LONG_AGO)
    return ppa


def test_a_rebuilt_set_goes_whole_or_not_at_all(stack, chat):
    stages = [chat.stage("test", ACCEPTED, EVENTS), chat.stage("ship", None, EVENTS, needs=["test"], per="Set")]
    sub = stack.subscribe("rebuilt", stages, match={"packages": ["aa", "bb"]}, **POLLING)
    for package in ("aa", "bb"):
        sub.ppa.upload(package, "1~noble1")
    group(sub, "ship", "aa=1~noble1 bb=1~noble1", "Sent")
    chat.answers = [400]
    sub.ppa.upload("bb", "1~noble2")
    failed = group(sub, "test", "bb=1~noble2", "NotifyRefused")
    sub.ppa.upload("aa", "1~noble2")
    group(sub, "ship", "aa=1~noble2 bb=1~noble2", "NeedFailed")
    command(sub, "rerun", failed["metadata"]["name"])
    group(sub, "ship", "aa=1~noble2 bb=1~noble2", "Sent")
    assert heard(chat, "ship") == ["aa=1~noble1 bb=1~noble1", "aa=1~noble2 bb=1~noble2"]


def test_rerun_does_not_go_back_to_members_that_a_rebuild_has_mended(stack, chat):
    sub = stack.subscribe("mended", [chat.stage("ship", ACCEPTED, per="Version")])
    chat.answers = [400]
    for version, reason in (("1~noble1", "NotifyRefused"), ("1~noble2", "Sent")):
        checked(sub, sub.ppa.upload("ee", version))
        group(sub, "ship", f"ee={version}", reason)
    assert "No such run of ee has failed" in ppaflow("-n", stack.namespace, "rerun", "ee").refusal(1)


def test_a_decision_is_for_the_members_and_the_action_that_were_shown(stack, chat, new_chat):
    ship = {"per": "Version", "approval": "Manual"}
    sub = stack.subscribe("decided", [chat.stage("ship", ACCEPTED, EVENTS, **ship)])
    checked(sub, sub.ppa.upload("cc", "1~noble1"))
    decide(sub, group(sub, "ship", "cc=1~noble1", "AwaitingApproval"), approved=False)
    group(sub, "ship", "cc=1~noble1", "Rejected")
    checked(sub, sub.ppa.upload("cc", "1~noble2"))
    second = group(sub, "ship", "cc=1~noble2", "AwaitingApproval")
    sub.ppa.upload("cc", "1~noble3")
    decide(sub, second)
    group(sub, "ship", "cc=1~noble2", "Replaced")
    group(sub, "ship", "cc=1~noble3", "AwaitingApproval")

    sub.edit(mode="Shadow")
    sub.wait_ready()
    assert "1~noble3" in command(sub, "approve", "cc=1", "--reason", "looks fine").out
    assert group(sub, "ship", "cc=1~noble3", "NotLive")["spec"]["approval"]["at"]
    production = new_chat(stack)
    sub.edit(mode="Live", stages=[production.stage("ship", ACCEPTED, EVENTS, **ship)])
    lapsed = group(sub, "ship", "cc=1~noble3", "AwaitingApproval")
    assert "has lapsed" in lapsed["status"]["message"]
    decide(sub, lapsed)
    group(sub, "ship", "cc=1~noble3", "Sent")
    assert (chat.messages, heard(production, "ship")) == ([], ["cc=1~noble3"])


def test_a_group_that_waits_shows_and_stalls_until_it_is_freed(stack, chat):
    stages = [chat.stage("ship", "Published", EVENTS, per="Version"), chat.stage("late", "Stalled", EVENTS, after="1s")]
    sub = stack.subscribe("waits", stages, match={"series": ["jammy", "noble"]})
    checked(sub, sub.ppa.release("dd", "1~noble1"))
    assert "dd in jammy" in eventually(lambda: only(sub.get()["status"]["waitingGroups"]))["message"]
    assert "dd in jammy" in command(sub, "status", sub.name).out
    assert stack.operator.metric("ppaflow_groups_waiting", subscription=sub.name) == 1
    group(sub, "late", "dd=1~noble1", "Sent")
    sub.edit(match={"series": ["noble"]})
    group(sub, "ship", "dd=1~noble1", "Sent")
    eventually(lambda: not sub.get()["status"].get("waitingGroups"))


def test_a_snapshot_that_awaits_approval_outlasts_nightlies_and_a_restart(new_stack, new_chat):
    stack = new_stack()
    chat = new_chat(stack)
    from_the_past(stack, "nightly", "old")
    candidate, stable = (stack.simulator.archive(f"ppa:{stack.namespace}/{name}") for name in ("candidate", "stable"))
    snapshot = {"per": "Snapshot"}
    stages = [
        chat.stage("test", "Published", EVENTS),
        {"name": "to-candidate", "needs": ["test"], "promote": {"archive": candidate.name}, **snapshot},
        {"name": "to-stable", "needs": ["to-candidate"], "promote": {"archive": stable.name}, **snapshot},
        job_stage("announce", needs=["to-stable"], **snapshot),
    ]
    stages[2]["approval"] = "Manual"
    sub = subscribe_as_owner(stack, "nightly", stages)
    checked(sub, sub.ppa.release("app", "1"))
    publishing(sub, [candidate], stage="to-candidate")
    first = group(sub, "to-stable", "app=1 old=0.1", "AwaitingApproval")

    stack.operator.stop()
    chat.answers = [400]
    sub.deliver(sub.ppa.release("app", "2"))
    stack.operator.start()
    group(sub, "to-candidate", "app=2 old=0.1", "NeedFailed")
    assert first["metadata"]["name"] in command(sub, "status", "--limit=1").out
    assert "old" in command(sub, "approve", "app").out
    copies = publishing(sub, [stable], stage="to-stable", members=first["spec"]["members"])["status"]["copies"]
    assert (named(copies), heard(chat, "test")) == ("app=1 old=0.1", ["app=1", "app=2"])
    assert requests(stable, "copyPackage") == 2
    told = environment(eventually(lambda: only(sub.jobs())))
    assert (told["PPAFLOW_VERSION"], named(json.loads(told["PPAFLOW_CONTEXT"])["members"])) == ("", "app=1 old=0.1")


@pytest.mark.parametrize("how", [{}, POLLING], ids=["webhooks", "polling"])
def test_deleting_the_only_new_member_makes_no_snapshot_of_the_past(stack, chat, how):
    name = f"withdrawn-{len(how)}"
    from_the_past(stack, name, "old")
    stages = [chat.stage("test", ACCEPTED, EVENTS), chat.stage("ship", None, EVENTS, needs=["test"], per="Snapshot")]
    sub = stack.subscribe(name, stages, **{"sweepInterval": "1s"} | how)
    chat.answers = [400]
    events = sub.ppa.upload("app", "1")
    sub.deliver(() if how else events)
    group(sub, "ship", "app=1 old=0.1", "NeedFailed")
    sub.ppa.delete("app", "1")
    group(sub, "ship", "app=1 old=0.1", "Replaced")
    swept(sub)
    assert len(sub.runs(stage="ship")) == 1
    named_run(sub, ask_for(sub, stage="ship"), "Succeeded")
    assert heard(chat, "ship") == ["old=0.1"]


def test_a_large_snapshot_costs_launchpad_few_requests(stack, chat):
    ppa = from_the_past(stack, "large", *(f"lib{number}" for number in range(200)))
    stages = [chat.stage("test", "Published"), chat.stage("ship", None, EVENTS, needs=["test"], per="Snapshot")]
    sub = stack.subscribe("large", stages)
    costs = []
    for count in (1, 2):
        before = ppa.stats()["api_requests"]
        checked(sub, ppa.release("app", str(count)))
        assert len(chat.received(2 * count)[-1].body["data"]["members"]) == 201
        costs.append(ppa.stats()["api_requests"] - before)
    assert max(costs) < 20, costs
