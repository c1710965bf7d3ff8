"""Fetches the indexes of Ubuntu and of PPAs, checks them against InRelease, and keeps them on disk by their hash."""

import asyncio
import gzip
import hashlib
import io
import lzma
import re
import sqlite3
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import aiohttp
import orjson
from yarl import URL

from ppaflow.apt.cache import Cache
from ppaflow.apt.debs import read_control
from ppaflow.apt.errors import Unreadable
from ppaflow.apt.listing import Listing, Table, convert
from ppaflow.apt.packages import Package

ARCHIVE = "https://archive.ubuntu.com/ubuntu"
PORTS = "https://ports.ubuntu.com/ubuntu-ports"
IN_ARCHIVE = ("amd64", "amd64v3", "i386")
POCKETS = ("", "-updates", "-security")
MAX_RELEASE = 8 << 20
MAX_DOWNLOAD = 128 << 20
MAX_COMPONENTS = 16
MAX_ARCHITECTURES = 32
DOWNLOADS_AT_ONCE = 4
_TIMEOUT = aiohttp.ClientTimeout(total=1800, sock_connect=30, sock_read=60)
_FORMATS: dict[str, Callable[[IO[bytes]], IO[bytes] | io.BufferedIOBase]] = {
    # First: it is a third larger than xz, and unpacks five times as fast.
    ".gz": gzip.open,
    ".xz": lzma.open,
    "": lambda file: file,
}
_ROW = re.compile(r"^ +([0-9a-f]{64}) +(\d{1,18}) +([\w-]+)/binary-([\w-]+)/Packages(\.xz|\.gz|)\s*$", re.M | re.A)
# One at a time: xz needs up to 65 MiB, and malloc keeps what each thread has once used.
_CONVERTER = ThreadPoolExecutor(1, "apt-index")

T = TypeVar("T")
Progress = Callable[[str, int, int], None]
"""Is told a file's name, the bytes so far and the bytes in all."""


class _File(NamedTuple):
    architecture: str
    path: str
    """Below the suite."""
    suffix: str
    digest: str
    size: int
    component: str


