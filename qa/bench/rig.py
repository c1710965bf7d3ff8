"""One measurement's cluster, simulator and processes, and quick ways to drive them."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import aiohttp

from ppaflow.api.base import Json
from ppaflow.base.errors import Retry
from ppaflow.kube import JOBS, Kube
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.deliveries import Event, signed
from ppaflow_sandbox.jobs import ended
from ppaflow_sandbox.process import Process
from ppaflow_sandbox.simulator import Archive, Simulator
from ppaflow_sandbox.stack import SimulatedSubscription, Stack
from ppaflow_sandbox.web import answers
from qa import ROOT
from qa.bench import inputs

NAMESPACE = "default"
LATENCY_MS = 200
SENDERS = 32

T = TypeVar("T")
Row = tuple[str, str]


async def each(items: Iterable[T], call: Callable[[T], Awaitable[object]], at_once: int = SENDERS) -> None:
    pending = iter(items)

    async def drain() -> None:
        for item in pending:
            await call(item)

    await asyncio.gather(*(drain() for _ in range(at_once)))


async def until(check: Callable[[], object], every: float = 0.1) -> None:
    async with asyncio.timeout(900):
        while not check():
            await asyncio.sleep(every)


def memory_mib(process: Process, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def cpu_seconds(process: Process) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Rig:
    """No controller makes Pods, so that the two cores go to what is measured. `finish_jobs` stands in for one."""

    def __init__(self, plane: ControlPlane, kube: Kube, http: aiohttp.ClientSession) -> None:
        self.plane, self.kube, self.http = plane, kube, http
        self.simulator = Simulator(plane.workspace).start()
        self.stack = Stack(plane.workspace, plane.kube, self.simulator)
        self.started: dict[str, float] = {}
        """When each Job was first seen unsuspended."""
        self.finished: dict[str, float] = {}
        self.finish_jobs = False
        self._news = asyncio.Event()
        self._finishing: set[asyncio.Task[None]] = set()

    @classmethod
    @asynccontextmanager
    async def open(cls, controllers: bool = False) -> AsyncIterator["Rig"]:
        with ControlPlane(controllers=controllers) as plane:
            os.environ["KUBECONFIG"] = str(plane.kubeconfig)
            async with Kube.connect(timeout=120) as kube, aiohttp.ClientSession() as http:
                rig = cls(plane, kube, http)
                watching = asyncio.create_task(rig._watch_jobs())
                try:
                    yield rig
                finally:
                    for task in (watching, *rig._finishing):
                        task.cancel()

    def subscribe(self, stages: Sequence[Json], name: str = "bench", **spec: Any) -> SimulatedSubscription:
        if not self.stack.operator.running:
            self.stack.start()
        return self.stack.subscribe(name, stages, **spec)

    def start_baseline(self, event_type: str, stages: int = 1) -> SimulatedSubscription:
        """The textbook receiver and operator in ppaflow's place. With no event type, the receiver alone."""
        stack, workspace = self.stack, self.plane.workspace
        subscription = SimulatedSubscription(
            stack.kube, "bench", self.simulator.archive("ppa:default/bench"), stack.receiver
        )
        env = {**(stack.operator.env or {}), "PYTHONPATH": str(ROOT), "SECRET": subscription.secret}
        env |= {"EVENT_TYPE": event_type, "STAGES": str(stages)}
        port = stack.receiver.url.rpartition(":")[2]
        command = [sys.executable, "-m", "qa.bench.baseline.receiver", port]
        Process(workspace, "baseline-receiver", command, env=env, ready=lambda: answers(stack.receiver.url)).start()
        if event_type:
            health = f"http://127.0.0.1:{workspace.free_port()}/healthz"
            options = ["run", "--standalone", "--quiet", "-n", NAMESPACE, f"--liveness={health}"]
            command = [sys.executable, "-m", "kopf", *options, "-m", "qa.bench.baseline.operator"]
            Process(workspace, "baseline-operator", command, env=env, ready=lambda: answers(health)).start()
        return subscription

    async def control(self, name: str, body: object) -> list[Event]:
        async with self.http.post(f"{self.simulator.url}/_sim/{name}", json=body, raise_for_status=True) as response:
            return list((await response.json())["events"])

    async def deliver(self, subscription: SimulatedSubscription, event: Event) -> None:
        body, headers = signed(event, subscription.secret)
        async with self.http.post(subscription.url, data=body, headers=headers, raise_for_status=True) as response:
            await response.read()

    async def jobs_started(self, count: int) -> float:
        """When the count was reached."""
        async with asyncio.timeout(900):
            while len(self.started) < count:
                self._news.clear()
                await self._news.wait()
        return list(self.started.values())[count - 1]

    async def old_archive(self, size: int) -> Archive:
        """The PPA of the usual subscription, with that many packages that were published long ago."""
        archive = self.simulator.archive(f"ppa:{NAMESPACE}/bench")
        old = [upload | {"date": "2020-01-01T00:00:00+00:00"} for upload in inputs.uploads(archive.name, size)]
        await self.control("upload", old)
        await self.control("build", [build | {"date": "2020-01-01T01:00:00+00:00"} for build in inputs.builds(old)])
        archive.publish(date="2020-01-01T02:00:00+00:00")
        return archive

    async def sample(self, subscription: SimulatedSubscription) -> None:
        """Has the operator make one record of each kind and one Job, for a benchmark to copy."""
        subscription.deliver(subscription.ppa.upload("sample-package", "1.2+git7-1~noble1"))
        await self.jobs_started(1)
        await self.settled()

    async def settled(self) -> None:
        await until(lambda: self.stack.operator.metric("ppaflow_events_pending") == 0)

    def slow_launchpad(self) -> None:
        self.simulator.faults(latency_ms=LATENCY_MS)
        self.simulator.control("stats", {})

    async def _watch_jobs(self) -> None:
        version = "0"
        while True:
            try:
                async for _, job in self.kube.watch(JOBS, NAMESPACE, resourceVersion=version):
                    version = job["metadata"]["resourceVersion"]
                    self._saw(job)
            except Retry:
                # The API server drops a watch that falls behind. Starting over can only make a time longer.
                version = "0"

    def _saw(self, job: Json) -> None:
        name = job["metadata"]["name"]
        if not job["spec"]["suspend"] and name not in self.started:
            self.started[name] = time.monotonic()
            self._news.set()
            if self.finish_jobs:
                self._finishing.add(task := asyncio.create_task(self.finish(name)))
                task.add_done_callback(self._finishing.discard)

    async def finish(self, name: str) -> None:
        await self.kube.patch(JOBS, NAMESPACE, name, ended(), "status")
        self.finished[name] = time.monotonic()
