"""Errors that carry a stable reason. The type says whether waiting can help."""


class Problem(Exception):
    """`reason` is a CamelCase word for conditions and metrics; `message` tells a person what to do."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


class Retry(Problem):
    """A service did not answer. Nothing may be concluded, and the same call may work later."""


class Stall(Problem):
    """Somebody has to change something first."""
