import pytest

from model.search import LONG_EXAMPLES, search


@pytest.mark.timeout(0 if LONG_EXAMPLES else 300)
def test_no_history_breaks_a_promise(machine):
    search(machine, examples=LONG_EXAMPLES or 6, steps=30 if LONG_EXAMPLES else 15)
