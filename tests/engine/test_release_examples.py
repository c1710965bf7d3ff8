"""The examples that release, on a clock that can pass a soak, and the messages that they send. No Pod runs here."""

import base64
import json
from datetime import timedelta

import pytest

from engine.rig import NAMESPACE
from harness.examples import load
from harness.listener import Listener
from harness.pipelines import CREDENTIALS
from harness.records import environment, only
from launchpad.world import NIGHTLY, STABLE
from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.kube import JOBS, SECRETS

CANDIDATE = "ppa:acme/candidate"
SERIES = ("jammy", "noble", "resolute")
PAGE = "<https://launchpad.net/~acme/+archive/ubuntu/stable/+packages|Open the PPA>"
CHAT = {"urlSecretRef": {"name": "chat", "key": "url"}}
ASK = {"name": "ask", "when": "ApprovalPending", "notify": CHAT}
SHIP = {"name": "ship", "when": "Published", "promote": {"archive": STABLE}}


@pytest.fixture(autouse=True)
def chat(monkeypatch):
    monkeypatch.setenv("PPAFLOW_NOTIFY_ALLOW", "127.0.0.1/32")
    with Listener() as chat:
        yield chat


async def subscribe(rig, chat, stages, **spec):
    await rig.post("faults", {"copy_delay_ms": 0})
    for archive in (CANDIDATE, STABLE):
        await rig.control("archive", archive=archive)
    for name, key, value in (("launchpad", "credentials", CREDENTIALS), ("chat", "url", chat.url)):
        secret = {"metadata": {"name": name}, "data": {key: base64.b64encode(value.encode()).decode()}}
        await rig.kube.create(SECRETS, NAMESPACE, secret)
    credentials = {"name": "launchpad", "key": "credentials"}
    spec |= {"archive": NIGHTLY, "mode": "Live", "webhook": None, "credentialsSecretRef": credentials}
    await rig.subscribe(*stages, **spec)


async def release(rig, versions, archive=NIGHTLY, series=SERIES):
    keys = [ReleaseKey(package, f"{base}+{each}1", each) for package, base in versions.items() for each in series]
    events = await rig.each("upload", keys, archive=archive, architectures=["amd64"])
    await rig.each("build", keys, archive=archive, architecture="amd64", status="FULLYBUILT")
    await rig.publish(archive)
    if archive == NIGHTLY:
        await rig.deliver(events)
        await rig.work(30)


async def land(rig, archive=STABLE, times=1):
    for _ in range(times):
        await rig.publish(archive)
        await rig.work(90)


async def pass_jobs(rig, rounds=1):
    for _ in range(rounds):
        await rig.end_jobs()
        await rig.work(10)


def run(rig, stage):
    return only([each for each in rig.all(StageRun.resource) if each["spec"]["stage"] == stage])


async def decide(rig, stage, **decision):
    await rig.kube.patch(StageRun.resource, NAMESPACE, run(rig, stage)["metadata"]["name"], {"spec": decision})
    await rig.work(10)


async def test_nightly_reaches_stable_with_one_request_and_one_announcement(rig, chat):
    spec = load("nightly-to-stable")
    await release(rig, {"acme-cli": "0.9-1"}, STABLE)
    await subscribe(rig, chat, [*spec.pop("stages"), ASK], **spec)
    await release(rig, {"acme-cli": "1.0-1", "acme-gui": "1.0-1"})
    await pass_jobs(rig, 2)
    await land(rig, CANDIDATE)
    assert (run(rig, "to-stable")["status"]["reason"], chat.messages) == ("Soaking", [])

    rig.now += timedelta(days=2)
    await rig.work(60)
    assert only(chat.texts(1)).splitlines() == [
        "`1.0-1` awaits approval to go to `ppa:acme/stable`",
        "Stages that succeeded: `to-candidate, install`",
        "• `acme-cli`: `0.9-1` → `1.0-1` in `jammy, noble, resolute`",
        "• `acme-gui`: `1.0-1` (new) in `jammy, noble, resolute`",
        PAGE,
        f"To approve: `ppaflow approve {run(rig, 'to-stable')['metadata']['name']} -n release`",
    ]
    await decide(rig, "to-stable", approval={"by": "ada", "approved": True})
    await land(rig)
    assert chat.texts(2)[1].splitlines() == [
        "`1.0-1` is now in `ppa:acme/stable`, approved by `ada`",
        "• `acme-cli`: `1.0-1` in `jammy, noble, resolute`",
        "• `acme-gui`: `1.0-1` (new) in `jammy, noble, resolute`",
        PAGE,
    ]


