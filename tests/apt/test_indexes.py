"""Fetching and caching, against a small apt server on loopback."""

import asyncio
import gzip
import hashlib
import io
import lzma
import os
import tarfile

import aiohttp
import pytest
import zstandard
from aiohttp import web
from aiohttp.test_utils import TestServer

from ppaflow.apt import cache, listing
from ppaflow.apt.check import Change, Target, judge
from ppaflow.apt.errors import Unreadable
from ppaflow.apt.indexes import ARCHIVE, PORTS, Indexes, ubuntu_host

PACK = {".xz": lzma.compress, ".gz": gzip.compress, "": bytes}
ONE = b"Package: one\nVersion: 1\n"


class Server:
    def __init__(self):
        self.files, self.sent = {}, []
        self.open = asyncio.Event()
        self.open.set()

    def publish(self, suite="noble", suffix=".xz", by_hash=False, pack=None, **components):
        rows = []
        for component, text in components.items():
            packed = (pack or PACK[suffix])(text)
            digest, directory = hashlib.sha256(packed).hexdigest(), f"{component}/binary-amd64"
            name = f"by-hash/SHA256/{digest}" if by_hash else f"Packages{suffix}"
            self.files[f"/dists/{suite}/{directory}/{name}"] = packed
            rows.append(f" {digest} {len(packed):8} {directory}/Packages{suffix}\n")
        head = "Acquire-By-Hash: yes\n" * by_hash
        self.files[f"/dists/{suite}/InRelease"] = f"{head}SHA256:\n{''.join(rows)}".encode()

    async def answer(self, request):
        content = self.files.get(request.path, 404)
        if isinstance(content, int):
            return web.Response(status=content)
        tag = hashlib.sha256(content).hexdigest()
        if request.headers.get("If-None-Match") == tag:
            return web.Response(status=304)
        self.sent.append(request.path)
        if "Packages" in request.path:
            await self.open.wait()
        return web.Response(body=content, headers={"ETag": tag})


@pytest.fixture
async def server(tmp_path):
    server, app = Server(), web.Application()
    app.router.add_get("/{path:.*}", server.answer)
    async with TestServer(app) as running, aiohttp.ClientSession() as http:
        server.url = str(running.make_url("/").with_user("me").with_password("s3cret"))
        server.indexes = lambda progress=None: Indexes(http, tmp_path / "apt", server.url, progress)
        server.ppa = lambda indexes=None: (indexes or server.indexes()).ppa("ppa:a/b", server.url, "noble", "amd64")
        yield server


def names(listed):
    return [package.name for package in listed.packages()]


@pytest.mark.parametrize(("suffix", "by_hash"), [(".xz", True), (".gz", False), ("", False)])
async def test_an_unchanged_index_is_fetched_once(server, tmp_path, suffix, by_hash):
    server.publish(main=ONE, suffix=suffix, by_hash=by_hash)
    told = []
    first = await server.ppa(server.indexes(lambda *progress: told.append(progress)))
    second = await server.ppa(server.indexes(lambda *progress: told.append(progress)))
    size = len(PACK[suffix](ONE))
    assert (names(second), second.digest, len(server.sent)) == (["one"], first.digest, 2)
    assert told == [("the index of ppa:a/b in noble (main, amd64)", size, size)]

    for path in [tmp_path / "apt", *(tmp_path / "apt").iterdir()]:
        assert not path.stat().st_mode & 0o077
        assert path.is_dir() or b"s3cret" not in path.name.encode() + path.read_bytes()

    server.publish(main=b"Package: two\nVersion: 1\n", suffix=suffix, by_hash=by_hash)
    assert names(await server.ppa()) == ["two"]


async def test_ubuntu_is_three_pockets_and_every_component(server):
    server.publish(main=ONE, universe=b"Package: two\n")
    server.publish("noble-updates", main=b"Package: three\n")
    with pytest.raises(Unreadable, match="Ubuntu's noble-security was answered 404"):
        await server.indexes().ubuntu("noble", "amd64")
    server.publish("noble-security", main=b"", multiverse=b"Package: four\n")
    assert names(await server.indexes().ubuntu("noble", "amd64")) == ["one", "two", "three", "four"]
    assert [ubuntu_host(each) for each in ("amd64", "i386", "arm64")] == [ARCHIVE, ARCHIVE, PORTS]


async def test_a_ppa_that_never_published_is_empty(server):
    found = await server.ppa()
    assert (found.published, names(found)) == (False, [])


