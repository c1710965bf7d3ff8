import pytest

from simulator.harness import Server


@pytest.fixture
def sim(tmp_path):
    with Server(tmp_path) as server:
        yield server


@pytest.fixture
def archive(sim):
    return sim.archive()