async def test_one_upload_reaches_stable_in_every_supported_series_after_one_approval(rig, chat):
    spec = load("release-to-stable")
    await subscribe(rig, chat, spec.pop("stages"), **spec)
    await release(rig, {"hello": "3.0-1"}, series=["jammy"])
    await land(rig, NIGHTLY, times=6)
    await pass_jobs(rig)
    supported = sorted(member["series"] for member in run(rig, "to-stable")["status"]["members"])
    assert {"jammy", "noble", "questing", "resolute"} <= set(supported) and "focal" not in supported
    assert sorted(environment(job)["PPAFLOW_SERIES"] for job in rig.all(JOBS)) == supported
    assert only(chat.texts(1)).startswith("`hello 3.0-1+jammy1` awaits approval to go to `ppa:acme/stable`")
    await decide(rig, "to-stable", approval={"by": "ada", "approved": True})
    await land(rig, times=6)
    assert chat.texts(2)[1].splitlines()[:2] == [
        "`hello 3.0-1+jammy1` is now in `ppa:acme/stable`, approved by `ada`",
        f"• `hello`: `3.0-1+jammy1` (new) in `{', '.join(supported)}`",
    ]


async def test_the_announcement_says_who_waived_what(rig, chat):
    await subscribe(rig, chat, [SHIP | {"soak": "2d"}, {"name": "tell", "needs": ["ship"], "notify": CHAT}])
    await release(rig, {"hello": "1.0"}, series=["noble"])
    await decide(rig, "ship", waivers=[{"by": "eve", "reason": "A security fix", "passes": ["Soaking"]}])
    await land(rig)
    assert only(chat.texts(1)).splitlines()[:2] == [
        "`hello 1.0+noble1` is now in `ppa:acme/stable`",
        "`eve` waived the soak for `ship`: `A security fix`",
    ]


@pytest.mark.parametrize("per", ["Snapshot", "Release"])
async def test_a_later_snapshot_announces_only_what_is_new(rig, chat, per):
    tell = {"name": "tell", "needs": ["ship"], "per": "Snapshot", "notify": CHAT}
    await subscribe(rig, chat, [SHIP | {"per": per}, tell])
    for versions in ({"app": "1", "lib": "1"}, {"lib": "2"}):
        await release(rig, versions, series=["noble"])
        await land(rig)
    text = chat.texts(2)[1]
    assert text.startswith("`lib 2+noble1` is now in") and "app" not in text


async def test_a_request_lists_only_what_the_destination_lacks(rig, chat):
    versions = dict.fromkeys(("aa", "bb", "cc", "dd"), "1")
    await release(rig, versions, series=["noble"])
    for package in versions:
        await rig.copy(ReleaseKey(package, "1+noble1", "noble"), to=STABLE)
    await rig.publish(STABLE)
    rig.now += timedelta(hours=1)
    await subscribe(rig, chat, [SHIP | {"per": "Snapshot", "approval": "Manual"}, ASK])
    await release(rig, {"dd": "2"}, series=["noble"])
    assert only(chat.texts(1)).splitlines()[1:3] == [
        "• `dd`: `1+noble1` → `2+noble1` in `noble`",
        f"3 other packages unchanged. {PAGE}",
    ]


async def test_a_request_goes_out_although_its_destination_cannot_be_read(rig, chat):
    await subscribe(rig, chat, [SHIP | {"approval": "Manual"}, ASK])
    await rig.post("faults", {"error_rate": 1, "error_query": {"status": "Published", "source_name": "hello"}})
    await release(rig, {"hello": "1.0"}, series=["noble"])
    text = only(chat.texts(1))
    assert "could not be read" in text and "• `hello`: `1.0+noble1` in `noble`" in text and "ppaflow approve" in text


def job(name, **stage):
    pod = {"containers": [{"name": "main", "image": "tests"}]}
    return {"name": name, "job": {"spec": {"template": {"spec": pod}}}, **stage}


async def test_a_later_stage_gets_the_results_of_all_before_it_for_its_own_members(rig, chat):
    stages = (
        job("one", when="Published"),
        job("two", needs=["one"]),
        job("three", needs=["two"]),
        job("x", when="Built"),
    )
    await subscribe(rig, chat, stages)
    await release(rig, {"hello": "1.0"}, series=["jammy", "noble"])
    await pass_jobs(rig, 2)
    contexts = (json.loads(environment(each)["PPAFLOW_CONTEXT"]) for each in rig.all(JOBS))
    told = only([each for each in contexts if (each["stage"], each["series"]) == ("three", "noble")])
    results = [(each["stage"], each["series"], each["phase"]) for each in told["results"]]
    assert results == [("two", "noble", "Succeeded"), ("one", "noble", "Succeeded")]
    assert told["seriesVersion"] == "24.04"


async def test_failures_in_every_series_are_one_message(rig, chat):
    trouble = {"name": "trouble", "when": "StageFailed", "per": "Snapshot", "notify": CHAT}
    await subscribe(rig, chat, [job("test", when="Published"), trouble])
    await release(rig, {"app": "1", "lib": "1"})
    await rig.end_jobs(succeeded=False)
    await rig.work(600)
    headline, entry, _ = only(chat.texts(1)).splitlines()
    assert headline == "`app, lib` failed stage `test` in `ppa:acme/nightly`: 6 runs"
    assert entry.startswith("• 6 runs, `app, lib` in `jammy, noble, resolute`: ")
