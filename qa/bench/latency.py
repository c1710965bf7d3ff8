"""How long one thing takes when nothing else is happening."""

import asyncio
import random
import statistics
import time
from collections.abc import AsyncIterator

from ppaflow_sandbox.deliveries import PING, Event
from ppaflow_sandbox.stack import SimulatedSubscription
from qa.bench import inputs
from qa.bench.rig import LATENCY_MS, Rig, Row, each, until

TRIES = 30


def _beyond_launchpad(seconds: list[float]) -> str:
    milliseconds = sorted(each * 1000 - LATENCY_MS for each in seconds)
    median, worst = statistics.median(milliseconds), milliseconds[-1]
    return f"Launchpad's {LATENCY_MS} ms + **{median:.0f} ms** at the median, {worst:.0f} ms at worst"


async def lone_deliveries(rig: Rig, subscription: SimulatedSubscription) -> tuple[str, str]:
    """For a subscription of two chained stages: from delivery to the first Job, and from its end to the second."""
    first, second = [], []
    for upload in inputs.uploads(subscription.ppa.name, TRIES):
        (event,) = await rig.control("upload", upload)
        began = time.monotonic()
        count = len(rig.started)
        await rig.deliver(subscription, event)
        first.append(await rig.jobs_started(count + 1) - began)
        await asyncio.sleep(0.15)
        began = time.monotonic()
        await rig.finish(list(rig.started)[-1])
        second.append(await rig.jobs_started(count + 2) - began)
        await rig.finish(list(rig.started)[-1])
        await asyncio.sleep(0.15)
    return _beyond_launchpad(first), _beyond_launchpad(second)


async def lone() -> AsyncIterator[Row]:
    async with Rig.open() as rig:
        subscription = rig.subscribe(inputs.chain(2))
        rig.slow_launchpad()
        delivery, need = await lone_deliveries(rig, subscription)
        yield "A lone delivery to its Job's start", delivery
        yield "A Job's end to the start of the stage that needs it", need


async def published() -> AsyncIterator[Row]:
    """Nearly two minutes after the build, when polling the API alone would have slowed to its longest interval."""
    async with Rig.open() as rig:
        rig.slow_launchpad()

        async def measure(subscription: SimulatedSubscription, wait: float) -> float:
            subscription.deliver(subscription.ppa.upload("hello", "1") + subscription.ppa.build("hello", "1"))
            await asyncio.sleep(wait)
            await rig.control("publish", {"archive": subscription.ppa.name})
            began = time.monotonic()
            await until(lambda: subscription.jobs())
            return time.monotonic() - began

        subscriptions = [rig.subscribe(inputs.chain(1, "Published"), f"bench-{n}") for n in range(8)]
        waits = await asyncio.gather(*(measure(each, random.uniform(90, 115)) for each in subscriptions))
        yield "The index being written to a Published stage's start", f"**{max(waits):.1f} s** at worst of {len(waits)}"


async def _timed_delivery(rig: Rig, subscription: SimulatedSubscription, event: Event) -> float:
    began = time.monotonic()
    await rig.deliver(subscription, event)
    return time.monotonic() - began


async def _receiver_rate(is_baseline: bool) -> float:
    async with Rig.open() as rig:
        subscription = rig.start_baseline("") if is_baseline else rig.subscribe([])
        if not is_baseline:
            rig.stack.operator.stop()
        for count in (200, 3000):
            began = time.monotonic()
            await each(range(count), lambda _: rig.deliver(subscription, PING))
        return count / (time.monotonic() - began)


async def receiver() -> AsyncIterator[Row]:
    rates = [await _receiver_rate(is_baseline) for is_baseline in (False, True)]
    yield "The receiver's rate", f"**{rates[0] / rates[1]:.1f} times**: {rates[0]:.0f}/s, against {rates[1]:.0f}/s"


async def receiver_latency() -> AsyncIterator[Row]:
    async with Rig.open() as rig:
        subscription = rig.subscribe(inputs.chain(1))
        rig.slow_launchpad()
        uploads = inputs.uploads(subscription.ppa.name, 1500)
        for title, some in (("with the operator at work on the same cores", uploads[:750]), ("alone", uploads[750:])):
            sends = []
            for upload in some:
                (event,) = await rig.control("upload", upload)
                sends.append(asyncio.create_task(_timed_delivery(rig, subscription, event)))
                await asyncio.sleep(1 / 50)
            times = statistics.quantiles(await asyncio.gather(*sends), n=100)
            summary = f"**{times[98] * 1000:.0f} ms** at the 99th percentile, {times[49] * 1000:.0f} ms at the median"
            yield f"The receiver's answer at 50 deliveries a second, {title}", summary
            rig.stack.operator.stop()
