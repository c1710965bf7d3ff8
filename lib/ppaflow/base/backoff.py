"""How long to wait before trying again."""

import random


def backoff(failures: int, first: float, longest: float) -> float:
    """Seconds, doubling from `first` at one failure. The jitter keeps those that failed together from returning so."""
    # The exponent is bounded because a float overflows.
    return min(first * 2.0 ** min(failures - 1, 64), longest) * random.uniform(0.5, 1)
