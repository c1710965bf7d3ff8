"""When each trigger holds, and its time."""

from datetime import timedelta

import pytest

from ppaflow.api.stage import Trigger
from ppaflow.rules import progress
from ppaflow.rules.occurrences import Notice
from rules.bench import Bench, after, at, build, building, failed, listed, pipeline, release, stage

BLOCKED = build(state="MANUALDEPWAIT", dependencies="libfoo-dev")
UNLISTED = build(published_at=at(20))
UNKNOWN = build().but(state="Pondering")

TRIGGERS = {
    "a pending source is accepted": ("SourceAccepted", release(status="Pending"), 1),
    "a deleted source is not": ("SourceAccepted", release(status="Deleted"), None),
    "nor one of unknown status": ("SourceAccepted", release(status="Frozen"), None),
    "a source is published at its date": ("SourcePublished", release(), 2),
    "a pending one is not": ("SourcePublished", release(status="Pending"), None),
    "nor a superseded one that kept its date": ("SourcePublished", release(status="Superseded"), None),
    "a binary is accepted without the others": ("BinaryAccepted", release(build(), building("arm64")), 10),
    "built when the last build ends": ("Built", release(build(), build("arm64", ended=15), status="Pending"), 15),
    "built waits for the slowest": ("Built", release(build(), building("arm64")), None),
    "no builds is not built": ("Built", release(), None),
    "only cancelled builds is not built": ("Built", release(build(state="CANCELLED")), None),
    "a superseded build is not built": ("Built", release(build(state="SUPERSEDED")), None),
    "an unknown state is not success": ("Built", release(UNKNOWN), None),
    "a copied build is dated by the copy": ("Built", release(build(ended=-500), accepted=40), 40),
    "published when the last binary is": ("Published", release(listed(), listed("arm64", 25)), 25),
    "built is not published": ("Published", release(build()), None),
    "marked Published is not installable": ("Published", release(UNLISTED), None),
    "a failed build fails": ("BuildFailed", release(failed(ended=12), failed("arm64", 14), building("s390x")), 12),
    "so does a chroot problem": ("BuildFailed", release(build(state="CHROOTWAIT")), 10),
    "and a failed upload": ("BuildFailed", release(build(state="FAILEDTOUPLOAD")), 10),
    "and one cancelled before it started": ("BuildFailed", release(build(state="CANCELLED", ended=None)), 1),
    "a failure since made good does not": ("BuildFailed", release(build(failures=("earlier",))), None),
    "a dependency wait is no failure": ("BuildFailed", release(BLOCKED), None),
    "an unknown state is no failure": ("BuildFailed", release(UNKNOWN), None),
    "a dependency wait blocks": ("BuildBlocked", release(BLOCKED), 10),
    "built after failing is recovered": ("Recovered", release(build(failures=("earlier",))), 10),
    "built at once is not": ("Recovered", release(build()), None),
    "superseded is removed": ("Removed", release(status="Superseded"), 30),
    "deleted is removed": ("Removed", release(status="Deleted"), 30),
    "an unknown status is not removed": ("Removed", release(status="Frozen"), None),
}


@pytest.mark.parametrize(("when", "seen", "minute"), TRIGGERS.values(), ids=TRIGGERS)
def test_a_trigger_fires_once_at_its_time(when, seen, minute):
    bench = Bench(stage(when=when)).see(seen).see(seen)
    assert [run.status.triggered_at for run in bench.runs()] == ([] if minute is None else [at(minute)])
    assert len(bench.started) == len(bench.runs())


def test_a_dependency_wait_that_never_ends_is_named_and_then_stalls():
    bench = Bench(stage("blocked", "BuildBlocked"), stage("late", "Stalled", after="2h")).see(release(BLOCKED))
    assert bench.started == ["blocked hello 1.0 noble"]
    assert (bench.plan.wake, bench.plan.timed) == ({"hello": at(121)}, {release().key})
    bench.now = at(121)
    assert bench.see(release(BLOCKED)).run("late").status.triggered_at == at(121)
    assert "libfoo-dev" in progress.built(release(BLOCKED), [BLOCKED]).message


def test_a_published_release_never_stalls():
    assert not Bench(stage(when="Stalled", after="1m")).see(release(listed())).runs()


@pytest.mark.parametrize(
    ("earlier", "recovered"),
    [
        pytest.param([failed()], True, id="the previous version failed"),
        pytest.param([failed(), build(state="SUPERSEDED")], True, id="one that was never built is passed over"),
        pytest.param([failed(), build()], False, id="the previous version had already recovered"),
        pytest.param([build(failures=("earlier",))], False, id="the previous version recovered by itself"),
    ],
)
def test_recovery_from_an_earlier_version(earlier, recovered):
    bench = Bench(stage(when="Recovered", order="Any"))
    bench.see(*(release(each, version=f"0.{minor}", status="Superseded") for minor, each in enumerate(earlier)))
    assert bool(bench.see(release(build())).runs()) is recovered


