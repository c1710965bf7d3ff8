"""What has started, as its Job or its notification says."""

import threading
from collections.abc import Mapping
from typing import NamedTuple


class Work(NamedTuple):
    subscription: str
    stage: str
    package: str

    def __str__(self) -> str:
        return "/".join(self)


class Starts:
    def __init__(self) -> None:
        self._identities: dict[Work, frozenset[str]] = {}
        self._lock = threading.Lock()

    def add(self, context: Mapping[str, str], identity: str) -> None:
        work = Work(*(context[field] for field in Work._fields))
        with self._lock:
            self._identities[work] = self._identities.get(work, frozenset()) | {identity}

    def counts(self) -> dict[Work, int]:
        with self._lock:
            return {work: len(identities) for work, identities in self._identities.items()}
