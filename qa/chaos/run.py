"""One run: traffic under faults, then calm until everything has caught up, then the checks."""

import json
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ppaflow_sandbox.errors import SandboxError
from qa.chaos.copies import publish_copies
from qa.chaos.faults import Faults
from qa.chaos.jobs import OUTAGE, Jobs
from qa.chaos.leaks import Leaks
from qa.chaos.people import People
from qa.chaos.pipeline import GATED, SOAK_SECONDS
from qa.chaos.site import Site
from qa.chaos.starts import Work
from qa.chaos.traces import traces
from qa.chaos.traffic import Traffic
from qa.chaos.verdict import Violations, judge

SENDERS = 8
LAUNCHPAD_ERROR_RATE = 0.1
KINDS = ("ppasubscriptions", "packageuploadevents", "packagereleases", "stageruns", "configmaps", "events", "leases")
WORK_KINDS = ("packageuploadevents", "stageruns", "jobs")


@dataclass(frozen=True)
class Options:
    seed: int
    deliveries: int
    faults: int
    timeout: float


class Run:
    def __init__(self, site: Site, options: Options) -> None:
        self.site = site
        self.options = options
        self._began = time.monotonic()
        self.leaks = Leaks(site.secrets)
        self.traffic = Traffic(site.subscriptions, options.seed)
        self.faults = Faults(site, self.leaks, options.faults, options.seed, self._began + options.timeout)
        self.jobs = Jobs(site, self.leaks, self.faults.has_two_leaders)
        self.people = People(site)
        self.unfinished: list[str] = []
        self.traces: dict[Work, list[str]] = {}
        """Of each stage that never started."""
        self.seconds_of_faults = 0.0
        self._next_progress = 0.0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def started(self) -> dict[Work, int]:
        return self.site.starts.counts()

    def play(self) -> None:
        self.site.stack.simulator.faults(error_rate=LAUNCHPAD_ERROR_RATE, seed=self.options.seed)
        stop = threading.Event()
        chores = ((0.5, self.jobs.look), (1, self._play_people), (2, partial(publish_copies, self.site)))
        with ThreadPoolExecutor(SENDERS + len(chores)) as pool:
            threads = [pool.submit(self.traffic.send, stop) for _ in range(SENDERS)]
            threads += [pool.submit(_repeat, stop, *chore) for chore in chores]
            try:
                self._storm()
                self.seconds_of_faults = self.seconds
                self._calm(threads)
            except (TimeoutError, SandboxError) as error:
                self.unfinished.append(str(error))
            finally:
                stop.set()
            for thread in threads:
                thread.result()

    def _play_people(self) -> None:
        self.people.answer()
        if 2 * self.faults.done.total() >= self.options.faults:
            self.people.lift_suspensions()

    def _storm(self) -> None:
        """Traffic keeps just ahead of the faults, so that each of them meets work under way."""
        options, faults = self.options, self.faults
        with ThreadPoolExecutor(len(faults.lanes)) as pool:
            lanes = [pool.submit(faults.inflict, kinds, lambda: len(self.started())) for kinds in faults.lanes]
            while wait(lanes, 0.5).not_done:
                goal = options.deliveries * min((faults.done.total() + 1) / options.faults, 1)
                self.traffic.release_until(min(int(goal), self.traffic.made + options.deliveries // 200 + 1))
                self.traffic.replace(self.started())
                self._show_progress()
            for lane in lanes:
                lane.result()
        self.traffic.release_until(options.deliveries)

    def _calm(self, threads: list[Future[None]]) -> None:
        """Launchpad goes on failing."""
        while cause := self._outstanding():
            if self.seconds > self.options.timeout:
                raise TimeoutError(f"After {self.options.timeout:g} s, {cause}.")
            self.faults.revive(*self.site.services)
            self.traffic.replace(self.started())
            self._show_progress()
            for failed in wait(threads, 1, FIRST_COMPLETED).done:
                failed.result()

    def _outstanding(self) -> str | None:
        if self.traffic.unanswered:
            return f"{self.traffic.unanswered} deliveries are still to be sent"
        if missing := self.traffic.expected - self.started().keys():
            return f"{len(missing)} stages have not started"
        with suppress(*OUTAGE):
            counts = {kind: len(self.site.stack.kube.list(kind, labels="!ppaflow.dev/done")) for kind in WORK_KINDS}
            return next((f"{count} {kind} are not done" for kind, count in counts.items() if count), None)
        return "the API server does not answer"

    def _show_progress(self) -> None:
        if self.seconds >= self._next_progress:
            self._next_progress = self.seconds + 15
            traffic = self.traffic
            print(
                f"{self.seconds:4.0f} s: {self.faults.done.total()} faults, {traffic.made} deliveries made, "
                f"{traffic.unanswered} to send, {len(self.started())} of {len(traffic.expected)} stages started",
                file=sys.stderr,
            )

    def check(self) -> Violations:
        kube = self.site.stack.kube
        if self.leaks.names_in(json.dumps(kube.list("secrets"))) != self.site.secrets.keys():
            self.unfinished.append("The search for secrets misses some even in the Secrets.")
        objects = {kind: kube.list(kind) for kind in KINDS}
        for kind, items in objects.items():
            self.leaks.scan(kind, json.dumps(items))
        for service in self.site.services:
            self.faults.scrape(service)
        for log in self.site.plane.directory.glob("*.log"):
            self.leaks.scan(log.name, log.read_text(errors="replace"))
        started = self.started()
        self.traces = {work: list(traces(work, objects)) for work in sorted(self.traffic.expected - started.keys())}
        violations = judge(
            acknowledged=self.traffic.acknowledged,
            stored={each["metadata"]["name"]: each["spec"]["bodyDigest"] for each in objects["packageuploadevents"]},
            expected=self.traffic.expected,
            started=started,
            start_times=self.site.starts.times,
            gates={work: self._opened_at(work) for work in started if work.stage in GATED},
            leaks=self.leaks.found,
        )
        refusals = [f"{count} answered {code}" for code, count in self.traffic.answers.items() if code[0] in "34"]
        return violations | {
            "Jobs beyond the limit or out of turn": list(self.jobs.crowding),
            "Good deliveries refused for good": refusals,
            "Work left unfinished": self.unfinished,
        }

    def _opened_at(self, work: Work) -> float | None:
        opened, tested = self.people.opened_at(work), self.jobs.ended_at.get(work._replace(stage="install"))
        if work.stage != "ship":
            return opened
        # Stored times have whole seconds.
        return opened and tested and max(opened, int(tested) + SOAK_SECONDS)


def _repeat(stop: threading.Event, seconds: float, chore: Callable[[], None]) -> None:
    while not stop.wait(seconds):
        with suppress(*OUTAGE):
            chore()
