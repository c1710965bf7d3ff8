"""Copies to another PPA and to other series."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from harness.pipelines import ask_for, decide, publishing, requests, subscribe_as_owner
from harness.records import checked, run_of
from ppaflow_sandbox.waiting import eventually


@pytest.fixture
def promoting(stack):
    """Makes a subscription that promotes, and the PPA that it promotes to."""

    def make(name, stage=(), **promote):
        stable = stack.simulator.archive(f"ppa:{stack.namespace}/{name}-stable")
        action = {"archive": stable.name, **promote}
        return subscribe_as_owner(
            stack, name, [{"name": "go", "when": "Published", "promote": action, **dict(stage)}]
        ), stable

    return make


def test_a_copy_is_done_only_when_published_and_a_repeat_copies_nothing(promoting):
    sub, stable = promoting("plain")
    sub.deliver(sub.ppa.release("hello", "1.10"))
    eventually(lambda: requests(stable, "copyPackage"))
    stable.publish(indexes=False)
    eventually(lambda: "apt index does not list" in run_of(sub, "Running")["status"]["message"])
    publishing(sub, [stable], reason="Promoted")
    ask_for(sub, stage="go", package="hello", version="1.10", series="noble")
    run_of(sub, "Succeeded", "AlreadyThere", requestedBy="tester")
    assert requests(stable, "copyPackage") == 1


def test_the_approved_version_goes_even_if_superseded_and_a_deleted_one_does_not(promoting):
    sub, stable = promoting("pinned", {"approval": "Manual"})
    for version in ("1", "2"):
        checked(sub, sub.ppa.release("hello", version))
    decide(sub, run_of(sub, "Waiting", "AwaitingApproval", version="1"))
    assert publishing(sub, [stable], version="1")["status"]["copies"][0]["version"] == "1"
    sub.ppa.delete("hello", "2")
    decide(sub, run_of(sub, "Waiting", version="2"))
    run_of(sub, "Skipped", "TriggerLapsed", version="2")
    assert requests(stable, "copyPackage") == 1


def test_a_series_that_closes_before_the_promotion_is_a_visible_skip(stack, promoting):
    sub, stable = promoting("closed", {"approval": "Manual"}, series=["24.04", "Questing"])
    checked(sub, sub.ppa.release("hello", "1.0"))
    stack.simulator.control("series", {"series": "questing", "status": "Obsolete"})
    decide(sub, run_of(sub, "Waiting", "AwaitingApproval"))
    message = publishing(sub, [stable])["status"]["message"]
    assert message == f"Published in {stable.name} for noble. Skipped: questing is closed."
    assert requests(stable, "copyPackage") == 1


def test_a_copy_that_never_shows_fails_at_its_deadline(promoting):
    sub, stable = promoting("dropped", timeout="2s", series=["noble", "resolute"])
    stable.faults(copy_delay_ms=600_000)
    sub.deliver(sub.ppa.release("hello", "1.0"))
    message = run_of(sub, "Failed", "CopyTimedOut")["status"]["message"]
    assert message.startswith("hello 1.0 in noble was not published")
    assert message.endswith("Requested, but not there: hello 1.0 in noble. Not sent: hello 1.0 in resolute.")
    assert requests(stable, "copyPackage") == 1


def test_other_files_in_the_destination_fail_it_at_once(promoting):
    sub, stable = promoting("twin")
    stable.upload("hello", "1.0", files={"hello_1.0.tar.xz": {"content": "other"}})
    sub.deliver(sub.ppa.release("hello", "1.0"))
    assert run_of(sub, "Failed", "OtherFilesThere")["status"]["message"].endswith("Nothing was copied.")


def outlast(run, seconds):
    """Lets more than the promotion's timeout pass."""
    end = datetime.fromisoformat(run["status"].get("startedAt") or run["status"]["queuedAt"]) + timedelta(
        seconds=seconds + 2
    )
    time.sleep(max((end - datetime.now(UTC)).total_seconds(), 0))


def test_an_outage_longer_than_the_timeout_does_not_lose_it(promoting):
    sub, stable = promoting("outage", timeout="8s")
    stable.faults(error_rate=1)
    sub.deliver(sub.ppa.release("hello", "1.0"))
    outlast(run_of(sub, "Waiting", "LaunchpadUnavailable"), 8)
    assert "deadline" not in run_of(sub, "Waiting", "LaunchpadUnavailable")["status"]
    stable.faults(error_rate=0)
    publishing(sub, [stable], reason="Promoted")
    assert requests(stable, "copyPackage") == 1


