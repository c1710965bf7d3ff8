"""Times the board in Chromium, and `status`, on many PPAs: `python -m qa.bench.board`."""

import argparse
import asyncio
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from playwright.async_api import Browser, async_playwright

from ppaflow.api.base import Json, Kind, Meta, condition
from ppaflow.api.copy import Copy
from ppaflow.api.release import Build, Member, PackageRelease, Release, ReleaseKey, ReleaseSpec, ReleaseStatus, Source
from ppaflow.api.run import RunKey, RunPhase, RunSpec, RunStatus, StageRun
from ppaflow.api.stage import Trigger
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.clock import utc_now
from ppaflow.base.names import PACKAGE_LABEL, SUBSCRIPTION_LABEL
from ppaflow.kube import Kube
from ppaflow.rules import progress
from ppaflow.rules.pipeline import Selector
from ppaflow_sandbox.cluster.control_plane import ControlPlane
from ppaflow_sandbox.services import PPAFLOW
from ppaflow_sandbox.simulator import Simulator
from ppaflow_sandbox.subscription import job_stage
from qa.bench.rig import each

REPEATS = 5
SERIES, ARCHITECTURES = ("jammy", "noble", "resolute"), ("amd64", "arm64", "s390x")
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
READY = {"observedGeneration": 1, "conditions": [condition("Ready", True, "Ready").but(observed_generation=1).dump()]}


class Size(NamedTuple):
    ppas: int
    packages: int
    versions: int

    def __str__(self) -> str:
        releases = self.ppas * self.packages * self.versions * len(SERIES)
        return f"{self.ppas} PPAs, {releases:,} releases of {self.ppas * self.packages:,} packages"


SIZES = {"tenth": Size(3, 7, 8), "usual": Size(30, 7, 8), "wide": Size(30, 56, 1)}


def records(size: Size) -> Iterator[Kind]:
    """Each release has a test and each version a promotion. One package in ten has failed, and one awaits approval."""
    for name in (f"team{number:02}" for number in range(size.ppas)):
        promotion = {"per": "Version", "approval": "Manual", "promote": {"archive": f"ppa:{name}/stable"}}
        stages = [job_stage("test", "Published"), {"name": "ship", "needs": ["test"], **promotion}]
        token = {"name": "launchpad", "key": "credentials"}
        spec = {"archive": f"ppa:{name}/nightly", "mode": "Live", "credentialsSecretRef": token, "stages": stages}
        yield PPASubscription.model_validate({"metadata": {"name": name}, "spec": spec})
        for number in range(size.packages):
            for age in range(size.versions):
                fate = "Promoted" if age else {0: "NeedFailed", 1: "AwaitingApproval"}.get(number % 10, "Promoted")
                yield from _version(name, f"{name}-package{number}", f"1.{size.versions - age}", age, fate)


def _version(name: str, package: str, base: str, age: int, fate: str) -> Iterator[Kind]:
    archive, at = f"ppa:{name}/nightly", utc_now() - timedelta(days=age, hours=1)
    labels = {SUBSCRIPTION_LABEL: name, PACKAGE_LABEL: package}
    keys = tuple(ReleaseKey(package, f"{base}~{series}1", series) for series in SERIES)

    def run(key: RunKey, members: tuple[ReleaseKey, ...], phase: RunPhase, reason: str, **more: object) -> StageRun:
        times = {} if phase is RunPhase.WAITING else {"started_at": at, "finished_at": at}
        status = RunStatus(phase=phase, reason=reason, message=f"{reason}.", members=Member.each(members), queued_at=at)
        fields: Json = key._asdict() | {"members": Member.each(key.members) or None}
        return StageRun(
            metadata=Meta(name=key.object_name(name, archive), labels=labels),
            spec=RunSpec(subscription=name, archive=archive, trigger=Trigger.PUBLISHED, **fields),
            status=status.but(**times, **more),
        )

    for key in keys:
        meta = Meta(name=key.object_name(name, archive), labels=labels)
        spec = ReleaseSpec(subscription=name, archive=archive, **key._asdict())
        yield PackageRelease(metadata=meta, spec=spec, status=_status(key, at, is_superseded=age > 0))
        outcome = (RunPhase.FAILED, "JobFailed") if fate == "NeedFailed" else (RunPhase.SUCCEEDED, "JobComplete")
        yield run(RunKey("test", *key), (key,), *outcome)
    group, stable = RunKey("ship", package, base, members=keys), f"ppa:{name}/stable"
    copies = tuple(Copy(archive=stable, to_series=key.series, state="Installable", **key._asdict()) for key in keys)
    is_done = fate == "Promoted"
    yield run(
        group, keys, RunPhase.SUCCEEDED if is_done else RunPhase.WAITING, fate, copies=copies if is_done else None
    )


