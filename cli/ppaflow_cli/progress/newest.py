"""What a package stands for without a whole version: the newest release that fits, in every expected series."""

from collections.abc import Collection, Iterable

from ppaflow.api.release import Release, ReleaseKey
from ppaflow.launchpad.rows import SourceRow
from ppaflow.model.series_marks import own_mark
from ppaflow.model.states import ACTIVE
from ppaflow.model.versions import by_version
from ppaflow.rules.schemes import Known, Scheme
from ppaflow.rules.version_forms import meant_by


class Newest:
    def __init__(
        self, scheme: Scheme, rows: Iterable[SourceRow], named: Collection[str], version: str | None = None
    ) -> None:
        self._scheme = scheme
        self._version = version
        self._listed = {
            key: Release(key=key, source=source)
            for key, source in sorted(rows, key=lambda row: (row.source.status in ACTIVE, row.source.id))
            if not named or key.series in named
        }
        self._active = {key for key, release in self._listed.items() if release.source.status in ACTIVE}
        self._releases = scheme.releases(self._listed)
        # A series that has that very version needs no Newest, and must not hide the others' spellings of it.
        fitting = meant_by(version, (key for key in self._listed if key.version != version), scheme)
        # If nothing is active, the release that went last says what became of the package.
        chosen = ([keys for keys in fitting if not self._active.isdisjoint(keys)] or fitting or [[]])[-1]
        self._index = next((n for n, keys in enumerate(self._releases) if chosen and chosen[0] in keys), -1)
        # A version that is named stays whole when a series moves on.
        self.members = _highest(chosen) if version or self._active.isdisjoint(chosen) else {}
        self.members |= _highest(self._active.intersection(chosen))
        self.lookalikes = _highest(scheme.lookalikes(self._releases, self._index, self._listed) if chosen else ())

    def awaited(self, observed: Known) -> list[str]:
        if self._version and any(own_mark(self._version, name, self._scheme.series) for name in self.members):
            # Such as 1.*+noble1.
            return sorted(self.members)
        expected = self._scheme.expected_series(self._releases, self._index, {**self._listed, **observed}, ())
        ahead = {key.series for keys in self._releases[self._index + 1 :] for key in keys if key in self._active}
        # A series where nothing is active has no release to be followed by this one.
        return sorted(self.members.keys() | (expected & {key.series for key in self._active} - ahead))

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
