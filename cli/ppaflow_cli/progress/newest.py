"""What a package without a version stands for: its newest release, in every series that is expected."""

from collections.abc import Collection, Iterable

from ppaflow.api.release import Release, ReleaseKey
from ppaflow.launchpad.rows import SourceRow
from ppaflow.model.states import ACTIVE
from ppaflow.model.versions import by_version
from ppaflow.rules.schemes import Known, Scheme


class Newest:
    def __init__(self, scheme: Scheme, rows: Iterable[SourceRow], named: Collection[str]) -> None:
        self._scheme = scheme
        self._listed = {
            key: Release(key=key, source=source)
            for key, source in sorted(rows, key=lambda row: (row.source.status in ACTIVE, row.source.id))
            if not named or key.series in named
        }
        self._active = {key for key, release in self._listed.items() if release.source.status in ACTIVE}
        self._releases = scheme.releases(self._listed)
        # If nothing is active, the release that went last says what became of the package.
        present = self._active or self._listed.keys()
        self._index = max((n for n, keys in enumerate(self._releases) if not present.isdisjoint(keys)), default=-1)
        self.members: dict[str, ReleaseKey] = {}
        self.lookalikes: dict[str, ReleaseKey] = {}
        if present:
            self.members = _highest(key for key in self._releases[self._index] if key in present)
            self.lookalikes = _highest(scheme.lookalikes(self._releases, self._index, self._listed))

    def awaited(self, observed: Known) -> list[str]:
        expected = self._scheme.expected_series(self._releases, self._index, {**self._listed, **observed}, ())
        # A series where nothing is active has no release to be followed by this one.
        return sorted(self.members.keys() | (expected & {key.series for key in self._active}))

    def why_behind(self, series: str) -> str | None:
        if not (theirs := _highest(self._active).get(series)):
            return None
        ours = min(self.members.values())
        advice = "If they are one release, give --series-suffix. " if series in self.lookalikes else ""
        return (
            f"Not there yet: {ours.series} has {ours.version}, and {series} has {theirs.version}. "
            f"{advice}To leave {series} out, name the others with --series."
        )


def _highest(keys: Iterable[ReleaseKey]) -> dict[str, ReleaseKey]:
    return {key.series: key for key in sorted(keys, key=lambda key: by_version(key.version))}