BRAKES = {
    "suspend": lambda sub: sub.edit(suspend=True),
    "shadow": lambda sub: sub.edit(mode="Shadow"),
    "removed": lambda sub: sub.edit(stages=[{"name": "other", "retryBuild": {}}]),
    "deleted": lambda sub: sub.kube.delete("ppasubscriptions", sub.name),
}


@pytest.mark.parametrize("brake", BRAKES)
def test_a_brake_before_the_first_request_stops_the_whole_promotion(promoting, brake):
    sub, stable = promoting(f"before-{brake}")
    stable.faults(error_rate=1)
    sub.deliver(sub.ppa.release("hello", "1.0"))
    run_of(sub, "Waiting", "LaunchpadUnavailable")
    BRAKES[brake](sub)
    stable.faults(error_rate=0)
    if brake == "deleted":
        eventually(lambda: not sub.kube.list("ppasubscriptions", fields=f"metadata.name={sub.name}"))
    # A check that was under way may still end, and the run is then Copying until it has asked for brakes.
    unsettled = {"Copying"} if brake == "deleted" else {"Copying", "LaunchpadUnavailable"}
    eventually(lambda: all(run["status"]["reason"] not in unsettled for run in sub.runs()))
    assert not any("startedAt" in run["status"] or "copies" in run["status"] for run in sub.runs())
    assert requests(stable, "copyPackage") == 0
    if brake == "suspend":
        sub.edit(suspend=False)
        publishing(sub, [stable], reason="Promoted")


def half_sent(promoting, name, **promote):
    """The copy to resolute waits for the one to noble to be published."""
    sub, stable = promoting(name, series=["noble", "resolute"], **promote)
    sub.deliver(sub.ppa.release("hello", "1.0"))
    eventually(lambda: requests(stable, "copyPackage"))
    return sub, stable


@pytest.mark.parametrize("brake", ["suspend", "shadow"])
def test_a_pause_holds_back_the_rest_and_outlasts_the_timeout(promoting, brake):
    sub, stable = half_sent(promoting, f"pause-{brake}", timeout="8s")
    BRAKES[brake](sub)
    outlast(run_of(sub, "Running"), 8)
    eventually(lambda: stable.publish() or "Published in" in run_of(sub, "Running")["status"]["message"])
    status = run_of(sub, "Running", {"suspend": "Suspended", "shadow": "NotLive"}[brake])["status"]
    assert status["message"].endswith("hello 1.0 in noble. Not sent: hello 1.0 in resolute.")
    assert requests(stable, "copyPackage") == 1
    sub.edit(suspend=False, mode="Live")
    publishing(sub, [stable], reason="Promoted")
    assert requests(stable, "copyPackage") == 2


@pytest.mark.parametrize("brake", ["removed", "deleted"])
def test_a_final_brake_fails_it_and_says_what_was_not_sent(promoting, brake):
    sub, stable = half_sent(promoting, f"end-{brake}")
    BRAKES[brake](sub)
    message = publishing(sub, [stable], "Failed")["status"]["message"]
    assert message.endswith("Not sent: hello 1.0 in resolute. To undo it, delete hello 1.0 in noble on the PPA's page.")
    assert requests(stable, "copyPackage") == 1


def test_a_destination_that_does_not_publish_is_named_as_the_cause(promoting):
    sub, stable = promoting("off", timeout="2s")
    stable.control("archive", publish=False)
    sub.deliver(sub.ppa.release("hello", "1.0"))
    assert "switched off" in run_of(sub, "Failed", "CopyTimedOut")["status"]["message"]


def test_a_newer_version_in_the_destination_stops_the_whole_group_before_any_copy(promoting):
    sub, stable = promoting("newer", {"per": "Version"})
    stable.release("hello", "2+noble1")
    sub.ppa.release("hello", "1+jammy1", "jammy")
    checked(sub, sub.ppa.release("hello", "1+noble1"))
    assert "2+noble1" in run_of(sub, "Failed", "NewerVersionThere")["status"]["message"]
    assert requests(stable, "copyPackage") == 0


def test_a_copy_whose_answer_is_lost_is_not_requested_again(promoting):
    sub, stable = promoting("lost")
    stable.faults(lost_answer_rate=1, lost_answer="disconnect")
    sub.deliver(sub.ppa.release("hello", "1.0"))
    publishing(sub, [stable], reason="Promoted")
    assert requests(stable, "copyPackage") == 1


def test_a_stage_on_built_waits_for_publication_before_it_copies(promoting):
    sub, stable = promoting("early", {"when": "Built"})
    checked(sub, sub.ppa.upload("hello", "1.0"), sub.ppa.build("hello", "1.0"))
    run_of(sub, "Waiting", "WaitingForPublication")
    assert requests(stable, "copyPackage") == 0
    publishing(sub, [sub.ppa, stable], reason="Promoted")
