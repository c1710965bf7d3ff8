"""The commands that need a cluster, against the real operator."""

import re

import pytest

from cli.command import OWNER, on_terminal, ppaflow
from ppaflow_sandbox.subscription import job_stage

CREDENTIALS = {"name": "launchpad", "key": "credentials"}


@pytest.fixture(scope="module")
def nightly(stack, eventually):
    """`old` is from before the subscription. Of `hello`, one stage is shadowed and one awaits approval."""
    stack.create_secret("launchpad", credentials=OWNER)
    ppa = stack.simulator.archive(f"ppa:{stack.namespace}/nightly")
    ppa.upload("old", "1.0", date="2026-01-01T00:00:00+00:00")
    ppa.build("old", "1.0", date="2026-01-01T01:00:00+00:00")
    stages = [
        job_stage("smoke", "Built", mode="Shadow"),
        job_stage("ship", "Built", approval="Manual"),
        job_stage("page", "BuildFailed"),
        job_stage("legacy", "Built", match={"series": ["jammy"]}),
    ]
    nightly = stack.subscribe("nightly", stages, credentialsSecretRef=CREDENTIALS)
    nightly.delivered = nightly.deliver(ppa.upload("hello", "1.0") + ppa.build("hello", "1.0"))
    eventually(lambda: reasons(nightly, "hello") == ["AwaitingApproval", "ShadowMode"])
    eventually(lambda: all(each["status"]["phase"] != "Received" for each in nightly.events()))
    return nightly


def reasons(subscription, package, **spec):
    return sorted(run["status"]["reason"] for run in subscription.runs(package=package, **spec))


def inside(subscription, *arguments, **options):
    return ppaflow("-n", subscription.kube.namespace, *arguments, **options)


def findings(subscription, *arguments):
    (explanation,) = inside(subscription, "explain", *arguments, "-o", "json").json["explanations"]
    return explanation["findings"]


def test_status_is_a_matrix_that_fits_a_terminal(nightly):
    result = on_terminal("status", "-n", nightly.kube.namespace)
    text = re.sub(r"\x1b\[[0-9;]*m", "", result.out)
    assert result.code == 0 and text != result.out
    assert re.search(
        r"RELEASE +smoke +ship +page +legacy\n +hello +1.0 +noble +Publishing +Shadowed +Approve\? +- +-", text
    )
    assert f"ppaflow approve {nightly.runs(stage='ship', package='hello')[0]['metadata']['name']}" in text


def test_explain_gives_a_delivery_its_timeline_and_every_stage_its_reason(nightly):
    (explanation,) = inside(nightly, "explain", nightly.delivered[0], "-o", "json").json["explanations"]
    delivery, release = explanation["findings"]
    assert delivery["reason"] == "Processed"
    assert {each["stage"]: each["reason"] for each in release["decisions"]} == {
        "smoke": "ShadowMode",
        "ship": "AwaitingApproval",
        "page": "TriggerNotReached",
        "legacy": "FilteredOut",
    }
    assert {each["source"] for each in explanation["timeline"]} == {"Launchpad", "delivery", "stage"}


def test_explain_says_why_there_is_nothing(nightly):
    assert findings(nightly, "old")[0]["decisions"][0]["reason"] == "BeforeHorizon"
    assert "Waiting for jammy, found in noble" in inside(nightly, "explain", "hello=1.0", "--series=22.04").out
    (absence,) = findings(nightly, "helo")
    assert absence["reason"] == "NeverUploaded" and "Did you mean hello?" in absence["message"]


def test_explain_does_without_launchpad(nightly):
    nightly.ppa.faults(error_rate=1)
    try:
        result = inside(nightly, "explain", "hello")
    finally:
        nightly.ppa.faults(error_rate=0)
    assert "records alone" in result.out and re.search("smoke +Shadowed", result.out)