def _status(key: ReleaseKey, at: datetime, is_superseded: bool) -> ReleaseStatus:
    source = Source(id=1, upload=1, status="Published", created_at=at, published_at=at)
    if is_superseded:
        source = source.but(status="Superseded", removed_at=at + timedelta(days=1))
    url = "https://launchpad.example/~team/+archive/ubuntu/nightly/+build/12345678"
    done: Json = {"state": "Successfully built", "url": url, "log_url": f"{url}/+files/buildlog.txt.gz"}
    done |= dict.fromkeys(("started_at", "built_at", "published_at"), at)
    builds = tuple(Build(id=1, architecture=name, installable=True, **done) for name in ARCHITECTURES)
    release, whole = Release(key=key, source=source, builds=builds), Selector(trigger=Trigger.PUBLISHED)
    conditions = tuple(progress.conditions(release, whole))
    return ReleaseStatus(source=source, builds=builds, phase=progress.phase(release, whole), conditions=conditions)


async def _store(size: Size, namespace: str) -> None:
    async def create(record: Kind) -> None:
        body = record.dump()
        # As the operator does.
        body["metadata"]["managedFields"] = [{}]
        await kube.create(record.resource, namespace, body)
        if isinstance(record, PPASubscription):
            await kube.patch(record.resource, namespace, record.name, {"status": READY}, "status")

    async with Kube.connect(timeout=120) as kube:
        await each(records(size), create)


async def _timed(work: Callable[[], Awaitable[object]]) -> float:
    began = time.monotonic()
    await work()
    return time.monotonic() - began


async def _visit(browser: Browser, size: Size, namespace: str) -> dict[str, float]:
    """With a new board and an empty browser cache. Each time ends when the page has been painted."""
    page = await browser.new_page()

    async def show(url: str) -> None:
        await page.goto(url)
        await page.evaluate(PAINTED)

    began = time.monotonic()
    with subprocess.Popen([PPAFLOW, "board", "-n", namespace, "--port=0"], stdout=subprocess.PIPE, text=True) as board:
        try:
            assert board.stdout
            url = next(word for word in board.stdout.readline().split() if word.startswith("http"))
            times = {"`board`, until it prints its address": time.monotonic() - began}
            times["Then the first page"] = await _timed(lambda: show(url))
            times["Both together"] = time.monotonic() - began
            assert await page.locator(".chain tbody tr").count() == size.ppas * size.packages
            times["The page again"] = await _timed(lambda: show(url))
            release = await page.locator("a.version").last.get_attribute("href")
            times["A release"] = await _timed(lambda: show(f"{url}{release}"))
            assert await page.locator(".grid tbody tr").count() == len(SERIES)
            return times
        finally:
            board.terminate()
            await page.close()


async def _measure(browser: Browser, size: Size, namespace: str, scratch: Path) -> AsyncIterator[tuple[str, float]]:
    visits = [await _visit(browser, size, namespace) for _ in range(REPEATS)]
    for what in visits[0]:
        yield what, statistics.median(visit[what] for visit in visits)
    commands = {
        "`status`, one PPA": (["status", "team00"], REPEATS),
        "`status`, all": (["status"], REPEATS),
        "`board --output`, once": (["board", "--output", str(scratch / namespace)], 1),
    }
    for what, (arguments, repeats) in commands.items():
        seconds = []
        for _ in range(repeats):
            began = time.monotonic()
            subprocess.run([PPAFLOW, *arguments, "-n", namespace], check=True, stdout=subprocess.DEVNULL)
            seconds.append(time.monotonic() - began)
        yield what, statistics.median(seconds)


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m qa.bench.board", description=__doc__)
    parser.add_argument("--size", action="append", choices=SIZES, help="default: all")
    sizes = [SIZES[name] for name in parser.parse_args().size or SIZES]
    if not (chromium := shutil.which("chromium")):
        parser.error("it needs chromium")
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    results = []
    with ControlPlane(controllers=False) as plane:
        os.environ |= plane.env | Simulator(plane.workspace).start().settings
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=chromium)
            for size in sizes:
                namespace = plane.create_namespace("bench").namespace
                await _store(size, namespace)
                results.append({what: s async for what, s in _measure(browser, size, namespace, plane.directory)})
    print(f"Median of {REPEATS}; {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}.\n")
    print(f"| What | {' | '.join(map(str, sizes))} |\n{'|---' * (len(sizes) + 1)}|")
    for what in results[0]:
        print(f"| {what} | {' | '.join(f'{result[what]:.2f} s' for result in results)} |")


if __name__ == "__main__":
    asyncio.run(main())
