"""One fault at each write in turn, in the passes that start, end and prune a release's runs."""

from functools import partial
from itertools import count

import pytest

from model.machine import MINUTE
from model.search import LONG_EXAMPLES
from model.specs import RETENTION
from model.wire import Fault


def starting(state, fault):
    state.upload(until="published", then=fault)
    state.upload(until="published")


def ending(state, fault):
    state.upload(until="published")
    state.upload(until="built")
    state.end_jobs(then=fault)
    state.approve()


def pruning(state, fault):
    state.upload(until="published")
    state.delete()
    state.wait(70 * MINUTE)
    state.end_jobs()
    state.wait(2 * RETENTION, then=fault)
    state.copy(then="work")


@pytest.mark.skipif(not LONG_EXAMPLES, reason="part of `make model`")
@pytest.mark.timeout(0)
@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("what", ["crash", "timeout", "pause"])
@pytest.mark.parametrize("history", [starting, ending, pruning])
def test_no_fault_at_any_write_breaks_a_promise(play, history, what, after):
    def with_fault(state, fault):
        state.subscribe({"ship", "gone"})
        history(state, fault)

    for skip in count():
        fault = Fault(what, skip=skip, after=after)
        print(fault)
        if not play(partial(with_fault, fault=fault)).changes.faults:
            break
    assert skip > 3, "The faults have stopped reaching the writes."
