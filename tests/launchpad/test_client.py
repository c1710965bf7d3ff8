"""Faults, retries and shared reads."""

import asyncio
import sys
import time
from datetime import timedelta
from functools import partial

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from launchpad.world import HELLO, NIGHTLY, client_of, token
from ppaflow.base.errors import Stall
from ppaflow.base.settings import LaunchpadSettings
from ppaflow.launchpad import limiter
from ppaflow.launchpad.client import READ_TRIES, SMALLER_PAGES_FOR, Client
from ppaflow.launchpad.listing import Listing
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import REDACTED
from ppaflow.launchpad.session import ANONYMOUS, BadRequest, Denied, Missing, Unavailable
from ppaflow.launchpad.webhooks import Webhooks
from ppaflow.model.archive import Archive
from ppaflow_sandbox.commands import run


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param({"error_rate": 1, "error_body_bytes": 1 << 20}, id="a 503 of 1 MB"),
        pytest.param({"error_rate": 1, "error_status": 429}, id="a 429"),
        pytest.param({"disconnect_rate": 1}, id="a dropped connection"),
    ],
)
async def test_a_failed_read_is_retried_then_gives_a_short_message_and_concludes_nothing(lp, fault):
    await lp.upload()
    await lp.post("faults", fault)
    with pytest.raises(Unavailable) as raised:
        await lp.see()
    assert len(raised.value.message) < 80
    assert (await lp.stats())["api_requests"] >= READ_TRIES
    await lp.post("faults", {"error_rate": 0, "disconnect_rate": 0})
    assert (await lp.see()).key == HELLO


async def test_occasional_faults_go_unnoticed(lp):
    await lp.post("faults", {"error_rate": 0.1, "disconnect_rate": 0.1, "seed": 1})
    (info,) = {await lp.reader().info() for _ in range(30)}
    assert (info.private, info.publishes, info.has_signing_key) == (False, True, True)
    assert (await lp.stats())["api_requests"] > 30


@pytest.mark.parametrize("how", ["error", "disconnect"])
async def test_a_write_whose_answer_is_lost_is_sent_once(lp, how):
    reader = lp.reader(token=token())
    await lp.post("faults", {"lost_answer_rate": 1, "lost_answer": how})
    with pytest.raises(Unavailable):
        await reader.post(reader.archive.path, "newWebhook", delivery_url=f"{lp.url}/hook", event_types=[])
    assert (await lp.stats())["operations"] == {"newWebhook": 1}


async def test_writes_and_their_refusals(lp):
    reader = lp.reader(token=token())
    made = await reader.post(reader.archive.path, "newWebhook", delivery_url=f"{lp.url}/hook", event_types=[])
    path = made.location.removeprefix(lp.client.root)
    assert (await lp.client.patch(token(), "lane", path, active=False)).body["active"] is False
    with pytest.raises(Denied):
        await lp.reader().post(path, "ping")
    with pytest.raises(BadRequest):
        await reader.post(path, "noSuchOperation")
    await lp.client.delete(token(), "lane", path)
    assert await reader.load(path) is None


async def test_a_redirect_is_neither_followed_nor_taken_for_an_answer(lp):
    with pytest.raises(Stall, match="redirects to") as raised:
        await lp.reader(token=token()).load("/~acme/+archive/nightly")
    assert (raised.value.reason, raised.value.location) == ("ArchiveMoved", lp.client.root + lp.reader().archive.path)
    assert (await lp.stats())["api_requests"] == 1


@pytest.mark.parametrize("body", [b"", b"<html>Sign in to this network</html>"], ids=["empty", "a page"])
async def test_a_200_that_is_not_json_is_no_answer(lp, body):
    async def answer(_):
        return web.Response(body=body)

    async with RawTestServer(answer) as server:
        lp.client.root = str(server.make_url("/devel"))
        with pytest.raises(Unavailable):
            await lp.reader().info()


@pytest.mark.parametrize(
    "read",
    [
        pytest.param(lambda reader: reader.info(), id="the archive"),
        pytest.param(lambda reader: reader.client.series(), id="series"),
        pytest.param(lambda reader: reader.sources().all(), id="a listing"),
        pytest.param(lambda reader: reader.count_sources(), id="a count"),
        pytest.param(lambda reader: reader.counters(), id="counters"),
        pytest.param(lambda reader: reader.build_summaries([1]), id="summaries"),
        pytest.param(lambda reader: reader.build(1), id="a build"),
        pytest.param(lambda reader: reader.upload("/ubuntu/noble/+upload/1"), id="an upload"),
        pytest.param(lambda reader: reader.source_files(1), id="files"),
        pytest.param(lambda reader: Webhooks(reader).delivery(1, 1), id="a delivery"),
        pytest.param(lambda reader: Webhooks(reader).ping(1), id="a ping"),
    ],
)
@pytest.mark.parametrize(("value", "reason"), [("new", "UnexpectedAnswer"), (REDACTED, "ArchiveRedacted")])
async def test_an_answer_of_another_form_is_named(read, value, reason):
    async def answer(_):
        return web.json_response({"other": value}, headers={"Location": value})

    async with client_of(answer) as client:
        with pytest.raises(Stall) as raised:
            await read(Reader(client, Archive.parse(NIGHTLY)))
    assert raised.value.reason == reason


