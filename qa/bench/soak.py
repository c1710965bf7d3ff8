"""A steady life of uploads, builds, publication and pruning, with Launchpad failing now and then."""

import asyncio
import itertools
import os
import time
from collections.abc import AsyncIterator
from datetime import timedelta
from pathlib import Path

from ppaflow.base.clock import utc_now
from ppaflow.launchpad.sweep import OVERLAP
from ppaflow_sandbox.process import Process
from qa.bench import inputs
from qa.bench.rig import NAMESPACE, Rig, Row, memory_mib

PACKAGES = 20
SAMPLES = 12
EVERY = timedelta(seconds=2)
WINDOW = OVERLAP + timedelta(minutes=5)


async def _release_the_hour_before(rig: Rig) -> None:
    """A sweep lists the last hour's uploads, so in an empty PPA its work would grow for all of that hour."""
    archive, start = rig.simulator.archive(f"ppa:{NAMESPACE}/bench"), utc_now() - WINDOW
    sources = [
        {
            "archive": archive.name,
            "package": f"earlier-{number % PACKAGES}",
            "version": f"1.{number}",
            "series": "noble",
        }
        | {"date": (start + number * EVERY).isoformat()}
        for number in range(WINDOW // EVERY)
    ]
    await rig.control("upload", [source | {"architectures": ["amd64"]} for source in sources])
    await rig.control("build", [source | {"architecture": "amd64", "status": "FULLYBUILT"} for source in sources])
    archive.publish()


def _memory(process: Process) -> str:
    """The kernel may take back pages of files, which hides growth in the total."""
    return f"{memory_mib(process):.1f} MiB ({memory_mib(process, 'RssAnon'):.1f} not from files)"


async def soak() -> AsyncIterator[Row]:
    minutes = float(os.environ.get("SOAK_MINUTES", "60"))
    async with Rig.open() as rig:
        operator, receiver = rig.stack.operator, rig.stack.receiver
        scratch = rig.plane.workspace.directory / "operator-files"
        scratch.mkdir()
        operator.env = {**(operator.env or {}), "TMPDIR": str(scratch), "HOME": str(scratch)}
        stages = inputs.chain(2, "Published")
        await _release_the_hour_before(rig)
        # Recording that hour all at once would leave a high-water mark for a leak to hide under.
        subscription = rig.subscribe(stages, sweepInterval="10s", retention="1m", match={"packages": ["!earlier-*"]})
        subscription.register_webhook()
        rig.simulator.faults(latency_ms=50, error_rate=0.05, drop_rate=0.2, duplicate_rate=0.2)
        rig.finish_jobs = True
        began, samples = time.monotonic(), 0
        for number in itertools.count():
            subscription.ppa.release(f"package-{number % PACKAGES}", f"1.{number}")
            await asyncio.sleep(EVERY.total_seconds())
            if time.monotonic() - began >= (samples + 1) * minutes * 60 / SAMPLES:
                samples += 1
                disk = sum(path.stat().st_size for path in scratch.rglob("*") if path.is_file())
                files = len(list(Path(f"/proc/{operator.pid}/fd").iterdir()))
                records = len(subscription.events()) + len(subscription.releases()) + len(subscription.runs())
                yield (
                    f"Soak, minute {samples * minutes / SAMPLES:.0f}: {number + 1} releases, {len(rig.started)} Jobs",
                    f"operator {_memory(operator)}, {files} open files, {disk} bytes on disk; "
                    f"receiver {_memory(receiver)}; {records} records",
                )
                if samples == SAMPLES:
                    return
