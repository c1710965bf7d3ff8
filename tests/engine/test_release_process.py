"""The controls in combination, as a release process meets them."""

from datetime import timedelta

from engine import test_release_examples
from engine.rig import NAMESPACE
from engine.test_release_examples import ASK, CANDIDATE, CHAT, job, land, pass_jobs, release, subscribe
from harness.examples import load
from harness.records import environment
from launchpad.world import STABLE
from ppaflow.api.release import ReleaseKey
from ppaflow.api.run import StageRun
from ppaflow.kube import JOBS
from ppaflow_sandbox.jobs import ended

ONE = ["noble"]
chat = test_release_examples.chat


def runs(rig, stage):
    return [each for each in rig.all(StageRun.resource) if each["spec"]["stage"] == stage]


def reasons(rig, stage):
    return [each["status"]["reason"] for each in runs(rig, stage)]


async def amend(rig, run, **spec):
    await rig.kube.patch(StageRun.resource, NAMESPACE, run["metadata"]["name"], {"spec": spec})


async def end(rig, word, succeeded):
    for each in rig.all(JOBS):
        if word in each["metadata"]["name"] and not each.get("status"):
            await rig.kube.patch(JOBS, NAMESPACE, each["metadata"]["name"], ended(succeeded, rig.now), "status")


async def design(rig, chat, *more, series=ONE):
    spec = load("nightly-to-stable")
    spec["match"]["series"] = series
    await subscribe(rig, chat, [*spec.pop("stages"), *more], **spec)


