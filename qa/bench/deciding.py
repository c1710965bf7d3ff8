"""What deciding costs as versions, stages, members and waiting runs grow, in the operator's CPU time."""

import asyncio
import random
import statistics
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from ppaflow.api.base import Json, Kind
from ppaflow.api.release import PackageRelease
from ppaflow.api.run import StageRun
from ppaflow.base.names import DONE_LABEL
from ppaflow.kube import LEASES
from ppaflow_sandbox.subscription import job_stage
from qa.bench import inputs
from qa.bench.rig import NAMESPACE, Rig, Row, cpu_seconds, until

ARCHIVE = f"ppa:{NAMESPACE}/bench"
PER_VERSION = [job_stage("smoke", "Published", per="Version")]
INSTALL = job_stage("install", "Published", per="Architecture", order="Replace")
SNAPSHOTS = [
    job_stage("to-candidate", needs=["install"], per="Snapshot"),
    job_stage("to-stable", needs=["to-candidate"], per="Snapshot", soak="2d", approval="Manual"),
    job_stage("announce", needs=["to-stable"], per="Snapshot"),
]
ENDS = 5


@dataclass
class Cost:
    cpu: float = 0
    block: float = 0
    """The most CPU that the operator used between two answers to a health check, which its event loop gives."""

    def __str__(self) -> str:
        return f"**{self.cpu:.1f} s** of CPU, at most {self.block * 1000:.0f} ms at a stretch"


@asynccontextmanager
async def _cost(rig: Rig) -> AsyncIterator[Cost]:
    """Until the operator comes to rest."""
    operator, cost = rig.stack.operator, Cost()

    async def probe() -> None:
        last = cpu_seconds(operator)
        while True:
            async with rig.http.get(f"{operator.metrics_url}/healthz") as response:
                await response.read()
            before, last = last, cpu_seconds(operator)
            cost.block = max(cost.block, last - before)
            await asyncio.sleep(0.02)

    began, probing = cpu_seconds(operator), asyncio.create_task(probe())
    try:
        yield cost
    finally:
        probing.cancel()
    await _rest(rig)
    cost.cpu = cpu_seconds(operator) - began


async def _rest(rig: Rig) -> None:
    last = 0.0
    while (now := cpu_seconds(rig.stack.operator)) > last + 0.02:
        last = now
        await asyncio.sleep(0.7)


async def _stored(rig: Rig, kind: type[Kind], count: int, labels: str = "") -> None:
    async with asyncio.timeout(900):
        while (
            len((await rig.kube.request("GET", kind.resource.path(NAMESPACE), labelSelector=labels))["items"]) < count
        ):
            await asyncio.sleep(1)


async def _publish(rig: Rig, uploads: list[Json], **date: str) -> None:
    for start in range(0, len(uploads), 1000):
        await rig.control("upload", [each | date for each in uploads[start : start + 1000]])
        await rig.control("build", [each | date for each in inputs.builds(uploads[start : start + 1000])])
    await rig.control("publish", {"archive": ARCHIVE, **date})


@asynccontextmanager
async def _away(rig: Rig, stages: Sequence[Json], **spec: Any) -> AsyncIterator[None]:
    """What happens inside is left for the first sweep of an operator that has just started."""
    rig.subscribe(stages, sweepInterval="1h", **spec)
    rig.stack.operator.stop()
    yield
    rig.stack.operator.start()


def versions(package: str, count: int, series: Sequence[str]) -> list[Json]:
    """In one of several schemes."""
    scheme = random.choice(("1.{n}-1~{series}1", "2:0.{n}+git{n}~ppa1+{series}", "3.{n}.0-0ubuntu1~{series}.1"))
    source = {"archive": ARCHIVE, "package": package, "architectures": ["amd64"]}
    return [source | {"version": scheme.format(n=n, series=s), "series": s} for n in range(count) for s in series]


def _packages(count: int, series: Sequence[str]) -> list[Json]:
    return [each for number in range(count) for each in versions(f"acme-{number}", 1, series)]


async def first_sweep() -> AsyncIterator[Row]:
    for count, series in ((80, inputs.SERIES[:1]), (800, inputs.SERIES[:1]), (800, inputs.SERIES)):
        async with Rig.open() as rig:
            async with _away(rig, PER_VERSION):
                await _publish(rig, versions("hello", count, series))
            async with _cost(rig) as cost:
                await _stored(rig, PackageRelease, count * len(series))
            yield f"First sweep of {count} versions of one package in {len(series)} series", str(cost)


