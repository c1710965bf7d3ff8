"""`ppaflow preview` of a long history. It needs no cluster."""

import asyncio
import os
import resource
from collections.abc import AsyncIterator

import yaml

from ppaflow.api.subscription import PPASubscription
from ppaflow_sandbox.services import PPAFLOW
from ppaflow_sandbox.simulator import Simulator
from ppaflow_sandbox.subscription import job_stage
from ppaflow_sandbox.workspace import Workspace
from qa.bench import inputs
from qa.bench.deciding import ARCHIVE, versions
from qa.bench.rig import Row

STAGES = [job_stage("smoke", "Published"), job_stage("ship", needs=["smoke"], per="Version", approval="Manual")]


async def preview() -> AsyncIterator[Row]:
    for packages, count, series in ((50, 10, 1), (500, 10, 1), (17, 100, 3)):
        with Workspace() as workspace:
            simulator = Simulator(workspace).start()
            ppa = simulator.archive(ARCHIVE)
            histories = [versions(f"acme-{number}", count, inputs.SERIES[:series]) for number in range(packages)]
            for start in range(0, count * series, series):
                uploads = [each for history in histories for each in history[start : start + series]]
                simulator.control("upload", uploads)
                simulator.control("build", inputs.builds(uploads))
                ppa.publish()
            kind, file = PPASubscription.resource, workspace.directory / "subscription.yaml"
            head = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": "bench"}}
            file.write_text(yaml.safe_dump(head | {"spec": {"archive": ARCHIVE, "stages": STAGES}}))
            # An installed package has its bytecode, and the first run leaves that.
            env = os.environ | simulator.settings | {"PPAFLOW_CACHE_DIR": str(workspace.directory / "cache")}
            env.pop("PYTHONDONTWRITEBYTECODE", None)
            seconds = min([await _cpu_seconds(env, "preview", str(file)) for _ in range(2)])
            title = f"`preview` of {packages * count * series:,} releases: {count} versions of {packages} packages"
            yield f"{title} in {series} series", f"**{seconds:.1f} s** of CPU"


async def _cpu_seconds(env: dict[str, str], *arguments: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    process = await asyncio.create_subprocess_exec(PPAFLOW, *arguments, env=env, stdout=asyncio.subprocess.DEVNULL)
    if await process.wait():
        raise RuntimeError(f"ppaflow {arguments[0]} exited {process.returncode}")
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
