"""What to wait for: packages as typed, or the .changes files that were given to dput."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ppaflow.base.errors import Stall
from ppaflow.model.series import SeriesTable
from ppaflow.model.series_marks import own_mark
from ppaflow.rules.schemes import suffix_fault
from ppaflow.rules.version_forms import is_glob
from ppaflow_cli import inputs
from ppaflow_cli.options import Until
from ppaflow_cli.progress.changes import Changes
from ppaflow_cli.running import Stop


@dataclass(frozen=True)
class Target:
    package: str
    version: str | None = None
    """A whole version, a base version or a glob. None follows the newest."""
    series: str | None = None
    """None is every series that has the version."""
    file: str | None = field(default=None, compare=False)
    checksums: Mapping[str, str] = field(default_factory=dict, hash=False)
    among: tuple[str, ...] = ()
    """In place of `series`: the upload went to one of these."""

    @property
    def places(self) -> tuple[str, ...]:
        return (self.series,) if self.series else self.among

    @property
    def is_moving(self) -> bool:
        """A later upload may come to be what it stands for."""
        return not self.version or is_glob(self.version)

    def __str__(self) -> str:
        return " ".join(filter(None, [self.package, self.version, self.series]))


ANYTHING = Target("*")


@dataclass(frozen=True)
class Goal:
    targets: Sequence[Target]
    """None at all is the whole PPA."""
    series: Sequence[str]
    architectures: Sequence[str]
    until: Until
    suffix: str | None = None
    excluded: Sequence[str] = ()
    """Globs of the packages to leave out of the whole PPA."""

    def __post_init__(self) -> None:
        if self.suffix is not None and (fault := suffix_fault(self.suffix)):
            raise Stop(f"--series-suffix {fault}")

    @property
    def needs_series(self) -> bool:
        return bool(self.series) or any(each.series or each.is_moving for each in self.targets)

    def in_each_series(self, table: SeriesTable) -> list[Target]:
        names = [table.resolve(each) for each in self.series]
        files = Counter((each.package, each.series) for each in dict.fromkeys(self.targets) if each.file)
        placed: list[Target] = []
        for each in self.targets:
            is_alone = files[each.package, each.series] == 1
            placed += [_uploaded(each, names, table, is_alone)] if each.file else _typed(each, names, table)
        # A series that was named is never passed over: a copy keeps the mark of the series that it came from.
        unclaimed = [name for name in names if all(name not in each.places for each in placed)]
        placed += [replace(each, series=name) for each in self.targets if not each.series for name in unclaimed]
        return list(dict.fromkeys(placed))


def _uploaded(target: Target, names: Sequence[str], table: SeriesTable, is_alone: bool) -> Target:
    """An upload goes to one series. dput can send it to another than the file names, and must if two name the same."""
    own = None
    try:
        own = table.resolve(target.series or "")
    except Stall as unknown:
        if not names:
            raise Stop(f"{target.file}: {unknown.message} If dput overrode it, give --series.") from None
    if not names or (own in names and is_alone):
        return replace(target, series=own)
    return replace(target, series=names[0]) if len(names) == 1 else replace(target, series=None, among=tuple(names))


def _typed(target: Target, names: Sequence[str], table: SeriesTable) -> list[Target]:
    if target.series:
        names = [table.resolve(target.series)]
    elif version := target.version:
        # Of noble and jammy, 1.0~noble1 can only be meant for noble.
        names = [name for name in names if own_mark(version, name, table)] or names
    return [replace(target, series=name) for name in names] or [target]


def parse(arguments: Sequence[str]) -> list[Target]:
    def is_file(text: str) -> bool:
        return text.lower().endswith(".changes") or text.startswith(("/", "./", "../"))

    return [from_changes(each) if is_file(each) else Target(*inputs.placed_package(each)) for each in arguments]


def from_changes(file: str) -> Target:
    package, version, distribution, checksums = Changes.read(file)
    return Target(package, version, distribution, file, checksums)
