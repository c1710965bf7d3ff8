"""`waive` and `cancel`, against the real operator."""

from datetime import UTC, datetime, timedelta

import pytest

from cli.command import OWNER, ppaflow
from harness.records import run_of
from ppaflow_sandbox.subscription import job_stage


@pytest.fixture(scope="module")
def nightly(stack):
    today = datetime.now(UTC).date()
    freeze = {"dates": [f"{today}..{today + timedelta(2)}"]}
    stages = [
        job_stage("ship", "Built", soak="2d", freeze=freeze, approval="Manual"),
        job_stage("long", "Built", "sleep 600"),
    ]
    nightly = stack.subscribe("nightly", stages)
    for package in ("hello", "world"):
        nightly.deliver(nightly.ppa.upload(package, "1.0") + nightly.ppa.build(package, "1.0"))
    return nightly


def inside(subscription, *arguments):
    return ppaflow("-n", subscription.kube.namespace, *arguments)


def test_one_waiver_passes_the_soak_and_the_present_freeze_but_not_the_approval(nightly):
    name = run_of(nightly, "Waiting", "Soaking", package="hello", stage="ship")["metadata"]["name"]
    assert "--reason" in inside(nightly, "waive", name, "--reason", " ").err
    result = inside(nightly, "waive", "hello", "--reason", "A security fix")
    assert result.code == 0 and "It passes Soaking" in result.out and "It passes Frozen" in result.out
    (waiver,) = run_of(nightly, "Waiting", "AwaitingApproval", package="hello", stage="ship")["spec"]["waivers"]
    assert (waiver["reason"], waiver["passes"]) == ("A security fix", ["Soaking", "Frozen"])
    again = inside(nightly, "waive", name, "--reason", "Hurry")
    assert again.code == 1 and "No waiver lets a run pass its approval" in again.err
    notes = inside(nightly, "audit", "-o", "json").json["subscriptions"][0]["notes"]
    assert [each["kind"] for each in notes if "A security fix" in each["message"]] == ["Waived"]


def test_cancel_stops_a_running_job_and_a_waiting_run(nightly):
    name = run_of(nightly, "Running", package="world", stage="long")["metadata"]["name"]
    assert "Choose one with --stage" in inside(nightly, "cancel", "world").err
    assert inside(nightly, "cancel", name).code == inside(nightly, "cancel", "world", "--stage", "ship").code == 0
    for stage in ("long", "ship"):
        run_of(nightly, "Skipped", "Cancelled", package="world", stage=stage)
    assert name not in [job["metadata"]["name"] for job in nightly.kube.list("jobs")]
    assert inside(nightly, "cancel", name).code == 0


def test_cancel_says_how_to_stop_a_promotion_that_has_begun(stack):
    stack.create_secret("launchpad", credentials=OWNER)
    stable = stack.simulator.archive(f"ppa:{stack.namespace}/stable")
    stable.release("other", "1.0")
    stages = [{"name": "to-stable", "when": "Published", "promote": {"archive": stable.name}}]
    credentials = {"name": "launchpad", "key": "credentials"}
    staging = stack.subscribe("staging", stages, webhook=None, credentialsSecretRef=credentials, sweepInterval="1s")
    staging.ppa.release("tool", "1.0")
    name = run_of(staging, "Running", package="tool")["metadata"]["name"]
    for subject in (name, "tool"):
        assert "set suspend: true on stage to-stable" in inside(staging, "cancel", subject).refusal(1)
