"""Times every command on a small and a large input: `ppaflow sandbox cluster --no-node -- python -m qa.bench.cli`."""

import argparse
import asyncio
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import yaml

from ppaflow.api.base import Json, Kind, Meta
from ppaflow.api.event import EventPhase, EventStatus
from ppaflow.api.release import PackageRelease, Release, ReleaseSpec, ReleaseStatus
from ppaflow.api.run import RunPhase, RunStatus, StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.clock import utc_now
from ppaflow.base.names import DONE_LABEL, PACKAGE_LABEL, SUBSCRIPTION_LABEL, package_label
from ppaflow.gather.past import Past
from ppaflow.kube import Kube
from ppaflow.launchpad.payloads import journal_entry
from ppaflow.launchpad.reader import Reader
from ppaflow.model.archive import Archive
from ppaflow.model.event_types import BINARY_BUILD
from ppaflow.rules import progress
from ppaflow.rules.compiler import compile_pipeline
from ppaflow.store.cache import Cache
from ppaflow_cli import launchpad
from ppaflow_cli.commands.preview.replay import replay
from ppaflow_sandbox.cluster.access import Cluster
from ppaflow_sandbox.services import PPAFLOW
from ppaflow_sandbox.simulator import Simulator
from ppaflow_sandbox.stack import SimulatedSubscription, Stack
from ppaflow_sandbox.subscription import job_stage
from ppaflow_sandbox.tokens import credentials_file
from ppaflow_sandbox.web import pool
from ppaflow_sandbox.workspace import Workspace
from qa.bench.rig import each

REPEATS = 3
EVENTS_PER_RELEASE = 10
VERSIONS = 10
SERIES = ("focal", "jammy", "noble", "resolute")
ARCHITECTURES = ("amd64", "arm64", "armhf", "ppc64el", "s390x")
LATENCY_MS = 200
STAGES = [job_stage("smoke", "Published"), job_stage("ship", needs=["smoke"], per="Version", approval="Manual")]


class World(NamedTuple):
    """A PPA, and a subscription with the records that following it would have left."""

    subscription: SimulatedSubscription
    packages: list[str]
    manifests: Path


def _upload(subscription: SimulatedSubscription, packages: list[str]) -> None:
    ppa = subscription.ppa
    for version in range(VERSIONS):
        sources = [{"archive": ppa.name, "package": p, "version": f"1.{version}", "series": "noble"} for p in packages]
        ppa.simulator.control("upload", [source | {"architectures": ["amd64"]} for source in sources])
        ppa.simulator.control("build", [s | {"architecture": "amd64", "status": "FULLYBUILT"} for s in sources])
        ppa.publish()


def _meta(name: str, subscription: str, package: str | None) -> Meta:
    labels = {SUBSCRIPTION_LABEL: subscription, PACKAGE_LABEL: package_label(package), DONE_LABEL: "true"}
    return Meta(name=name, labels=labels)


def _events(name: str, archive: Archive, release: Release, ids: Iterator[int]) -> Iterator[Kind]:
    body = f'{{"archive": "{archive.path}", "build": "{archive.path}/+build/1", "status": "FULLYBUILT"}}'.encode()
    for number in itertools.islice(ids, EVENTS_PER_RELEASE):
        event = journal_entry(
            subscription=name,
            archive=archive,
            delivery_id=str(number),
            event_type=BINARY_BUILD,
            body=body,
            received_at=release.source.created_at,
        )
        status = EventStatus(phase=EventPhase.PROCESSED, architecture="amd64", **release.key._asdict())
        yield event.but(metadata=_meta(event.name, name, release.key.package), status=status)


