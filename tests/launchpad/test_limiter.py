"""Who goes next, and who is held back."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from ppaflow.base.backoff import backoff
from ppaflow.launchpad import limiter
from ppaflow.launchpad.limiter import Limiter


class Queue:
    """Requests that hold their slots until told."""

    def __init__(self, slots):
        self.limiter, self.admitted, self.tasks, self.finish = Limiter(slots), [], [], asyncio.Event()

    async def ask(self, archives):
        self.tasks += [asyncio.create_task(self._request(archive)) for archive in archives]
        await asyncio.sleep(0)

    async def drain(self):
        self.finish.set()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        return "".join(self.admitted)

    async def _request(self, archive):
        async with self.limiter.slot(archive):
            self.admitted.append(archive)
            await self.finish.wait()


@pytest.fixture(autouse=True)
def nothing_is_slow(monkeypatch):
    monkeypatch.setattr(limiter, "SLOW_AFTER", 600)


@pytest.mark.parametrize(("failures", "whole"), [(1, 2), (2, 4), (4, 16), (6, 60), (10**6, 60)])
def test_a_backoff_doubles_up_to_its_limit_with_jitter(failures, whole):
    waits = [backoff(failures, 2, 60) for _ in range(500)]
    assert whole / 2 <= min(waits) < whole * 0.6 < whole * 0.9 < max(waits) <= whole


async def test_slow_requests_lend_their_slots_only_to_idle_archives_and_only_so_many(monkeypatch):
    monkeypatch.setattr(limiter, "SLOW_AFTER", 0.01)
    queue = Queue(3)
    await queue.ask("aaabbbccddefghijkl")
    assert queue.admitted == list("aab")
    while len(queue.admitted) < 9:
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.05)
    assert queue.admitted == list("aabcdefgh")
    assert len(await queue.drain()) == 18


async def test_the_lanes_of_an_archive_share_its_room():
    queue = Queue(3)
    await queue.ask(["a", "a x", "a y", "b"])
    assert queue.admitted == ["a", "a x", "b"]
    await queue.drain()


async def test_archives_take_turns():
    queue = Queue(1)
    await queue.ask("aaaaabbc")
    assert await queue.drain() == "aabcabaa"


async def test_an_archive_that_hangs_leaves_room():
    queue = Queue(6)
    await queue.ask("a" * 10 + "b")
    assert queue.admitted == list("aaaab")
    await queue.drain()


async def test_a_cancelled_request_loses_no_slot():
    queue = Queue(1)
    await queue.ask("abc")
    queue.tasks[0].cancel()
    queue.tasks[1].cancel()
    assert await queue.drain() == "ac"


async def test_a_failing_archive_backs_off_even_with_requests_already_queued():
    queue = Queue(1)
    await queue.ask("aaabb")
    queue.limiter.failed("a", at_least=0.2)
    assert await queue.drain() == "abbaa"


async def test_a_429_holds_everybody_back_and_a_later_one_does_not_shorten_that():
    queue = Queue(2)
    began = time.monotonic()
    queue.limiter.failed("a", everyone=True, at_least=0.3)
    queue.limiter.failed("c", everyone=True)
    await queue.ask("b")
    assert await queue.drain() == "b"
    assert time.monotonic() - began >= 0.3


def test_archives_that_failed_long_ago_are_forgotten(monkeypatch):
    gate = Limiter(1)
    gate.failed("deleted")
    later = time.monotonic() + 2 * limiter.FORGET_AFTER
    monkeypatch.setattr(limiter, "time", SimpleNamespace(monotonic=lambda: later))
    gate.failed("a")
    gate.failed("b")
    assert list(gate._failures) == list(gate._paused) == ["a", "b"]
