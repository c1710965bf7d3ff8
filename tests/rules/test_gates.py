"""What stands between a trigger and a start: needs, approval, recheck, modes, order and retries."""

import pytest

from rules.bench import NOTIFY, PROMOTE, Bench, after, at, build, building, failed, listed, release, stage

BUILT = release(build())
HELLO = BUILT.key


def version(number, **more):
    return release(build(), version=number, **more)


@pytest.mark.parametrize(
    ("phase", "reason"), [("Succeeded", "Running"), ("Failed", "NeedFailed"), ("Lost", "NeedFailed")]
)
def test_a_stage_follows_its_need(phase, reason):
    bench = Bench(stage(), after("smoke")).see(BUILT)
    assert bench.run("ship").status.message == "Waiting for stage smoke of hello 1.0 noble."
    assert bench.finish("smoke", phase).reasons("ship") == [reason]


def test_a_skipped_need_skips_all_that_follow():
    bench = Bench(stage(approval="Manual"), after("smoke"), after("ship", name="tell")).see(BUILT)
    assert bench.approve("smoke", False).reasons() == ["Rejected", "NeedSkipped", "NeedSkipped"]


def test_a_run_that_is_made_together_with_its_need_is_written_once():
    assert sorted(Bench(stage(), after("smoke")).see(BUILT).writes) == ["ship", "smoke"]


def test_a_run_says_so_when_its_need_has_no_run():
    bench = Bench(stage(when="Published"), stage("ship", needs=["smoke"])).see(BUILT)
    assert bench.run("ship").status.message.endswith("which has no run yet.")


def test_a_rerun_of_a_failed_need_releases_the_stage():
    bench = Bench(stage(), after("smoke")).see(BUILT).finish("smoke", "Failed")
    assert bench.request("smoke", *HELLO).finish("smoke").reasons("ship") == ["Running"]


def test_a_stage_inherits_the_match_of_its_needs():
    bench = Bench(stage(match={"architectures": ["!riscv64"], "series": ["noble"]}), after("smoke"))
    bench.see(release(build(), building("riscv64")), release(build(), series="jammy")).finish("smoke")
    assert bench.started == ["smoke hello 1.0 noble", "ship hello 1.0 noble"]


def test_a_stage_waits_for_a_need_that_runs_per_failed_attempt():
    bench = Bench(stage("logs", "BuildFailed", per="Architecture"), after("logs")).see(
        release(build(), failed("arm64"))
    )
    assert bench.reasons("ship") == ["WaitingForNeed"]
    assert bench.finish("logs").reasons("ship") == ["Running"]


def test_a_stage_with_an_earlier_trigger_waits_for_a_need_that_has_no_run_yet():
    bench = Bench(stage(per="Architecture"), stage("ship", "SourceAccepted", needs=["smoke"]))
    assert bench.see(release()).see(release(building())).reasons() == ["WaitingForNeed"]


@pytest.mark.parametrize(
    ("mode", "own", "reasons"),
    [
        pytest.param("Shadow", None, ["ShadowMode", "ShadowMode", "ShadowMode"], id="Shadow runs nothing"),
        pytest.param("Notify", None, ["ShadowMode", "Running", "NeedShadowed"], id="Notify runs messages"),
        pytest.param("Shadow", "Live", ["Running", "ShadowMode", "WaitingForNeed"], id="a stage may go first"),
        pytest.param("Live", "Shadow", ["ShadowMode", "Running", "NeedShadowed"], id="a shadow satisfies nobody"),
    ],
)
def test_modes(mode, own, reasons):
    bench = Bench(stage(mode=own), stage("tell", **NOTIFY), after("smoke", **NOTIFY), mode=mode).see(BUILT)
    assert [bench.run(name).status.reason for name in ("smoke", "tell", "ship")] == reasons


@pytest.mark.parametrize(
    ("status", "approved", "reason"),
    [
        pytest.param("Published", True, "Running", id="approved"),
        pytest.param("Published", False, "Rejected", id="rejected"),
        pytest.param("Deleted", True, "TriggerLapsed", id="deleted while it waited"),
        pytest.param("Superseded", True, "Running", id="superseded, but a person wants it"),
        pytest.param("Frozen", True, "UnknownStatus", id="an unknown status concludes nothing"),
    ],
)
def test_an_approved_run_looks_at_launchpad_again(status, approved, reason):
    bench = Bench(stage(when="Published", approval="Manual", **PROMOTE)).see(release(listed()))
    assert bench.reasons() == ["AwaitingApproval"]
    assert bench.unseen(release(listed(), status=status)).approve(approved=approved).reasons() == [reason]


