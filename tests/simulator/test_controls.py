import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from lazr.restfulclient.errors import ServerError

from simulator.harness import NIGHTLY, PATH, STABLE

HELLO = {"archive": NIGHTLY, "package": "hello", "version": "1.0", "series": "noble"}
UPLOAD = {**HELLO, "architectures": ["amd64"]}
BUILD = {**HELLO, "architecture": "amd64", "status": "FAILEDTOBUILD"}
ARCHIVE = f"/devel{PATH}"


@pytest.mark.parametrize(
    ("control", "body", "message"),
    [
        ("archive", {"archive": "nightly"}, "ppa:owner/name"),
        ("archive", {"archive": NIGHTLY, "privat": True}, "privat"),
        ("build", {**BUILD, "series": "nobel"}, "nobel"),
        ("upload", {**UPLOAD, "version": "1 0"}, "version"),
        ("upload", [UPLOAD, {**UPLOAD, "architectures": ["x86"]}], "item 1: architectures"),
        ("build", {**BUILD, "status": "Failed to build"}, "FAILEDTOBUILD"),
        ("build", {**BUILD, "architecture": "arm64"}, "it has amd64"),
        ("build", BUILD, "final"),
        ("delete", {**HELLO, "version": "2"}, "has no hello 2"),
        ("faults", {"error_rate": 2}, "error_rate"),
    ],
)
def test_bad_input_is_explained(sim, control, body, message):
    sim.release()
    answer = sim.request(f"/_sim/{control}", json.dumps(body))
    assert answer.status == 400
    assert message in answer.body.decode()


def test_faults_and_counts_can_be_confined_to_one_archive(sim):
    sim.control("archive", [{"archive": NIGHTLY}, {"archive": STABLE}])
    sim.control("faults", error_body_bytes=1_000_000)
    sim.control("faults", archive=NIGHTLY, error_rate=1)
    sim.control("faults", archive=NIGHTLY, error_status=429)
    failed = sim.request(f"{ARCHIVE}?ws.op=getBuildCounters")
    assert (failed.status, len(failed.body)) == (429, 1_000_000)
    assert sim.request("/devel/~acme/+archive/ubuntu/stable").status == 200
    assert sim.stats()["api_requests"] == 2
    assert sim.stats(f"?archive={NIGHTLY}")["operations"] == {"getBuildCounters": 1}
    sim.control("stats")
    assert sim.stats()["api_requests"] == sim.stats(f"?archive={NIGHTLY}")["api_requests"] == 0


def test_a_seed_repeats_the_same_faults(sim, archive):
    def statuses():
        sim.control("faults", error_rate=0.5, seed=3)
        return [sim.request(ARCHIVE).status for _ in range(12)]

    first = statuses()
    assert (set(first), statuses()) == ({200, 503}, first)


def test_slow_requests_overlap(sim, archive):
    sim.control("faults", latency_ms=400)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(sim.request, [ARCHIVE] * 3))
    assert sim.stats()["max_in_flight"] > 1


def test_a_connection_can_be_closed_unanswered(sim):
    sim.control("faults", disconnect_rate=1)
    with pytest.raises(ConnectionError):
        sim.request(ARCHIVE)


def test_a_write_can_take_effect_and_still_fail(sim, archive):
    sim.control("faults", lost_answer_rate=1)
    with pytest.raises(ServerError):
        archive.newWebhook(delivery_url=sim.hook_url, event_types=[])
    assert len(archive.webhooks) == 1


def test_launchpadlib_resends_a_write_whose_connection_closed(sim, archive):
    sim.control("faults", lost_answer_rate=1, lost_answer="disconnect")
    with pytest.raises(ConnectionError):
        archive.newWebhook(delivery_url=sim.hook_url, event_types=[])
    assert len(archive.webhooks) == 2


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        ({"files": {"usr/bin/hello": ""}}, "absolute path"),
        ({"files": {"/usr/../hello": ""}}, "absolute path"),
        ({"files": {"/usr/bin/": ""}}, "absolute path"),
        ({"scripts": {"postinst": "exit 1"}}, "#!"),
        ({"scripts": {"postinstall": "#!/bin/sh"}}, "'postinst'"),
    ],
)
def test_contents_that_no_package_could_have_are_refused(sim, contents, complaint):
    source = {"archive": NIGHTLY, "package": "hello", "version": "1", "series": "noble", "architectures": ["amd64"]}
    answer = sim.request("/_sim/upload", json.dumps(source | {"binaries": [{"name": "hello", **contents}]}))
    assert (answer.status, complaint in answer.body.decode()) == (400, True)
