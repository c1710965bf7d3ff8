"""Ten times the releases in flight, the stages and the packages in a PPA. `large` does the same for the journal."""

import time
from collections.abc import AsyncIterator

from qa.bench import inputs
from qa.bench.bursts import burst
from qa.bench.rig import NAMESPACE, Rig, Row, memory_mib


async def _one_release_among(packages: int) -> str:
    """The whole apt index has to be read for it."""
    async with Rig.open() as rig:
        ppa = await rig.old_archive(packages)
        subscription = rig.subscribe(inputs.chain(1, "Published"))
        events = ppa.upload("hello", "1") + ppa.build("hello", "1")
        ppa.publish()
        # The simulator writes an index when it is first asked for it, and that time is not ours.
        index = f"{rig.simulator.url}/ppa/{NAMESPACE}/bench/ubuntu/dists/noble/InRelease"
        await rig.http.head(index, raise_for_status=True)
        rig.slow_launchpad()
        began = time.monotonic()
        subscription.deliver(events)
        seconds = await rig.jobs_started(1) - began
        requests, memory = rig.simulator.stats()["api_requests"], memory_mib(rig.stack.operator, "VmHWM")
        return f"one release among {packages:,} in {seconds:.1f} s, {requests} requests and {memory:.0f} MiB"


async def tenfold() -> AsyncIterator[Row]:
    for title, sizes in (("releases in flight", [(500, 1), (5000, 1)]), ("stages", [(50, 3), (50, 30)])):
        results = [await burst(count, stages=stages) for count, stages in sizes]
        lines = (f"{each.jobs:,} Jobs in {each.seconds:.1f} s and {each.memory:.0f} MiB" for each in results)
        yield f"Ten times the {title}", "; ".join(lines)
    yield "Ten times the packages in a PPA", "; ".join([await _one_release_among(size) for size in (2000, 20_000)])
