"""A binary package, as far as it bears on what can be installed."""

import logging
import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from debian.deb822 import PkgRelation
from debian.debian_support import Version

from ppaflow.base.memo import memoize
from ppaflow.model.versions import LONGEST_VERSION, compare

# python-debian warns of each relation that it cannot parse. A finding says so, where it matters.
logging.getLogger("debian.deb822").setLevel(logging.ERROR)

LONGEST_CHOICE = 8192
"""With single spaces too, this keeps python-debian's patterns quick on whatever somebody uploads."""
NAME = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9.+-]*")
# deb822 takes ten times as long, mostly for fields that are of no use here.
_FIELD = re.compile(
    r"\n(?=[PVASMEDCBpvasmedcb])"
    r"((?i:package|version|architecture|source|multi-arch|essential|provides|depends|pre-depends|conflicts|breaks))"
    r":(.*(?:\n[ \t].*)*+)"
)
_ORDERS = {"<<": (-1,), "<=": (-1, 0), "<": (-1, 0), "=": (0,), ">": (0, 1), ">=": (0, 1), ">>": (1,)}


def fields_of(stanza: str) -> dict[str, str]:
    """Those that matter, by their names in lower case."""
    return {name.lower(): value.strip() for name, value in _FIELD.findall("\n" + stanza)}


def is_version(text: str) -> bool:
    return len(text) <= LONGEST_VERSION and _is_version(text)


@memoize(8192)
def _is_version(text: str) -> bool:
    try:
        Version(text)
    except ValueError:
        return False
    return True


class Relation(NamedTuple):
    name: str
    qualifier: str | None
    bound: tuple[str, str] | None

    def allows(self, version: str | None) -> bool:
        """None is the version of a virtual package that was given none."""
        if not self.bound:
            return True
        return version is not None and compare(version, self.bound[1]) in _ORDERS[self.bound[0]]

    def __str__(self) -> str:
        name = f"{self.name}:{self.qualifier}" if self.qualifier else self.name
        return f"{name} ({' '.join(self.bound)})" if self.bound else name


Choice = tuple[Relation, ...]
"""Alternatives: one of them is enough."""


@memoize(16384)
def _choice(text: str) -> Choice:
    if len(text) > LONGEST_CHOICE:
        raise ValueError
    choice = tuple(Relation(r["name"], r["archqual"], r["version"]) for r in PkgRelation.parse_relations(text)[0])
    for name, _, bound in choice:
        if not NAME.fullmatch(name) or (bound and not (bound[0] in _ORDERS and is_version(bound[1]))):
            raise ValueError(text)
    return choice


def _choices(*fields: str) -> tuple[Choice, ...]:
    parts = (" ".join(part.split()) for field in fields for part in field.split(","))
    return tuple(_choice(part) for part in parts if part)


def source_of(fields: dict[str, str]) -> tuple[str, str]:
    name, _, version = fields.get("source", "").partition("(")
    return name.strip() or fields.get("package", ""), version.strip(" )") or fields.get("version", "")


@dataclass(frozen=True, slots=True)
class Package:
    name: str
    version: str
    architecture: str
    source: str
    source_version: str
    is_essential: bool
    allows_any: bool
    """Whether it satisfies a dependency on NAME:any."""
    provides: Choice
    depends: tuple[Choice, ...]
    conflicts: Choice
    is_malformed: bool
    """It then counts as uninstallable."""

    @classmethod
    def parse(cls, stanza: str) -> Self:
        return cls.of(fields_of(stanza))

    @classmethod
    def of(cls, fields: dict[str, str]) -> Self:
        name, version = fields.get("package", ""), fields.get("version", "")
        is_malformed = not (NAME.fullmatch(name) and is_version(version))

        def relations(*names: str) -> tuple[Choice, ...]:
            nonlocal is_malformed
            try:
                return _choices(*(fields[name] for name in names if name in fields))
            except (ValueError, IndexError):
                is_malformed = True
                return ()

        provides = tuple(each for choice in relations("provides") for each in choice)
        depends = relations("pre-depends", "depends")
        conflicts = tuple(each for choice in relations("conflicts", "breaks") for each in choice)
        return cls(
            name,
            version,
            fields.get("architecture", ""),
            *source_of(fields),
            # Or one bad stanza would make every package uninstallable.
            fields.get("essential", "").lower() == "yes" and not is_malformed,
            fields.get("multi-arch", "").lower() == "allowed",
            provides,
            depends,
            conflicts,
            is_malformed,
        )

    def satisfies(self, relation: Relation, architecture: str) -> bool:
        if relation.qualifier not in (None, "native", architecture, "any" if self.allows_any else None):
            return False
        if relation.name == self.name and (not is_version(self.version) or relation.allows(self.version)):
            return True
        return any(
            each.name == relation.name and relation.allows(each.bound[1] if each.bound else None)
            for each in self.provides
        )

    def __str__(self) -> str:
        return f"{self.name} {self.version}"
