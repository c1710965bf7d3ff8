"""Request counts, for all archives together and for each."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(slots=True)
class Tally:
    operations: Counter[str] = field(default_factory=Counter)
    in_flight: int = 0
    max_in_flight: int = 0
    apt_requests: int = 0
    apt_not_modified: int = 0
    index_downloads: int = 0

    def reset(self) -> None:
        self.operations.clear()
        self.max_in_flight = self.in_flight
        self.apt_requests = self.apt_not_modified = self.index_downloads = 0

    def report(self) -> dict[str, object]:
        return {
            "api_requests": self.operations.total(),
            "operations": dict(self.operations),
            "max_in_flight": self.max_in_flight,
            "apt_requests": self.apt_requests,
            "apt_not_modified": self.apt_not_modified,
            "index_downloads": self.index_downloads,
        }


class Stats:
    """Tallies by scope: an archive's path, or None for all."""

    def __init__(self) -> None:
        self._tallies: dict[str | None, Tally] = {}

    def of(self, scope: str | None) -> Tally:
        return self._tallies.setdefault(scope, Tally())

    def counting(self, scope: str | None) -> list[Tally]:
        """The tallies that a request in this scope adds to. Ubuntu's mirror is not part of Launchpad."""
        return [self.of(key) for key in ({scope} if scope == "ubuntu" else {None, scope})]

    def reset(self, scope: str | None) -> None:
        for tally in [self.of(scope)] if scope else self._tallies.values():
            tally.reset()

    @contextmanager
    def api_request(self, scope: str | None, operation: str) -> Iterator[None]:
        tallies = self.counting(scope)
        for tally in tallies:
            tally.operations[operation] += 1
            tally.in_flight += 1
            tally.max_in_flight = max(tally.max_in_flight, tally.in_flight)
        try:
            yield
        finally:
            for tally in tallies:
                tally.in_flight -= 1