def test_a_superseded_run_that_nobody_approves_is_skipped():
    bench = Bench(stage(), after("smoke")).see(BUILT).unseen(version("1.0", status="Superseded"))
    assert bench.finish("smoke").reasons("ship") == ["TriggerLapsed"]


def test_a_lapsed_run_comes_back_with_its_trigger_even_if_that_is_dated_earlier():
    bench = Bench(stage(when="BuildFailed", approval="Manual")).see(release(failed())).see(release(building()))
    assert bench.reasons() == ["TriggerLapsed"]
    assert bench.see(release(build(state="CANCELLED", ended=None))).reasons() == ["AwaitingApproval"]


def test_a_lapsed_run_does_not_come_back_for_another_trigger():
    bench = Bench(stage(when="BuildFailed", approval="Manual")).see(release(failed())).see(release(building()))
    assert bench.edit(stage()).see(release(build(ended=61))).reasons() == ["TriggerLapsed"]


def test_a_version_that_is_deleted_and_copied_back_resumes_all_its_stages():
    bench = Bench(stage(approval="Manual"), after("smoke")).see(BUILT).see(version("1.0", status="Deleted"))
    assert bench.reasons() == ["TriggerLapsed", "TriggerLapsed"]
    assert bench.see(version("1.0", accepted=50)).reasons() == ["AwaitingApproval", "WaitingForNeed"]


def test_a_wait_expires_after_the_retention_period():
    bench = Bench(stage(approval="Manual"), retention="1h").see(BUILT)
    assert bench.plan.wake == {"hello": at(120)}
    assert bench.wait(minutes=59).reasons() == ["AwaitingApproval"]
    assert bench.wait(minutes=1).see(BUILT).reasons() == ["Expired"]


def test_a_promotion_on_built_waits_for_the_binaries():
    bench = Bench(stage(**PROMOTE))
    assert bench.see(BUILT).reasons() == ["WaitingForPublication"]
    assert bench.see(release(listed())).reasons() == ["Running"]


def test_suspended_and_blocked_stages_catch_up():
    bench = Bench(stage(), suspend=True).see(BUILT)
    assert bench.wait(days=40).reasons() == ["Suspended"]
    bench.blocked = {"smoke": ("JobInvalid", "No such field.")}
    assert bench.edit(stage()).see().reasons() == ["JobInvalid"]
    bench.blocked = {}
    assert bench.see().reasons() == ["Running"]


def test_a_run_of_a_removed_stage_is_skipped():
    assert Bench(stage(approval="Manual")).see(BUILT).edit().see().reasons() == ["NoSuchStage"]


def test_a_backfill_that_came_too_early_does_not_cost_the_real_run():
    bench = Bench(stage()).see(release(building())).request("smoke", *HELLO)
    assert bench.see(BUILT).reasons() == ["TriggerLapsed", "Running"]


def test_two_backfills_that_came_too_early_leave_the_real_run_a_name_of_its_own():
    bench = Bench(stage()).see(release(building())).request("smoke", *HELLO).request("smoke", *HELLO).see(BUILT)
    assert bench.reasons() == ["TriggerLapsed", "TriggerLapsed", "Running"]


def test_a_request_for_what_is_no_version_harms_no_other_run():
    bench = Bench(stage(per="Version")).request("smoke", "hello", "not a version")
    assert bench.see(BUILT).started == ["smoke hello 1.0"]


@pytest.mark.parametrize(
    ("order", "ran"),
    [
        pytest.param(None, [["1.0~rc1"], ["1.9"], ["1.10"], ["1:0.9"]], id="one at a time and lowest first"),
        pytest.param("Latest", [["1.0~rc1"], ["1:0.9"]], id="Latest skips those overtaken"),
        pytest.param("Any", [["1.0~rc1", "1.9", "1.10", "1:0.9"]], id="Any sets no order"),
    ],
)
def test_order(order, ran):
    bench = Bench(stage(order=order)).see(version("1.0~rc1")).see(version("1:0.9"), version("1.10"), version("1.9"))
    for expected in ran:
        assert [run.spec.version for run in bench.runs() if run.phase == "Running"] == expected
        bench.finish()
    assert all(run.phase.final for run in bench.runs())


