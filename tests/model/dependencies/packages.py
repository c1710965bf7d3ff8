"""Packages with dependencies, and which of them can be installed, found by trying every combination."""

from itertools import combinations
from typing import NamedTuple


class Package(NamedTuple):
    """A source with one binary of the same name. Its version is a number."""

    name: str
    version: int
    depends: tuple = ()
    """Groups of alternatives, each a name and its lowest version. Version 0 is any, or a virtual package."""
    breaks: tuple = ()
    """Names, each with its first version that is not broken."""
    provides: str = ""

    def __repr__(self):
        return f"{self.name} {self.version}"

    @property
    def control(self):
        groups = (" | ".join(f"{name} (>= {n})" if n else name for name, n in group) for group in self.depends)
        breaks = (f"{name} (<< {n})" for name, n in self.breaks)
        fields = {"Depends": ", ".join(groups), "Breaks": ", ".join(breaks), "Provides": self.provides}
        return {name: value for name, value in fields.items() if value}

    def gives(self, name, lowest):
        return (self.name == name and self.version >= lowest) or (self.provides == name and not lowest)

    def works_among(self, others):
        is_met = all(any(other.gives(*each) for each in group for other in others) for group in self.depends)
        return is_met and not any(
            other.name == name and other.version < n for name, n in self.breaks for other in others
        )


LIBC = Package("libc6", 2)
UBUNTU = "Package: libc6\nVersion: 2\nArchitecture: amd64\n"


def subsets(items):
    return (subset for size in range(1, len(items) + 1) for subset in combinations(items, size))


def installable(packages):
    """The names that some consistent choice of `packages` and Ubuntu's includes."""
    consistent = (choice for choice in subsets([*packages, LIBC]) if all(each.works_among(choice) for each in choice))
    return {each.name for choice in consistent for each in choice}


def newly_broken(before, after):
    """Both map names to packages. What could not be installed before is excused."""
    excused = before.keys() - installable(before.values())
    return [after[name] for name in sorted(after.keys() - installable(after.values()) - excused)]
