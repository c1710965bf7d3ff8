"""What a check is given, and what it finds."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from ppaflow.apt.listing import Listing
from ppaflow.apt.packages import Package


@dataclass(frozen=True)
class Target:
    series: str
    architecture: str
    destination: Listing
    beside: Sequence[Listing]
    """The PPAs that the destination declares, and Ubuntu."""
    elsewhere: Sequence[Listing] = ()
    """Only to say who has what is missing."""


@dataclass(frozen=True, eq=False)
class Change:
    """One version of a source takes the place of the destination's, which may be a later one."""

    source: str
    version: str
    binaries: Mapping[tuple[str, str], Sequence[Package]]
    """By the destination's series and the architecture. Where there is no key, nothing changes."""
    group: Hashable = None
    """The changes of one group go all or none."""
    incidental: frozenset[tuple[str, str]] = frozenset()
    """Where only its Architecture: all binaries land. They need not install there, but may break nothing."""


@dataclass(frozen=True)
class Finding:
    series: str
    architecture: str
    package: str
    version: str
    copied: bool
    """If not, it is one of the destination's, and can be installed today."""
    needs: str | None
    """The dependency that nothing satisfies, if that is the cause."""
    sentence: str
