"""Ubuntu's series, as Launchpad lists them. Names do not sort by age."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from ppaflow.base.errors import Stall
from ppaflow.base.text import one_line


class Series(NamedTuple):
    name: str
    number: str
    open: bool
    supported: bool


class SeriesTable:
    def __init__(self, series: Iterable[Series] = ()) -> None:
        self.by_name = {each.name: each for each in series}

    def resolve(self, spelling: str) -> str:
        """The name of `noble`, `Noble` or `24.04`, or of `devel`. An empty table knows no better than the spelling."""
        wanted = spelling.strip().lower()
        names = {each.number: each.name for each in self.by_name.values()} | {name: name for name in self.by_name}
        if opened := [each.name for each in self.by_name.values() if each.open]:
            # Between a release and the opening of the next series, Launchpad too takes it for that release.
            names["devel"] = max(opened, key=self.age_order)
        if wanted in names or not names:
            return names.get(wanted, wanted)
        hint = "".join(f" Did you mean {near}?" for near in get_close_matches(wanted, names, 1))
        raise Stall("UnknownSeries", f"Ubuntu has no series {one_line(spelling, 40)}.{hint}")

    def age_order(self, name: str) -> tuple[str, str]:
        """A key that sorts the oldest first."""
        return self.by_name[name].number.zfill(len("24.04")) if name in self.by_name else "", name

    def is_open(self, name: str) -> bool:
        return name not in self.by_name or self.by_name[name].open

    def supported(self) -> list[str]:
        return sorted(each.name for each in self.by_name.values() if each.supported)
