"""The .changes file that was given to dput, and whether the PPA's files are those of that upload."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from debian import deb822

from ppaflow_cli import inputs
from ppaflow_cli.running import Stop

MAX_CHANGES = 4 << 20
_FIELDS = ("Source", "Version", "Distribution", "Checksums-Sha256")
_CONTENT = re.compile(r"\.(tar\.[a-z0-9]+|diff\.gz)$")
_UPSTREAM = re.compile(r"\.orig(-[A-Za-z0-9-]+)?\.tar\.")

Checksums = Mapping[str, str]


class Changes(NamedTuple):
    package: str
    version: str
    distribution: str
    checksums: Checksums

    @classmethod
    def read(cls, file: str) -> "Changes":
        changes = cls.parse(inputs.read(file, MAX_CHANGES), file)
        return changes._replace(checksums={**_left_out(Path(file).parent, changes.checksums), **changes.checksums})

    @classmethod
    def parse(cls, content: bytes, file: str) -> "Changes":
        try:
            fields = _paragraph(content)
            package, version, series = (fields[name].split()[0] for name in _FIELDS[:-1])
            checksums = _checksums(fields)
        except (LookupError, ValueError):
            needed = "Source, Version, Distribution and Checksums-Sha256"
            raise Stop(f"{file} is not a .changes file with {needed}. Give the one that you gave to dput.") from None
        if not (re.fullmatch(inputs.PACKAGE, package) and re.fullmatch(inputs.VERSION, version)):
            raise Stop(f"{file}: {package[:80]!r} {version[:80]!r} is not a package and a version.")
        if not any(name.endswith(".dsc") for name in checksums):
            raise Stop(f"{file} lists no .dsc, and a PPA takes only sources. Give the _source.changes file.")
        return cls(package, version, series, checksums)


def _paragraph(content: bytes) -> deb822.Deb822:
    # Not splitlines: a changelog may hold a form feed, or U+2028.
    lines = re.split(r"\r\n?|\n", content.decode("utf-8-sig", "replace"))
    return deb822.Deb822([line.rstrip() for line in lines], fields=list(_FIELDS))


def _checksums(fields: deb822.Deb822) -> dict[str, str]:
    rows = (line.split() for line in fields["Checksums-Sha256"].strip().split("\n"))
    return {name: digest.lower() for digest, _, name in rows}


def _left_out(directory: Path, listed: Checksums) -> Checksums:
    """A .changes file often leaves the upstream tarball out, but the .dsc beside it never does."""
    name = next(name for name in listed if name.endswith(".dsc"))
    with suppress(Stop, LookupError, ValueError):
        path = directory / Path(name).name
        content = inputs.read(str(path), MAX_CHANGES) if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() == listed[name]:
            return _checksums(_paragraph(content))
    return {}


def different_file(ours: Checksums, theirs: Checksums) -> str | None:
    """A job that is run again signs the .dsc anew, so that counts only where no tarball can tell."""
    content = [name for name in ours if _CONTENT.search(name)]
    if changed := next((name for name in content if theirs.get(name, ours[name]) != ours[name]), None):
        return changed
    dsc = next(name for name in ours if name.endswith(".dsc"))
    if theirs.get(dsc) == ours[dsc]:
        return None
    has_packaging = not all(map(_UPSTREAM.search, content))
    return next((name for name in content if name not in theirs), None if has_packaging else dsc)


def clashing_file(ours: Checksums, theirs: Checksums) -> str | None:
    """Between two versions. A PPA keeps one file of each name."""
    return next((name for name in ours if theirs.get(name, ours[name]) != ours[name]), None)


def binary_file(checksums: Checksums) -> str | None:
    return next((name for name in checksums if name.endswith((".deb", ".udeb", ".ddeb"))), None)
