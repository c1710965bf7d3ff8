"""The queue of verified deliveries: its limit, and how subscriptions share it."""

import asyncio
from contextlib import ExitStack

import pytest

from ppaflow.base.clock import utc_now
from ppaflow.kube import Kube
from ppaflow.launchpad.payloads import journal_entry
from ppaflow.model.archive import Archive
from ppaflow_receiver.answers import Refusal
from ppaflow_receiver.journal import Journal
from ppaflow_receiver.turns import Turns
from receiver.hook import read_answer, route
from receiver.relay import Relay


def outcomes(arrivals, **limits):
    """Deliveries such as `a1`, of the route `a`, all arrive before any write ends. `-a1` gives up waiting."""

    async def play():
        turns, writes_end, seen, tasks = Turns(**limits), asyncio.Event(), [], {}

        async def deliver(name):
            try:
                async with turns.turn(name[0]):
                    seen.append(name)
                    await writes_end.wait()
            except Refusal:
                seen.append(f"!{name}")

        for name in arrivals.split():
            if name.startswith("-"):
                tasks.pop(name[1:]).cancel()
            else:
                tasks[name] = asyncio.create_task(deliver(name))
            for _ in range(3):
                await asyncio.sleep(0)
        seen.append("|")
        writes_end.set()
        await asyncio.wait_for(asyncio.gather(*tasks.values()), 60)
        return " ".join(seen)

    return asyncio.run(play())


@pytest.mark.parametrize(
    ("arrivals", "limit", "writers", "expected"),
    [
        pytest.param("a1 a2 a3 a4", 3, 1, "a1 !a4 | a2 a3", id="one route may fill the queue, and no more"),
        pytest.param("a1 a2 a3 a4 b1 b2 c1", 9, 1, "a1 | a2 b1 c1 a3 b2 a4", id="routes take turns"),
        pytest.param("a1 a2 a3 b1", 9, 2, "a1 b1 | a2 a3", id="one route never has every writer"),
        pytest.param("a1 a2 a3 a4 b1 a5", 4, 1, "a1 !a4 !a5 | a2 b1 a3", id="the longest line loses its last place"),
        pytest.param("a1 a2 a3 a4 a5 b1 b2 b3", 5, 1, "a1 !a5 !a4 !b3 | a2 b1 a3 b2", id="only until both are even"),
        pytest.param("a1 b1 c1 d1", 3, 1, "a1 !d1 | b1 c1", id="a route keeps its only place"),
        pytest.param("a1 b1 -b1 c1", 2, 1, "a1 | c1", id="one that gives up leaves its place"),
        pytest.param("a1 b1 -a1", 2, 1, "a1 b1 |", id="a write that is cut off passes its turn on"),
    ],
)
def test_sharing(arrivals, limit, writers, expected):
    assert outcomes(arrivals, limit=limit, writers=writers, share=1) == expected


def test_a_delivery_that_waits_too_long_is_refused_and_not_written(kube):
    archive = Archive.parse("ppa:acme/nightly")
    ping = {"delivery_id": "1", "event_type": "ping", "body": b'{"ping": true}', "received_at": utc_now()}
    event = journal_entry(subscription="nightly", archive=archive, **ping)

    async def store_behind_a_write_that_hangs():
        async with Kube.connect() as client:
            turns = Turns(limit=2, writers=1)
            async with turns.turn("another"):
                with pytest.raises(Refusal) as refused:
                    await Journal(client, turns, write_timeout=0.01).store(kube.namespace, event)
            return refused.value.answer, await Journal(client, turns, write_timeout=15).store(kube.namespace, event)

    first, retry = asyncio.run(store_behind_a_write_that_hangs())
    assert (first.code, first.text) == (503, "Overloaded: The delivery waited too long for its turn.\n")
    assert retry.reason == "Stored"


def test_a_burst_that_fills_the_queue_does_not_shut_out_another_subscription(new_hook, kube, tmp_path):
    with Relay(kube, tmp_path) as relay, ExitStack() as connections:
        limits = {"PPAFLOW_RECEIVER_QUEUE": "50", "PPAFLOW_RECEIVER_WRITE_TIMEOUT": "15"}
        hook = new_hook(kube, KUBECONFIG=str(relay.kubeconfig), **limits)
        hook.publish(nightly=route(), quiet=route())
        hook.start()
        relay.answering.clear()
        burst = [connections.enter_context(hook.connect(hook.request(n))) for n in range(49)]
        hook.wait_in_flight(49)
        last = connections.enter_context(hook.connect(hook.request(49)))
        hook.wait_in_flight(50)
        assert hook.post().text == "Overloaded: 50 deliveries are waiting to be stored.\n"
        assert hook.post(to="anything").status == 503
        # Only a verified delivery takes a place.
        assert hook.post(to="quiet", secret="guess").status == 401
        assert hook.metric("ppaflow_deliveries_in_flight") == 50

        quiet = connections.enter_context(hook.connect(hook.request(100, to="quiet")))
        assert read_answer(last) == (503, "Overloaded")
        relay.answering.set()
        assert {read_answer(connection) for connection in (quiet, *burst)} == {(202, "Stored")}
        assert hook.events().keys() == {*map(str, range(49)), "100"}
