"""A mirror of Ubuntu's own archive. It has indexes and no pool."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import product
from typing import Literal, get_args

from .documents import dists_files, index_files
from .packages import SourceFile
from .series import Series

Pocket = Literal["release", "updates", "security"]
Component = Literal["main", "restricted", "universe", "multiverse"]
COMPONENTS = get_args(Component)


class UbuntuSuite:
    def __init__(self, series: Series, pocket: str) -> None:
        self.series = series
        self.name = series.name if pocket == "release" else f"{series.name}-{pocket}"
        self.modified = datetime(2020, 1, 1, tzinfo=UTC)
        self._files: dict[str, bytes] = {}
        self._indexes: dict[str, SourceFile] = {}
        for component, architecture in product(COMPONENTS, series.architectures):
            self._indexes |= _empty(component, architecture)

    def replace(self, component: str, architecture: str, packages: bytes, now: datetime) -> None:
        self._indexes |= _indexes(component, architecture, packages)
        self.modified = max(now.replace(microsecond=0), self.modified + timedelta(seconds=1))
        self._files = {}

    def files(self) -> dict[str, bytes]:
        """Every unsigned file under dists/<suite>/, by its path from there."""
        if not self._files:
            fields = {"Origin": "Ubuntu", "Label": "Ubuntu", "Suite": self.name, "Components": " ".join(COMPONENTS)}
            self._files = dists_files(self.series, fields, self._indexes, self.modified)
        return self._files


class Mirror:
    def __init__(self) -> None:
        self.index_fault: str | None = None
        self._suites: dict[tuple[Series, str], UbuntuSuite] = {}

    def suite(self, series: Series, pocket: str) -> UbuntuSuite:
        if (series, pocket) not in self._suites:
            self._suites[series, pocket] = UbuntuSuite(series, pocket)
        return self._suites[series, pocket]


def _indexes(component: str, architecture: str, packages: bytes) -> dict[str, SourceFile]:
    """Ubuntu lists the uncompressed file, but does not serve it."""
    files = index_files(component, architecture, packages)
    return {name: replace(file, content=None) if name.endswith("Packages") else file for name, file in files.items()}


@cache
def _empty(component: str, architecture: str) -> dict[str, SourceFile]:
    return _indexes(component, architecture, b"")
