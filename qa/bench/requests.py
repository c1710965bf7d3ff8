"""What Launchpad is asked."""

import asyncio
from collections.abc import AsyncIterator

from qa.bench import inputs
from qa.bench.rig import Rig, Row, each, until

SWEEPS = 30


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
