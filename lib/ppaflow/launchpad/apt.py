"""A PPA's apt indexes: the only proof that a package is published."""

import asyncio
import gzip
import hashlib
import io
import lzma
import zlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import IO, NamedTuple

import aiohttp
from cachetools import LRUCache
from debian import deb822

from ppaflow.apt.errors import Unreadable
from ppaflow.launchpad.background import Background
from ppaflow.launchpad.downloads import Download, download
from ppaflow.launchpad.limiter import Limiter
from ppaflow.launchpad.repository import Lookup, Repository
from ppaflow.model.archive import Archive

MAX_UNPACKED = 256 << 20
LONGEST_LINE = 1 << 20
CACHED_LOOKUPS = 5_000
CACHED_ROWS = 50_000
"""For each of the two caches: about 10 MiB."""
_ROWS_PER_FILE = 100
"""What a file is taken to cost beyond its rows, which bounds the number of empty ones."""
_FORMATS: dict[str, Callable[[IO[bytes]], io.BufferedIOBase | IO[bytes]]] = {
    ".xz": lzma.open,
    ".gz": gzip.open,
    "": lambda file: file,
}
# One at a time: xz needs up to 65 MiB, and malloc keeps what each thread has once used.
_UNPACKER = ThreadPoolExecutor(1, "apt")

Listed = frozenset[tuple[str, str]]


class NoIndex(Unreadable):
    """A series has none until it is first published."""


class File(NamedTuple):
    digest: str
    size: int


@dataclass(frozen=True)
class Suite:
    """One series of one PPA, as its InRelease describes it."""

    archive: Archive
    url: str = field(repr=False)
    """With any password, so that what is cached by it serves nobody else."""
    files: dict[str, File]
    by_hash: bool
    validators: dict[str, str]
    digest: str
    """Of InRelease itself. Two servers may give the same file different validators."""


class AptIndexes:
    def __init__(self, root: str, http: aiohttp.ClientSession, limiter: Limiter, patience: float | None) -> None:
        self.background = Background(patience)
        self._limiter = limiter
        self._root = root
        self._http = http
        self._suites: LRUCache[str, Suite] = LRUCache(CACHED_ROWS, lambda suite: _cost(suite.files))
        self._listed: LRUCache[str, tuple[File, Listed]] = LRUCache(CACHED_ROWS, lambda known: _cost(known[1]))
        self.lookups: LRUCache[tuple[Hashable, Archive], Lookup] = LRUCache(CACHED_LOOKUPS)
        """By token and archive."""

    def public(self, archive: Archive) -> Repository:
        return Repository(self._root + archive.apt_path)

    async def suite(self, archive: Archive, series: str, repository: Repository | None = None) -> Suite:
        url = (repository or self.public(archive)).place(f"dists/{series}")
        return await self.background.get(str(archive), url, "InRelease", partial(self._suite, archive, series, url))

    async def pooled(self, archive: Archive, repository: Repository, name: str) -> Download | None:
        url = repository.pooled(name)
        return await self.background.get(str(archive), url, name, partial(self._download, archive, url, name))

    async def _suite(self, archive: Archive, series: str, url: str) -> Suite:
        known = self._suites.get(url)
        try:
            validators = known.validators if known else None
            fetched = await self._download(archive, f"{url}/InRelease", "InRelease", validators)
        except Unreadable as error:
            if error.status == 404:
                raise NoIndex(error.message, error.status) from None
            raise
        if fetched is None:
            assert known
            return known
        try:
            release = deb822.Release(fetched.content.decode(errors="replace"))
            rows = (row for row in release["SHA256"] if row["name"].startswith("main/binary-"))
            files = {row["name"]: File(row["sha256"], int(row["size"])) for row in rows}
        except (KeyError, TypeError, ValueError):
            raise Unreadable(f"The InRelease of {series} is not a Release file.") from None
        digest = hashlib.sha256(fetched.content).hexdigest()
        suite = Suite(archive, url, files, release.get("Acquire-By-Hash") == "yes", fetched.validators, digest)
        self._suites[url] = suite
        return suite

    async def listed(self, suite: Suite, architecture: str) -> Listed:
        """The (name, version) pairs that apt would see, checked against InRelease as apt checks them."""
        directory = f"main/binary-{architecture}"
        forms = {suffix: file for suffix in _FORMATS if (file := suite.files.get(f"{directory}/Packages{suffix}"))}
        if not forms:
            return frozenset()
        suffix, file = next(iter(forms.items()))
        url, name = f"{suite.url}/{directory}", f"Packages{suffix} for {architecture}"
        if (known := self._listed.get(url)) and known[0] == file:
            return known[1]
        _check_unpacked(name, forms.get("", file).size)
        place = f"by-hash/SHA256/{file.digest}" if suite.by_hash else f"Packages{suffix}"

        async def fetch() -> Listed:
            fetched = await self._download(suite.archive, f"{url}/{place}", name)
            if not fetched or hashlib.sha256(fetched.content).hexdigest() != file.digest:
                raise Unreadable(f"{name} is truncated, or does not match InRelease.")
            listed = await asyncio.get_running_loop().run_in_executor(_UNPACKER, _parse, fetched.content, suffix, name)
            self._listed[url] = file, listed
            return listed

        return await self.background.get(str(suite.archive), url, name, fetch)

    async def _download(
        self, archive: Archive, url: str, name: str, validators: Mapping[str, str] | None = None
    ) -> Download | None:
        async with self._limiter.slot(str(archive)):
            return await download(self._http, url, name, validators)


def _cost(rows: Sized) -> int:
    """A file that is too large for the cache gets all of it, instead of being fetched again at each poll."""
    return min(len(rows) + _ROWS_PER_FILE, CACHED_ROWS)


def _check_unpacked(name: str, size: int) -> None:
    if size > MAX_UNPACKED:
        raise Unreadable(f"{name} unpacks to more than the limit of {MAX_UNPACKED >> 20} MiB.")


def _parse(content: bytes, suffix: str, name: str) -> Listed:
    def lines() -> Iterator[bytes]:
        """A piece at a time, so that the unpacked index is never in memory."""
        with _FORMATS[suffix](io.BytesIO(content)) as stream:
            while piece := stream.read(LONGEST_LINE) + stream.readline(LONGEST_LINE):
                _check_unpacked(name, stream.tell())
                # deb822 is slow on the fields that it then throws away, which are most of the file.
                yield from (line for line in io.BytesIO(piece) if line.startswith((b"Package:", b"Version:", b"\n")))

    try:
        paragraphs = deb822.Deb822.iter_paragraphs(
            (line.decode(errors="replace") for line in lines()), use_apt_pkg=False
        )
        return frozenset((each["Package"], each["Version"]) for each in paragraphs)
    except (OSError, EOFError, lzma.LZMAError, zlib.error, KeyError, ValueError):
        raise Unreadable(f"{name} is not a package index.") from None