def test_reject_rerun_and_approve(nightly, eventually):
    nightly.deliver(nightly.ppa.upload("gated", "1.0") + nightly.ppa.build("gated", "1.0"))
    eventually(lambda: reasons(nightly, "gated", stage="ship") == ["AwaitingApproval"])
    first = nightly.runs(stage="ship", package="gated")[0]["metadata"]["name"]
    assert "still Waiting" in inside(nightly, "rerun", first).refusal(1)
    assert inside(nightly, "approve", first, "--reject").code == 0
    eventually(lambda: reasons(nightly, "gated", stage="ship") == ["Rejected"])
    assert not nightly.jobs("ship")

    (again,) = inside(nightly, "rerun", "gated=1.0", "--stage=ship", "-o", "json").json["runs"]
    eventually(lambda: reasons(nightly, "gated", stage="ship") == ["AwaitingApproval", "Rejected"])
    (approved,) = inside(nightly, "approve", "gated", "-o", "json").json["runs"]
    user = nightly.kube.kubectl("auth", "whoami", "-o", "jsonpath={.status.userInfo.username}").strip()
    assert (approved["name"], approved["requestedBy"], approved["approval"]["by"]) == (again["name"], user, user)
    assert len(eventually(lambda: nightly.jobs("ship"))) == 1


def test_backfill_asks_first_and_repeats_nothing(stack, eventually):
    ppa = stack.simulator.archive(f"ppa:{stack.namespace}/past")
    for version, day in (("1.0", 1), ("2.0", 2)):
        ppa.upload("tool", version, date=f"2026-01-0{day}T00:00:00+00:00")
        ppa.build("tool", version, date=f"2026-01-0{day}T01:00:00+00:00")
    past = stack.subscribe("past", [job_stage("smoke", "Built", per="Version")], webhook=None)
    unanswered = inside(past, "backfill", "past", "--since=2026-01-01")
    assert unanswered.code == 1 and re.findall(r"tool (\S+)", unanswered.out) == ["1.0", "2.0"] and not past.runs()

    assert inside(past, "backfill", "past", "--latest", stdin="y\n").code == 0
    eventually(past.jobs)
    assert [run["spec"]["version"] for run in past.runs()] == ["2.0"]
    assert "Nothing to start" in inside(past, "backfill", "past", "--latest", "--yes").out


def test_audit_finds_what_was_missed_and_what_was_unfounded(stack, eventually):
    shadow = stack.subscribe("shadow", [job_stage("smoke", "Built")], mode="Shadow")
    shadow.deliver(shadow.ppa.upload("seen", "1.0") + shadow.ppa.build("seen", "1.0"))
    eventually(lambda: reasons(shadow, "seen") == ["ShadowMode"])
    agreed = inside(shadow, "audit", "shadow")
    assert agreed.code == 0 and "1 run (1 Shadowed)" in agreed.out

    shadow.ppa.release("unseen", "1.0")
    run = shadow.runs()[0]
    member = {"package": "seen", "version": "9.9", "series": "noble"}
    forged = {"metadata": {"name": "forged", "labels": run["metadata"]["labels"]}, "spec": run["spec"] | member}
    stack.kube.create(
        {"kind": "StageRun", "apiVersion": run["apiVersion"], **forged, "status": run["status"] | {"members": [member]}}
    )
    result = inside(shadow, "audit", "shadow", "-o", "json")
    found = [(each["kind"], each["subject"]) for each in result.json["subscriptions"][0]["differences"]]
    assert result.code == 1
    assert found == [
        ("Missing", "unseen 1.0 noble"),
        ("Unfounded", "seen 9.9 noble"),
        ("Unrecorded", "unseen 1.0 noble"),
    ]


def test_doctor_walks_to_the_ping_and_says_what_to_fix(stack, nightly):
    nightly.register_webhook()
    wrong = stack.subscribe("wrong", [job_stage("smoke", "Built")], credentialsSecretRef=CREDENTIALS)
    wrong.ppa.control("webhook", url=wrong.url, secret="another")
    alert = {"name": "alert", "when": "Built", "notify": {"urlSecretRef": {"name": "chat", "key": "url"}}}
    stack.subscribe("unhooked", [alert], wait=False, credentialsSecretRef=CREDENTIALS)
    result = inside(nightly, "doctor", "-o", "json", PPAFLOW_NAMESPACE=stack.namespace)
    checks = {((each["subscription"] or "").partition("/")[2], each["name"]): each for each in result.json["checks"]}
    assert result.code == 1 and nightly.secret not in result.out
    assert {checks["", name]["result"] for name in ("CRDs", "Operator")} == {"ok"}
    assert {checks["nightly", name]["result"] for name in ("Ready", "Secrets", "Route", "Launchpad", "Ping")} == {"ok"}
    assert "secret differs" in checks["wrong", "Ping"]["message"]
    assert "no Secret chat" in checks["unhooked", "Secrets"]["message"]
    assert "None has a URL that ends in" in checks["unhooked", "Webhook"]["message"]


