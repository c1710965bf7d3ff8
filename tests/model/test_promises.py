import pytest

from model.dependencies.machine import Dependencies
from model.gates.machine import Gates
from model.machine import Promises
from model.search import LONG_EXAMPLES, SEED, Search, in_words
from model.shipping.machine import Shipping

SEEDS = range(SEED, SEED + (LONG_EXAMPLES or 2))
BATCH = 25
"""Each batch has a namespace of its own, since lists slow down as it fills, and may go to any worker."""


@pytest.mark.timeout(0 if LONG_EXAMPLES else 300)
@pytest.mark.parametrize("kind", [Promises, Shipping, Dependencies, Gates])
@pytest.mark.parametrize("first", range(0, len(SEEDS), BATCH))
def test_no_history_breaks_a_promise(machine, kind, first, record_property):
    search, seeds = Search(machine), SEEDS[first : first + BATCH]
    search.run(seeds)
    record_property("line", f"{kind.__name__}, seeds {seeds[0]} to {seeds[-1]}: {in_words(search.counts)}")
    record_property("totals", (kind.__name__, dict(search.counts), dict(search.starts)))
