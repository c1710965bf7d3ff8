"""Many subscriptions, a long journal, and ten times the work."""

import asyncio
import re
import time
from collections.abc import AsyncIterator

from bench import inputs
from bench.bursts import burst
from bench.latency import lone_deliveries
from bench.rig import NAMESPACE, Rig, Row, cpu_seconds, each, memory_mib, until
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.subscription import PPASubscription
from ppaflow.names import DONE_LABEL, SUBSCRIPTION_LABEL

SUBSCRIPTIONS = 500
EVENTS = 50_000
IDLE_SECONDS = 45


def _writes(rig: Rig) -> dict[str, float]:
    """By resource, as the API server counts them."""
    counts: dict[str, float] = {}
    for line in rig.plane.kube.kubectl("get", "--raw", "/metrics").splitlines():
        if line.startswith("apiserver_request_total{") and re.search('verb="(POST|PATCH|PUT|DELETE|APPLY)"', line):
            name = "/".join(filter(None, re.findall(r'[,{](?:sub)?resource="([^"]*)"', line)))
            counts[name] = counts.get(name, 0) + float(line.rpartition(" ")[2])
    return counts


async def large() -> AsyncIterator[Row]:
    async with Rig.open() as rig:
        operator = rig.stack.operator
        subscription = rig.subscribe(inputs.chain(2))
        yield (
            "Idle memory",
            f"operator **{memory_mib(operator):.0f} MiB**, receiver **{memory_mib(rig.stack.receiver):.0f} MiB**",
        )
        subscription.deliver(subscription.ppa.upload("hello", "1"))
        await rig.jobs_started(1)
        await rig.settled()
        (sample,), spec = subscription.events(), subscription.get()["spec"]

        async def subscribe(number: int) -> None:
            archive = f"ppa:default/p{number}"
            await rig.control("archive", {"archive": archive})
            body = {"metadata": {"name": f"p{number}"}, "spec": spec | {"archive": archive}}
            await rig.kube.create(PPASubscription.resource, NAMESPACE, body)

        async def store(number: int) -> None:
            name = f"p{number % (SUBSCRIPTIONS - 1)}" if number % 2 else subscription.name
            metadata = {"name": str(number), "labels": {SUBSCRIPTION_LABEL: name, DONE_LABEL: "true"}}
            body = sample | {"metadata": metadata, "spec": sample["spec"] | {"subscription": name}}
            await rig.kube.create(PackageUploadEvent.resource, NAMESPACE, body)

        def all_swept() -> bool:
            time.sleep(1)
            return operator.metric("ppaflow_subscription_condition", condition="Ready") == SUBSCRIPTIONS

        await each(range(SUBSCRIPTIONS - 1), subscribe)
        await until(all_swept)
        await each(range(EVENTS - 1), store)
        size = f"{SUBSCRIPTIONS} subscriptions and {EVENTS:,} events"

        rig.slow_launchpad()
        peak = memory_mib(operator, "VmHWM")
        operator.stop()
        subscription.deliver(subscription.ppa.upload("hello2", "1"))
        began = time.monotonic()
        operator.start(wait=False)
        yield (
            f"{size}: from the operator's start to a waiting delivery's Job",
            f"**{await rig.jobs_started(2) - began:.1f} s**",
        )
        await until(all_swept)
        await asyncio.sleep(SUBSCRIPTIONS / 10 + 10)

        before, cpu = _writes(rig), cpu_seconds(operator)
        await asyncio.sleep(IDLE_SECONDS)
        written = [
            f"{n - before.get(name, 0):.0f} {name}" for name, n in _writes(rig).items() if n > before.get(name, 0)
        ]
        load = (cpu_seconds(operator) - cpu) / IDLE_SECONDS
        yield (
            f"... all writes in {IDLE_SECONDS} idle seconds",
            f"{', '.join(written)}; the operator used {load:.0%} of a core",
        )
        delivery, need = await lone_deliveries(rig, subscription)
        yield "... a lone delivery", delivery
        yield "... a stage after the one it needs", need
        yield "... the operator's peak memory", f"**{max(peak, memory_mib(operator, 'VmHWM')):.0f} MiB**"


async def tenfold() -> AsyncIterator[Row]:
    for title, sizes in (("releases in flight", [(500, 1), (5000, 1)]), ("stages", [(50, 3), (50, 30)])):
        results = [await burst(count, stages=stages) for count, stages in sizes]
        lines = (f"{each.jobs:,} Jobs in {each.seconds:.1f} s and {each.memory:.0f} MiB" for each in results)
        yield f"Ten times the {title}", "; ".join(lines)
