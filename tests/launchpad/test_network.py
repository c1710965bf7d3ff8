"""CAs, proxies and .netrc, for each way in which we reach Launchpad."""

import asyncio
import os
import ssl
import subprocess
from base64 import b64encode
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from launchpad.world import NIGHTLY, client_of, token
from ppaflow.base.errors import Problem
from ppaflow.base.settings import LaunchpadSettings
from ppaflow.launchpad.client import Client
from ppaflow.launchpad.login import Login
from ppaflow.launchpad.session import ANONYMOUS
from ppaflow.model.archive import Archive

HOST = "launchpad.test"


async def read(settings):
    async with Client.connect(settings) as client:
        assert (await client.get(token(), "lane", "/thing", {})).body == 1


async def write(settings):
    async with Client.connect(settings) as client:
        assert (await client.post(token(), "lane", "/thing", "change")).body == 1


async def index(settings):
    async with Client.connect(settings) as client:
        assert (await client.apt.suite(Archive.parse(NIGHTLY), "noble")).files


async def login(settings):
    async with Login.begin(settings) as begun:
        assert "access_secret = hush" in await begun.credentials()


each_way = pytest.mark.parametrize("way", [read, write, index, login])


def at(url):
    return LaunchpadSettings(launchpad_url=url, apt_url=url)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    monkeypatch.setattr("ppaflow.launchpad.limiter.FIRST_BACKOFF", 0.001)
    for name in [each for each in os.environ if each.upper().endswith("_PROXY") or each.startswith("SSL_CERT_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """Its own CA, in a directory as OpenSSL wants it, with its key beside that."""
    path = tmp_path_factory.mktemp("tls") / "certs/ca.pem"
    path.parent.mkdir()
    key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {path.parent}.key"
    names = f"-subj /CN=tests -addext subjectAltName=DNS:{HOST},IP:127.0.0.1"
    subprocess.run(f"openssl req -x509 {key} {names} -out {path}".split(), check=True, capture_output=True)
    subprocess.run(["openssl", "rehash", path.parent], check=True)
    return path


@pytest.fixture
async def port(certificate):
    """Of a Launchpad that speaks TLS."""

    async def answer(request):
        assert "Proxy-Authorization" not in request.headers
        if request.path.endswith("InRelease"):
            return web.Response(text="SHA256:\n 00 1 main/binary-amd64/Packages\n")
        return web.Response(text="oauth_token=key&oauth_token_secret=hush" if request.path.endswith("-token") else "1")

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, f"{certificate.parent}.key")
    server = RawTestServer(answer)
    await server.start_server(ssl=context)
    yield server.port
    await server.close()


@asynccontextmanager
async def proxy_to(port):
    """Gives its address and the requests that it got. Whatever they name, they lead to `port`."""
    requests = []

    async def copy(reader, writer):
        while piece := await reader.read(65536):
            writer.write(piece)
        writer.close()

    async def tunnel(reader, writer):
        requests.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", requests


@each_way
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
async def test_a_ca_is_trusted_once_it_is_named(way, variable, certificate, port, monkeypatch):
    settings = at(f"https://127.0.0.1:{port}")
    with pytest.raises(Problem, match=r"(?i)certificate"):
        await way(settings)
    monkeypatch.setenv(variable, str(certificate if variable == "SSL_CERT_FILE" else certificate.parent))
    await way(settings)


async def test_a_refused_certificate_comes_with_the_remedy(port):
    with pytest.raises(Problem, match=r"certificate is refused: self.signed certificate\. SSL_CERT_FILE names"):
        await read(at(f"https://127.0.0.1:{port}"))


@each_way
async def test_a_proxy_gets_its_password_and_no_token(way, certificate, port, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    async with proxy_to(port) as (address, requests):
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:p%40ss@{address}")
        await way(at(f"https://{HOST}"))
    assert requests
    for request in requests:
        assert request.startswith(f"CONNECT {HOST}:443 ") and "oauth" not in request
        assert f"Proxy-Authorization: Basic {b64encode(b'me:p@ss').decode()}\r\n" in request


@each_way
@pytest.mark.parametrize(("no_proxy", "proxy"), [("192.0.2.0/24", None), ("192.0.2.128/25", "proxy.test")])
async def test_no_proxy_takes_ranges(way, no_proxy, proxy, monkeypatch):
    chosen = set()

    async def connect_nowhere(_, request, *__, **___):
        chosen.add(request.proxy and request.proxy.host)
        raise aiohttp.ClientConnectionError

    monkeypatch.setattr(aiohttp.TCPConnector, "connect", connect_nowhere)
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.test")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    with pytest.raises(Problem):
        await way(at("https://192.0.2.1"))
    assert chosen == {proxy}


async def test_only_our_own_token_is_sent_whatever_netrc_says(tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("default login me password other\n")
    (tmp_path / ".netrc").chmod(0o600)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))

    async def answer(request):
        return web.json_response(request.headers.get("Authorization"))

    async with client_of(answer) as client:
        for signed in (await client.get(token(), "lane", "/", {}), await client.delete(token(), "lane", "/")):
            assert signed.body.startswith("OAuth ") and 'oauth_token="owner-token"' in signed.body
        assert (await client.get(ANONYMOUS, "lane", "/", {})).body is None
        async with client.http.get(client.root) as download:
            assert await download.json() is None
