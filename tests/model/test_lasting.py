import pytest

from model.wire import LASTING


@pytest.mark.parametrize("webhooks", ["deliver", "lose"])
@pytest.mark.parametrize("refused", LASTING)
def test_the_other_package_finishes_while_a_fault_lasts_and_this_one_afterwards(play, refused, webhooks):
    def history(state):
        state.subscribe({"accept", "smoke", "suite", "promote"} if webhooks == "deliver" else {"smoke", "promote"})
        state.outlast_a_fault("hello", refused, webhooks)

    play(history)
