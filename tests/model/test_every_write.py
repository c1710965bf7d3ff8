"""One fault at each write in turn, in the passes that start, end and prune runs, and that write to Launchpad."""

from functools import partial
from itertools import count

import pytest

from model.common_moves import MINUTE
from model.search import LONG_EXAMPLES
from model.specs import RETENTION, RETRY_LIMIT
from model.wire import Fault


def starting(state, fault):
    state.subscribe({"ship", "gone"})
    state.upload(until="published", then=fault)
    state.upload(until="published")


def ending(state, fault):
    state.subscribe({"ship", "gone"})
    state.upload(until="published")
    state.upload(until="built")
    state.end_jobs(then=fault)
    state.approve()


def asking(state, fault):
    state.subscribe({"ship", "ask"})
    state.upload(until="published")
    state.end_jobs(then=fault)


def failing(state, fault):
    state.subscribe({"accept", "mourn"})
    state.upload(until="published")
    state.end_jobs("fail", then=fault)


def pruning(state, fault):
    state.subscribe({"ship", "gone"})
    state.upload(until="published")
    state.delete()
    state.wait(70 * MINUTE)
    state.end_jobs()
    state.wait(2 * RETENTION, then=fault)
    state.copy(then="work")


def promoting(state, fault):
    state.subscribe({"promote"})
    state.upload(until="published", then=fault)
    state.wait(MINUTE)
    state.upload(until="published")


def retrying(state, fault):
    state.subscribe({"retry", "page"})
    state.upload()
    state.build(status="FAILEDTOBUILD")
    state.wait(MINUTE, then=fault)
    for _ in range(RETRY_LIMIT):
        state.wait()
        state.build(status="FAILEDTOBUILD")


@pytest.mark.skipif(not LONG_EXAMPLES, reason="part of `make model`")
@pytest.mark.timeout(0)
@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("what", ["crash", "timeout", "pause"])
@pytest.mark.parametrize("history", [starting, ending, asking, failing, pruning, promoting, retrying])
def test_no_fault_at_any_write_breaks_a_promise(play, history, what, after):
    for skip in count():
        fault = Fault(what, skip=skip, after=after)
        print(fault)
        if not play(partial(history, fault=fault)).changes.faults:
            break
    assert skip > 2, "The faults have stopped reaching the writes."
