"""Which versions in different series are one release. Operator and command line share this rule.

A wrong join could ship what was not meant to go together, and a wrong split only waits. So in doubt, it splits.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from ppaflow.api.release import Release, ReleaseKey
from ppaflow.base.grouping import grouped
from ppaflow.base.memo import memoize
from ppaflow.model.series import SeriesTable
from ppaflow.model.states import ACTIVE, DELETED
from ppaflow.model.version_parts import CLOSE, Parts, lowest, outline, parts, without_suffix
from ppaflow.model.versions import by_version, in_order
from ppaflow.rules import progress

Known = Mapping[ReleaseKey, Release]


@dataclass(frozen=True)
class Scheme:
    series: SeriesTable
    suffix: str | None = None
    """`spec.seriesSuffix`."""

    def base(self, key: ReleaseKey) -> str:
        """The version without its series. Not always its start: 0.5+24.04.20270102-1 gives 0.5+20270102-1."""
        return self._parts(key).base

    def floor(self, key: ReleaseKey) -> str:
        """A version that sorts below every version that could be of its release."""
        return lowest(self._parts(key).head)

    def releases(self, keys: Iterable[ReleaseKey]) -> list[list[ReleaseKey]]:
        """The keys, of one package or of several, by release and oldest first. A series may occur twice in one."""
        by_text: dict[str, list[ReleaseKey]] = defaultdict(list)
        for key in keys:
            by_text[key.version].append(key)
        by_base: dict[str, list[ReleaseKey]] = defaultdict(list)
        marked = set()
        for version, same in by_text.items():
            base, head = _common_parts(self.series, self.suffix, *same)
            by_base[base] += same
            if head != version:
                marked.add(base)

        outlines = {base: outline(base, base in marked) for base in by_base}
        for alike in grouped(outlines, lambda base: outlines[base].text).values():
            if len(alike) > 1:
                for bases in _by_clock(grouped(alike, lambda base: outlines[base].clocks), by_base):
                    by_base[in_order(bases)[-1]] = [key for base in bases for key in by_base.pop(base)]
        return [sorted(by_base[base]) for base in in_order(by_base)]

    def with_predecessors(self, keys: Collection[ReleaseKey], known: Iterable[ReleaseKey]) -> set[ReleaseKey]:
        """Of one package's `known` uploads: the releases of `keys`, and for each series the release before."""
        found: set[ReleaseKey] = set()
        before: dict[str, list[ReleaseKey]] = {}
        for release in self.releases({*known, *keys}):
            if any(key in keys for key in release):
                found.update(release, *before.values())
            before |= dict.fromkeys(_series(release), release)
        return {key for key in found if key.series}

    def expected_series(
        self, releases: list[list[ReleaseKey]], index: int, known: Known, named: Collection[str]
    ) -> set[str]:
        return Lineage(releases, known).expected_series(index, named, self.series)

    def lookalikes(self, releases: list[list[ReleaseKey]], index: int, known: Known) -> list[ReleaseKey]:
        return Lineage(releases, known).lookalikes(index)

    def _parts(self, key: ReleaseKey) -> Parts:
        return parts(key.version, key.series, self.series, self.suffix)


class Lineage:
    """One package's releases, oldest first. They are gone through once, however many are asked about."""

    def __init__(self, releases: list[list[ReleaseKey]], known: Known) -> None:
        self._releases, self._known = releases, known
        self._series: list[set[str]] = []
        self._active: dict[str, tuple[ReleaseKey, int]] = {}
        """The newest active upload of each series, and its release."""
        self._before: list[dict[str, int]] = []
        """For each release, the last before it in each series that is not wholly deleted."""
        last: dict[str, int] = {}
        newest: dict[str, list[ReleaseKey]] = {}
        for index, release in enumerate(releases):
            places, is_deleted = {}, True
            for key in release:
                places[key.series], newest[key.series] = index, release
                status = each.source.status if (each := known.get(key)) else None
                is_deleted &= status == DELETED
                if status in ACTIVE:
                    self._active[key.series] = key, index
            self._series.append(set(places))
            self._before.append(last)
            last = last if is_deleted else last | places
        highest = (
            max((key for key in newest[series] if key.series == series), key=lambda key: by_version(key.version))
            for series in newest.keys() - self._active.keys()
        )
        self._vacated = _series(key for key in highest if key in known and known[key].source.status == DELETED)
        """The series from which the package was deleted."""

    def expected_series(self, index: int, named: Collection[str], table: SeriesTable) -> set[str]:
        """The open series in which that release is to be expected."""
        before, known = self._before[index], self._known
        expected = set(self._series[max(before.values())] if before else named)
        # Series may carry separate lines of versions, so the previous release where this one went counts too.
        if here := [before[series] for series in self._series[index] if series in before]:
            expected |= self._series[max(here)]
        for key in self.lookalikes(index):
            if not progress.built(known[key], known[key].builds).holds:
                expected.add(key.series)
        return {series for series in expected - self._vacated if table.is_open(series)}

    def lookalikes(self, index: int) -> list[ReleaseKey]:
        """The newest uploads of other series that may be of that release, in a scheme that is not understood."""
        known, own = self._known, self._releases[index]
        apart = (key for key, theirs in self._active.values() if self._series[index].isdisjoint(self._series[theirs]))
        return [key for key in apart if any(_is_like(known[key], known[each]) for each in own if each in known)]


def suffix_fault(glob: str) -> str | None:
    """Why a glob cannot be a series suffix."""
    if not glob:
        return 'is empty. Give a glob for the end of the version that differs between series, such as "~mine*".'
    if stray := re.search(r"[^A-Za-z0-9.+~:*?-]", re.sub(r"\[[!^]?[A-Za-z0-9.+~:-]+\]", "", glob)):
        return f'has {stray[0]!r}, which no version has. Give one glob, such as "~mine*".'
    if all(without_suffix(version, glob) for version in ("1.2.3", "40.56")):
        return (
            'would make one release of 1.2.3 and 1.2.4. Start it with the text that begins the suffix, as in "~mine*".'
        )
    return None


@memoize(8192)
def _common_parts(series: SeriesTable, suffix: str | None, *same: ReleaseKey) -> Parts:
    """A copy goes with its original, also where only the original's series explains the version."""
    return min((parts(key.version, key.series, series, suffix) for key in same), key=lambda p: (len(p.head), p))


def _by_clock(
    bases: Mapping[tuple[datetime, ...], list[str]], keys: Mapping[str, list[ReleaseKey]]
) -> Iterator[list[str]]:
    """Joins close readings, from the earliest on, so that a later upload never regroups earlier ones."""
    first = min(bases)
    release: list[str] = []
    taken: set[tuple[str, str]] = set()
    for clocks in sorted(bases):
        places = {(key.package, key.series) for base in bases[clocks] for key in keys[base]}
        if places & taken or any(abs(one - other) > CLOSE for one, other in zip(clocks, first, strict=False)):
            yield release
            first, release, taken = clocks, [], set()
        release += bases[clocks]
        taken |= places
    yield release


def _series(keys: Iterable[ReleaseKey]) -> set[str]:
    return {key.series for key in keys}


def _is_like(one: Release, other: Release) -> bool:
    numbers = {re.sub(r"[.]?[^0-9.:].*", "", each.key.version) for each in (one, other)}
    return len(numbers) == 1 and abs(one.source.created_at - other.source.created_at) <= CLOSE
