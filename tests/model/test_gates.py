"""Each gate's history passes, and fails once the gate is taken out or made to hold too long."""

import pytest

from model.common_moves import MINUTE
from model.gates.machine import Gates
from model.gates.pipeline import DAY, SOAK, Pipeline
from model.promises import Broken
from model.wire import Fault
from ppaflow.rules import gates
from ppaflow.rules.gates import brakes, cancellation, delay, freeze, order, soak, waivers
from ppaflow.rules.slots import Slots


@pytest.fixture
def kind():
    return Gates


def without(gate):
    return gates, "ADMIT", tuple(each for each in gates.ADMIT if each is not gate.hold)


def a_soak_outlasts_a_restart(state):
    state.subscribe(Pipeline(soak=True))
    state.upload()
    state.end_jobs()
    state.restart()
    state.wait(SOAK - MINUTE)


def a_waiver_passes_one_freeze(state):
    state.subscribe(Pipeline(freeze=True, slots=1))
    state.upload()
    state.pass_a_midnight()
    state.upload("world")
    state.end_jobs()
    state.waive()
    state.pass_a_midnight(then=None)
    state.pass_a_midnight(then=None)
    state.end_jobs()


def one_stage_is_suspended(state):
    state.subscribe(Pipeline(suspend=True))
    state.upload()
    state.end_jobs()


def a_restart_finds_the_slot_taken(state):
    state.subscribe(Pipeline(slots=1))
    state.upload()
    state.upload("world", then=None)
    state.restart()


def a_newer_version_comes_during_a_test(state):
    state.subscribe(Pipeline(order="Replace"))
    state.upload()
    state.upload()


def a_waiting_run_is_cancelled(state):
    state.subscribe(Pipeline())
    state.upload()
    state.cancel(1)
    state.end_jobs()


def a_failed_test_is_waived(state):
    state.subscribe(Pipeline())
    state.upload()
    state.end_jobs("fail")
    state.waive()


def two_tests_fail_one_after_the_other(state):
    state.subscribe(Pipeline())
    state.upload()
    state.upload("world")
    state.end_jobs("fail", "hello")
    state.wait(MINUTE)
    state.end_jobs("fail")


def a_missing_series_is_waived_and_then_comes(state):
    state.subscribe(Pipeline())
    state.go_without_a_series(is_completed=True)


@pytest.mark.parametrize(
    ("history", "patch", "broken"),
    [
        pytest.param(a_soak_outlasts_a_restart, without(soak), "soak", id="soak"),
        pytest.param(a_waiver_passes_one_freeze, without(freeze), "freeze", id="freeze"),
        pytest.param(one_stage_is_suspended, (brakes, "brake", lambda *_: None), "suspend", id="suspend"),
        pytest.param(
            a_restart_finds_the_slot_taken, (Slots, "next", lambda _, ready=(), *__: list(ready)), "slots", id="slots"
        ),
        pytest.param(
            a_newer_version_comes_during_a_test, (order, "_gives_way", lambda *_: False), "order", id="Replace"
        ),
        pytest.param(a_waiting_run_is_cancelled, without(cancellation), "cancel", id="cancel"),
        pytest.param(a_failed_test_is_waived, (waivers, "noted", lambda _, run: run), 4, id="waive"),
        pytest.param(two_tests_fail_one_after_the_other, (delay, "under_way", lambda *_: []), "alert", id="alert"),
    ],
)
def test_a_history_passes_with_the_gate_and_fails_without(play, monkeypatch, history, patch, broken):
    play(history)
    monkeypatch.setattr(*patch)
    with pytest.raises(Broken) as caught:
        play(history)
    assert caught.value.promise == broken


def test_a_group_that_was_waived_runs_again_when_it_is_whole(play):
    jobs = play(a_missing_series_is_waived_and_then_comes).gates.jobs.values()
    assert [[key.series for key in job.keys] for job in jobs] == [["noble"], ["jammy", "noble"]]


@pytest.mark.parametrize("fault", [Fault("crash", "PATCH stageruns", 0, True), Fault("crash", "PATCH stageruns", 1)])
def test_an_alert_that_is_cut_short_for_over_a_day_fails_and_sets_off_no_other(play, fault):
    def history(state):
        state.subscribe(Pipeline())
        state.upload()
        state.end_jobs("fail")
        state.wait(MINUTE, then=fault)
        state.wait(2 * DAY)

    alerts = [run["status"] for run in play(history).gates.runs.values() if run["spec"]["stage"] == "alert"]
    assert [(each["phase"], each["reason"]) for each in alerts] == [("Failed", "NotifyFailed")]
