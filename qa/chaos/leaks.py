"""Looking for the run's secrets in text."""

import base64
from collections.abc import Mapping


def _spellings(value: str) -> list[str]:
    """As it is, and in base64 at each of the three offsets that it can have in a longer text."""
    encoded = (base64.b64encode(b" " * offset + value.encode()).decode() for offset in range(3))
    return [value, *(each[4:-4] for each in encoded)]


class Leaks:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._spellings = {name: _spellings(value) for name, value in secrets.items()}
        self.found: set[str] = set()
        self.scanned = 0

    def names_in(self, text: str) -> set[str]:
        return {name for name, spellings in self._spellings.items() if any(each in text for each in spellings)}

    def scan(self, place: str, text: str) -> None:
        self.scanned += len(text)
        self.found.update(f"the {name} in {place}" for name in self.names_in(text))