@pytest.mark.parametrize(
    ("seen", "fires"),
    [
        pytest.param(release(building(), build("arm64")), True, id="an excluded build is not waited for"),
        pytest.param(release(building(), build("arm64"), arch_all_builder="amd64"), False, id="unless it makes all"),
        pytest.param(release(build(), arch_all_builder="amd64"), True, id="an all package serves any architecture"),
        pytest.param(release(build()), False, id="there must be a required build"),
    ],
)
def test_required_builds(seen, fires):
    assert bool(Bench(stage(match={"architectures": ["arm64"]})).see(seen).runs()) is fires


def test_per_architecture_each_build_and_each_failed_attempt_has_a_run():
    bench = Bench(
        stage(per="Architecture"), stage("page", "BuildFailed", per="Architecture"), stage("once", "BuildFailed")
    )
    for ended in (10, 10, 20):
        bench.see(release(build(), failed("arm64", ended)))
    assert [run.spec.architecture for run in bench.runs("smoke")] == ["amd64"]
    assert [run.status.triggered_at for run in bench.runs("page")] == [at(10), at(20)]
    assert len(bench.runs("once")) == 1


def test_an_attempt_is_not_mistaken_for_another_builds_that_started_with_it():
    bench = Bench(stage("page", "BuildFailed", per="Architecture", approval="Manual"))
    bench.see(release(build(), failed("arm64"))).see(release(build(), failed("arm64", 20)))
    assert bench.reasons() == ["TriggerLapsed", "AwaitingApproval"]


def test_one_architecture_is_published_only_with_the_all_packages():
    bench = Bench(stage(when="Published", per="Architecture"))
    assert not bench.see(release(building(), listed("arm64"), arch_all_builder="amd64")).runs()


def rejection(upload=7, package="hello", minute=5):
    return Notice(Trigger.UPLOAD_REJECTED, upload, at(minute), package, package and "1.0", "noble")


def test_each_rejected_upload_has_one_run_at_the_deliverys_time_even_without_a_name():
    bench = Bench(stage(when="UploadRejected", match={"packages": ["hello"]}), stage("other", "UploadUnapproved"))
    notices = [rejection(), rejection(minute=6), rejection(8, None), rejection(9, "other"), rejection(6, minute=-1)]
    for notice in notices:
        bench.see(notices=[notice])
    assert [(run.spec.upload, run.status.triggered_at) for run in bench.runs()] == [("7", at(5)), ("8", at(5))]


def test_a_pruned_rejection_does_not_fire_when_it_is_replayed():
    bench = Bench(stage(when="UploadRejected"))
    bench.state = bench.state.but(pruned_uploads=(7,), floor=at(3))
    assert not bench.see(notices=[rejection(), rejection(8, minute=3)]).runs()


@pytest.mark.parametrize(("phase", "runs"), [("Failed", 1), ("Lost", 1), ("Succeeded", 0)])
def test_stage_failed(phase, runs):
    bench = Bench(stage(), stage("page", "StageFailed")).see(release(build())).finish("smoke", phase).see()
    assert [run.spec.cause for run in bench.runs("page")] == [bench.run("smoke").name] * runs


def test_failing_alerts_feed_neither_themselves_nor_each_other_for_ever():
    bench = Bench(stage(), stage("page", "StageFailed"), stage("mail", "StageFailed")).see(release(build()))
    for _ in range(3):
        bench.finish(phase="Failed")
    assert bench.reasons() == ["Failed"] * 5


def test_the_failure_of_an_alert_gives_the_stage_that_needs_it_no_run_to_wait_in_vain():
    bench = Bench(stage(), stage("page", "StageFailed"), after("page")).see(release(build()))
    assert bench.finish("smoke", "Failed").finish("page", "Failed").reasons("ship") == ["NeedFailed"]


def test_approval_pending_fires_once_when_the_wait_begins():
    bench = Bench(stage(), after("smoke", approval="Manual"), stage("ask", "ApprovalPending")).see(release(build()))
    assert not bench.runs("ask")
    bench.wait(minutes=5).finish("smoke").wait(minutes=5)
    assert bench.run("ask").status.triggered_at == at(65)


PHASES = {
    "Removed": (release(failed(), status="Deleted"), None),
    "Failed": (release(failed("arm64"), BLOCKED), None),
    "Blocked": (release(BLOCKED, building("arm64")), 120),
    "Building": (release(building()), 120),
    "Publishing": (release(UNLISTED), 20),
    "Published": (release(listed()), None),
}


@pytest.mark.parametrize("phase", PHASES)
def test_a_releases_phase_and_how_soon_it_is_polled(phase):
    seen, seconds = PHASES[phase]
    assert progress.phase(seen, pipeline().whole) == phase
    assert progress.poll_interval(seen, [], at(60)) == (seconds and timedelta(seconds=seconds))
    assert (progress.conditions(seen, pipeline().whole)[1].status == "True") is (phase == "Published")
