"""per: Version and per: Set."""

import pytest

from ppaflow.api.copy import Copy
from ppaflow.api.run import RunPhase
from rules.bench import ARCHIVE, NOTIFY, Bench, after, at, build, building, failed, listed, release, stage

FIVE = ("focal", "jammy", "noble", "questing", "resolute")
FOUR = ("amd64", "arm64", "armhf", "s390x")


def member(series, *builds, base="2.0", upload=1, **more):
    return release(*(builds or [build()]), version=f"{base}+{series}{upload}", series=series, **more)


def previous(series, **more):
    return release(build(ended=-50), version=f"1.0+{series}1", series=series, accepted=-60, **more)


@pytest.mark.parametrize(
    ("others", "fires"),
    [
        pytest.param([], True, id="a series that never had the package is not waited for"),
        pytest.param([member("noble", building())], False, id="a series that has this version is"),
        pytest.param([member("noble", failed())], False, id="also if it failed there"),
        pytest.param([previous("jammy"), previous("noble")], False, id="and one that had the previous version"),
        pytest.param([previous("noble", status="Deleted")], True, id="unless it was deleted there"),
        pytest.param([previous("oracular"), member("oracular", failed())], True, id="a closed series is not"),
        pytest.param([previous("focal"), member("focal", building())], True, id="nor one that does not match"),
        pytest.param([member("noble", failed(), status="Deleted")], True, id="deleting a member releases the rest"),
        pytest.param([member("noble", failed()), member("noble", upload=2)], True, id="so does replacing it"),
        pytest.param([previous("jammy"), member("noble", base="0.5", status="Superseded")], True, id="long dropped"),
    ],
)
def test_who_a_version_waits_for(others, fires):
    bench = Bench(stage(per="Version"), match={"series": ["!focal"]}).see(*others, member("jammy"))
    assert bench.started == ["smoke hello 2.0"] * fires


def test_a_group_is_dated_by_its_last_member():
    run = Bench(stage(per="Version")).see(member("jammy", build(ended=30)), member("noble")).run()
    assert (run.status.triggered_at, [key.series for key in run.members]) == (at(30), ["jammy", "noble"])


def test_every_member_is_read_again_before_the_group_starts():
    bench = Bench(stage(per="Version")).see(member("jammy"), member("noble", building()))
    bench.unseen(member("jammy", status="Deleted")).see(member("noble"))
    assert [key.series for key in bench.run().members] == ["noble"]


@pytest.mark.parametrize("late", [member("jammy"), member("noble", upload=2)], ids=["a series", "a further upload"])
def test_a_late_member_gets_a_run_of_the_whole_group(late):
    bench = Bench(stage(per="Version")).see(member("focal"), member("noble")).finish().see(late).see(late)
    assert bench.started == ["smoke hello 2.0"] * 2
    assert {member("focal").key, late.key} <= set(bench.runs()[-1].members)


def test_a_member_that_was_replaced_before_the_start_is_not_late():
    bench = Bench(stage(per="Version", **NOTIFY)).see(member("noble"), member("noble", upload=2))
    assert bench.see(member("noble")).started == ["smoke hello 2.0"]


def test_a_member_that_arrives_before_the_start_makes_a_new_run_that_needs_its_own_approval():
    bench = Bench(stage(per="Version", approval="Manual")).see(member("noble")).unseen(member("jammy", building()))
    assert bench.approve().reasons() == ["Replaced"]
    assert bench.see(member("jammy")).reasons() == ["Replaced", "AwaitingApproval"]
    assert (bench.started, len(bench.runs()[-1].members)) == ([], 2)


@pytest.mark.parametrize("exists", [True, False], ids=["in Launchpad", "nowhere"])
def test_a_member_whose_record_a_crash_lost_is_looked_up_before_it_is_dropped(exists):
    jammy = member("jammy")
    bench = Bench(stage(per="Version", approval="Manual")).see(jammy, member("noble"))
    del bench.histories["hello"].releases[jammy.key]
    if not exists:
        del bench.launchpad[jammy.key]
    assert bench.approve().reasons() == (["Running"] if exists else ["Replaced", "AwaitingApproval"])


