"""Subscriptions that would together ask Launchpad for more than the budget."""

from base64 import b64encode

import pytest

from engine.fleet import Fleet
from engine.rig import NAMESPACE, key
from ppaflow.api.subscription import PPASubscription
from ppaflow.kube import SECRETS
from ppaflow_operator.engine.queue import Kind
from ppaflow_sandbox.subscription import condition, job_stage
from ppaflow_sandbox.tokens import credentials_file

NAMES = ["aa", "bb", "cc", "dd"]


@pytest.fixture
def fleet(rig):
    """Four count as many."""
    rig.client.budget.few = rig.client.apt_budget.few = 1
    return Fleet(rig)


async def crowd(fleet, is_built=False, interval="1s"):
    for name in NAMES:
        await fleet.add(name, is_built, sweepInterval=interval)
    await fleet.work(3)


def conditions(rig, *names):
    return {condition(each, name)["status"] for each in rig.all(PPASubscription.resource) for name in names}


async def test_polls_and_sweeps_keep_to_the_budget_and_all_stages_run_without_a_webhook(rig, fleet):
    await crowd(fleet)
    await fleet.work(10)
    assert 2 < (await fleet.count(30))["api_requests"] / 30 <= 3
    assert conditions(rig, "Ready", "LaunchpadReachable") == {"True"}
    for name in NAMES:
        await fleet.build(name)
        await fleet.publish(name)
    await fleet.work(60, until=lambda: fleet.started() == set(NAMES))
    assert fleet.started() == set(NAMES)


async def test_a_new_subscription_a_delivery_and_a_freed_slot_wait_for_no_turn(rig, fleet):
    await rig.subscribe(job_stage("note", "SourceAccepted"), sweepInterval="1s", maxConcurrentJobs=1)
    await rig.each("upload", map(key, ("first", "second")), architectures=["amd64"])
    await fleet.work(1)
    await crowd(fleet)
    await fleet.add("new")
    await fleet.work(0.01)
    assert conditions(rig, "Ready") == {"True"}
    # Its own poll is in line meanwhile.
    assert rig.controller.engine.scope.ticket.wanted
    await rig.end_jobs()
    await fleet.work(0.01)
    assert sorted(rig.runs().values()) == ["JobComplete", "JobStarted"]
    await rig.end_jobs()
    events = await fleet.control("upload", "ppa:acme/nightly", **key("first", "2.0")._asdict(), architectures=["amd64"])
    await rig.deliver(events)
    await fleet.work(0.01)
    assert rig.runs()["note first 2.0"] == "JobStarted"


async def test_polls_that_failed_in_an_outage_wait_for_their_turns_again(rig, fleet):
    await crowd(fleet, interval="1000d")
    await fleet.control("faults", None, error_rate=1)
    assert 0 < (await fleet.count(60))["api_requests"] / 60 <= 3


async def test_looks_at_inrelease_have_a_budget_of_their_own(rig, fleet, monkeypatch):
    monkeypatch.setattr("ppaflow_operator.engine.index_watch.LOOK_EVERY", 0.1)
    await crowd(fleet, is_built=True, interval="1000d")
    await fleet.work(3)
    stats = await fleet.count(4)
    assert (stats["api_requests"], stats["apt_requests"]) == (0, pytest.approx(4 * 5, abs=1))
    await fleet.publish("cc")
    await fleet.work(1)
    assert fleet.started() == {"cc"}


async def test_a_few_subscriptions_sweep_as_often_as_they_ask(rig):
    await crowd(fleet := Fleet(rig))
    assert (await fleet.count(3))["operations"]["getBuildCounters"] == 3 * len(NAMES)


async def test_looking_after_a_webhook_waits_for_a_turn_but_registering_it_does_not(rig, fleet):
    await crowd(fleet)
    # The simulator's own address, to which it delivers a ping.
    rig.dispatcher.services.settings.public_url = f"{rig.url}/"
    data = {"credentials": b64encode(credentials_file("owner-token").encode()).decode(), "secret": "aHVzaA=="}
    await rig.kube.create(SECRETS, f"{NAMESPACE}-hooked", {"metadata": {"name": "lp"}, "data": data})
    hook = {"managed": True, "secretRef": {"name": "lp", "key": "secret"}}
    await fleet.add(
        "hooked", webhook=hook, credentialsSecretRef={"name": "lp", "key": "credentials"}, sweepInterval="1s"
    )
    await fleet.work(0.01)
    assert (await fleet.stats())["operations"]["newWebhook"] == 1
    await fleet.work(3)
    assert Kind.WEBHOOK in fleet.controllers["hooked"].engine.scope.ticket.wanted
