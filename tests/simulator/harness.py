"""A simulator on a thread, with a clock that tests move and a listener for its webhooks."""

import asyncio
import json
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.test_utils import TestServer
from launchpadlib.credentials import AccessToken, AnonymousAccessToken, Credentials
from launchpadlib.launchpad import Launchpad

from ppaflow_sandbox.launchpad.server import create_app

NIGHTLY = "ppa:acme/nightly"
STABLE = "ppa:acme/stable"
PATH = "/~acme/+archive/ubuntu/nightly"
START = datetime(2026, 6, 1, 12, tzinfo=UTC)


@dataclass
class Message:
    status: int | None
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Server:
    def __init__(self, cache):
        self.cache = cache
        self.now = START
        self.received = []
        self.answer = 200
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        listener = web.Application()
        listener.router.add_route("*", "/{redirect:.*}", self._listen)
        self._servers = [TestServer(create_app(lambda: self.now)), TestServer(listener)]
        self._thread.start()
        for server in self._servers:
            asyncio.run_coroutine_threadsafe(server.start_server(), self._loop).result()
        self.url, self.hook_url = (f"http://127.0.0.1:{server.port}" for server in self._servers)
        return self

    def __exit__(self, *_):
        for server in self._servers:
            asyncio.run_coroutine_threadsafe(server.close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self, request):
        if redirect := request.match_info["redirect"]:
            return web.Response(status=int(redirect), headers={"Location": "/"})
        self.received.append(Message(None, request.headers, await request.read()))
        return web.Response(status=self.answer)

    def request(self, url, body=None, headers=None):
        """One plain request to the simulator: no redirect is followed and nothing is unpacked."""
        connection = HTTPConnection(urlsplit(self.url).netloc, timeout=20)
        try:
            connection.request("GET" if body is None else "POST", url.removeprefix(self.url), body, headers or {})
            response = connection.getresponse()
            return Message(response.status, response.headers, response.read())
        finally:
            connection.close()

    def download(self, url):
        return self.request(self.request(url).headers["Location"])

    def control(self, control, bodies=None, /, **body):
        """Each control happens a minute after the last."""
        self.now += timedelta(minutes=1)
        answer = self.request(f"/_sim/{control}", json.dumps(bodies or body))
        assert answer.status == 200, answer.body
        return answer.json["events"]

    def on_source(self, control, version="1.0", **body):
        defaults = {"archive": NIGHTLY, "package": "hello", "version": version, "series": "noble"}
        return self.control(control, **defaults | body)

    def upload(self, version="1.0", architectures=("amd64",), **body):
        return self.on_source("upload", version, architectures=architectures, **body)

    def build(self, status, version="1.0", architecture="amd64", **body):
        return self.on_source("build", version, status=status, architecture=architecture, **body)

    def publish(self, archive=NIGHTLY, **body):
        return self.control("publish", archive=archive, **body)

    def release(self, version="1.0", archive=NIGHTLY, **body):
        self.upload(version, archive=archive, **body)
        self.build("FULLYBUILT", version, archive=archive)
        self.publish(archive)

    def stats(self, query=""):
        return self.request(f"/_sim/stats{query}").json

    def launchpad(self, token="token"):
        access_token = AccessToken(token, "secret") if token else AnonymousAccessToken()
        launchpad = Launchpad(
            Credentials("tests", access_token=access_token),
            None,
            None,
            service_root=self.url,
            version="devel",
            cache=str(self.cache / "launchpadlib"),
            timeout=20,
            proxy_info=None,
        )
        launchpad._browser.max_retries = 0
        return launchpad

    def archive(self, name="nightly", token="token"):
        self.control("archive", archive=f"ppa:acme/{name}")
        return self.launchpad(token).load(f"/~acme/+archive/ubuntu/{name}")
