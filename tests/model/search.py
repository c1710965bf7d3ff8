"""Letting Hypothesis drive the machine: seeded and short, or with MODEL_EXAMPLES at random and long."""

import os
import secrets
import time
from collections import Counter

from hypothesis import HealthCheck, Phase, assume, seed, settings
from hypothesis import strategies as st
from hypothesis.control import current_build_context
from hypothesis.stateful import run_state_machine_as_test

LONG_EXAMPLES = int(os.environ.get("MODEL_EXAMPLES") or 0)
SEED = int(os.environ.get("MODEL_SEED") or (secrets.randbelow(10**9) if LONG_EXAMPLES else 1))

_ONE_HISTORY = settings(
    max_examples=1,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    report_multiple_bugs=False,
    # Each try takes seconds, so shrinking takes many minutes.
    phases=[Phase.generate, *([Phase.shrink] if os.environ.get("MODEL_SHRINK") else [])],
)


class Search:
    """Each history has a seed of its own. Under one seed, Hypothesis would spend most of them on near copies."""

    def __init__(self, machine):
        self._machine = machine
        self._settings = settings(_ONE_HISTORY, stateful_step_count=machine.func.STEPS)
        self.counts = Counter()
        self.starts = Counter()
        self.latest = None
        """The machine of the latest history."""

    def run(self, seeds):
        for each in seeds:
            print(f"make model SEED={each} EXAMPLES=1")
            began = time.monotonic()
            try:
                run_state_machine_as_test(seed(each)(lambda: self._new_machine()), settings=self._settings)
            finally:
                self._count(self.latest, time.monotonic() - began)

    def _new_machine(self):
        # Hypothesis begins with its simplest example, which is the same under every seed.
        assume(current_build_context().data.draw(st.booleans()))
        self.latest = self._machine()
        return self.latest

    def _count(self, state, seconds):
        self.counts.update(histories=1, steps=state.steps, faults=state.world.changes.faults, seconds=seconds)
        self.starts.update(state.starts())


def in_words(counts):
    return ", ".join(f"{number:.0f} {name}" for name, number in counts.items())
