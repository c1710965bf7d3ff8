"""What the commands say of a version that apt cannot install, or cannot be shown to."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from cli.command import OWNER, ppaflow
from ppaflow_sandbox.subscription import job_stage


@pytest.fixture
def wait_as_owner(ppa, tmp_path):
    (tmp_path / "token").write_text(OWNER)
    return lambda target: ppaflow("wait", ppa.name, target, "--timeout=0", "--credentials", tmp_path / "token")


def test_wait_reads_a_private_index_or_says_how_to_get_a_subscription(ppa, wait_as_owner):
    ppa.control("archive", private=True, subscribed=False)
    ppa.release("hello", "1")
    without = wait_as_owner("hello=1")
    assert (without.code, "Manage access" in " ".join(without.out.split())) == (4, True)
    ppa.control("archive", subscribed=True)
    assert wait_as_owner("hello=1").code == 0


def test_a_login_page_is_not_shown_as_a_private_log(ppa, wait_as_owner):
    ppa.control("archive", private=True)
    ppa.upload("hello", "1")
    ppa.build("hello", "1", status="FAILEDTOBUILD")
    result = wait_as_owner("hello=1")
    assert (result.code, "needs a browser" in result.out, "| " in result.out) == (1, True, False)


def test_wait_ends_when_another_source_has_taken_the_binaries_over(ppa):
    ppa.release("hello", "1")
    ppa.upload("hello-ng", "2", binaries=["hello"])
    ppa.build("hello-ng", "2")
    ppa.publish()
    result = ppaflow("wait", ppa.name, "hello=1")
    assert (result.code, "taken over" in result.out) == (5, True)


def test_a_deleted_ppa_is_called_deleted_and_a_misspelt_one_gets_a_hint(ppa):
    ppa.upload("hello", "1")
    assert f"Did you mean {ppa.name}?" in ppaflow("wait", f"{ppa.name}x", "hello").refusal()
    ppa.control("archive", status="Deleted")
    assert "deleted" in ppaflow("wait", ppa.name, "hello").refusal().replace(ppa.name, "")


@pytest.mark.parametrize("sources", [("hello",) * 3, ("hello", "hi", "hey")], ids=["superseded", "taken-over"])
def test_preview_leaves_out_only_a_version_that_one_publisher_run_published_and_replaced(simulator, sources, tmp_path):
    def ago(hours):
        return (datetime.now(UTC) - timedelta(hours=hours)).isoformat()

    ppa = simulator.archive(f"ppa:acme/replaced-by-{sources[-1]}")
    for source, version, hours in zip(sources, ("1.0", "1.1", "1.10"), (9, 6, 5), strict=True):
        ppa.upload(source, version, binaries=["hello"], date=ago(hours))
        ppa.build(source, version, date=ago(hours))
        if version != "1.1":
            ppa.publish(date=ago(hours - 1))
    spec = {"archive": ppa.name, "stages": [job_stage("smoke", "Published")]}
    document = {
        "apiVersion": "ppaflow.dev/v1alpha1",
        "kind": "PPASubscription",
        "metadata": {"name": "p"},
        "spec": spec,
    }
    (tmp_path / "p.yaml").write_text(json.dumps(document))
    shown = ppaflow("preview", tmp_path / "p.yaml", "--since=1d").out
    assert [version for version in ("1.0", "1.1", "1.10") if f" {version} noble" in shown] == ["1.0", "1.10"]


def test_audit_accepts_a_run_from_before_the_binaries_were_taken_over(stack, eventually):
    sub = stack.subscribe("taken", [job_stage("smoke", "Published")], mode="Shadow")
    sub.deliver(sub.ppa.release("hello", "1"))
    eventually(sub.runs)
    events = sub.ppa.upload("hello-ng", "2", binaries=["hello"]) + sub.ppa.build("hello-ng", "2")
    sub.deliver(events + sub.ppa.publish())
    eventually(lambda: sub.runs(package="hello-ng"))
    result = ppaflow("audit", "-n", stack.namespace, "-o", "json", KUBECONFIG=str(stack.kube.kubeconfig))
    assert [each for each in result.json["subscriptions"][0]["differences"] if each["kind"] != "Unrecorded"] == []
