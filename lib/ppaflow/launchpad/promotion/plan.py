"""Which release goes to which series."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ppaflow.api.copy import Copy
from ppaflow.api.release import ReleaseKey
from ppaflow.model.archive import Archive
from ppaflow.model.series import SeriesTable
from ppaflow.rules.pipeline import SUPPORTED


def rank(series: SeriesTable, name: str) -> str:
    """Sorts series from old to new."""
    return series.by_name[name].number.zfill(5) if name in series.by_name else ""


def plan_copies(
    members: Iterable[ReleaseKey], origin: Archive, destination: Archive, to_series: Sequence[str], series: SeriesTable
) -> tuple[Copy, ...]:
    """One copy per package and destination series."""
    packages: dict[str, dict[str, ReleaseKey]] = {}
    for key in members:
        packages.setdefault(key.package, {})[key.series] = key
    copies = (copy for own in packages.values() for copy in _of_package(own, str(destination), to_series, series))
    return tuple(copy for copy in copies if origin != destination or copy.to_series != copy.series)


def unless_closed(copy: Copy, series: SeriesTable) -> Copy:
    if copy.state != "Planned" or series.is_open(copy.to_series):
        return copy
    return copy.but(state="Skipped", message=f"{copy.to_series} is closed.")


def _of_package(
    own: dict[str, ReleaseKey], archive: str, to_series: Sequence[str], series: SeriesTable
) -> Iterator[Copy]:
    """Binaries seldom run on a series older than their own, so they go to one only if it is named."""
    age = partial(rank, series)
    oldest = min(own, key=age)
    targets = [name for name in to_series or own if name != SUPPORTED]
    if SUPPORTED in to_series:
        targets += [name for name in series.supported() if age(name) >= age(oldest)]
    unused = dict(own)
    for target in sorted(dict.fromkeys(targets), key=age):
        key = own.get(target) or own[max((name for name in own if age(name) < age(target)), key=age, default=oldest)]
        unused.pop(key.series, None)
        yield unless_closed(Copy(**key._asdict(), archive=archive, to_series=target), series)
    for name, key in unused.items() if SUPPORTED in to_series else ():
        yield Copy(
            **key._asdict(), archive=archive, to_series=name, state="Skipped", message=f"{name} is not supported."
        )
