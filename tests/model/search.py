"""Letting Hypothesis drive the machine: seeded and short, or with MODEL_EXAMPLES at random and long."""

import os
import secrets

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

LONG_EXAMPLES = int(os.environ.get("MODEL_EXAMPLES") or 0)
SEED = int(os.environ.get("MODEL_SEED") or (secrets.randbelow(10**6) if LONG_EXAMPLES else 1))


def search(machine, examples, steps):
    print(f"MODEL_SEED={SEED}")
    options = settings(
        max_examples=examples,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        # Each try takes about a second, so shrinking takes minutes.
        phases=[Phase.generate, *([Phase.shrink] if os.environ.get("MODEL_SHRINK") else [])],
    )
    run_state_machine_as_test(seed(SEED)(lambda: machine()), settings=options)
