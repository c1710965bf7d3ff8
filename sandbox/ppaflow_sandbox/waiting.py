"""Waiting for a condition rather than for a time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def eventually(check: Callable[[], T | None], timeout: float = 60, what: str = "a condition") -> T:
    """Call `check` until it returns something true, and return that.

    A failed assertion or a missing key, item or object counts as "not yet". Any other error is raised at once.
    """
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        try:
            if result := check():
                return result
            cause, seen = None, repr(result)
        except (AssertionError, LookupError) as error:
            cause, seen = error, f"{type(error).__name__}: {error}"
        if time.monotonic() >= deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what}; the last look gave {seen}") from cause
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
