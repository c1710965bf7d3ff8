"""What to wait for: packages as typed, or the .changes files that were given to dput."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from debian import deb822

from ppaflow.base.errors import Stall
from ppaflow.model.series import SeriesTable
from ppaflow.model.series_marks import own_mark
from ppaflow.rules.schemes import suffix_fault
from ppaflow_cli import inputs
from ppaflow_cli.options import Until
from ppaflow_cli.running import Stop

Query = tuple[str, str | None]


@dataclass(frozen=True)
class Target:
    package: str
    version: str | None = None
    """None follows the newest."""
    series: str | None = None
    """None is every series that has the version."""
    file: str | None = field(default=None, compare=False)
    checksums: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def query(self) -> Query:
        return self.package, self.version

    def __str__(self) -> str:
        return " ".join(filter(None, [self.package, self.version, self.series]))


@dataclass(frozen=True)
class Goal:
    targets: Sequence[Target]
    series: Sequence[str]
    architectures: Sequence[str]
    until: Until
    suffix: str | None = None

    def __post_init__(self) -> None:
        if self.suffix is not None and (fault := suffix_fault(self.suffix)):
            raise Stop(f"--series-suffix {fault}")

    @property
    def needs_series(self) -> bool:
        return bool(self.series) or any(each.series or not each.version for each in self.targets)

    def in_each_series(self, table: SeriesTable) -> list[Target]:
        names = [table.resolve(each) for each in self.series]
        return list(dict.fromkeys(each for target in self.targets for each in _placed(target, names, table)))


def _placed(target: Target, names: Sequence[str], table: SeriesTable) -> list[Target]:
    if target.series and not target.file:
        names = [table.resolve(target.series)]
    elif target.series:
        try:
            own = table.resolve(target.series)
        except Stall as unknown:
            if not names:
                raise Stop(f"{target.file}: {unknown.message} If dput overrode it, give --series.") from None
        else:
            # An upload goes to one series. dput can send it to another than the file names.
            names = [own] if own in names or not names else names
    elif version := target.version:
        # Of noble and jammy, 1.0~noble1 can only be meant for noble.
        names = [name for name in names if own_mark(version, name, table)] or names
    return [replace(target, series=name) for name in names] or [target]


def parse(arguments: Sequence[str]) -> list[Target]:
    def is_file(text: str) -> bool:
        return text.lower().endswith(".changes") or text.startswith(("/", "./", "../"))

    def typed(text: str) -> Target:
        placed = re.fullmatch(r"(.*=.*)/([a-z0-9.]+)", text.strip(), re.IGNORECASE)
        return Target(*inputs.package(placed[1]), placed[2]) if placed else Target(*inputs.package(text))

    return [from_changes(each) if is_file(each) else typed(each) for each in arguments]


def from_changes(file: str) -> Target:
    lines = [line.rstrip() for line in inputs.read(file).decode("utf-8-sig", "replace").splitlines()]
    try:
        changes = deb822.Changes(lines)
        package, version, series = (changes[name].split()[0] for name in ("Source", "Version", "Distribution"))
        rows = changes["Checksums-Sha256"]
        checksums = {row["name"]: row["sha256"].lower() for row in (rows if isinstance(rows, list) else [rows])}
    except (LookupError, ValueError):
        needed = "Source, Version, Distribution and Checksums-Sha256"
        raise Stop(f"{file} is not a .changes file with {needed}. Give the one that you gave to dput.") from None
    if not (re.fullmatch(inputs.PACKAGE, package) and re.fullmatch(inputs.VERSION, version)):
        raise Stop(f"{file}: {package[:80]!r} {version[:80]!r} is not a package and a version.")
    if not any(name.endswith(".dsc") for name in checksums):
        raise Stop(f"{file} lists no .dsc, and a PPA takes only sources. Give the _source.changes file.")
    return Target(package, version, series, file, checksums)