async def deletions() -> AsyncIterator[Row]:
    async with Rig.open() as rig:
        rig.simulator.archive(ARCHIVE)
        other, uploads = rig.subscribe(inputs.chain(1), "other"), versions("hello", 500, inputs.SERIES)
        rig.subscribe(PER_VERSION, sweepInterval="2s")
        await _publish(rig, uploads)
        await _stored(rig, PackageRelease, len(uploads), DONE_LABEL)
        await _rest(rig)
        lease, waits = await _lease(rig), []
        async with _cost(rig) as cost:
            fields = ("archive", "package", "version", "series")
            await rig.control("delete", [{f: each[f] for f in fields} for each in random.sample(uploads[:-3], 300)])
            while await _deleted(rig) < 300:
                (event,) = await rig.control("upload", inputs.uploads(other.ppa.name, 1))
                began, count = time.monotonic(), len(rig.started)
                await rig.deliver(other, event)
                waits.append(await rig.jobs_started(count + 1) - began)
        yield "300 of 1,500 old versions are deleted under a `per: Version` stage", str(cost)
        fate = "stays" if await _lease(rig) == lease and rig.stack.operator.running else "**changes hands**"
        yield "... another subscription's deliveries", f"wait **{max(waits):.1f} s** at worst; the Lease {fate}"


async def _deleted(rig: Rig) -> int:
    path = PackageRelease.resource.path(NAMESPACE)
    records = await rig.kube.request("GET", path, resourceVersion="0")
    return sum(each["status"]["source"]["status"] == "Deleted" for each in records["items"])


async def _lease(rig: Rig) -> list[tuple[str, int]]:
    leases = (await rig.kube.request("GET", LEASES.path(NAMESPACE)))["items"]
    return [(each["spec"]["holderIdentity"], each["spec"].get("leaseTransitions", 0)) for each in leases]


async def chains() -> AsyncIterator[Row]:
    async with Rig.open() as rig:
        rig.finish_jobs = True
        for stages, count in ((5, 20), (50, 2)):
            subscription = rig.subscribe(inputs.chain(stages), f"chain-{stages}")
            await _rest(rig)
            before, expected = cpu_seconds(rig.stack.operator), len(rig.started)
            for upload in inputs.uploads(subscription.ppa.name, count):
                await rig.deliver(subscription, *await rig.control("upload", upload))
                await rig.jobs_started(expected := expected + stages)
            each = (cpu_seconds(rig.stack.operator) - before) / (stages * count)
            yield f"A chain of {stages} stages", f"**{each * 1000:.0f} ms** of CPU for each Job"


async def _ends(rig: Rig, frees_slot: bool) -> str:
    """Ends a few Jobs, one at a time."""
    costs, waits = [], []
    for name in list(rig.started)[:ENDS]:
        await _rest(rig)
        before, count, began = cpu_seconds(rig.stack.operator), len(rig.started), time.monotonic()
        await rig.finish(name)
        if frees_slot:
            waits.append(await rig.jobs_started(count + 1) - began)
        await _rest(rig)
        costs.append(cpu_seconds(rig.stack.operator) - before)
    slot = f"; its slot is taken in **{statistics.median(waits):.2f} s**" if waits else ""
    return f"a Job's end costs **{statistics.median(costs) * 1000:.0f} ms** of CPU{slot}"


async def snapshots() -> AsyncIterator[Row]:
    """Most members are from the past, as on any night but the first."""
    for count in (50, 500):
        async with Rig.open() as rig:
            rig.simulator.archive(ARCHIVE)
            await _publish(rig, _packages(count - 3, inputs.SERIES), date="2020-01-01T00:00:00+00:00")
            async with _away(rig, [INSTALL, *SNAPSHOTS]):
                await _publish(rig, [each for n in range(3) for each in versions(f"new-{n}", 1, inputs.SERIES)])
            async with _cost(rig) as cost:
                await _stored(rig, PackageRelease, 3 * count)
                await _stored(rig, StageRun, 9 + len(SNAPSHOTS))
            yield f"A snapshot of {count} packages in 3 series forms", f"{cost}; {await _ends(rig, frees_slot=False)}"


async def slots() -> AsyncIterator[Row]:
    for later in ([], SNAPSHOTS):
        for count in (100, 1000):
            async with Rig.open() as rig:
                async with _away(rig, [INSTALL, *later], maxConcurrentJobs=ENDS):
                    await _publish(rig, _packages(count + ENDS, inputs.SERIES[:1]))
                await _stored(rig, PackageRelease, count + ENDS)
                await _stored(rig, StageRun, count + ENDS + len(later))
                await until(lambda: len(rig.started) == ENDS)
                title = f"{count:,} runs wait for a slot{', before snapshot stages' if later else ''}"
                yield title, await _ends(rig, frees_slot=True)
