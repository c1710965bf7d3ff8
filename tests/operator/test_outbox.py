"""The order in which notifications get their turn, and how long an answer asks them to wait."""

import asyncio
import random
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
from multidict import CIMultiDict
from yarl import URL

from ppaflow_operator import outbox
from ppaflow_operator.actions.notify.posting import retry_after
from ppaflow_operator.outbox import Outbox


def since(second):
    return datetime(2026, 6, 1, 12, 0, second, tzinfo=UTC)


async def test_the_oldest_goes_next_and_an_idle_queue_is_forgotten():
    box, sent = Outbox(), []

    async def send(second):
        with box.join("chat", since(second), f"run{second}") as place:
            await place.wait(60)
            sent.append(second)

    with box.join("chat", since(9), "first"):
        tasks = [asyncio.create_task(send(second)) for second in (3, 1, 4, 2)]
        await asyncio.sleep(0)
        tasks.pop().cancel()
        with box.join("other", since(9), "elsewhere") as place:
            assert place.has_turn.is_set() and not sent
    await asyncio.gather(*tasks)
    assert (sent, box.queues) == ([1, 3, 4], {})


async def test_a_rest_outlasts_the_one_that_was_told_of_it():
    box = Outbox()
    with box.join("chat", since(1), "first") as place:
        place.queue.rest(3600)
    with box.join("chat", since(2), "second") as place:
        assert not await place.wait(0.01)


async def test_a_rest_grows_only_with_failures_in_a_row(monkeypatch):
    rests = []
    monkeypatch.setattr(random, "uniform", max)
    with Outbox().join("chat", since(1), "first") as place:
        monkeypatch.setattr(place.queue, "rest", rests.append)
        for _ in range(8):
            place.queue.rest_after_failure(0)
        place.queue.failures = 0
        place.queue.rest_after_failure(0)
        place.queue.rest_after_failure(90)
    assert rests == [0.5, 1, 2, 4, 8, 16, 30, 30, 0.5, 90]


@pytest.mark.parametrize("returns", [True, False])
async def test_a_turn_is_kept_for_a_while(monkeypatch, returns):
    monkeypatch.setattr(outbox, "KEEP_SECONDS", 3600 if returns else 0.01)
    box = Outbox()
    with ExitStack() as later:
        with box.join("chat", since(1), "first") as first:
            second = later.enter_context(box.join("chat", since(2), "second"))
            first.queue.rest(0, keep_for=first)
        if returns:
            with box.join("chat", since(1), "first") as again:
                assert again.has_turn.is_set() and not second.has_turn.is_set()
        assert await second.wait(60)


SENT = {"Date": "Mon, 01 Jun 2026 12:00:00 GMT"}


@pytest.mark.parametrize(
    ("path", "header", "body", "seconds"),
    [
        ("/", "120", b"", 120),
        ("/", " 0.25 ", b"", 0.25),
        ("/", "Mon, 01 Jun 2026 12:01:30 GMT", b"", 90),
        ("/", "Mon Jun  1 12:01:30 2026", b"", 90),
        ("/", "Mon, 01 Jun 2026 11:00:00 GMT", b"", 0),
        ("/", "9" * 400, b"", 3600),
        *(
            ("/", nonsense, b"\xff", 0)
            for nonsense in ("", "soon", "-1", "nan", "inf", "Mon, 99 Jun 2026 12:01:30 GMT")
        ),
        ("/api/v10/webhooks/1/a/slack", "120", b"", 120),
        ("/api/webhooks/1/a/slack", "1", b'{"message": "Slow down.", "retry_after": 0.4, "global": false}', 0.4),
        ("/api/webhooks/1/a/slack", "41000", b"", 41),
    ],
    ids=lambda value: str(value)[:30],
)
def test_how_long_an_answer_asks_to_wait(path, header, body, seconds):
    headers = CIMultiDict(SENT | {"Retry-After": header})
    assert retry_after(URL(f"https://chat.test{path}"), headers, body) == seconds
