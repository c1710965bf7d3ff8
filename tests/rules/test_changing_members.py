"""Groups whose members go, come back, or can never be ready."""

import pytest

from ppaflow.api.run import RunPhase
from ppaflow.rules.retention import keepers
from ppaflow.rules.schemes import Scheme
from rules.bench import NOTIFY, PROMOTE, SERIES, Bench, after, listed, stage
from rules.test_exact_members import STAGING, TEST, keys, old, shipped, upload


def chain(per="Snapshot"):
    return Bench(
        TEST,
        after("test", name="stage", per=per, **STAGING),
        after("stage", per=per, approval="Manual", **PROMOTE),
        after("ship", name="tell", per=per, **NOTIFY),
    )


def waiting(bench):
    return [run.spec.stage for run in bench.runs() if not run.phase.final]


def test_withdrawing_a_snapshots_only_new_member_ships_nothing_from_the_past():
    bench = chain().see(old("bb"), upload()).finish("test", "Failed").see(upload(status="Deleted"))
    assert (bench.reasons("stage"), waiting(bench)) == (["Replaced"], [])


def test_a_replaced_snapshot_is_followed_although_an_edit_has_moved_the_horizon():
    ship = {"per": "Snapshot", "approval": "Manual"}
    bench = Bench(stage(**ship)).see(upload(), upload("bb")).wait(minutes=1)
    bench.edit(stage(**ship, match={"packages": ["??"]})).see(upload("bb", status="Deleted"))
    assert bench.reasons() == ["Replaced", "AwaitingApproval"]


@pytest.mark.parametrize("per", ["Version", "Snapshot"])
def test_withdrawing_a_bad_rebuild_repeats_nothing_for_what_had_shipped(per):
    bench = chain(per).see(upload(), upload(series="jammy")).finish("test").finish("stage")
    bench.approve("ship").finish("ship").finish("tell")
    bench.see(upload(status="Superseded"), upload(number=2)).finish("test", "Failed").started.clear()
    bench.see(upload(number=2, status="Deleted"), upload(status="Deleted"))
    assert (bench.started, waiting(bench)) == ([], [])


@pytest.mark.parametrize("per", ["Version", "Snapshot"])
def test_a_member_that_is_deleted_and_copied_back_brings_its_run_back(per):
    both = upload(), upload(series="jammy")
    bench = chain(per).see(*both).finish("test").finish("stage").see(upload(series="jammy", status="Deleted"))
    bench.finish("stage").wait(minutes=1).see(upload(series="jammy", accepted=61))
    bench.approve("ship", members=bench.runs("ship")[0].spec.members).finish("ship")
    assert shipped(bench) == shipped(bench, "tell") == [keys(*both)]
    assert "ship" not in waiting(bench)


def test_a_snapshot_stops_asking_for_approval_when_its_members_have_gone_with_another():
    bench = Bench(stage(per="Snapshot", approval="Manual")).see(upload()).see(upload("bb")).wait(minutes=1)
    assert bench.approve(members=bench.runs()[1].spec.members).finish().reasons() == ["Overtaken", "Succeeded"]


def test_a_narrower_stage_gets_its_need_for_the_members_that_are_left():
    ship = after("test", per="Version", approval="Manual", match={"series": ["!focal"]})
    bench = Bench(stage("test", per="Version"), ship).see(*(upload(series=s) for s in ("focal", "jammy", "noble")))
    bench.finish("test").see(upload(series="jammy", status="Deleted")).finish("test").approve("ship")
    assert shipped(bench) == [keys(upload())]


@pytest.mark.parametrize(
    "build", [listed().but(binaries_removed="Superseded"), listed("riscv64")], ids=["taken over", "left out"]
)
def test_a_snapshot_does_not_wait_for_a_release_that_can_never_be_ready(build):
    bench = Bench(stage("ship", "Published", per="Snapshot"), match={"architectures": ["!riscv64"]})
    assert shipped(bench.see(upload("bb", builds=[build]), upload())) == [keys(upload())]


@pytest.mark.parametrize("result", ["Succeeded", "Failed"])
@pytest.mark.parametrize("now", ["Architecture", "Release", "Version"])
@pytest.mark.parametrize("was", ["Architecture", "Release", "Version", "Snapshot"])
def test_a_snapshots_member_keeps_its_result_when_its_need_runs_per_something_else(was, now, result):
    bench = Bench(stage("test", "Published", per=was)).see(upload("bb")).finish("test", result).wait(minutes=1)
    bench.edit(stage("test", "Published", per=now), after("test", per="Snapshot")).wait(minutes=5)
    bench.see(upload(builds=[listed(published=65)])).finish("test")
    assert bool(shipped(bench)) == (result == "Succeeded")


@pytest.mark.parametrize("passed", ["amd64", "arm64"])
def test_one_architectures_result_does_not_stand_for_a_group_once_per_is_edited(passed):
    ship = after("test", per="Version")
    bench = Bench(stage("test", "Published", per="Architecture"), ship).see(upload(builds=[listed(), listed("arm64")]))
    bench.finish(architecture=passed).finish(phase="Failed").wait(minutes=1)
    assert bench.edit(stage("test", "Published", per="Version"), ship).see().reasons("ship") == ["NeedMissing"]
    assert bench.request("test", "aa", "1.0").finish("test").reasons("ship") == ["Running"]


def test_a_need_that_covers_only_a_snapshots_past_counts_as_passed():
    test = stage("test", "Published", per="Snapshot", match={"packages": ["bb"]})
    bench = Bench(test, stage("ship", "Published", per="Snapshot", needs=["test"])).see(old("bb"), upload())
    assert shipped(bench) == [keys(old("bb"), upload())]


def test_a_request_for_a_snapshot_of_the_past_does_not_get_round_the_snapshot_before():
    bench = chain().see(old()).request("tell")
    assert (bench.reasons(), bench.started) == (["NeedMissing"], [])


@pytest.mark.parametrize("subject", [("aa", "9.9"), ("bb", "1.0")])
def test_a_request_cannot_give_members_another_name(subject):
    bench = Bench(stage(per="Version")).see(upload()).finish()
    bench.request("smoke", *subject, members=(upload().key,))
    assert bench.run(requested_by="ada").status.reason == "InvalidRequest"


@pytest.mark.parametrize("mode", ["Live", "Shadow"])
def test_a_member_that_never_changes_keeps_only_the_last_snapshot(mode):
    bench = Bench(stage(per="Snapshot"), mode=mode)
    for base in ("1", "2"):
        bench.wait(minutes=1).see(upload(base=base), old("bb"))
        if mode == "Live":
            bench.finish()
    assert all(run.phase in (RunPhase.SUCCEEDED, RunPhase.SHADOWED) for run in bench.runs())
    kept = [keepers(run, [old("bb").key], Scheme(SERIES), bench.runs()) for run in bench.runs()]
    assert kept == [[], [old("bb").key]]
