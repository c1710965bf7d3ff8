"""Killing and pausing processes. The operators' faults and the others' go on at the same time."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle, islice
from random import Random
from typing import TypeVar

from urllib3.exceptions import HTTPError

from ppaflow_sandbox.process import Process
from ppaflow_sandbox.services import Operator, Service
from ppaflow_sandbox.waiting import eventually
from qa.chaos.leaks import Leaks
from qa.chaos.site import Site

T = TypeVar("T")

RECEIVER = "kill -9 of the receiver"
LEADER = "kill -9 of the active operator"
PAUSE = "active operator paused until the standby took over"
API_SERVER = "kill -9 and restart of the API server"
ETCD = "kill -9 and restart of etcd"
MIX = (RECEIVER, LEADER, PAUSE, API_SERVER, ETCD, RECEIVER, LEADER, RECEIVER, LEADER, RECEIVER)
PATIENCE = 15
LONGEST_RECOVERY = 120
WAKING = 15
"""Seconds for which a former leader may act after a pause, until it finds its Lease gone."""


class Faults:
    def __init__(self, site: Site, leaks: Leaks, number: int, seed: int, deadline: float) -> None:
        self._site = site
        self._leaks = leaks
        self._deadline = deadline
        self._seed = seed
        kinds = list(islice(cycle(MIX), number))
        Random(f"{seed} faults").shuffle(kinds)
        self.lanes = [[kind for kind in kinds if (kind in (LEADER, PAUSE)) is ours] for ours in (True, False)]
        self.done: Counter[str] = Counter()
        self.amid_starts = 0
        self._two_leaders_until = 0.0
        self.exits: list[str] = []
        """Processes that ended by themselves."""

    def inflict(self, kinds: list[str], starts: Callable[[], int]) -> None:
        """Each waits for a stage to start, or on a slow machine the operators would never get to work."""
        site, dice = self._site, Random(f"{self._seed} {kinds}")
        others = {RECEIVER: site.stack.receiver, API_SERVER: site.plane.apiserver, ETCD: site.plane.etcd}
        for kind in kinds:
            is_amid_starts = self._await_start(starts)
            leader = None if kind in others else self._until(self._leader, "an active operator")
            time.sleep(dice.uniform(0, 0.5))
            if leader and kind == PAUSE:
                self._pause(leader)
            else:
                self._kill(leader or others[kind])
            self.done[kind] += 1
            self.amid_starts += is_amid_starts

    def has_two_leaders(self) -> bool:
        return time.monotonic() < self._two_leaders_until

    def _await_start(self, starts: Callable[[], int]) -> bool:
        before = starts()
        with suppress(TimeoutError):
            return eventually(lambda: starts() > before, PATIENCE)
        return False

    def scrape(self, service: Service) -> None:
        with suppress(HTTPError):
            self._leaks.scan(f"the metrics of {service.name}", service.metrics())

    def revive(self, *processes: Process) -> None:
        """As a kubelet would."""
        for process in processes:
            if not process.running:
                self.exits.append(f"{process.name}, status {process.child.returncode}: {process.log_tail(1)[:200]}")
                process.start(wait=False)

    def _kill(self, process: Process) -> None:
        if isinstance(process, Service):
            self.scrape(process)
        process.kill()
        process.start(wait=False)
        if isinstance(process, Service):
            self._until(lambda: self._is_back(process), f"{process.name} to come back")
        else:
            process.wait_ready()
            self._until(self._site.plane.kube.is_ready, "the API server to be ready")

    def _pause(self, leader: Operator) -> None:
        standby = next(each for each in self._site.operators if each is not leader)
        leader.pause()
        try:
            self._until(lambda: self._is_active(standby), "the standby to take over")
            time.sleep(2)
        finally:
            self._two_leaders_until = time.monotonic() + WAKING
            leader.resume()

    def _leader(self) -> Operator | None:
        active = [each for each in self._site.operators if self._is_active(each)]
        return active[0] if len(active) == 1 else None

    def _is_back(self, service: Service) -> bool:
        self.revive(service)
        return service.is_ready()

    def _is_active(self, operator: Operator) -> bool:
        self.revive(operator)
        return operator.is_healthy() and operator.metric("ppaflow_operator_active") == 1

    def _until(self, check: Callable[[], T | None], what: str) -> T:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError(f"The time ran out before {what}.")
        return eventually(check, min(left, LONGEST_RECOVERY), what)
