from datetime import timedelta
from functools import partial

import pytest

from model.machine import Promises
from model.search import LONG_EXAMPLES
from ppaflow.launchpad import limiter
from ppaflow_operator import access
from ppaflow_operator.engine import engine, queue
from ppaflow_operator.manager import dispatcher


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


@pytest.fixture
def report(capsys):
    """Prints in `make model` even when the test passes."""

    def report(line):
        if LONG_EXAMPLES:
            with capsys.disabled():
                print(f"\n{line}")

    return report
