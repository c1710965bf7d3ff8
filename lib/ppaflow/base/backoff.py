"""How long to wait before trying again."""

import random


def doubled(failures: int, first: float, longest: float) -> float:
    """Seconds, from `first` at one failure. The exponent is bounded because a float overflows."""
    return min(first * 2.0 ** min(failures - 1, 64), longest)


def backoff(failures: int, first: float, longest: float) -> float:
    """The jitter keeps those that failed together from returning so."""
    return doubled(failures, first, longest) * random.uniform(0.5, 1)