async def test_a_waiver_given_while_the_operator_is_down_passes_no_later_failure(rig, chat):
    await design(rig, chat)
    await release(rig, {"acme-aa": "1", "acme-bb": "1"}, series=ONE)
    await end(rig, "acme-aa", False)
    await rig.work(10)
    assert reasons(rig, "to-candidate") == ["NeedFailed"]
    waiver = {
        "by": "ann",
        "reason": "aa is flaky",
        "passes": ["NeedFailed"],
        "at": rig.now.strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    await amend(rig, runs(rig, "to-candidate")[0], waivers=[waiver])
    rig.now += timedelta(minutes=2)
    await end(rig, "acme-bb", False)
    rig.now += timedelta(minutes=2)
    await rig.restart()
    await rig.work(30)
    assert reasons(rig, "to-candidate") == ["NeedFailed"]


async def test_a_nightly_that_reached_candidate_soaks_although_the_next_came_during_the_copy(rig, chat):
    await design(rig, chat)
    await release(rig, {"acme-aa": "1"}, series=ONE)
    await pass_jobs(rig)
    assert runs(rig, "to-candidate")[0]["status"]["phase"] == "Running"
    await release(rig, {"acme-aa": "2"}, series=ONE)
    await rig.end_jobs(succeeded=False)
    await land(rig, CANDIDATE)
    assert reasons(rig, "to-stable")[0] == "Soaking"


async def test_an_install_after_a_freeze_is_not_run_for_a_superseded_version(rig, chat):
    await subscribe(rig, chat, [{"name": "install", "freeze": {"days": ["Mon"]}, "install": {}}])
    await release(rig, {"aa": "1"}, series=ONE)
    await release(rig, {"aa": "2"}, series=ONE)
    rig.now += timedelta(days=1)
    await rig.work(30)
    assert [environment(each)["PPAFLOW_VERSION"] for each in rig.all(JOBS)] == ["2+noble1"]


async def rerun(rig, run):
    """As `ppaflow rerun` does."""
    spec = {k: v for k, v in run["spec"].items() if k not in ("approval", "waivers", "cancellation")}
    metadata = {
        "name": run["metadata"]["name"] + "-again",
        "labels": {k: v for k, v in run["metadata"]["labels"].items() if k != "ppaflow.dev/done"},
    }
    await rig.kube.create(StageRun.resource, NAMESPACE, {"metadata": metadata, "spec": spec | {"requestedBy": "ann"}})
    await rig.work(30)


async def to_candidate(rig, **versions):
    await release(rig, {f"acme-{name}": version for name, version in versions.items()}, series=ONE)
    await pass_jobs(rig)
    await land(rig, CANDIDATE)


async def test_rerunning_a_cancelled_install_lets_its_snapshot_go_on(rig, chat):
    await design(rig, chat)
    await release(rig, {"acme-aa": "1"}, series=ONE)
    await amend(rig, runs(rig, "install")[0], cancellation={"by": "ann", "reason": "wrong node"})
    await rig.work(30)
    await rerun(rig, runs(rig, "install")[0])
    await pass_jobs(rig)
    await land(rig, CANDIDATE)
    assert reasons(rig, "install") == ["Cancelled", "JobComplete"]
    assert "Soaking" in reasons(rig, "to-stable")


async def test_a_cancelled_install_does_not_skip_every_later_snapshot_in_silence(rig, chat):
    await design(rig, chat, {"name": "trouble", "when": "StageFailed", "per": "Snapshot", "notify": CHAT})
    await release(rig, {"acme-aa": "1"}, series=ONE)
    await amend(rig, runs(rig, "install")[0], cancellation={"by": "ann"})
    await rig.work(30)
    for night in "12":
        await to_candidate(rig, bb=night)
    assert runs(rig, "to-candidate")[-1]["status"]["phase"] == "Waiting"


async def test_a_promotion_that_succeeds_on_its_rerun_is_announced_although_a_nightly_has_come(rig, chat):
    await design(rig, chat)
    await to_candidate(rig, aa="1")
    await to_candidate(rig, aa="2")
    rig.now += timedelta(days=2)
    await rig.work(30)
    await amend(rig, runs(rig, "to-stable")[0], approval={"by": "ada", "approved": True})
    await rig.work(30)
    rig.now += timedelta(hours=4)
    await rig.work(120)
    assert runs(rig, "to-stable")[0]["status"]["phase"] == "Failed"
    await rerun(rig, runs(rig, "to-stable")[0])
    await amend(rig, runs(rig, "to-stable")[-1], approval={"by": "ada", "approved": True})
    await land(rig, times=2)
    assert runs(rig, "to-stable")[-1]["status"]["phase"] == "Succeeded"
    assert len(chat.messages) == 1


async def test_nobody_is_asked_to_approve_what_was_deleted_from_candidate(rig, chat):
    await design(rig, chat, ASK)
    await to_candidate(rig, aa="1", bb="1")
    await rig.control("delete", ReleaseKey("acme-aa", "1+noble1", "noble"), archive=CANDIDATE)
    await to_candidate(rig, bb="2")
    rig.now += timedelta(days=2)
    await rig.work(60)
    assert reasons(rig, "to-stable")[1:] == ["SourceDeleted"]


async def test_a_rerun_of_a_need_does_not_cost_a_soaking_snapshot_its_place(rig, chat):
    ship = {"name": "ship", "needs": ["test"], "per": "Snapshot", "soak": "2d", "promote": {"archive": STABLE}}
    await subscribe(rig, chat, [job("test", when="Published"), ship])
    for night in "12":
        await release(rig, {"aa": night, "bb": "1"} if night == "1" else {"aa": night}, series=ONE)
        await pass_jobs(rig)
    assert reasons(rig, "ship") == ["Soaking", "Soaking"]
    await rerun(rig, next(each for each in runs(rig, "test") if each["spec"]["package"] == "bb"))
    await pass_jobs(rig)
    assert reasons(rig, "ship") == ["Soaking", "Soaking"]


async def test_a_base_image_that_cannot_be_pulled_is_one_message_under_a_cap(rig, chat):
    trouble = {"name": "trouble", "when": "StageFailed", "per": "Snapshot", "notify": CHAT}
    await design(rig, chat, trouble, series=["jammy", "noble", "resolute"])
    await release(rig, {f"acme-{name}": "1" for name in "abcd"})
    for _ in range(8):
        rig.now += timedelta(minutes=31)
        await rig.work(30)
    assert set(reasons(rig, "install")) == {"JobNotStarted"}
    assert len(chat.messages) <= 2


async def test_a_stage_whose_job_was_refused_gets_its_whole_timeout_after_a_freeze(rig, chat):
    await subscribe(rig, chat, [job("test", when="Published", freeze={"days": ["Tue"]})])
    rig.now += timedelta(hours=11, minutes=30)
    with rig.kube.refusing(lambda request: request.method == "POST" and request.resource == JOBS, 403):
        await release(rig, {"aa": "1"}, series=ONE)
        assert reasons(rig, "test") == ["JobRefused"]
        rig.now += timedelta(minutes=30)
        await rig.work(30)
        assert reasons(rig, "test") == ["Frozen"]
        rig.now += timedelta(days=1)
        await rig.work(5)
    assert reasons(rig, "test") == ["JobRefused"]


async def test_a_cancelled_promotion_that_is_rerun_is_announced(rig, chat):
    await design(rig, chat)
    await to_candidate(rig, aa="1")
    await amend(rig, runs(rig, "to-stable")[0], cancellation={"by": "ann"})
    await rig.work(10)
    await rerun(rig, runs(rig, "to-stable")[0])
    rig.now += timedelta(days=2)
    await amend(rig, runs(rig, "to-stable")[-1], approval={"by": "ada", "approved": True})
    await land(rig, times=3)
    assert reasons(rig, "to-stable") == ["Cancelled", "Promoted"]
    assert len(chat.messages) == 1


async def test_taking_a_freeze_off_lets_the_frozen_snapshot_go(rig, chat):
    ship = {"name": "ship", "needs": ["test"], "per": "Snapshot", "promote": {"archive": STABLE}}
    await subscribe(rig, chat, [job("test", when="Published"), ship | {"freeze": {"days": ["Mon"]}}])
    for night, passes in (("1", True), ("2", False)):
        await release(rig, {"aa": night}, series=ONE)
        await rig.end_jobs(passes)
        await rig.work(10)
    assert reasons(rig, "ship") == ["Frozen", "NeedFailed"]
    await rig.edit(stages=[job("test", when="Published"), ship])
    await rig.work(10)
    assert reasons(rig, "ship") == ["Copying", "NeedFailed"]


async def test_a_waiver_given_under_a_wrong_spec_passes_no_later_failure(rig, chat):
    stages = [
        job("test", when="Published"),
        {"name": "ship", "needs": ["test"], "per": "Snapshot", "promote": {"archive": STABLE}},
    ]
    await subscribe(rig, chat, stages)
    await release(rig, {"aa": "1", "bb": "1"}, series=ONE)
    await end(rig, "-aa-", False)
    await rig.work(10)
    await rig.edit(stages=[*stages, job("typo", needs=["nope"])])
    await rig.work(10)
    at = rig.now.strftime("%Y-%m-%dT%H:%M:%SZ")
    await amend(
        rig, runs(rig, "ship")[0], waivers=[{"by": "ann", "reason": "aa is flaky", "passes": ["NeedFailed"], "at": at}]
    )
    await rig.work(120)
    await end(rig, "-bb-", False)
    await rig.work(120)
    await rig.edit(stages=stages)
    await rig.work(30)
    assert reasons(rig, "ship") == ["NeedFailed"]