async def _record(subscription: SimulatedSubscription, ids: Iterator[int]) -> None:
    spec, name = PPASubscription.model_validate(subscription.get()).spec, subscription.name
    since = utc_now() - timedelta(days=1)
    async with launchpad.connect() as client:
        series = await client.series()
        pipeline = compile_pipeline(spec, series)
        past = Past(Reader(client, pipeline.archive), pipeline)
        await past.since(since)
        await past.read(series, Cache(None))
        releases = await past.reached()
    archive = str(pipeline.archive)

    def records() -> Iterator[Kind]:
        for key, release in releases.items():
            facts: Json = {field: value for field, value in release if field != "key"}
            yield PackageRelease(
                metadata=_meta(key.object_name(name, archive), name, key.package),
                spec=ReleaseSpec(subscription=name, archive=archive, **key._asdict()),
                status=ReleaseStatus(phase=progress.phase(release, pipeline.whole), **facts),
            )
            yield from _events(name, pipeline.archive, release, ids)
        for run in replay(spec, series, releases, since, utc_now()):
            status = run.status
            if run.spec.stage == "ship":
                status = RunStatus(phase=RunPhase.WAITING, reason="AwaitingApproval", members=status.members)
            metadata = _meta(run.key.object_name(name, archive), name, run.spec.package)
            yield StageRun(metadata=metadata, spec=run.spec.but(subscription=name), status=status)

    async with Kube.connect(timeout=120) as kube:
        await each(records(), lambda record: kube.create(record.resource, subscription.kube.namespace, record.dump()))


def _commands(world: World) -> dict[str, Callable[[int], list[str]]]:
    """Each takes the number of the repeat, since an approval or a rerun can be made only once."""
    subscription, packages, manifests = world
    ppa, name, first = subscription.ppa.name, subscription.name, packages[0]
    here = ["-n", subscription.kube.namespace]
    only = [*here, "--subscription", name]
    return {
        "--help": lambda _: ["--help"],
        "wait, one package": lambda _: ["wait", ppa, f"{first}=1.{VERSIONS - 1}", "--series=noble"],
        "wait, up to 50": lambda _: ["wait", ppa, *packages[:50]],
        "promote --dry-run, up to 50": lambda _: ["promote", ppa, *packages[:50], "--to-series=jammy", "--dry-run"],
        "init": lambda _: ["init", ppa],
        "login": lambda _: ["login"],
        "lint, a file for each package": lambda _: ["lint", str(manifests)],
        "preview": lambda _: ["preview", str(manifests / f"{first}.yaml")],
        "status": lambda _: ["status", name, *here],
        "explain PACKAGE": lambda _: ["explain", first, *only],
        "explain DELIVERY": lambda _: ["explain", "0" if name == "small" else "1000", *only],
        "doctor": lambda _: ["doctor", name, *here, "--system-namespace", subscription.kube.namespace],
        "audit": lambda _: ["audit", name, *here],
        "approve": lambda repeat: ["approve", f"{first}=1.{repeat}", *only],
        "rerun": lambda repeat: ["rerun", f"{first}=1.{repeat}", "--stage=smoke", *only],
        "backfill --latest --dry-run": lambda _: ["backfill", name, "--latest", "--dry-run", *here],
    }


