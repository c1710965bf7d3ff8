"""Bursts, beside the baseline: from the first delivery to the last Job's start, with Launchpad answering in 200 ms."""

import asyncio
import time
from collections.abc import AsyncIterator
from statistics import median
from typing import Any, NamedTuple

from ppaflow.model.event_types import BINARY_BUILD, SOURCE_UPLOAD
from qa.bench import inputs
from qa.bench.ceiling import bare_loops
from qa.bench.rig import Rig, Row, cpu_seconds, each, memory_mib

COUNT = 1000
WARM_UP = 12
PAIRS = 3


class Burst(NamedTuple):
    jobs: int
    seconds: float
    requests: int
    in_flight: int
    cpu: dict[str, float]
    memory: float

    @property
    def rate(self) -> float:
        return self.jobs / self.seconds

    @property
    def spent(self) -> str:
        return ", ".join(f"{name} {seconds:.1f}" for name, seconds in self.cpu.items())

    def __str__(self) -> str:
        return f"{self.rate:.0f} Jobs/s, {self.requests} Launchpad requests, {self.in_flight} in flight"


async def burst(
    count: int, *, baseline: bool = False, builds: bool = False, stages: int = 1, controllers: bool = False
) -> Burst:
    async with Rig.open(controllers) as rig:
        if baseline:
            subscription = rig.start_baseline(BINARY_BUILD if builds else SOURCE_UPLOAD, stages)
        else:
            subscription = rig.subscribe(inputs.chain(stages, "Built" if builds else "SourceAccepted"))
        rig.finish_jobs = stages > 1
        uploads = inputs.uploads(subscription.ppa.name, WARM_UP + count)
        rig.slow_launchpad()
        # The first few are not timed: they give each of the baseline's threads its launchpadlib.
        for batch in (uploads[:WARM_UP], uploads[WARM_UP:]):
            events = await rig.control("upload", batch)
            if builds and not baseline:
                await each(events, lambda event: rig.deliver(subscription, event))
                await rig.settled()
            await asyncio.sleep(2)
            # Before the builds finish, since the operator may poll for them ahead of their deliveries.
            rig.simulator.control("stats", {})
            expected = len(rig.started) + len(batch) * stages
            if builds:
                finished = await rig.control("build", inputs.builds(batch))
                events = [event for event in finished if event["type"] == BINARY_BUILD]
            processes = [
                rig.plane.apiserver,
                rig.plane.etcd,
                *([] if baseline else [rig.stack.operator, rig.stack.receiver]),
            ]
            before = {process.name: cpu_seconds(process) for process in processes}
            began = time.monotonic()
            await each(events, lambda event: rig.deliver(subscription, event))
            seconds = await rig.jobs_started(expected) - began
            cpu = {process.name: cpu_seconds(process) - before[process.name] for process in processes}
            if not baseline:
                await rig.settled()
        stats = rig.simulator.stats()
        memory = 0 if baseline else memory_mib(rig.stack.operator, "VmHWM")
        return Burst(count * stages, seconds, stats["api_requests"], stats["max_in_flight"], cpu, memory)


async def backlog(count: int) -> float:
    """Jobs a second when the deliveries are stored already, which leaves the cores to the operator's own writes."""
    async with Rig.open() as rig:
        subscription = rig.subscribe(inputs.chain(1))
        rig.slow_launchpad()
        rig.stack.operator.pause()
        events = await rig.control("upload", inputs.uploads(subscription.ppa.name, count))
        await each(events, lambda event: rig.deliver(subscription, event))
        began = time.monotonic()
        rig.stack.operator.resume()
        return count / (await rig.jobs_started(count) - began)


async def _beside_baseline(title: str, ours: Burst, **options: Any) -> AsyncIterator[Row]:
    theirs = await burst(COUNT, baseline=True, **options)
    times, share = ours.rate / theirs.rate, theirs.requests / ours.requests
    yield title, f"**{times:.1f} times** the rate on **1/{share:.0f}** of the requests: {ours}, against {theirs}"
    yield f"... CPU seconds in those {ours.seconds:.1f} s", ours.spent


async def _compared(title: str, **options: Any) -> AsyncIterator[Row]:
    async for row in _beside_baseline(title, await burst(COUNT, **options), **options):
        yield row


async def bursts() -> AsyncIterator[Row]:
    """Without the baseline, which takes most of the time: for comparing two versions of ppaflow."""
    cases = (("uploads", False, 1), ("builds", True, 1), ("uploads through three stages", False, 3))
    for title, builds, stages in cases:
        ours = await burst(COUNT, builds=builds, stages=stages)
        yield f"{COUNT:,} {title}", f"{ours}; CPU seconds in {ours.seconds:.1f} s: {ours.spent}"


async def uploads() -> AsyncIterator[Row]:
    """It takes turns with the bare loop, since the machine's speed drifts."""
    pairs = [(await burst(COUNT), (await bare_loops())[-1][0]) for _ in range(PAIRS)]
    middle = sorted((ours for ours, _ in pairs), key=lambda ours: ours.rate)[PAIRS // 2]
    async for row in _beside_baseline("1,000 uploads", middle):
        yield row
    each_pair = ", ".join(f"{ours.rate:.0f} of {loop:.0f}" for ours, loop in pairs)
    yield "... of the bare loop's rate", f"**{median(ours.rate / loop for ours, loop in pairs):.0%}**: {each_pair}"
    yield "... with the deliveries stored beforehand", f"{await backlog(COUNT):.0f} Jobs/s"


def uploads_with_pods() -> AsyncIterator[Row]:
    return _compared("1,000 uploads, with the Job controller making Pods on the same cores", controllers=True)


def builds() -> AsyncIterator[Row]:
    return _compared("1,000 builds", builds=True)


def pipeline() -> AsyncIterator[Row]:
    return _compared("1,000 uploads through three stages", stages=3)
