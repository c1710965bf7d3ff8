"""The dependency check on Debian 12's index, grown to 70,000 packages, in Ubuntu's place."""

import asyncio
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from ppaflow_sandbox.services import PPAFLOW
from ppaflow_sandbox.simulator import Simulator
from ppaflow_sandbox.tokens import credentials_file
from ppaflow_sandbox.workspace import Workspace
from qa.bench import inputs
from qa.bench.latency import lone_deliveries
from qa.bench.rig import Rig, Row, cpu_seconds, memory_mib, until
from qa.judges import debian
from qa.judges.programs import text

PACKAGES = 70_000
REPEATS = 5
SERIES = ("focal", "jammy", "noble")
ARCHITECTURES = ("amd64", "arm64", "ppc64el")
CONTROL = {"Depends": "libc6 (>= 2.34), libgtk-3-0, libqt5widgets5, ffmpeg, python3:any, default-jre | java-runtime"}
BINARIES = [{"name": "app", "control": CONTROL}]


class Times(NamedTuple):
    wall: float
    cpu: float


def _index() -> str:
    stanzas = debian.packages("bookworm").strip().split("\n\n")
    copies = (each.replace("Package: ", "Package: copy-", 1) for each in stanzas if "\nEssential:" not in each)
    return "\n\n".join([*stanzas, *copies][:PACKAGES]) + "\n"


def _time(command: Sequence[str], environment: dict[str, str]) -> Times:
    began, cpu = time.monotonic(), sum(os.times()[2:4])
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return Times(time.monotonic() - began, sum(os.times()[2:4]) - cpu)


async def dry_run() -> AsyncIterator[Row]:
    with Workspace() as workspace:
        simulator, index = Simulator(workspace).start(), _index()
        simulator.ubuntu(index)
        simulator.archive("ppa:owner/stable").release("app", "1", binaries=BINARIES)
        simulator.archive("ppa:owner/nightly").release("app", "2", binaries=BINARIES)
        cache, ubuntu, app = (workspace.directory / name for name in ("cache", "ubuntu", "app"))
        ubuntu.write_text(index)
        app.write_text(text([{"Package": "app", "Version": "2", "Architecture": "amd64", **CONTROL}]))
        environment = {**os.environ, **simulator.settings, "PPAFLOW_CACHE_DIR": str(cache)}
        environment["PPAFLOW_CREDENTIALS"] = credentials_file("owner")
        # An installed package has its bytecode.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        promote = [str(PPAFLOW), "promote", "ppa:owner/nightly", "app=2", "--to", "ppa:owner/stable", "--dry-run"]
        dose = ["dose-debcheck", "--deb-native-arch=amd64", f"--fg={app}", f"--bg={ubuntu}"]

        rounds = []
        for _ in range(REPEATS):
            shutil.rmtree(cache, ignore_errors=True)
            rounds.append([_time(command, environment) for command in (dose, promote, promote)])
        theirs, cold, warm = (
            Times(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)
        )
        yield f"dose-debcheck, one package against {PACKAGES:,}", f"{theirs.wall:.2f} s ({theirs.cpu:.2f} s of CPU)"
        for title, ours in (("the first time", cold), ("with the index cached", warm)):
            yield (
                f"... the whole `promote --dry-run`, {title}",
                f"{ours.wall:.2f} s ({ours.cpu:.2f} s of CPU): **{theirs.wall / ours.wall:.1f} times** as fast"
                f" ({theirs.cpu / ours.cpu:.1f} by CPU)",
            )
        yield f"... downloads of the index in {2 * REPEATS} runs", str(simulator.stats("ubuntu")["index_downloads"])


async def nine_indexes() -> AsyncIterator[Row]:
    async with Rig.open() as rig:
        index, stable = _index(), rig.simulator.archive("ppa:default/stable")
        for series in SERIES:
            for architecture in ARCHITECTURES:
                own = index.replace("Architecture: amd64", f"Architecture: {architecture}")
                body = {"series": series, "architecture": architecture, "packages": f"{own}\nPackage: in-{series}\n"}
                await rig.control("ubuntu", body)
            stable.release("app", f"1~{series}", series, ARCHITECTURES, binaries=BINARIES)
        other, operator = rig.subscribe(inputs.chain(2)), rig.stack.operator
        stage = {"name": "promote", "when": "Published", "promote": {"archive": stable.name}}
        rig.stack.create_secret("launchpad", credentials=credentials_file("default"))
        nightly = rig.subscribe([stage], "nightly", credentialsSecretRef={"name": "launchpad", "key": "credentials"})
        rig.slow_launchpad()
        yield "A lone delivery before any promotion", (await lone_deliveries(rig, other))[0]

        cpu = cpu_seconds(operator)
        for series in SERIES:
            nightly.deliver(nightly.ppa.release("app", f"2~{series}", series, ARCHITECTURES, binaries=BINARIES))
        await until(lambda: rig.simulator.stats("ubuntu")["index_downloads"])
        yield "... while nine indexes are read for another subscription", (await lone_deliveries(rig, other))[0]
        while [run["status"]["phase"] for run in nightly.runs() if "status" in run] != ["Succeeded"] * len(SERIES):
            await asyncio.sleep(2)
            stable.publish()
        downloads = rig.simulator.stats("ubuntu")["index_downloads"]
        yield (
            f"Promotions in three series and three architectures of {PACKAGES:,} packages",
            f"the operator's peak memory **{memory_mib(operator, 'VmHWM'):.0f} MiB**,"
            f" {cpu_seconds(operator) - cpu:.0f} s of CPU, {downloads} downloads",
        )