async def test_closing_the_client_ends_a_request_that_hangs():
    asked = asyncio.Event()

    async def hang(_):
        asked.set()
        await asyncio.Event().wait()

    async with RawTestServer(hang) as server:
        url = str(server.make_url("/"))
        async with Client.connect(LaunchpadSettings(launchpad_url=url, apt_url=url, launchpad_timeout=600)) as client:
            reading = asyncio.create_task(client.series())
            await asked.wait()
        await asyncio.wait([reading], timeout=15)
        assert reading.cancelled()


async def test_equal_reads_are_shared_only_under_one_token_and_only_if_recent_enough(lp):
    await lp.control("archive", private=True)
    since = time.monotonic()
    readers = [lp.reader(token=token(), since=since) for _ in range(5)]
    *answers, anonymous = await asyncio.gather(
        *(reader.info() for reader in readers), lp.reader(since=since).info(), return_exceptions=True
    )
    assert ({answer.private for answer in answers}, anonymous.reason) == ({True}, "ArchiveRedacted")
    assert (await lp.stats())["api_requests"] == 2
    await lp.control("archive", private=False)
    assert not (await lp.reader(token=token(), since=time.monotonic()).info()).private


async def test_requests_in_flight_are_bounded_and_each_gets_its_own_answer(lp, monkeypatch):
    monkeypatch.setattr(limiter, "SLOW_AFTER", 600)
    names = [f"ppa:acme/p{number}" for number in range(18)]
    await lp.post("archive", [{"archive": name} for name in names])
    await lp.post("faults", {"latency_ms": 40})
    readers = [lp.reader(name) for name in names]
    entries = await asyncio.gather(*(reader.load(reader.archive.path) for reader in readers))
    assert [f"ppa:acme/{entry['name']}" for entry in entries] == names
    assert 1 < (await lp.stats())["max_in_flight"] <= 6


@pytest.mark.parametrize("method", ["POST", "PATCH", "DELETE"])
async def test_a_write_has_a_connection_of_its_own_and_is_not_sent_again_when_that_closes(method):
    seen = []

    async def answer(request):
        seen.append((request.method, request.transport))
        if request.path.endswith("/lost"):
            request.transport.close()
        return web.json_response(1)

    async with client_of(answer) as client:
        write = {"POST": partial(client.post, operation="ping"), "PATCH": client.patch, "DELETE": client.delete}[method]
        await client.get(token(), "lane", "/read", {})
        await write(token(), "lane", "/kept")
        with pytest.raises(Unavailable):
            await write(token(), "lane", "/lost")
    assert [each for each, _ in seen] == ["GET", method, method]
    assert len({connection for _, connection in seen}) == 3


@pytest.mark.parametrize(
    ("status", "body", "kind", "message"),
    [
        (400, "Cannot check copy permissions (no requester).", Denied, "does not allow this without a token."),
        (400, "secret: ('hush-hush', 200)", BadRequest, "refused: the webhook's secret is too long or not valid."),
        (400, "url: &quot;gopher&quot; will not do", BadRequest, 'refused: url: "gopher" will not do'),
        (404, "No such source package: 'helo'.", Missing, "refused: No such source package: 'helo'."),
        (404, "Object: <Thing at 0x7f>, name: 'helo'", Missing, "has no such thing."),
        (401, "Expired token (owner-token).", Stall, "refused the token (Expired token). Replace it."),
    ],
)
async def test_a_refusal_says_why_and_repeats_no_secret(status, body, kind, message):
    async def answer(_):
        return web.Response(status=status, text=body)

    async with client_of(answer) as client:
        with pytest.raises(Stall) as raised:
            await client.post(token(), "lane", "/thing", "change")
    assert (type(raised.value), raised.value.message) == (kind, f"Launchpad {message}")


def collection(rows, largest, fault, asked):
    """Fails a page of more than `largest` rows. Every tenth row is hidden, as one that the token may not see."""

    async def answer(request):
        start, size = int(request.query.get("ws.start", 0)), int(request.query["ws.size"])
        asked.append(size)
        if size > largest:
            return await asyncio.Future() if fault == "hang" else web.Response(status=fault)
        more = {"next_collection_link": "more"} if start + size < rows else {}
        return web.json_response({"entries": [n for n in range(rows)[start : start + size] if n % 10], **more})

    return answer


def numbers(client, size=300, operation="getBuildRecords"):
    return Listing(partial(client.get, ANONYMOUS, "lane", "/ppa"), {"ws.op": operation}, int, size)


@pytest.mark.parametrize("fault", [503, 504, "hang"])
async def test_a_page_that_times_out_is_asked_for_at_half_the_size_and_no_row_is_lost(fault):
    asked = []
    async with client_of(collection(400, 100, fault, asked), launchpad_timeout=2) as client:
        assert await numbers(client).all() == [n for n in range(400) if n % 10]
    assert asked == [300, 150, *[75] * 6]


