import os
from datetime import timedelta
from functools import partial

import pytest

from harness.guard import NO_PUBLIC_CAS
from model.machine import Promises
from model.progress import Progress
from model.search import LONG_EXAMPLES, SEED
from ppaflow.launchpad import limiter
from ppaflow_operator import access
from ppaflow_operator.engine import engine, queue
from ppaflow_operator.manager import dispatcher


def pytest_configure(config):
    if LONG_EXAMPLES and not hasattr(config, "workerinput"):
        # For the workers, which would each draw their own.
        os.environ["MODEL_SEED"] = str(SEED)
        config.pluginmanager.register(Progress(config))


@pytest.fixture
def kind():
    """A test module or a parameter may name another machine."""
    return Promises


@pytest.fixture
def machine(kind, namespace, monkeypatch):
    """Makes a machine. The few waits that are on the real clock are taken out."""
    monkeypatch.setattr(limiter, "LONGEST_BACKOFF", 0)
    monkeypatch.setattr(access, "SHARE_SECONDS", 0)
    monkeypatch.setattr(queue, "LULL", timedelta())
    monkeypatch.setattr(engine, "STUCK_AFTER", None)
    monkeypatch.setattr(dispatcher, "INDEX_PATIENCE", None)
    for name, value in NO_PUBLIC_CAS.items():
        monkeypatch.setenv(name, value)
    return partial(kind, namespace)


@pytest.fixture
def play(machine):
    """Runs a function that calls the machine's rules, as Hypothesis prints them, and then the final checks."""

    def play(history):
        state = machine()
        try:
            history(state)
            state.promises_are_kept()
        finally:
            state.teardown()
        return state.world

    return play
