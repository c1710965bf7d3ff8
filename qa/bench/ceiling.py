"""What the API server can do here with no operator in the way."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable

from ppaflow.api.base import Json
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.run import StageRun
from ppaflow.kube import JOBS
from ppaflow.store.cache import NO_MANAGED_FIELDS
from qa.bench import inputs
from qa.bench.rig import NAMESPACE, Rig, Row, cpu_seconds, each

WARM_UP = 200
COUNT = 1000


def _copy(original: Json, name: str, **changes: Json) -> Json:
    kept = {
        key: value for key, value in original["metadata"].items() if key in ("labels", "annotations", "ownerReferences")
    }
    return {"metadata": kept | {"name": name}, "spec": original["spec"], **changes}


async def _timed(rig: Rig, prefix: str, write: Callable[[str], Awaitable[None]]) -> tuple[float, float]:
    """Calls a second, and the control plane's CPU milliseconds for each."""
    await each((f"{prefix}-warm-{number}" for number in range(WARM_UP)), write)
    processes = (rig.plane.apiserver, rig.plane.etcd)
    began, cpu = time.monotonic(), sum(map(cpu_seconds, processes))
    await each((f"{prefix}-{number}" for number in range(COUNT)), write)
    return COUNT / (time.monotonic() - began), (sum(map(cpu_seconds, processes)) - cpu) * 1000 / COUNT


async def bare_loops() -> list[tuple[float, float]]:
    """For storing events, and for the five writes that start a Job."""
    async with Rig.open() as rig:
        kube, subscription = rig.kube, rig.subscribe(inputs.chain(1))
        await rig.sample(subscription)
        rig.stack.operator.stop()
        (event,), (run,), (job,) = subscription.events(), subscription.runs(), subscription.jobs()
        job["spec"] |= {"suspend": True, "selector": None, "template": {"spec": job["spec"]["template"]["spec"]}}
        waiting = {key: run["status"][key] for key in ("action", "members", "triggeredAt", "queuedAt")}

        async def store(name: str) -> None:
            await kube.create(PackageUploadEvent.resource, NAMESPACE, _copy(event, name))

        async def start(name: str) -> None:
            await store(name)
            await kube.create(StageRun.resource, NAMESPACE, _copy(run, name, status=waiting))
            await kube.create(JOBS, NAMESPACE, _copy(job, name))
            await kube.patch(
                StageRun.resource, NAMESPACE, name, {"metadata": NO_MANAGED_FIELDS, "status": run["status"]}
            )
            await kube.patch(JOBS, NAMESPACE, name, {"metadata": NO_MANAGED_FIELDS, "spec": {"suspend": False}})

        return [await _timed(rig, write.__name__, write) for write in (store, start)]


async def ceiling() -> AsyncIterator[Row]:
    titles = ("storing events", "making the five writes that start a Job")
    for title, (rate, cpu) in zip(titles, await bare_loops(), strict=True):
        yield f"A bare loop {title}", f"**{rate:.0f}** a second, each {cpu:.1f} ms of the control plane's CPU"
