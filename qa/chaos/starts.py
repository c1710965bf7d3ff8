"""What has started, as its Job, its notification or its copy says."""

import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

from ppaflow_sandbox.kube import Object
from qa.chaos.pipeline import FIRST


class Work(NamedTuple):
    subscription: str
    stage: str
    package: str
    version: str = FIRST

    def __str__(self) -> str:
        return "/".join(self)


def works_of(context: Object) -> Iterator[Work]:
    """A message about several failures is one start for each."""
    for member in context["members"]:
        yield Work(context["subscription"], context["stage"], member["package"], member["version"])


class Starts:
    def __init__(self) -> None:
        self._identities: dict[Work, frozenset[str]] = {}
        self._lock = threading.Lock()
        self.times: dict[Work, float] = {}
        """When each first started, or was seen to have."""

    def add(self, work: Work, identity: str, at: float | None = None) -> None:
        with self._lock:
            self._identities[work] = self._identities.get(work, frozenset()) | {identity}
            self.times.setdefault(work, at or time.time())

    def counts(self) -> dict[Work, int]:
        with self._lock:
            return {work: len(identities) for work, identities in self._identities.items()}