def _seconds(arguments: list[str]) -> float:
    began = time.monotonic()
    with subprocess.Popen([PPAFLOW, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        assert run.stderr
        if arguments == ["login"]:
            pool.request("GET", next(line for line in run.stderr if "+authorize-token" in line).strip())
        errors = run.stderr.read()
    # The operator is stopped, so that the cores go to what is measured, and doctor says so.
    if run.returncode and (errors or arguments[0] != "doctor"):
        sys.exit(f"ppaflow {' '.join(arguments)} exited {run.returncode}: {errors}")
    return time.monotonic() - began


def _measured(arguments: Callable[[int], list[str]], simulator: Simulator) -> str:
    simulator.control("stats", {})
    before = sum(os.times()[2:4])
    seconds = statistics.median(_seconds(arguments(repeat)) for repeat in range(REPEATS))
    cpu = (sum(os.times()[2:4]) - before) / REPEATS
    return f"{seconds:.2f} s ({cpu:.2f} s of CPU) | {simulator.stats()['api_requests'] / REPEATS:.0f}"


def _wide(simulator: Simulator, name: str, packages: int, series: Sequence[str]) -> str:
    """A PPA whose packages are published for five architectures."""
    ppa = simulator.archive(f"ppa:acme/{name}")
    sources = [
        {"archive": ppa.name, "package": f"package{number}", "version": f"1.0+{each}1", "series": each}
        for number in range(packages)
        for each in series
    ]
    simulator.control("upload", [source | {"architectures": ARCHITECTURES} for source in sources])
    for architecture in ARCHITECTURES:
        simulator.control("build", [s | {"architecture": architecture, "status": "FULLYBUILT"} for s in sources])
    ppa.publish()
    return ppa.name


def _with_latency(simulator: Simulator) -> None:
    """The commands of a release script, with a Launchpad that is far away and no index in the cache."""
    one = _wide(simulator, "one", 1, SERIES)
    small, large = (_wide(simulator, f"flat{size}", size, ["noble"]) for size in (50, 500))
    wide = _wide(simulator, "wide", 500, SERIES)
    commands = {
        "wait, 4 series, the newest": ["wait", one, "package0"],
        "wait, 4 series, a base version": ["wait", one, "package0=1.0", f"--series={','.join(SERIES)}"],
        "wait, 4 series, whole versions": ["wait", one, *(f"package0=1.0+{each}1/{each}" for each in SERIES)],
        "wait, a PPA of 50 packages": ["wait", small],
        "wait, a PPA of 500 packages": ["wait", large],
        "show, 50 packages": ["show", small],
        "show, 500 packages": ["show", large],
        "show, both side by side": ["show", small, large],
        "show, 500 packages in 4 series": ["show", wide],
    }
    simulator.faults(latency_ms=LATENCY_MS)
    print(f"Median of {REPEATS}; {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; Launchpad simulated.")
    print(f"Each request takes {LATENCY_MS} ms, and each package has {len(ARCHITECTURES)} architectures.\n")
    print("| Command | Time | API requests |\n|---|---|---|")
    for label, arguments in commands.items():

        def cold(_: int, arguments: list[str] = arguments) -> list[str]:
            shutil.rmtree(os.environ["PPAFLOW_CACHE_DIR"], ignore_errors=True)
            return arguments

        print(f"| {label} | {_measured(cold, simulator)} |", flush=True)
    simulator.faults(latency_ms=0)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m qa.bench.cli", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a journal of 5,000 events instead of 50,000")
    parser.add_argument("--no-cluster", action="store_true", help="only wait and show, with latency")
    options = parser.parse_args()
    sizes = {"small": 100, "large": 5_000 if options.quick else 50_000}
    cluster = None if options.no_cluster else Cluster.inherited()
    if not (cluster or options.no_cluster):
        parser.error("run it inside `ppaflow sandbox cluster --no-node --`, or give --no-cluster")
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    results = []
    with Workspace() as workspace:
        simulator = Simulator(workspace).start()
        os.environ["PPAFLOW_CACHE_DIR"] = str(workspace.directory / "cache")
        os.environ |= simulator.settings | {"PPAFLOW_CREDENTIALS": ""}
        _with_latency(simulator)
        if not cluster:
            return
        os.environ["PPAFLOW_CREDENTIALS"] = credentials_file("owner")
        stack = Stack(workspace, cluster.create_namespace("bench"), simulator).start()
        subscriptions = {name: stack.subscribe(name, STAGES, mode="Shadow") for name in sizes}
        stack.operator.stop()
        ids = itertools.count()
        for name, events in sizes.items():
            subscription = subscriptions[name]
            packages = [f"package{number}" for number in range(events // EVENTS_PER_RELEASE // VERSIONS)]
            _upload(subscription, packages)
            asyncio.run(_record(subscription, ids))
            subscription.register_webhook()
            (manifests := workspace.directory / name).mkdir()
            stored = subscription.get()
            for package in packages:
                body = {field: stored[field] for field in ("apiVersion", "kind", "spec")}
                (manifests / f"{package}.yaml").write_text(yaml.safe_dump(body | {"metadata": {"name": package}}))
            commands = _commands(World(subscription, packages, manifests))
            results.append({label: _measured(arguments, simulator) for label, arguments in commands.items()})
    print(
        f"Median of {REPEATS}; {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; Launchpad simulated, no latency."
    )
    print(
        f"For each {EVENTS_PER_RELEASE} events there is a release with two runs; a package has {VERSIONS} versions.\n"
    )
    print(f"| Command | {' | '.join(f'{events:,} events | Launchpad requests' for events in sizes.values())} |")
    print("|---|---|---|---|---|")
    for label in results[0]:
        print(f"| {label} | {results[0][label]} | {results[1][label]} |")


if __name__ == "__main__":
    main()
