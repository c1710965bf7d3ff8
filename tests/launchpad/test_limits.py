"""Answers and indexes that are too large, endless or too slow, at the real limits of size."""

import asyncio
import gzip
import hashlib
import tracemalloc
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from launchpad.world import NIGHTLY, client_of
from ppaflow.apt.errors import Unreadable
from ppaflow.launchpad import apt, limiter
from ppaflow.launchpad.downloads import MAX_DOWNLOAD
from ppaflow.launchpad.session import ANONYMOUS, Unavailable
from ppaflow.model.archive import Archive

ARCHIVE = Archive.parse(NIGHTLY)
MIB = 1 << 20
HELLO = b"Package: hello\nVersion: 1.0\nDescription: greets\n Package: not one\n\n"


def streaming(piece, pause=0, headers=None, closes=False):
    """A handler whose answer never ends."""

    async def answer(request):
        response = web.StreamResponse(headers=headers)
        if closes:
            response.force_close()
        await response.prepare(request)
        while True:
            await response.write(piece)
            await asyncio.sleep(pause)

    return answer


def serving(content):
    async def answer(_):
        return web.Response(body=content)

    return answer


@asynccontextmanager
async def repository(packages, packed=b"", unpacked_size=0, **settings):
    """Gives a function that reads one series' index, which `packages` serves and InRelease describes as `packed`."""
    rows = [f"{hashlib.sha256(packed).hexdigest()} {len(packed)} main/binary-amd64/Packages.gz"]
    rows += [f"{'0' * 64} {unpacked_size} main/binary-amd64/Packages"]
    release = serving("\n ".join(["SHA256:", *rows]).encode())

    async def answer(request):
        return await (release if request.path.endswith("/InRelease") else packages)(request)

    async def read(series="noble"):
        return await client.apt.listed(await client.apt.suite(ARCHIVE, series), "amd64")

    async with client_of(answer, **settings) as client:
        yield read


@pytest.mark.parametrize(
    "packages",
    [
        pytest.param(streaming(b"x", 600, {"Content-Length": str(MAX_DOWNLOAD + 1)}), id="announced, so not awaited"),
        pytest.param(streaming(bytes(MIB)), id="endless"),
    ],
)
async def test_an_index_over_the_limit_is_refused(packages):
    async with repository(packages) as read:
        with pytest.raises(Unreadable, match=r"^Packages\.gz for amd64 is over the limit of 64 MiB"):
            await read()


@pytest.mark.parametrize("pause", [0.01, 600], ids=["trickling", "stalled"])
async def test_an_index_that_is_too_slow_is_refused(pause):
    async with repository(streaming(b"x", pause), launchpad_timeout=0.25) as read:
        with pytest.raises(Unreadable, match="did not arrive in time"):
            await read()


async def test_an_index_that_inrelease_calls_too_large_is_not_downloaded():
    async with repository(streaming(b"x", 600), unpacked_size=apt.MAX_UNPACKED + 1) as read:
        with pytest.raises(Unreadable, match="unpacks to more than the limit of 256 MiB"):
            await read()


async def test_an_index_that_unpacks_past_the_limit_is_refused_without_being_held_in_memory():
    packed = gzip.compress(b"x" * MIB) * 257
    async with repository(serving(packed), packed) as read:
        tracemalloc.start()
        try:
            with pytest.raises(Unreadable, match="unpacks to more than the limit of 256 MiB"):
                await read()
            assert tracemalloc.get_traced_memory()[1] < 20 * MIB
        finally:
            tracemalloc.stop()


async def test_an_index_of_many_pieces_is_read_whole():
    names = [f"package{number}" for number in range(3000)]
    packed = gzip.compress("".join(f"Package: {n}\nDepends: {'x' * 999}\nVersion: 1\n\n" for n in names).encode())
    async with repository(serving(packed), packed) as read:
        assert await read() == {(name, "1") for name in names}


@pytest.mark.parametrize(
    ("room", "fetched"), [pytest.param(250, "abcb", id="room for two"), pytest.param(50, "abacab", id="room for none")]
)
async def test_only_the_indexes_used_last_are_kept(monkeypatch, room, fetched):
    monkeypatch.setattr(apt, "CACHED_ROWS", room)
    packed, downloaded = gzip.compress(HELLO), []

    async def packages(request):
        downloaded.append(request.path.split("/")[-4])
        return web.Response(body=packed)

    async with repository(packages, packed) as read:
        for series in "abacabb":
            assert await read(series) == {("hello", "1.0")}
    assert "".join(downloaded) == fetched


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize(
    ("bad", "seconds", "message"),
    [
        pytest.param(streaming(b" ", 0.01), 1, "did not answer in time", id="trickling"),
        pytest.param(streaming(b" ", 0.01, closes=True), 1, "did not answer in time", id="trickling before a close"),
        pytest.param(streaming(b" " * MIB), 30, "over the limit of 16 MiB", id="endless"),
    ],
)
async def test_an_api_answer_without_end_is_given_up_and_frees_its_slot(monkeypatch, method, bad, seconds, message):
    monkeypatch.setattr(limiter, "FIRST_BACKOFF", 0.001)

    async def answer(request):
        return await (bad if request.path.endswith("/bad") else serving(b"7"))(request)

    async with client_of(answer, launchpad_timeout=seconds, launchpad_concurrency=1) as client:
        ask = client.get(ANONYMOUS, "a", "/bad", {}) if method == "GET" else client.post(ANONYMOUS, "a", "/bad", "ping")
        with pytest.raises(Unavailable, match=message):
            await ask
        assert (await client.get(ANONYMOUS, "a", "/good", {})).body == 7


@pytest.mark.parametrize(("archives", "most"), [(1, 4), (10, 6)])
async def test_requests_past_the_limit_in_flight_queue_and_are_all_answered(monkeypatch, archives, most):
    monkeypatch.setattr(limiter, "SLOW_AFTER", 600)
    arrived, full, release = [], asyncio.Event(), asyncio.Event()

    async def answer(request):
        arrived.append(request.transport)
        if len(arrived) == most:
            full.set()
        await release.wait()
        return web.json_response(int(request.path.rpartition("/")[2]))

    async with client_of(answer) as client:
        reads = asyncio.gather(*(client.get(ANONYMOUS, str(n % archives), f"/{n}", {}) for n in range(30)))
        await full.wait()
        assert len(arrived) == most
        release.set()
        assert [each.body for each in await reads] == list(range(30))
        assert len(set(arrived)) == most, "connections are used again"
