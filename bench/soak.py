"""A steady life of uploads, builds, publication and pruning, with Launchpad failing now and then."""

import asyncio
import itertools
import os
import time
from collections.abc import AsyncIterator
from pathlib import Path

from bench import inputs
from bench.rig import Rig, Row, memory_mib

PACKAGES = 20


async def soak() -> AsyncIterator[Row]:
    minutes = float(os.environ.get("SOAK_MINUTES", "60"))
    async with Rig.open() as rig:
        operator, receiver = rig.stack.operator, rig.stack.receiver
        scratch = rig.plane.workspace.directory / "operator-files"
        scratch.mkdir()
        operator.env = {**(operator.env or {}), "TMPDIR": str(scratch), "HOME": str(scratch)}
        stages = inputs.chain(2, "Published")
        subscription = rig.subscribe(stages, sweepInterval="10s", retention="1m")
        subscription.register_webhook()
        rig.simulator.faults(latency_ms=50, error_rate=0.05, drop_rate=0.2, duplicate_rate=0.2)
        rig.finish_jobs = True
        began, samples = time.monotonic(), 0
        for number in itertools.count():
            subscription.ppa.release(f"package-{number % PACKAGES}", f"1.{number}")
            await asyncio.sleep(2)
            if time.monotonic() - began >= (samples + 1) * minutes * 10:
                samples += 1
                disk = sum(path.stat().st_size for path in scratch.rglob("*") if path.is_file())
                files = len(list(Path(f"/proc/{operator.pid}/fd").iterdir()))
                records = len(subscription.events()) + len(subscription.releases()) + len(subscription.runs())
                yield (
                    f"Soak, minute {samples * minutes / 6:.0f}: {number + 1} releases, {len(rig.started)} Jobs",
                    f"operator {memory_mib(operator):.1f} MiB, {files} open files, {disk} bytes on disk; "
                    f"receiver {memory_mib(receiver):.1f} MiB; {records} records",
                )
                if samples == 6:
                    return
