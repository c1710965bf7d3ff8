"""An operator freezes, and wakes when what it was about to store has been stored by the other, and pruned."""

import pytest

from model.reckoning import ALL_CHECKS_DUE
from model.wire import Fault

BEFORE_A_RUN = Fault("pause", "POST stageruns")


@pytest.mark.parametrize("then", [None, Fault("crash", "GET")], ids=["it goes on", "it leaves the run to another"])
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