async def test_the_smaller_size_is_kept_for_that_collection_for_a_while(lp):
    asked = []
    async with RawTestServer(collection(1000, 150, 503, asked)) as server:
        lp.client.root = str(server.make_url("/devel"))

        async def sizes(**how):
            asked.clear()
            assert (await numbers(lp.client, **how).first_page())[-1] == how.get("size", 300) - 1
            return asked

        assert await sizes() == [300, 150, 150]
        assert await sizes() == [150, 150]
        assert await sizes(size=50) == [50]
        assert await sizes(operation="getPublishedSources") == [300, 150, 150]
        lp.now += SMALLER_PAGES_FOR
        assert await sizes() == [300, 150, 150]


@pytest.mark.parametrize(("fault", "sizes"), [(503, [300, 150, 75, 37, 25, 25, 25, 25]), (429, [300] * 8)])
async def test_pages_shrink_only_so_far_and_only_for_a_timeout(monkeypatch, fault, sizes):
    monkeypatch.setattr(limiter, "FIRST_BACKOFF", 0.001)
    asked = []
    async with client_of(collection(10, 0, fault, asked)) as client:
        for _ in range(2):
            with pytest.raises(Unavailable):
                await numbers(client).all()
    assert asked == sizes


async def test_a_listing_that_always_fails_in_a_lane_of_its_own_neither_pauses_nor_shrinks_the_others(lp, monkeypatch):
    await lp.each("upload", [HELLO._replace(package=f"p{n}") for n in range(60)], architectures=["amd64"])
    await lp.control("faults", error_rate=1, error_query={"status": "Deleted"})
    removals = Reader(lp.client, Archive.parse(NIGHTLY), lane="removals")
    with pytest.raises(Unavailable):
        await removals.sources(status="Deleted").all()
    monkeypatch.setattr(limiter, "FIRST_BACKOFF", 600)
    monkeypatch.setattr(limiter, "LONGEST_BACKOFF", 600)
    with pytest.raises(Unavailable):
        await removals.client.post(ANONYMOUS, f"{NIGHTLY} removals", f"{removals.archive.path}?status=Deleted", "x")
    await lp.stats()
    assert len(await lp.reader().sources().all()) == 60
    assert (await lp.stats())["api_requests"] == 1


@pytest.mark.parametrize("hanging", [3, 10])
async def test_archives_that_hang_hold_up_no_other(lp, monkeypatch, hanging):
    monkeypatch.setattr(limiter, "SLOW_AFTER", 0.05)
    names = [f"ppa:acme/p{number}" for number in range(hanging)]
    await lp.post("archive", [{"archive": name} for name in names])
    await lp.post("faults", [{"archive": name, "hang": "api"} for name in names])
    await lp.release()
    stuck = [asyncio.create_task(lp.reader(name).info()) for name in names for _ in range(5)]
    assert await lp.reason() == "Installable"
    assert not any(each.done() for each in stuck)
    await lp.post("faults", [{"archive": name, "hang": None} for name in names])
    await asyncio.gather(*stuck)


async def test_the_series_table_is_whole_after_an_outage(lp, monkeypatch):
    monkeypatch.setattr("ppaflow.launchpad.client.SMALLEST_PAGE", 2)
    whole = (await lp.client.series()).by_name
    await lp.post("faults", {"error_rate": 1})
    for _ in range(2):
        with pytest.raises(Unavailable):
            await lp.client.series(timedelta(0))
    await lp.post("faults", {"error_rate": 0})
    await lp.stats()
    assert (await lp.client.series(timedelta(0))).by_name == whole
    assert (await lp.stats())["api_requests"] > 2


@pytest.mark.parametrize(("headers", "pause"), [({}, 60), ({"X-Lazr-OopsId": "OOPS-1"}, 0)], ids=["down", "timeout"])
async def test_retry_after_counts_unless_one_query_timed_out(headers, pause):
    async def answer(_):
        return web.Response(status=503, headers={"Retry-After": "900", **headers})

    async with client_of(answer) as client:
        with pytest.raises(Unavailable) as raised:
            await client.post(ANONYMOUS, "lane", "/thing", "change")
    assert raised.value.retry_after == pause


async def test_every_build_is_read_from_a_launchpad_that_times_out_on_large_pages(lp):
    await lp.each("upload", [HELLO._replace(package=f"p{n}") for n in range(100)], architectures=["amd64"])
    await lp.post("faults", {"timeout_above_rows": 80})
    assert len({row.key for row in await lp.reader().builds().all()}) == 100
    assert (await lp.stats())["operations"] == {"getBuildRecords": 4}


def test_launchpadlib_is_imported_only_for_a_token():
    script = "import sys, ppaflow.launchpad.reader; print('launchpadlib' in sys.modules)"
    assert run(sys.executable, "-c", script).strip() == "False"
