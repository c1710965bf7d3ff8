"""Which versions in different series are one release. Operator and command line share this rule."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from ppaflow.api.release import Release, ReleaseKey
from ppaflow.rules.series import SeriesTable
from ppaflow.rules.status import DELETED
from ppaflow.rules.versions import by_version


@dataclass(frozen=True)
class Scheme:
    series: SeriesTable
    suffix: str | None = None
    """`spec.seriesSuffix`."""

    def base(self, key: ReleaseKey) -> str:
        return self.series.base(key)

    def floor(self, key: ReleaseKey) -> str:
        """A version that sorts below every version that could be of its release."""
        return f"{self.base(key)}~"

    def releases(self, keys: Iterable[ReleaseKey]) -> list[list[ReleaseKey]]:
        """The keys, of one package or of several, by release and oldest first. A series may occur twice in one."""
        found: dict[str, list[ReleaseKey]] = {}
        for key in keys:
            found.setdefault(self.base(key), []).append(key)
        return [found[base] for base in sorted(found, key=by_version)]

    def expected_series(
        self, releases: list[list[ReleaseKey]], index: int, known: Mapping[ReleaseKey, Release], named: Collection[str]
    ) -> set[str]:
        """The open series in which `releases[index]` of one package is to be expected."""
        if not index:
            return set(filter(self.series.is_open, named))
        previous = (key for key in releases[index - 1] if known[key].source.status != DELETED)
        return set(filter(self.series.is_open, (key.series for key in previous)))