def test_twenty_failures_are_one_message_and_the_fix_is_one_more():
    bench = Bench(
        stage("page", "BuildFailed", per="Version", **NOTIFY), stage("ok", "Recovered", per="Version", **NOTIFY)
    )
    for series in FIVE:
        bench.see(member(series, *map(failed, FOUR))).wait(seconds=1)
    assert bench.reasons() == ["Gathering"]
    assert bench.plan.wake["hello"] <= at(60 + 1 / 6)
    assert len(bench.wait(seconds=5).run("page").members) == 5
    for series in FIVE:
        assert bench.started == ["page hello 2.0"]
        bench.see(member(series, *map(build, FOUR), base="2.1"))
    bench.see(*(member(series, *map(build, FOUR), base="2.2") for series in FIVE))
    assert bench.started == ["page hello 2.0", "ok hello 2.1"]


def test_a_failure_after_the_groups_message_adds_none():
    bench = Bench(stage("page", "BuildFailed", per="Version")).see(member("noble", failed())).wait(seconds=10)
    assert bench.see(member("jammy", failed())).wait(seconds=10).started == ["page hello 2.0"]


def test_a_failure_that_is_retried_while_gathering_fires_only_if_it_fails_again():
    bench = Bench(stage("page", "BuildFailed", per="Version")).see(member("noble", failed()))
    assert bench.unseen(member("noble", building())).wait(seconds=10).reasons() == ["TriggerLapsed"]
    assert bench.see(member("noble", failed(ended=59))).wait(seconds=10).started == ["page hello 2.0"]


@pytest.mark.parametrize(
    ("second", "fires"),
    [
        pytest.param([member("noble", package="b")], True, id="all are built"),
        pytest.param([], False, id="one has not been uploaded"),
        pytest.param([member("noble", package="b", base="1.0")], False, id="one has another version"),
        pytest.param([member("noble", failed(), package="b")], False, id="one failed"),
        pytest.param([member("noble", package="b", status="Deleted")], False, id="one was deleted"),
    ],
)
def test_a_set_goes_whole_or_not_at_all(second, fires):
    bench = Bench(stage(per="Set", match={"packages": ["a", "b"]}))
    bench.see(member("noble", package="a"), member("noble", building(), package="c")).see(*second)
    assert bench.started == ["smoke 2.0"] * fires


def test_a_group_waits_for_every_run_that_it_covers():
    bench = Bench(stage(per="Architecture"), after("smoke", per="Version"))
    bench.see(member("jammy", build(), build("arm64")), member("noble"))
    assert bench.finish(architecture="amd64").reasons("ship") == ["WaitingForNeed"]
    assert bench.finish(architecture="arm64").reasons("ship") == ["Running"]


def test_a_late_member_waits_for_a_run_that_has_it():
    bench = Bench(stage(per="Version"), after("smoke")).see(member("noble")).finish("smoke").see(member("jammy"))
    assert bench.reasons("ship") == ["Running", "WaitingForNeed"]


def test_a_group_counts_the_series_that_the_stage_it_needs_has_just_copied_to():
    spread = stage("spread", "Published", match={"series": ["jammy"]}, promote={"series": ["noble"]})
    bench = Bench(spread, stage("smoke", "Published"), after("spread", "smoke", per="Version"))
    upload = release(listed(), series="jammy")
    bench.see(upload).finish("smoke").unseen(release(listed(), series="noble"))
    run = bench.run("spread")
    copy = Copy(**upload.key._asdict(), archive=ARCHIVE, to_series="noble", state="Installable")
    bench.store(run.but(status=run.status.but(phase=RunPhase.SUCCEEDED, copies=(copy,))))
    bench.see(upload)
    assert bench.reasons("ship") == ["WaitingForNeed"]
    assert [each.series for each in bench.run("ship").members] == ["jammy", "noble"]
