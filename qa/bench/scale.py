"""Many subscriptions and a long journal."""

import asyncio
import re
import time
from collections.abc import AsyncIterator

from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.subscription import PPASubscription
from ppaflow_operator.manager.dispatcher import SWEEP_SPACING
from ppaflow_sandbox.stack import SimulatedSubscription
from qa.bench import inputs
from qa.bench.journal import Journal
from qa.bench.latency import lone_deliveries
from qa.bench.rig import NAMESPACE, Rig, Row, cpu_seconds, each, memory_mib, until

SUBSCRIPTIONS = 500
SIZES = (5000, 50_000)
IDLE_SECONDS = 45


async def large() -> AsyncIterator[Row]:
    async with Rig.open() as rig:
        operator, receiver = rig.stack.operator, rig.stack.receiver
        subscription = rig.subscribe(inputs.chain(2))
        yield "Idle memory", f"operator **{memory_mib(operator):.0f} MiB**, receiver **{memory_mib(receiver):.0f} MiB**"
        await rig.sample(subscription)
        journal = Journal(rig, subscription, await _subscribe_others(rig, subscription))
        rig.slow_launchpad()
        for size in SIZES:
            await journal.grow_to(size)
            title = f"{SUBSCRIPTIONS} subscriptions and {size:,} events"
            yield f"{title}: from the operator's start to a waiting delivery's Job", await _restart(rig, subscription)
            yield f"... all writes in {IDLE_SECONDS} idle seconds", await _idle(rig)
            delivery, need = await lone_deliveries(rig, subscription)
            yield "... a lone delivery", delivery
            yield "... a stage after the one it needs", need
            yield "... the operator's peak memory", f"**{memory_mib(operator, 'VmHWM'):.0f} MiB**"
        async for row in _pruning(rig, subscription):
            yield row


async def _subscribe_others(rig: Rig, subscription: SimulatedSubscription) -> list[str]:
    spec, names = subscription.get()["spec"], [f"p{number}" for number in range(1, SUBSCRIPTIONS)]

    async def subscribe(name: str) -> None:
        archive = f"ppa:{NAMESPACE}/{name}"
        await rig.control("archive", {"archive": archive})
        body = {"metadata": {"name": name}, "spec": spec | {"archive": archive}}
        await rig.kube.create(PPASubscription.resource, NAMESPACE, body)

    await each(names, subscribe)
    await until(
        lambda: rig.stack.operator.metric("ppaflow_subscription_condition", condition="Ready") == SUBSCRIPTIONS, every=1
    )
    return names


async def _restart(rig: Rig, subscription: SimulatedSubscription) -> str:
    count = len(rig.started)
    rig.stack.operator.stop()
    subscription.deliver(subscription.ppa.upload(f"waiting-{count}", "1"))
    began = time.monotonic()
    rig.stack.operator.start(wait=False)
    seconds = await rig.jobs_started(count + 1) - began
    await asyncio.sleep(SUBSCRIPTIONS * SWEEP_SPACING.total_seconds() + 10)
    return f"**{seconds:.1f} s**"


async def _idle(rig: Rig) -> str:
    before, cpu = _writes(rig), cpu_seconds(rig.stack.operator)
    await asyncio.sleep(IDLE_SECONDS)
    written = [f"{n - before.get(name, 0):.0f} {name}" for name, n in _writes(rig).items() if n > before.get(name, 0)]
    load = (cpu_seconds(rig.stack.operator) - cpu) / IDLE_SECONDS
    return f"{', '.join(written)}; the operator used {load:.0%} of a core"


def _writes(rig: Rig, verbs: str = "POST|PATCH|PUT|DELETE|APPLY") -> dict[str, float]:
    """By resource, as the API server counts them."""
    counts: dict[str, float] = {}
    for line in rig.plane.kube.kubectl("get", "--raw", "/metrics").splitlines():
        if line.startswith("apiserver_request_total{") and re.search(f'verb="({verbs})"', line):
            name = "/".join(filter(None, re.findall(r'[,{](?:sub)?resource="([^"]*)"', line)))
            counts[name] = counts.get(name, 0) + float(line.rpartition(" ")[2])
    return counts


async def _pruning(rig: Rig, subscription: SimulatedSubscription) -> AsyncIterator[Row]:
    """Half of the journal expires at once."""

    def pruned() -> float:
        return _writes(rig, "DELETE").get(PackageUploadEvent.resource.plural, 0)

    subscription.edit(retention="1m", sweepInterval="5s")
    await until(pruned, every=1)
    began = time.monotonic()
    delivery, _ = await lone_deliveries(rig, subscription)
    await until(lambda: pruned() >= SIZES[-1] / 2, every=2)
    seconds, memory = time.monotonic() - began, memory_mib(rig.stack.operator, "VmHWM")
    yield f"Pruning {SIZES[-1] // 2:,} of those events", f"{seconds:.0f} s, with a peak of **{memory:.0f} MiB**"
    yield "... a lone delivery meanwhile", delivery
