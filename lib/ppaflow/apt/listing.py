"""A Packages file as a SQLite database, so that a check reads only the stanzas that it needs."""

import hashlib
import io
import re
import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import orjson

from ppaflow.apt.errors import Unreadable
from ppaflow.apt.packages import Package, fields_of, source_of

MAX_UNPACKED = 256 << 20
LONGEST_STANZA = 4 << 20
_PIECE = 256 << 10
_GAP = re.compile(r"\n[ \t\r]*\n")
_PROVIDED = re.compile(r"(?:^|,)\s*([^\s,(:]+)")
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA temp_store = MEMORY;
CREATE TABLE packages (id INTEGER PRIMARY KEY, fields BLOB);
CREATE TABLE keys (key TEXT, id INTEGER, PRIMARY KEY (key, id)) WITHOUT ROWID;
"""
# Beside the names that a package has or provides, these are its keys. No name has a space.
_ESSENTIAL = " essential"
_SOURCE = " source "


def _stanzas(stream: IO[bytes] | io.BufferedIOBase) -> Iterator[list[str]]:
    """A piece at a time, which bounds both memory and how long other threads wait."""
    rest = ""
    while piece := stream.read(_PIECE):
        # The fields that matter are ASCII.
        *whole, rest = _GAP.split(rest + piece.decode("latin-1"))
        if stream.tell() > MAX_UNPACKED:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED >> 20} MiB")
        if len(rest) > LONGEST_STANZA:
            raise ValueError(f"a stanza is longer than {LONGEST_STANZA >> 20} MiB")
        yield whole
    yield [rest]


def _fill(database: sqlite3.Connection, stream: IO[bytes] | io.BufferedIOBase) -> None:
    database.executescript(_SCHEMA)
    count, has_text = 0, False
    for stanzas in _stanzas(stream):
        rows: list[tuple[int, bytes]] = []
        keys: list[tuple[str, int]] = []
        has_text = has_text or any(map(str.strip, stanzas))
        for fields in map(fields_of, stanzas):
            if name := fields.get("package"):
                count += 1
                rows.append((count, orjson.dumps(fields)))
                keys += (name, count), (_SOURCE + source_of(fields)[0], count)
                if "provides" in fields:
                    keys += ((each, count) for each in _PROVIDED.findall(fields["provides"]))
                if "essential" in fields:
                    keys.append((_ESSENTIAL, count))
        database.executemany("INSERT INTO packages VALUES (?, ?)", rows)
        database.executemany("INSERT OR IGNORE INTO keys VALUES (?, ?)", keys)
    if has_text and not count:
        raise ValueError("it lists no package")
    database.commit()


def convert(stream: IO[bytes] | io.BufferedIOBase, path: Path) -> None:
    with closing(sqlite3.connect(path)) as database:
        _fill(database, stream)


class Table:
    """One Packages file. It stays readable when its file is evicted from the cache."""

    def __init__(self, database: sqlite3.Connection, digest: str, path: Path | None = None) -> None:
        self.digest = digest
        self._database = database
        self._path = path
        weakref.finalize(self, database.close)

    @classmethod
    def open(cls, path: Path, digest: str) -> Self:
        database = sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1&mode=ro", uri=True, check_same_thread=False)
        with suppress(sqlite3.DatabaseError):
            # The system caches the file. Damage shows when it is read.
            database.execute("PRAGMA cache_size = 32")
        return cls(database, digest, path)

    def select(self, owner: str, key: str | None) -> list[dict[str, str]]:
        try:
            if key is None:
                rows = self._database.execute("SELECT fields FROM packages")
            else:
                rows = self._database.execute("SELECT fields FROM keys JOIN packages USING (id) WHERE key = ?", (key,))
            return [orjson.loads(fields) for (fields,) in rows.fetchall()]
        except (sqlite3.DatabaseError, orjson.JSONDecodeError):
            if self._path:
                self._path.unlink(missing_ok=True)
            raise Unreadable(f"The cached index of {owner} was damaged. The next try fetches it again.") from None


@dataclass(frozen=True)
class Listing:
    """What a PPA, or Ubuntu, offers for one series and architecture."""

    name: str
    tables: Sequence[Table] = ()
    published: bool = True

    @classmethod
    def of(cls, name: str, text: str) -> Self:
        database = sqlite3.connect(":memory:", check_same_thread=False)
        _fill(database, io.BytesIO(text.encode()))
        return cls(name, [Table(database, hashlib.sha256(text.encode()).hexdigest())])

    @property
    def digest(self) -> str:
        return " ".join(table.digest for table in self.tables)

    def packages(self) -> list[Package]:
        return self._select(None)

    def sources(self) -> set[tuple[str, str, str]]:
        """Each binary's source and its version, with the binary's own architecture."""
        stanzas = (fields for table in self.tables for fields in table.select(self.name, None))
        return {(*source_of(fields), fields.get("architecture", "")) for fields in stanzas}

    def binaries(self, source: str, version: str | None = None) -> list[Package]:
        return [each for each in self._select(_SOURCE + source) if version in (None, each.source_version)]

    def called(self, name: str) -> list[Package]:
        """Those that have the name or provide it."""
        return self._select(name)

    def essential(self) -> list[Package]:
        return [each for each in self._select(_ESSENTIAL) if each.is_essential]

    def _select(self, key: str | None) -> list[Package]:
        return [Package.of(fields) for table in self.tables for fields in table.select(self.name, key)]