@pytest.mark.parametrize("recorded", [True, False], ids=["recorded", "its record lost"])
@pytest.mark.parametrize(("status", "reason"), [("Published", "NewerVersionStarted"), ("Deleted", "Running")])
def test_an_older_version_runs_only_if_the_newer_was_deleted(status, reason, recorded):
    bench = Bench(stage()).see(version("2.0")).finish(phase="Failed").unseen(version("2.0", status=status))
    if not recorded:
        bench.histories["hello"].releases.clear()
    assert bench.see(BUILT).run(version="1.0").status.reason == reason


def test_a_person_may_run_an_older_version_in_its_turn():
    bench = Bench(stage()).see(version("2.0")).unseen(version("1.0", status="Superseded")).request("smoke", *HELLO)
    assert bench.reasons() == ["Running", "WaitingForTurn"]
    assert bench.finish().reasons() == ["Succeeded", "Running"]


def test_other_series_and_packages_have_their_own_lanes():
    bench = Bench(stage()).see(version("2.0")).see(version("1.0", series="jammy"), version("1.0", package="other"))
    assert bench.reasons() == ["Running"] * 3


def test_a_run_that_awaits_approval_blocks_nobody_and_cannot_overwrite():
    bench = Bench(stage(approval="Manual")).see(BUILT, version("2.0")).approve(version="2.0")
    assert bench.approve(version="1.0").reasons() == ["NewerVersionStarted", "Running"]


def retrying(**spec):
    return Bench(
        stage("retry", None, retryBuild={"limit": 2, "delay": "5m"}), stage("page", "BuildFailed", **NOTIFY), **spec
    )


def test_a_failure_is_reported_only_when_no_retry_is_left():
    bench = retrying()
    for ended in (60, 65):
        assert bench.see(release(failed(ended=ended))).reasons("retry")[-1] == "RetryDelay"
        assert bench.plan.wake == {"hello": at(ended + 5)}
        assert not bench.wait(minutes=5).finish("retry").runs("page")
    assert bench.see(release(failed(ended=70))).started == ["retry hello 1.0 noble amd64"] * 2 + [
        "page hello 1.0 noble"
    ]


def test_each_build_has_its_own_limit():
    bench = retrying()
    for each in (failed(ended=10), failed(ended=20), failed("arm64", 30)):
        bench.see(release(each)).finish("retry")
    assert not bench.runs("page")


def test_a_waiting_retry_that_is_past_the_limit_gives_way_to_the_alert():
    bench = retrying().see(release(failed(ended=10))).finish("retry").see(release(failed(ended=60)))
    bench.edit(stage("retry", None, retryBuild={"limit": 1}), stage("page", "BuildFailed", **NOTIFY))
    assert bench.wait().reasons() == ["Succeeded", "TriggerLapsed", "Running"]


def test_a_retry_that_fails_makes_the_failure_final():
    assert retrying().see(release(failed())).finish("retry", "Failed").reasons("page") == ["Running"]


@pytest.mark.parametrize(
    ("broken", "mode"),
    [
        pytest.param(build(state="CANCELLED"), "Live", id="somebody cancelled it"),
        pytest.param(failed().but(can_retry=None), "Live", id="Launchpad would refuse"),
        pytest.param(failed(), "Notify", id="the retry is only a shadow"),
    ],
)
def test_a_failure_that_will_not_be_retried_is_reported_at_once(broken, mode):
    assert retrying(mode=mode).see(release(broken)).started == ["page hello 1.0 noble"]


def test_a_build_retried_by_hand_during_the_delay_is_left_alone():
    bench = retrying().see(release(failed(ended=60))).unseen(release(building()))
    assert bench.wait(minutes=5).reasons() == ["TriggerLapsed"]


def test_a_failure_that_a_retry_made_good_is_no_recovery():
    bench = Bench(stage("retry", None, retryBuild={}), stage("ok", "Recovered")).see(release(failed())).finish()
    assert not bench.see(release(build(ended=50, failures=failed().failures))).runs("ok")