@pytest.mark.parametrize(
    ("path", "content", "words"),
    [
        ("InRelease", 401, "answered 401"),
        ("InRelease", b"<html>", "not a whole Release file"),
        ("InRelease", b"-----BEGIN PGP SIGNED MESSAGE-----\n\nSHA256:\n", "not a whole Release file"),
        ("InRelease", b"SHA256:\n %s 999999999 main/binary-amd64/Packages\n" % (b"0" * 64), "over the limit"),
        ("main/binary-amd64/Packages.xz", 404, "answered 404"),
        ("main/binary-amd64/Packages.xz", b"other", "does not match InRelease"),
        ("main/binary-amd64/Packages.xz", b"x" * 999, "longer than it should be"),
    ],
    ids=range(7),
)
async def test_what_cannot_be_read_is_unknown(server, tmp_path, path, content, words):
    server.publish(main=ONE)
    server.files[f"/dists/noble/{path}"] = content
    with pytest.raises(Unreadable, match=words) as caught:
        await server.ppa()
    assert "ppa:a/b in noble" in caught.value.message
    assert "s3cret" not in caught.value.message
    assert not [*tmp_path.glob("apt/*.partial"), *tmp_path.glob("apt/*.sqlite")]


@pytest.mark.parametrize(
    ("text", "pack", "words"),
    [
        (ONE, bytes, "does not unpack"),
        (b"<html>", None, "lists no package"),
        ((ONE + b"\n") * 50_000, None, "unpacks to more than 1 MiB"),
    ],
    ids=range(3),
)
async def test_an_index_that_matches_its_hash_may_still_be_none(server, monkeypatch, text, pack, words):
    monkeypatch.setattr(listing, "MAX_UNPACKED", 1 << 20)
    server.publish(main=text, pack=pack)
    with pytest.raises(Unreadable, match=words):
        await server.ppa()


async def test_a_bad_stanza_leaves_the_others(server):
    server.publish(main=b"\xff\x00 junk\n\nVersion: 1\n\n\nPackage: odd\r\nDescription: \xe9\r\n \r\n" + ONE)
    assert [(p.name, p.is_malformed) for p in (await server.ppa()).packages()] == [("odd", True), ("one", False)]


async def test_a_download_outlives_its_caller(server):
    server.publish(main=ONE)
    server.open.clear()
    indexes = server.indexes()
    first = asyncio.create_task(server.ppa(indexes))
    while len(server.sent) < 2:
        await asyncio.sleep(0.01)
    first.cancel()
    await asyncio.wait([first])
    server.open.set()
    assert names(await server.ppa(indexes)) == ["one"]
    assert len(server.sent) == 2


async def test_two_programs_may_fill_the_cache_at_once(server):
    server.publish(main=ONE)
    assert [names(each) for each in await asyncio.gather(server.ppa(), server.ppa())] == [["one"]] * 2


async def test_a_damaged_cache_mends_itself(server, tmp_path):
    server.publish(main=ONE)
    await server.ppa()
    for path in (tmp_path / "apt").iterdir():
        path.write_text("damaged" * 100)
    with pytest.raises(Unreadable, match="damaged"):
        await judge([Target("noble", "amd64", await server.ppa(), [])], [Change("a", "1", {("noble", "amd64"): []})])
    assert names(await server.ppa()) == ["one"]


async def test_a_cache_that_cannot_be_written_is_named(server, tmp_path):
    server.publish(main=ONE)
    (tmp_path / "apt").touch()
    with pytest.raises(Unreadable, match=f"Could not keep apt indexes in {tmp_path}/apt: Not a directory"):
        await server.ppa()


async def test_the_least_used_go_and_stay_readable_while_open(server, tmp_path, monkeypatch):
    server.publish(main=ONE)
    first = await server.ppa()
    (tmp_path / "apt/ppaflow-running.partial").touch()
    for old in (tmp_path / "apt/ppaflow-abandoned.partial", tmp_path / "apt/thesis.sqlite"):
        old.touch()
        os.utime(old, (0, 0))
    monkeypatch.setattr(cache, "MAX_BYTES", 1)
    server.publish(main=b"Package: two\n")
    second = await server.ppa()
    assert {path.name.partition(".")[0] for path in (tmp_path / "apt").iterdir()} == {
        second.digest,
        "ppaflow-running",
        "thesis",
    }
    assert names(first) == ["one"]


def deb(control, suffix):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        member = tarfile.TarInfo("./control")
        member.size = len(control)
        archive.addfile(member, io.BytesIO(control))
    pack = PACK.get(suffix, zstandard.compress)
    members = {"debian-binary": b"2.0\n", f"control.tar{suffix}": pack(packed.getvalue()), "data.tar": b""}
    return b"!<arch>\n" + b"".join(
        f"{name:48}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2) for name, data in members.items()
    )


@pytest.mark.parametrize("suffix", [".zst", ".xz", ".gz", ""])
async def test_a_deb_is_read_once(server, suffix):
    whole = deb(ONE + b"Source: src (0.9)\nDepends: a | b\n", suffix)
    for server.files["/one.deb"] in (b"<html>", whole[:150], deb(ONE, ".rar")):
        with pytest.raises(Unreadable, match=r"one\.deb is not a Debian package"):
            await server.indexes().deb("one.deb", server.url + "one.deb")
    server.files["/one.deb"], server.sent = whole, []
    for _ in range(2):
        package = await server.indexes().deb("one.deb", server.url + "one.deb")
        assert (package.source, package.source_version, len(package.depends[0])) == ("src", "0.9", 2)
    assert len(server.sent) == 1
