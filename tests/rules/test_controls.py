"""Soaks, freezes, a stage's suspend, waivers, and failures that are reported together."""

from datetime import timedelta

import pytest

from ppaflow.api.run import Waivable
from ppaflow.rules.compiler import BadSpec
from ppaflow.rules.gates.waivers import waivable
from rules.bench import NOTIFY, PROMOTE, Bench, after, at, listed, pipeline, release, stage
from rules.test_exact_members import keys, old, shipped, upload

HOUR, DAY = 60, 24 * 60
"""The bench begins on a Monday at noon."""
TEST = stage("test", "Published")
MONDAYS = {"days": ["Mon"]}


def published(version="1.0", minute=20, **more):
    return release(listed(published=minute), version=version, **more)


def test_a_soak_counts_from_the_trigger_or_from_the_last_need():
    bench = Bench(stage("test", "Published", soak="2h"), after("test", soak="1d")).see(published())
    assert (bench.run("test").status.held_until, bench.plan.wake["hello"]) == (at(20 + 2 * HOUR),) * 2
    assert bench.run("test").status.message == "It soaks for 2h, until 2026-06-01T14:20:00Z."
    assert not bench.wait(minutes=79).started
    assert bench.wait(minutes=1).run("test").status.held_until is None
    bench.wait(minutes=10).finish("test")
    assert (bench.reasons("ship"), bench.run("ship").status.held_until) == (["Soaking"], at(150 + DAY))
    assert bench.wait(days=1).reasons("ship") == ["Running"]


@pytest.mark.parametrize("per", ["Release", "Version", "Snapshot"])
@pytest.mark.parametrize("order", ["Versions", "Latest", "Replace"])
@pytest.mark.parametrize("gate", [{"soak": "2d"}, {"freeze": {"days": ["Mon", "Tue"]}, "soak": "36h"}])
def test_each_nightly_ships_in_its_time_whatever_has_come_since(per, order, gate):
    ship, tell = after("test", per=per, order=order, **gate, **PROMOTE), after("ship", name="tell", per=per, **NOTIFY)
    bench = Bench(TEST, ship, tell).see(published("1")).finish("test").wait(days=1)
    bench.see(published("1", status="Superseded"), published("2", DAY)).finish("test")
    assert bench.reasons("ship") == ["Soaking", "Soaking"]
    bench.wait(days=1).finish("ship")
    assert shipped(bench) == shipped(bench, "tell") == [keys(published("1"))]
    assert shipped(bench.wait(days=1)) == [keys(published("1")), keys(published("2"))]


def test_a_new_upload_of_the_same_base_version_soaks_afresh():
    bench = Bench(stage("ship", "Published", per="Snapshot", soak="1d")).see(upload()).wait(hours=20)
    bench.see(upload(status="Superseded"), upload(number=2, builds=[listed(published=20 * HOUR)])).wait(hours=5)
    assert sorted(bench.reasons()) == ["Replaced", "Soaking"]


def test_a_soak_as_long_as_the_retention_is_refused():
    with pytest.raises(BadSpec, match="soak: it could never end, since records are kept for 30d"):
        pipeline(stage(soak="720h"))


def test_a_freeze_holds_its_own_stage_alone_and_says_until_when():
    freeze = {"timeZone": "Europe/London", "days": ["Mon"]}
    bench = Bench(stage("ship", "Published", freeze=freeze), TEST).see(published())
    assert (bench.reasons(), bench.run("ship").status.held_until) == (["Frozen", "Running"], at(11 * HOUR))
    assert bench.run("ship").status.message.endswith("T23:00:00Z, when Tue 2026-06-02 begins in Europe/London.")
    assert bench.wait(hours=10).reasons("ship") == ["Running"]


def test_frozen_days_bring_no_run_closer_to_expiry():
    freeze = {"dates": ["2026-06-02..2026-08-31"]}
    bench = Bench(stage("ship", "Published", freeze=freeze, approval="Manual"), after("ship", name="tell"))
    assert bench.see(published()).wait(days=60).reasons("ship") == ["Frozen"]
    assert sorted(bench.wait(days=60).reasons()) == ["AwaitingApproval", "WaitingForNeed"]
    assert bench.wait(days=1).reasons("ship") == ["Expired"]


def test_an_approval_given_before_a_freeze_waits_for_its_end():
    bench = Bench(stage("ship", "Published", freeze={"days": ["Tue"]}, approval="Manual")).see(published())
    assert bench.wait(days=1).approve().reasons() == ["Frozen"]
    assert bench.wait(days=1).reasons() == ["Running"]


def test_a_suspended_stage_holds_no_other_and_catches_up():
    ship = stage("ship", "Published", approval="Manual")
    bench = Bench(ship | {"suspend": True}, TEST).see(published()).wait(days=40)
    assert bench.reasons() == ["Suspended", "Running"]
    assert bench.edit(ship, TEST).see().approve().reasons("ship") == ["Running"]


def test_time_under_a_stages_suspension_does_not_count_towards_expiry():
    bench = Bench(TEST, after("test", suspend=True)).see(published()).finish("test", "Failed").wait(days=40)
    assert bench.edit(TEST, after("test")).see().reasons("ship") == ["NeedFailed"]


