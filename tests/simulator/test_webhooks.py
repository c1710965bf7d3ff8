from datetime import timedelta

import pytest
from lazr.restfulclient.errors import BadRequest, NotFound

from ppaflow_sandbox.launchpad.courier import is_nearby
from ppaflow_sandbox.launchpad.world.hooks import retry_gap
from ppaflow_sandbox.waiting import eventually
from simulator.harness import NIGHTLY

UPLOAD = "archive:source-package-upload:0.1"
BUILD = "archive:binary-build:0.1"


@pytest.fixture
def webhook(sim, archive):
    return archive.newWebhook(delivery_url=sim.hook_url, event_types=[UPLOAD, f"{BUILD}::chrootwait"], secret="s3cret")


def settled(delivery):
    eventually(lambda: delivery.lp_refresh() or not delivery.pending)
    return delivery


def test_a_ping_is_signed(sim, webhook):
    delivery = settled(webhook.ping())
    [message] = sim.received
    assert (message.body, delivery.successful) == (b'{"ping": true}', True)
    assert message.headers["X-Hub-Signature"] == "sha1=08cdf73b96f7f56fd6aca3999362654f0a440250"
    assert message.headers["X-Launchpad-Delivery"] == delivery.self_link.rsplit("/", 1)[1]
    assert message.headers["Content-Type"] == "application/json"


def test_a_retry_keeps_its_id_and_takes_the_current_secret(sim, webhook):
    delivery = settled(webhook.ping())
    for secret in ("", None):
        webhook.setSecret(secret=secret)
        delivery.retry()
        settled(delivery)
    first, empty, unsigned = (message.headers.get("X-Hub-Signature") for message in sim.received)
    assert empty not in (first, None)
    assert unsigned is None
    assert len({message.headers["X-Launchpad-Delivery"] for message in sim.received}) == 1


def test_sub_scopes_filter_but_never_reach_the_header(sim, webhook):
    sim.upload(notify=False)
    sim.build("FAILEDTOBUILD")
    [event] = sim.build("CHROOTWAIT")
    [delivery] = webhook.deliveries
    assert settled(delivery).payload == sim.received[0].json == event["payload"]
    assert sim.received[0].headers["X-Launchpad-Event-Type"] == BUILD


@pytest.mark.parametrize(
    "change",
    [
        {"event_types": [BUILD, f"{BUILD}::cancelled"]},
        {"event_types": [f"{BUILD}::manualdepwait"]},
        {"delivery_url": "ftp://localhost/"},
        {"secret": "x" * 201},
    ],
)
def test_bad_settings_are_refused(sim, archive, change):
    with pytest.raises(BadRequest):
        archive.newWebhook(**{"delivery_url": sim.hook_url, "event_types": [BUILD]} | change)


def test_an_inactive_webhook_records_no_events(sim, webhook):
    webhook.active = False
    webhook.lp_save()
    sim.upload()
    assert len(webhook.deliveries) == 0
    assert (settled(webhook.ping()).error_message, sim.received) == ("Webhook deactivated", [])


def test_deliveries_vanish_with_age_and_with_the_webhook(sim, archive, webhook):
    old = settled(webhook.ping())
    sim.now += timedelta(days=29)
    new = settled(webhook.ping())
    assert list(webhook.deliveries) == [new, old]
    sim.now += timedelta(days=2)
    assert list(webhook.deliveries) == [new]
    webhook.lp_delete()
    assert len(archive.webhooks) == 0
    with pytest.raises(NotFound):
        new.lp_refresh()


def test_a_url_with_a_port_gets_six_attempts(sim, webhook):
    sim.control("faults", retry_scale=0.00001)
    sim.answer = 503
    delivery = settled(webhook.ping())
    assert (len(sim.received), delivery.successful, delivery.error_message) == (6, False, "Bad HTTP response: 503")
    for reset, attempts in ((False, 7), (True, 13)):
        delivery.retry(reset=reset)
        settled(delivery)
        assert len(sim.received) == attempts


def test_retries_by_hand_do_not_use_up_the_window(sim, webhook):
    sim.answer = 503
    delivery = webhook.ping()
    for attempts in range(1, 9):
        eventually(lambda: delivery.lp_refresh() or delivery.date_scheduled or not delivery.pending)
        assert (len(sim.received), delivery.pending) == (attempts, True)
        delivery.retry()


@pytest.mark.parametrize(
    ("url", "status", "expected"),
    [
        ("https://example.org/", 503, 44),
        ("https://example.org/", None, 44),
        ("https://example.org/", 429, 21),
        ("https://example.org:443/", 503, 6),
        ("https://user@example.org/", 503, 6),
        ("http://box.lxd/", 503, 6),
        ("http://127.0.0.1/", 503, 6),
    ],
)
def test_the_retry_schedule(url, status, expected):
    attempts, age = 1, timedelta()
    while gap := retry_gap(url, status, age):
        attempts, age = attempts + 1, age + gap
    assert attempts == expected


@pytest.mark.parametrize(("redirect", "body"), [(302, b""), (307, b'{"ping": true}')])
def test_a_redirect_counts_as_delivered_even_if_it_loses_the_body(sim, archive, redirect, body):
    webhook = archive.newWebhook(delivery_url=f"{sim.hook_url}/{redirect}", event_types=[UPLOAD])
    assert (settled(webhook.ping()).successful, sim.received[0].body) == (True, body)


def test_deliveries_stay_nearby():
    hosts = ["localhost", "127.0.0.1", "::1", "10.1.2.3", "example.org", "169.254.0.1", "192.0.2.1", "fe80::1"]
    assert list(filter(is_nearby, hosts)) == hosts[:4]


def test_deliveries_can_be_lost_or_repeated(sim, archive):
    sim.control("webhook", archive=NIGHTLY, url=sim.hook_url, secret="s3cret")
    for version, fault in enumerate(("ungenerated_rate", "drop_rate", "duplicate_rate")):
        sim.control("faults", **{fault: 1})
        sim.upload(str(version))
        sim.control("faults", **{fault: 0})
    repeated, dropped = map(settled, archive.webhooks[0].deliveries)
    assert dropped.error_message.startswith("Connection error: ")
    assert [message.json for message in sim.received] == [repeated.payload] * 2


def test_deliveries_can_be_reordered(sim, webhook):
    sim.control("faults", reorder=True, seed=1)
    sim.control("reject", [{"archive": NIGHTLY}] * 10)
    eventually(lambda: len(sim.received) == 10)
    ids = [message.headers["X-Launchpad-Delivery"] for message in sim.received]
    assert ids != sorted(ids)
