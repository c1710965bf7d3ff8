"""An operator freezes, and wakes when what it was about to store has been stored by the other, and pruned."""

import asyncio
from functools import partial
from itertools import product
from typing import NamedTuple

import pytest

from model import moves
from model.common_moves import MINUTE
from model.people import runs
from model.promises import context_of
from model.reckoning import ALL_CHECKS_DUE
from model.specs import RETENTION, Spec, job
from model.wire import Fault
from model.world import World
from ppaflow.kube import JOBS

BEFORE_A_RUN = Fault("pause", "POST stageruns")
AFTER_WAKING = pytest.mark.parametrize(
    "then", [None, Fault("crash", "GET")], ids=["it goes on", "it leaves the run to another"]
)


@AFTER_WAKING
def test_a_run_that_is_created_again_does_not_start(play, then):
    def history(state):
        state.subscribe({"gone"})
        state.upload(until="published")
        state.delete()
        state.wait(ALL_CHECKS_DUE, then=BEFORE_A_RUN)
        state.outlast_retention()
        state.work(operator=0, fault=then)

    play(history)


def test_nor_does_that_of_a_rejected_upload(play):
    def history(state):
        state.subscribe({"refused"})
        state.reject(then=BEFORE_A_RUN)
        state.outlast_retention()
        state.work(operator=0)

    play(history)


def test_a_release_that_is_recorded_again_gets_no_run(play):
    def history(state):
        state.subscribe({"gone"})
        state.upload(until="published", then=Fault("pause", "POST packagereleases"))
        state.wait()
        state.delete()
        state.outlast_retention()
        state.work(operator=0)

    play(history)


class Bare(World):
    """No oracle knows these stages, so the tests count their Jobs."""

    def _on_change(self, wire, resource, body):
        pass


class Stages(NamedTuple):
    stages: dict

    def body(self):
        return Spec(frozenset()).body() | {"stages": [fields | {"name": name} for name, fields in self.stages.items()]}


@pytest.fixture
def state(machine, monkeypatch):
    monkeypatch.setattr(moves, "World", Bare)
    monkeypatch.setattr(moves, "Spec", Stages)
    state = machine()
    state.reckon = partial(asyncio.sleep, 0)
    yield state
    state.teardown()


def first_run(state, stage):
    bodies = (body for _, body, _ in state.world.changes.log)
    return next(body["metadata"]["name"] for body in bodies if body["spec"].get("stage") == stage)


def is_stored(state, run):
    return run in [each.name for each in runs(state.world)]


def starts_of(state, run):
    jobs = (body for resource, body, _ in state.world.changes.log if resource == JOBS and not body["spec"]["suspend"])
    return len({job["metadata"]["uid"] for job in jobs if context_of(job)["run"] == run})


def wakes_and_starts_nothing(state, stage, then):
    """The other operator has started the run that the first was about to create, and now prunes it."""
    run = first_run(state, stage)
    state.end_jobs()
    state.outlast_retention()
    assert (starts_of(state, run), is_stored(state, run)) == (1, False)
    state.work(operator=0, fault=then)
    assert is_stored(state, run)
    state.wait(ALL_CHECKS_DUE)
    state.work(operator=1)
    assert starts_of(state, run) == 1


@AFTER_WAKING
@pytest.mark.parametrize("later", ["deleted", "superseded", "joined"])
def test_nor_does_that_of_a_snapshot(state, later, then):
    """With a freeze it outlives later versions, and with `order: Any` it does not give way to them."""
    state.subscribe({"all": job("Published", per="Snapshot", order="Any", freeze={"dates": ["2030-01-01"]})})
    state.upload(until="published", then=BEFORE_A_RUN)
    state.wait()
    state.end_jobs()
    if later == "deleted":
        state.delete()
    else:
        state.upload("hello" if later == "superseded" else "world", until="published")
    wakes_and_starts_nothing(state, "all", then)


@AFTER_WAKING
@pytest.mark.parametrize("per", ["Release", "Version", "Snapshot"])
def test_nor_does_an_alert_of_a_failure(state, per, then):
    state.subscribe({"test": job("Built"), "alert": job("StageFailed", per=per)})
    state.upload(until="published")
    state.end_jobs("fail", then=BEFORE_A_RUN)
    state.wait()
    state.delete()
    wakes_and_starts_nothing(state, "alert", then)


@AFTER_WAKING
@pytest.mark.parametrize("per", ["Release", "Version", "Snapshot"])
def test_nor_does_an_alert_that_is_about_no_release(state, per, then):
    state.subscribe({"tell": job("UploadRejected"), "alert": job("StageFailed", per=per)})
    state.reject()
    state.end_jobs("fail", then=BEFORE_A_RUN)
    state.wait()
    wakes_and_starts_nothing(state, "alert", then)


@AFTER_WAKING
def test_nor_does_an_alert_of_a_wait(state, then):
    state.subscribe({"ship": job("Built", approval="Manual"), "alert": job("ApprovalPending")})
    state.upload(until="published", then=BEFORE_A_RUN._replace(skip=1))
    state.wait()
    state.delete()
    wakes_and_starts_nothing(state, "alert", then)


@pytest.mark.parametrize(
    ("when", "per"), [("Published", "Snapshot"), ("StageFailed", "Release"), ("StageFailed", "Snapshot")]
)
def test_a_run_that_has_only_waited_as_long_still_starts(state, when, per):
    stages = {"test": job("Built"), "late": job(when, per=per, freeze={"dates": ["2026-06-01..2026-06-03"]})}
    state.subscribe(stages)
    state.upload(until="published")
    state.end_jobs("fail")
    state.outlast_retention()
    state._run(state.world.kill(0))
    state.wait()
    assert starts_of(state, first_run(state, "late")) == 0
    state.wait(2 * RETENTION)
    assert starts_of(state, first_run(state, "late")) == 1


def fail_in_turn(state, per, first):
    """A rejection's run and a release's fail while a freeze holds their alert."""
    alert = job("StageFailed", per=per, freeze={"dates": ["2026-06-01..2026-06-03"]})
    state.subscribe({"tell": job("UploadRejected"), "test": job("Built"), "alert": alert})
    for stage in sorted(["tell", "test"], key=lambda name: name != first):
        if stage == "tell":
            state._follow(state.ppa.change("reject", package="hello", version="1.0"), "deliver", "work")
        else:
            state.upload(until="published")
        state.end_jobs("fail")
        state.wait()
    return first_run(state, "alert")


MIXED = pytest.mark.parametrize(("per", "first"), list(product(["Version", "Snapshot"], ["tell", "test"])))


@MIXED
def test_an_alert_that_has_waited_as_long_still_tells_of_each_failure(state, per, first):
    alert = fail_in_turn(state, per, first)
    state.outlast_retention()
    state.wait(2 * RETENTION)
    jobs = (body for resource, body, _ in state.world.changes.log if resource == JOBS)
    context = next(each for each in map(context_of, jobs) if each["run"] == alert)
    assert sorted(each["stage"] for each in context["results"]) == ["tell", "test"]


@MIXED
def test_an_alert_that_is_also_about_a_rejection_stays_as_long_as_its_release(state, per, first):
    alert = fail_in_turn(state, per, first)
    state.wait(3 * RETENTION)
    state.end_jobs()
    state.outlast_retention()
    assert (starts_of(state, alert), is_stored(state, alert)) == (1, True)
    state.delete()
    state.outlast_retention()
    state.wait(70 * MINUTE)
    assert (starts_of(state, alert), runs(state.world)) == (1, [])
