"""What `doctor` takes for a fault, and what only for a delay."""

from datetime import timedelta

import pytest

from harness.memory_kube import MemoryKube
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.clock import stamp, utc_now
from ppaflow_cli.cluster.access import Followed
from ppaflow_cli.commands.doctor import cluster_checks


def minutes_ago(minutes):
    return stamp(utc_now() - timedelta(minutes=minutes))


def swept(minutes, reachable="True"):
    common = {"reason": "Any", "message": "", "observedGeneration": 1, "lastTransitionTime": minutes_ago(0)}
    conditions = [{"type": "Ready", "status": "True"}, {"type": "LaunchpadReachable", "status": reachable}]
    body = {
        "metadata": {"name": "nightly", "namespace": "release", "generation": 1},
        "spec": {"archive": "ppa:acme/nightly", "sweepInterval": "1m"},
        "status": {"conditions": [each | common for each in conditions], "lastSweepTime": minutes_ago(minutes)},
    }
    return Followed(MemoryKube(), PPASubscription.model_validate(body))


@pytest.mark.parametrize(
    ("minutes", "reachable", "result"),
    [(2, "True", "ok"), (5, "True", "warn"), (5, "False", "FAIL"), (90, "True", "FAIL")],
)
def test_a_late_sweep_is_no_fault_while_the_budget_can_explain_it(minutes, reachable, result):
    assert next(cluster_checks.subscription(swept(minutes, reachable))).result == result


@pytest.mark.parametrize(("minutes", "result"), [(1.5, "ok"), (6, "FAIL")])
async def test_a_delivery_may_wait_for_a_burst_to_pass(minutes, result):
    followed = swept(0)
    spec = {"subscription": "nightly", "deliveryID": "1", "eventType": "ping", "receivedAt": minutes_ago(minutes)}
    spec |= {"schemaVersion": "0.1", "bodyDigest": "sha256:0"}
    body = {"metadata": {"name": "1"}, "spec": spec, "status": {"phase": "Received"}}
    await followed.kube.create(PackageUploadEvent.resource, "release", body)
    assert (await cluster_checks.journal(followed)).result == result
