"""Copies to another PPA and to other series."""

import pytest

from harness.pipelines import ask_for, decide, publishing, requests, subscribe_as_owner
from harness.records import checked, run_of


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


def test_a_copy_is_done_only_when_installable_and_a_repeat_copies_nothing(promoting, eventually):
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
    assert message == f"Installable from {stable.name} in noble. Skipped: questing is closed."
    assert requests(stable, "copyPackage") == 1


def test_a_copy_that_launchpad_drops_fails_at_the_deadline_with_the_likely_cause(promoting):
    sub, stable = promoting("dropped", timeout="2s")
    stable.release("hello", "1.0")
    stable.delete("hello", "1.0")
    stable.publish()
    sub.deliver(sub.ppa.release("hello", "1.0"))
    assert "has had this version before" in run_of(sub, "Failed", "CopyTimedOut")["status"]["message"]
    assert requests(stable, "copyPackage") == len(stable.stats()["refused_copies"]) == 1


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
