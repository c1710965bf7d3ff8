"""Plays a PPA's history on the simulator, and looks at it with the client."""

from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from aiohttp.test_utils import RawTestServer

from ppaflow.api.fields import Match
from ppaflow.api.release import ReleaseKey
from ppaflow.api.stage import Trigger
from ppaflow.base.settings import LaunchpadSettings
from ppaflow.launchpad.client import Client
from ppaflow.launchpad.publication import observe
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.session import ANONYMOUS, Token
from ppaflow.model.archive import Archive
from ppaflow.rules import progress
from ppaflow.rules.pipeline import Selector

NIGHTLY = "ppa:acme/nightly"
STABLE = "ppa:acme/stable"
HELLO = ReleaseKey("hello", "1.0", "noble")
JAMMY = HELLO._replace(series="jammy")


def token(key="owner-token"):
    return Token.parse(f"[1]\nconsumer_key = tests\nconsumer_secret =\naccess_token = {key}\naccess_secret = hush\n")


@asynccontextmanager
async def client_of(answer, **settings):
    """A client whose API and apt repositories are both this one handler."""
    async with RawTestServer(answer) as server:
        url = str(server.make_url("/"))
        async with Client.connect(LaunchpadSettings(launchpad_url=url, apt_url=url, **settings)) as client:
            yield client


class World:
    def __init__(self):
        self.now = datetime(2026, 6, 1, 12, tzinfo=UTC)
        self.known = {}

    def clock(self):
        return self.now

    async def post(self, control, body):
        """Each control happens a minute after the last."""
        self.now += timedelta(minutes=1)
        async with self.client.http.post(f"{self.url}/_sim/{control}", json=body) as response:
            assert response.status == 200, await response.text()
            return (await response.json())["events"]

    async def control(self, control, key=None, /, archive=NIGHTLY, **body):
        return await self.post(control, {"archive": archive, **(key._asdict() if key else {}), **body})

    async def each(self, control, keys, **body):
        return await self.post(control, [{"archive": NIGHTLY, **key._asdict(), **body} for key in keys])

    async def upload(self, key=HELLO, architectures=("amd64",), **body):
        return await self.control("upload", key, architectures=architectures, **body)

    async def build(self, key=HELLO, architecture="amd64", status="FULLYBUILT", **body):
        return await self.control("build", key, architecture=architecture, status=status, **body)

    async def publish(self, archive=NIGHTLY, **body):
        await self.control("publish", archive=archive, **body)

    async def release(self, key=HELLO, archive=NIGHTLY, **body):
        await self.upload(key, archive=archive, **body)
        await self.build(key, archive=archive)
        await self.publish(archive)

    async def copy(self, key=HELLO, origin=NIGHTLY, to=NIGHTLY, **body):
        await self.post("copy", {"from": origin, "to": to, **key._asdict(), **body})

    async def stats(self, reset=True):
        """The counts since the last reset, which loses a request that ends meanwhile."""
        async with self.client.http.get(f"{self.url}/_sim/stats") as response:
            stats = await response.json()
        if reset:
            await self.post("stats", {})
        return stats

    def reader(self, archive=NIGHTLY, token=ANONYMOUS, since=None):
        return Reader(self.client, Archive.parse(archive), token, since)

    async def see(self, key=HELLO, archive=NIGHTLY, token=ANONYMOUS, selectors=()):
        """Builds on what earlier looks saw, as the operator does."""
        known = self.known.setdefault(archive, {})
        known |= await observe(self.reader(archive, token), [key], known, selectors)
        return known.get(key)

    async def verdict(self, key=HELLO, architectures=(), **where):
        selector = Selector(trigger=Trigger.PUBLISHED, scopes=((Match(architectures=architectures),),))
        release = await self.see(key, selectors=[selector], **where)
        return progress.inactive(release) or progress.published(release, progress.required_builds(release, selector))

    async def reason(self, *arguments, **where):
        return (await self.verdict(*arguments, **where)).reason
