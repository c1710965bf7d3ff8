import pytest

from model.dependencies.machine import Dependencies
from model.gates.machine import Gates
from model.machine import Promises
from model.search import LONG_EXAMPLES, SEED, Search
from model.shipping.machine import Shipping


@pytest.mark.timeout(0 if LONG_EXAMPLES else 300)
@pytest.mark.parametrize("kind", [Promises, Shipping, Dependencies, Gates])
def test_no_history_breaks_a_promise(machine, report):
    search = Search(machine)
    search.run(range(SEED, SEED + (LONG_EXAMPLES or 2)))
    report(search)
