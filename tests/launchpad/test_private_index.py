"""A private PPA's index is read with the token's own subscription, or not at all."""

from datetime import timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from launchpad.world import HELLO, NIGHTLY, token
from ppaflow.api.release import Obstacle, Release
from ppaflow.launchpad.apt import NoIndex
from ppaflow.launchpad.repository import Repository

ASK = "getArchiveSubscriptionURL"


@pytest.fixture
async def private(lp):
    await lp.control("archive", private=True)
    await lp.upload()
    await lp.build()
    await lp.publish(indexes=False)
    return lp


async def test_only_the_index_counts_however_long_it_takes_and_its_address_is_asked_for_once(private):
    for _ in range(3):
        private.now += timedelta(hours=1)
        assert await private.reason(token=token()) == "AwaitingIndex"
    await private.publish()
    assert await private.reason(token=token()) == "Installable"
    assert (await private.stats())["operations"][ASK] == 1


async def test_with_no_subscription_it_says_how_to_get_one_asks_ever_more_rarely_and_heals(private):
    await private.control("archive", subscribed=False)
    await private.publish()
    for _ in range(60):
        private.now += timedelta(seconds=20)
        verdict = await private.verdict(token=token())
        assert (verdict.holds, verdict.is_open, "Manage access" in verdict.message) == (False, True, True)
    operations = (await private.stats())["operations"]
    assert operations[ASK] < 20 and "newSubscription" not in operations
    await private.control("archive", subscribed=True)
    private.now += timedelta(minutes=5)
    assert await private.reason(token=token()) == "Installable"


async def test_a_renewed_password_is_fetched_in_the_same_look(private):
    await private.see(token=token())
    for subscribed in (False, True):
        await private.control("archive", subscribed=subscribed)
    await private.publish()
    assert await private.reason(token=token()) == "Installable"


async def test_an_index_that_one_token_has_read_serves_no_other(private):
    await private.post("token", {"token": "other", "role": "uploader"})
    await private.publish()
    assert await private.reason(token=token()) == "Installable"
    private.known.clear()
    assert "no subscription" in (await private.verdict(token=token("other"))).message


async def test_a_stored_guess_opens_and_is_checked_against_the_index(private):
    stored = (await private.see(token=token())).dump()
    stored["builds"][0]["installable"] = True
    stored["obstacle"] = Obstacle(reason="IndexNotReadable", message="Five minutes stand in for it.").dump()
    private.known[NIGHTLY][HELLO] = Release.model_validate(stored)
    assert await private.reason(token=token()) == "AwaitingIndex"


async def test_the_password_is_not_shown_and_follows_no_redirect_to_another_host(lp):
    seen = []

    async def elsewhere(request):
        seen.append(request.headers.get("Authorization"))
        return web.Response(status=404)

    async def redirect(request):
        seen.append(request.headers.get("Authorization"))
        return web.Response(status=302, headers={"Location": str(other.make_url("/InRelease"))})

    async with RawTestServer(elsewhere) as other, RawTestServer(redirect) as server:
        repository = Repository.subscribed(f"http://me:s3cr3t@127.0.0.1:{server.port}/acme/nightly/ubuntu")
        with pytest.raises(NoIndex) as raised:
            await lp.client.apt.suite(lp.reader().archive, "noble", repository)
    assert seen == ["Basic bWU6czNjcjN0", None]
    assert "s3cr3t" not in f"{raised.value!r} {repository!r}"


@pytest.mark.parametrize(("builder", "reason"), [("amd64", "Installable"), ("s390x", "Building")])
async def test_a_private_dsc_is_read_from_the_pool_and_may_name_the_builder(lp, builder, reason):
    await lp.control("archive", private=True)
    binaries = ["hello", {"name": "data", "architecture": "all"}]
    await lp.release(architectures=["amd64", "arm64", "s390x"], binaries=binaries, all_built_on=builder)
    assert await lp.reason(architectures=("amd64",), token=token()) == reason
    assert (await lp.see(token=token())).arch_all_builder == builder
