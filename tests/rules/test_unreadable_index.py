"""A crash can lose the record that the apt index listed a release. A failed read of it then concludes nothing."""

import pytest

from ppaflow.api.reasons import Reason
from ppaflow.api.release import Obstacle
from rules.bench import Bench, after, at, build, listed, release, stage

LISTED = release(listed())
UNLISTED = release(build(published_at=at(20)))
UNREADABLE = UNLISTED.but(obstacle=Obstacle(reason="IndexUnreadable", message="It was answered 503."))


@pytest.mark.parametrize(("per", "reason"), [("Release", "IndexUnreadable"), ("Version", "WaitingForMembers")])
def test_a_waiting_run_goes_on_waiting_and_so_does_one_that_needs_it(per, reason):
    stages = stage("smoke", "Published", per=per, approval="Manual"), stage("ship", "Built", needs=["smoke"])
    bench = Bench(*stages).see(LISTED).see(UNREADABLE)
    assert bench.reasons("smoke") + bench.reasons("ship") == [reason, "WaitingForNeed"]
    bench.see(LISTED).approve("smoke").finish("smoke")
    assert bench.reasons("smoke") + bench.reasons("ship") == ["Succeeded", "Running"]


@pytest.mark.parametrize(("shown", "reason"), [(UNREADABLE, Reason.INTERRUPTED), (UNLISTED, Reason.WITHDRAWING)])
def test_an_interrupted_start_is_withdrawn_only_on_an_answer(shown, reason):
    bench = Bench(stage("smoke", "Published"), after("smoke")).see(LISTED)
    run = bench.run("smoke")
    bench.store(run.but(status=run.status.but(reason=Reason.INTERRUPTED)))
    assert bench.see(shown).reasons("smoke") == [reason]


def test_a_need_that_lapsed_skips_nothing_while_the_index_cannot_be_read():
    bench = Bench(stage("smoke", "Published", approval="Manual")).see(LISTED).see(UNLISTED)
    assert bench.reasons() == ["TriggerLapsed"]
    bench.edit(stage("smoke", "Published", approval="Manual"), stage("ship", "Built", needs=["smoke"]))
    bench.see(UNREADABLE).request("ship", *LISTED.key)
    assert bench.reasons("ship") == ["WaitingForNeed"]
