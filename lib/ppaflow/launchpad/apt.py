"""A PPA's apt indexes: the only proof that a package is installable."""

import asyncio
import gzip
import hashlib
import io
import lzma
import zlib
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import IO, NamedTuple, TypeVar

import aiohttp
from debian import deb822

from ppaflow.errors import Problem
from ppaflow.launchpad.archive import Archive

MAX_DOWNLOAD = 64 << 20
MAX_UNPACKED = 256 << 20
CACHED = 64
_FORMATS: dict[str, Callable[[IO[bytes]], io.BufferedIOBase | IO[bytes]]] = {
    ".xz": lzma.open,
    ".gz": gzip.open,
    "": lambda file: file,
}

Listed = frozenset[tuple[str, str]]
V = TypeVar("V")


class Unreadable(Problem):
    """Neither success nor absence. `status` is the HTTP status, if that was the trouble."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__("IndexUnreadable", message)
        self.status = status


class NoIndex(Unreadable):
    """A series has none until it is first published."""


class Download(NamedTuple):
    content: bytes
    validators: dict[str, str]


async def download(
    http: aiohttp.ClientSession, url: str, validators: Mapping[str, str] | None = None, limit: int = MAX_DOWNLOAD
) -> Download | None:
    """Without credentials. None if it is as `validators` describe it."""
    name = url.rpartition("/")[2][:40]
    try:
        async with http.get(url, headers={"Cache-Control": "max-age=0", **(validators or {})}) as response:
            if response.status == 304 and validators:
                return None
            if response.status != 200:
                raise Unreadable(f"The request for {name} was answered {response.status}.", response.status)
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > limit:
                    raise Unreadable(f"{name} is over the limit of {limit >> 20} MiB.")
            # Last-Modified has whole seconds, so it only serves where there is no ETag.
            for theirs, ours in (("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")):
                if theirs in response.headers:
                    return Download(bytes(content), {ours: response.headers[theirs]})
            return Download(bytes(content), {})
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unreadable(f"Could not fetch {name}: {type(error).__name__}.") from None


class Suite(NamedTuple):
    """One series of one PPA, as its InRelease describes it."""

    url: str
    digests: dict[str, str]
    by_hash: bool
    validators: dict[str, str]


class AptIndexes:
    def __init__(self, root: str, http: aiohttp.ClientSession) -> None:
        self._root = root
        self._http = http
        self._suites: OrderedDict[str, Suite] = OrderedDict()
        self._listed: OrderedDict[str, tuple[str, Listed]] = OrderedDict()

    def source_line(self, archive: Archive, series: str) -> str:
        return f"deb {self._root}{archive.apt_path} {series} main"

    async def suite(self, archive: Archive, series: str) -> Suite:
        url = f"{self._root}{archive.apt_path}/dists/{series}"
        known = self._suites.get(url)
        try:
            fetched = await download(self._http, f"{url}/InRelease", known.validators if known else None)
        except Unreadable as error:
            if error.status == 404:
                raise NoIndex(error.message, error.status) from None
            raise
        if fetched is None and known:
            return _remember(self._suites, url, known)
        try:
            release = deb822.Release(fetched.content if fetched else b"")
            digests = {row["name"]: row["sha256"] for row in release["SHA256"]}
        except (KeyError, TypeError, ValueError):
            raise Unreadable(f"The InRelease of {series} is not a Release file.") from None
        by_hash = release.get("Acquire-By-Hash") == "yes"
        return _remember(self._suites, url, Suite(url, digests, by_hash, fetched.validators if fetched else {}))

    async def listed(self, suite: Suite, architecture: str) -> Listed:
        """The (name, version) pairs that apt would see, checked against InRelease as apt checks them."""
        directory = f"main/binary-{architecture}"
        suffix = next((each for each in _FORMATS if f"{directory}/Packages{each}" in suite.digests), None)
        if suffix is None:
            return frozenset()
        digest = suite.digests[f"{directory}/Packages{suffix}"]
        url = f"{suite.url}/{directory}"
        if url in self._listed and self._listed[url][0] == digest:
            return self._listed[url][1]
        fetched = await download(
            self._http, f"{url}/by-hash/SHA256/{digest}" if suite.by_hash else f"{url}/Packages{suffix}"
        )
        if not fetched or hashlib.sha256(fetched.content).hexdigest() != digest:
            raise Unreadable(f"Packages{suffix} for {architecture} is truncated, or does not match InRelease.")
        return _remember(self._listed, url, (digest, await asyncio.to_thread(_parse, fetched.content, suffix)))[1]


def _parse(content: bytes, suffix: str) -> Listed:
    try:
        text = _FORMATS[suffix](io.BytesIO(content)).read(MAX_UNPACKED + 1)
        if len(text) > MAX_UNPACKED:
            raise Unreadable(f"Packages{suffix} unpacks to more than the limit of {MAX_UNPACKED >> 20} MiB.")
        # deb822 is slow on the fields that it then throws away, which are most of the file.
        lines = (line for line in io.BytesIO(text) if line.startswith((b"Package:", b"Version:", b"\n")))
        paragraphs = deb822.Deb822.iter_paragraphs(lines, use_apt_pkg=False)
        return frozenset((each["Package"], each["Version"]) for each in paragraphs)
    except (OSError, EOFError, lzma.LZMAError, zlib.error, KeyError, ValueError):
        raise Unreadable(f"Packages{suffix} is not a package index.") from None


def _remember(cache: OrderedDict[str, V], key: str, value: V) -> V:
    cache[key] = value
    cache.move_to_end(key)
    if len(cache) > CACHED:
        cache.popitem(last=False)
    return value
