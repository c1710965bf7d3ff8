"""What Launchpad is asked."""

import asyncio
import time
from collections.abc import AsyncIterator

from ppaflow.api.subscription import PPASubscription
from qa.bench import inputs
from qa.bench.rig import NAMESPACE, Rig, Row, each, until

SWEEPS = 30
SUBSCRIPTIONS = 200
WINDOW_SECONDS = 60


async def quiet_sweep() -> AsyncIterator[Row]:
    for size in (10, 20_000):
        async with Rig.open() as rig:
            archive = await rig.old_archive(size)
            subscription = rig.subscribe(inputs.chain(1, "Published"), sweepInterval="1s")
            first = archive.stats()["api_requests"]
            await asyncio.sleep(2)
            rig.simulator.control("stats", {})
            times = {subscription.get()["status"]["lastSweepTime"]}
            while len(times) <= SWEEPS:
                await asyncio.sleep(0.1)
                times.add(subscription.get()["status"]["lastSweepTime"])
            cost = archive.stats()["api_requests"] / SWEEPS
            yield (
                f"Sweeping a quiet PPA of {size:,} sources",
                f"**{cost:.2f}** requests on average; {first} at first contact",
            )


async def finishing_builds() -> AsyncIterator[Row]:
    async with Rig.open() as rig:
        subscription = rig.subscribe(inputs.chain(1, "Built"))
        uploads = inputs.uploads(subscription.ppa.name, 50, ("amd64", "arm64", "ppc64el", "s390x"))
        await each(await rig.control("upload", uploads), lambda event: rig.deliver(subscription, event))
        await until(lambda: len(subscription.releases()) == len(uploads))
        events = await rig.control("build", inputs.builds(uploads))
        rig.slow_launchpad()
        await each(events, lambda event: rig.deliver(subscription, event))
        await rig.jobs_started(len(uploads))
        await rig.settled()
        yield (
            f"200 builds finishing together ({len(events)} deliveries)",
            f"**{rig.simulator.stats()['api_requests']}** requests",
        )


async def open_releases() -> AsyncIterator[Row]:
    """The releases are there before the subscriptions, whose first sweeps find them."""
    for state in ("building", "awaiting the publisher"):
        async with Rig.open() as rig:
            await _subscribe_many(rig, is_built=state != "building")
            await asyncio.sleep(10)
            rig.slow_launchpad()
            began = time.monotonic()
            await asyncio.sleep(WINDOW_SECONDS)
            stats, seconds = rig.simulator.stats(), time.monotonic() - began
            api, apt = stats["api_requests"] / seconds, stats["apt_requests"] / seconds
            yield (
                f"{SUBSCRIPTIONS} subscriptions, each with a release {state}",
                f"**{api:.1f}** API requests a second, and {apt:.1f} to the apt server",
            )


async def _subscribe_many(rig: Rig, is_built: bool) -> None:
    async def subscribe(number: int) -> None:
        archive = f"ppa:{NAMESPACE}/p{number}"
        await rig.control("archive", {"archive": archive})
        await rig.control("upload", uploads := inputs.uploads(archive, 1))
        if is_built:
            await rig.control("build", inputs.builds(uploads))
        spec = {"archive": archive, "mode": "Live", "stages": inputs.chain(1, "Published")}
        await rig.kube.create(PPASubscription.resource, NAMESPACE, {"metadata": {"name": f"p{number}"}, "spec": spec})

    rig.stack.start()
    await each(range(SUBSCRIPTIONS), subscribe)
    await until(
        lambda: rig.stack.operator.metric("ppaflow_subscription_condition", condition="Ready") == SUBSCRIPTIONS, every=1
    )