class Indexes:
    """A caller that is cancelled leaves its downloads running, and the next one joins them."""

    def __init__(
        self,
        http: aiohttp.ClientSession,
        directory: Path,
        ubuntu_url: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.progress = progress
        self._http = http
        self._cache = Cache(directory)
        self._ubuntu_url = ubuntu_url
        self._running: dict[object, asyncio.Task[Any]] = {}
        self._downloads = asyncio.Semaphore(DOWNLOADS_AT_ONCE)

    async def ubuntu(self, series: str, architecture: str) -> Listing:
        url = self._ubuntu_url or ubuntu_host(architecture)
        suites = await _all(self._suite(f"Ubuntu's {series}{p}", url, series + p, architecture) for p in POCKETS)
        return Listing(series, [table for tables in suites for table in tables])

    async def ppa(self, name: str, url: str, series: str, architecture: str) -> Listing:
        """`url` may hold a password."""
        try:
            return Listing(name, await self._suite(f"{name} in {series}", url, series, architecture))
        except _NoSuite:
            return Listing(name, published=False)

    async def whole_ppa(self, name: str, url: str, series: str) -> dict[str, Listing]:
        """By architecture, for those that list anything."""
        owner, url = f"{name} in {series}", f"{url.rstrip('/')}/dists/{series}"
        try:
            files = await self._once(url, partial(self._release, owner, url))
        except _NoSuite:
            return {}
        names = list(dict.fromkeys(file.architecture for file in files))
        if len(names) > MAX_ARCHITECTURES:
            raise Unreadable(f"{owner} has more than {MAX_ARCHITECTURES} architectures.")
        found = await _all(self._tables(owner, url, files, each) for each in names)
        return {each: Listing(name, tables) for each, tables in zip(names, found, strict=True)}

    async def deb(self, name: str, url: str) -> Package:
        """`url` must always serve the same file, as Launchpad's do."""
        key = _key(url, "control")

        async def fetch() -> bytes:
            if known := await asyncio.to_thread(self._cache.read, key):
                return known
            async with self._downloads, self._get(url, name) as response:
                try:
                    control = await read_control(response.content)
                except ValueError:
                    raise Unreadable(f"{name} is not a Debian package.") from None
            await asyncio.to_thread(self._cache.write, key, control)
            return control

        return Package.parse((await self._once(url, fetch)).decode("latin-1"))

    async def close(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def _suite(self, owner: str, root: str, suite: str, architecture: str) -> list[Table]:
        url = f"{root.rstrip('/')}/dists/{suite}"
        return await self._tables(owner, url, await self._once(url, partial(self._release, owner, url)), architecture)

    async def _tables(self, owner: str, url: str, files: Iterable[_File], architecture: str) -> list[Table]:
        wanted = [file for file in files if file.architecture == architecture]
        if len(wanted) > MAX_COMPONENTS:
            raise Unreadable(f"{owner} has more than {MAX_COMPONENTS} components.")
        return await _all(self._once(file.digest, partial(self._table, owner, url, file)) for file in wanted)

    async def _release(self, owner: str, url: str) -> list[_File]:
        key, name = _key(url, "release"), f"the InRelease of {owner}"
        validators, files = await asyncio.to_thread(self._recall, key)
        try:
            async with self._get(f"{url}/InRelease", name, validators) as response:
                if response.status == 304:
                    return files
                content = b"".join([chunk async for chunk in _chunks(response, name, MAX_RELEASE)])
        except Unreadable as error:
            raise _NoSuite(error.message, 404) if error.status == 404 else error from None
        files = await asyncio.to_thread(_files, content.decode("latin-1"), owner)
        # Last-Modified has whole seconds, so it only serves where there is no ETag.
        for theirs, ours in (("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")):
            if theirs in response.headers:
                record = orjson.dumps([{ours: response.headers[theirs]}, [tuple(file) for file in files]])
                await asyncio.to_thread(self._cache.write, key, record)
                break
        return files

    def _recall(self, key: str) -> tuple[dict[str, str], list[_File]]:
        with suppress(ValueError, TypeError):
            validators, files = orjson.loads(self._cache.read(key) or b"")
            return validators, [_File(*file) for file in files]
        return {}, []

    async def _table(self, owner: str, url: str, file: _File) -> Table:
        key = f"{file.digest}.1.sqlite"
        if path := await asyncio.to_thread(self._cache.find, key):
            return Table.open(path, file.digest)
        name = f"the index of {owner} ({file.component}, {file.architecture})"
        with self._cache.scratch() as packed:
            await self._download(f"{url}/{file.path}", name, file, packed)
            return await asyncio.get_running_loop().run_in_executor(_CONVERTER, self._convert, name, file, packed, key)

    async def _download(self, url: str, name: str, file: _File, path: Path) -> None:
        if file.size > MAX_DOWNLOAD:
            raise Unreadable(f"Could not read {name}: it is over the limit of {MAX_DOWNLOAD >> 20} MiB.")
        digest = hashlib.sha256()
        async with self._downloads, self._get(url, name) as response:
            with path.open("wb") as output:
                async for chunk in _chunks(response, name, file.size):
                    digest.update(chunk)
                    await asyncio.to_thread(output.write, chunk)
                    if self.progress:
                        self.progress(name, output.tell(), file.size)
        if digest.hexdigest() != file.digest:
            raise Unreadable(f"Could not read {name}: it is truncated, or does not match InRelease.")

    def _convert(self, name: str, file: _File, packed: Path, key: str) -> Table:
        with self._cache.scratch() as path, packed.open("rb") as raw, _FORMATS[file.suffix](raw) as stream:
            try:
                convert(stream, path)
            except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error):
                raise Unreadable(f"Could not read {name}: it does not unpack.") from None
            except ValueError as error:
                raise Unreadable(f"Could not read {name}: {error}.") from None
            self._cache.keep(path, key)
        return Table.open(self._cache.directory / key, file.digest)

    @asynccontextmanager
    async def _get(
        self, url: str, name: str, validators: Mapping[str, str] | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = {"Cache-Control": "max-age=0", "Accept-Encoding": "identity", **(validators or {})}
        try:
            async with self._http.get(url, headers=headers, timeout=_TIMEOUT) as response:
                if response.status != 200 and not (response.status == 304 and validators):
                    raise Unreadable(f"The request for {name} was answered {response.status}.", response.status)
                yield response
        except TimeoutError:
            raise Unreadable(f"Could not fetch {name} in time.") from None
        except aiohttp.ClientError as error:
            # Its text may hold the URL, and so the password.
            raise Unreadable(f"Could not fetch {name} from {URL(url).host}: {type(error).__name__}.") from None

    async def _once(self, key: object, work: Callable[[], Awaitable[T]]) -> T:
        async def run() -> T:
            try:
                return await work()
            except (OSError, sqlite3.Error) as error:
                cause = getattr(error, "strerror", None) or error
                raise Unreadable(f"Could not keep apt indexes in {self._cache.directory}: {cause}.") from None
            finally:
                del self._running[key]

        if key not in self._running:
            self._running[key] = asyncio.create_task(run())
        task: asyncio.Task[T] = self._running[key]
        # Its callers may all have gone by the time that it fails.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.wait([task])
        return task.result()


class _NoSuite(Unreadable):
    """A PPA has none for a series until it first publishes there."""


def ubuntu_host(architecture: str) -> str:
    return ARCHIVE if architecture in IN_ARCHIVE else PORTS


async def _all(work: Iterable[Coroutine[None, None, T]]) -> list[T]:
    return await asyncio.gather(*work)


async def _chunks(response: aiohttp.ClientResponse, name: str, limit: int) -> AsyncIterator[bytes]:
    async for chunk in response.content.iter_any():
        if (limit := limit - len(chunk)) < 0:
            raise Unreadable(f"Could not read {name}: it is longer than it should be.")
        yield chunk


def _key(url: str, kind: str) -> str:
    return f"{hashlib.sha256(str(URL(url).with_user(None)).encode()).hexdigest()}.1.{kind}"


def _files(release: str, owner: str) -> list[_File]:
    """The best form of each Packages file that is not empty."""
    is_cut = release.startswith("-----BEGIN") and "-----END PGP SIGNATURE" not in release
    if is_cut or not re.search(r"^SHA256:", release, re.M):
        raise Unreadable(f"The InRelease of {owner} is not a whole Release file.")
    by_hash = re.search(r"^Acquire-By-Hash: *yes", release, re.M)
    forms: dict[str, list[_File]] = {}
    for digest, size, component, architecture, suffix in _ROW.findall(release):
        directory = f"{component}/binary-{architecture}"
        path = f"{directory}/by-hash/SHA256/{digest}" if by_hash else f"{directory}/Packages{suffix}"
        forms.setdefault(directory, []).append(_File(architecture, path, suffix, digest, int(size), component))
    return [
        min(files, key=lambda file: list(_FORMATS).index(file.suffix))
        for files in forms.values()
        if all(file.size for file in files)
    ]