def test_editing_the_controls_moves_no_horizon():
    bench = Bench(TEST)
    before = bench.state.horizons
    bench.edit(TEST | {"soak": "1h", "freeze": MONDAYS, "suspend": True, "order": "Replace"}, maxConcurrentJobs=1)
    assert bench.state.horizons == before


def test_a_waiver_passes_one_hold_and_never_the_approval():
    bench = Bench(TEST, after("test", soak="1d", freeze=MONDAYS, approval="Manual")).see(published())
    bench.finish("test", "Failed")
    assert [bench.waive("ship").reasons("ship")[0] for _ in range(3)] == ["Soaking", "Frozen", "AwaitingApproval"]
    assert waivable(bench.run("ship")) is None
    assert bench.waive("ship", *Waivable).reasons("ship") == ["AwaitingApproval"]


def test_a_waiver_does_not_outlive_the_trigger():
    bench = Bench(TEST | {"soak": "1d"}).see(published()).unseen(published(status="Deleted"))
    assert bench.waive().reasons() == ["TriggerLapsed"]


def test_a_waiver_passes_no_later_freeze():
    bench = Bench(TEST | {"freeze": MONDAYS, "approval": "Manual"}).see(published()).waive()
    assert bench.wait(days=7).approve().reasons() == ["Frozen"]


def test_a_waiver_passes_no_failure_that_comes_after_it():
    bench = Bench(TEST, after("test", per="Snapshot")).see(*(published(package=name) for name in ("aa", "bb", "cc")))
    bench.finish("test", "Failed", package="aa").finish("test", "Failed", package="bb")
    assert bench.run("ship").status.message.endswith("1 more that it needs failed too.")
    assert bench.waive("ship").reasons("ship") == ["WaitingForNeed"]
    assert "test of cc" in bench.wait(seconds=1).finish("test", "Failed").run("ship").status.message
    assert bench.waive("ship").reasons("ship") == ["Running"]


def test_a_group_goes_without_a_series_once_that_is_waived_and_again_when_it_comes():
    bench = Bench(stage("ship", "Published", per="Version"), after("ship", name="tell", per="Version"))
    bench.see(old(), old(series="jammy"), upload())
    assert (bench.run("ship").status.missing, len(bench.plan.waiting)) == (("aa in jammy",), 2)
    bench.waive("ship").finish("ship")
    assert (shipped(bench), shipped(bench, "tell"), bench.plan.waiting) == ([keys(upload())], [keys(upload())], [])
    assert shipped(bench.see(upload(series="jammy")))[1] == keys(upload(), upload(series="jammy"))


def test_a_set_that_lacks_a_whole_package_has_no_run_to_waive():
    bench = Bench(stage("ship", "Published", per="Set"), match={"packages": ["aa", "bb"]}).see(upload())
    assert not bench.runs()


def failing(per):
    releases = [upload(package, series=series) for package in ("aa", "bb") for series in ("jammy", "noble")]
    return Bench(TEST, stage("page", "StageFailed", per=per, **NOTIFY)).see(*releases)


def reported(bench):
    return sorted(len(run.status.causes) for run in bench.runs("page") if run.status.started_at)


@pytest.mark.parametrize(("per", "sizes"), [("Version", [2, 2]), ("Snapshot", [4])])
def test_failures_are_reported_together_once_the_rest_have_ended(per, sizes):
    bench = failing(per).finish("test", "Failed", series="jammy").wait(minutes=5)
    assert (set(bench.reasons("page")), reported(bench)) == ({"Gathering"}, [])
    assert reported(bench.finish("test", "Failed")) == sizes
    assert reported(bench.finish("page").wait(hours=1)) == sizes


def test_a_run_that_hangs_delays_the_report_for_a_while_and_gets_its_own():
    bench = failing("Snapshot").finish("test", "Failed", package="aa")
    assert reported(bench.wait(minutes=15)) == [2]
    assert reported(bench.finish("test", "Failed").wait(seconds=8)) == [2, 2]


def test_a_report_that_fails_is_not_reported_by_itself_and_can_be_repeated():
    bench = failing("Snapshot").finish("test", "Failed").wait(seconds=8).finish("page", "Failed").wait(minutes=1)
    assert reported(bench) == [4]
    assert reported(bench.request(*bench.run("page").key)) == [4, 4]


def test_a_grouped_report_can_neither_need_nor_be_needed():
    with pytest.raises(BadSpec, match="none can need another"):
        pipeline(stage("page", "StageFailed", per="Snapshot"), after("page"))


def test_a_group_that_lacks_a_series_gets_its_run_once_the_upload_is_overdue():
    bench = Bench(stage(when="SourceAccepted", per="Version"), match={"series": ["jammy", "noble"]})
    assert bench.see(release(accepted=60)).wait(seconds=19).runs() == []
    assert bench.plan.wake == {"hello": bench.now + timedelta(seconds=1)}
    assert bench.wait(seconds=1).reasons() == ["WaitingForMembers"]