def test_status_takes_the_newest_releases_superseded_ones_included(stack, eventually):
    busy = stack.subscribe("busy", [], webhook=None, sweepInterval="1s")
    for package, version in (("a", "1"), ("b", "1"), ("c", "1"), ("d", "1"), ("d", "2")):
        busy.ppa.upload(package, version)
    eventually(lambda: len(busy.releases()) == 5)
    busy.ppa.publish()
    eventually(lambda: busy.releases(package="d", version="1")[0]["status"]["phase"] == "Removed")
    (shown,) = inside(busy, "status", "busy", "--limit=3", "-o", "json").json["subscriptions"]
    assert [each["package"] + each["version"] for each in shown["releases"]] == ["d2", "d1", "c1"]
    assert shown["hasOlderReleases"]


def test_a_package_named_like_a_delivery_and_a_series_given_by_number(stack, eventually):
    games = stack.subscribe("games", [job_stage("ship", "SourceAccepted", approval="Manual")])
    games.deliver(games.ppa.upload("2048", "1.0"))
    eventually(lambda: reasons(games, "2048") == ["AwaitingApproval"])
    assert findings(games, "2048")[0]["subject"] == "2048 1.0 in noble"
    assert "not stored" in inside(games, "explain", "4096").refusal(3)
    assert "its runs are in noble, not jammy" in inside(games, "approve", "2048", "--series=22.04").refusal()
    assert inside(games, "approve", "2048", "--series=24.04").out.startswith("Approved ship of 2048")


def test_a_command_that_writes_takes_one_namespace():
    assert "No such option: -A" in ppaflow("approve", "hello", "-A").refusal()


def test_a_wrong_place_is_one_line(nightly):
    assert "Did you mean nightly?" in inside(nightly, "status", "nigthly").refusal()
    assert "kubeconfig" in ppaflow("status", "--context=none").refusal()


def test_audit_names_the_right_that_it_lacks(nightly, cluster):
    kube = nightly.kube
    kube.kubectl("create", "serviceaccount", "reader")
    kube.kubectl("create", "role", "reader", "--verb=get,list", "--resource=ppasubscriptions,packagereleases,stageruns")
    kube.kubectl("create", "rolebinding", "reader", "--role=reader", f"--serviceaccount={kube.namespace}:reader")
    reader = cluster.as_service_account(kube.namespace, "reader")
    refusal = inside(nightly, "audit", KUBECONFIG=str(reader.kubeconfig)).refusal()
    assert "may not read the ConfigMap ppaflow-" in refusal and "ppaflow-edit" in refusal


def test_the_commands_explain_a_held_promotion(stack, eventually):
    stack.create_secret("promoter", credentials=OWNER)
    staging, stable = (stack.simulator.archive(f"ppa:{stack.namespace}/{name}") for name in ("staging", "stable"))
    promote = {"archive": stable.name, "from": staging.name, "assume": ["cuda-*"]}
    stages = [{"name": "release", "when": "Published", "approval": "Manual", "promote": promote}]
    held = stack.subscribe(
        "held", stages, webhook=None, credentialsSecretRef=CREDENTIALS | {"name": "promoter"}, sweepInterval="1s"
    )
    held.ppa.release("plugin", "2.0", binaries=[{"name": "plugin", "control": {"Depends": "cuda-12, host-abi-2"}}])
    held.ppa.copy(staging.name, "plugin", "2.0")
    staging.publish()
    eventually(lambda: reasons(held, "plugin") == ["AwaitingApproval"])
    approved = inside(held, "approve", "plugin").out
    assert f"copies from {staging.name} to {stable.name} (assuming that users get cuda-* elsewhere)" in approved
    eventually(lambda: reasons(held, "plugin") == ["Uninstallable"])

    for command in (("status", "held"), ("explain", "plugin"), ("doctor", "held", "--no-ping")):
        assert "plugin 2.0 needs host-abi-2" in inside(held, *command).out
    staging.control("archive", publish=False)
    assert f"switched off in {staging.name}" in inside(held, "doctor", "held").out
