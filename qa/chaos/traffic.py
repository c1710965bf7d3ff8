"""Launchpad's side: releases, and webhooks of which a third are dropped and the rest repeated and shuffled."""

import hashlib
import threading
import time
from collections import Counter
from collections.abc import Collection
from itertools import count, cycle
from random import Random
from typing import NamedTuple

from urllib3.exceptions import HTTPError

from ppaflow_sandbox.deliveries import Event, signed
from ppaflow_sandbox.stack import SimulatedSubscription
from qa.chaos.pipeline import FIRST, KINDS, SECOND
from qa.chaos.starts import Work

ARCHITECTURES = ("amd64", "arm64", "ppc64el", "s390x")
DROP_RATE = 1 / 3


class Delivery(NamedTuple):
    subscription: SimulatedSubscription
    id: str
    event: Event


class Traffic:
    def __init__(self, subscriptions: list[SimulatedSubscription], seed: int) -> None:
        self._subscriptions = subscriptions
        self._dice = Random(f"{seed} traffic")
        self._drops = Random(f"{seed} drops")
        self._shuffle = Random(f"{seed} order")
        kinds = [name for name, kind in KINDS.items() for _ in range(kind.share)]
        self._dice.shuffle(kinds)
        self._packages = zip(cycle(kinds), count(1))
        self._queue: list[Delivery] = []
        self._lock = threading.Lock()
        self.made = 0
        self.dropped = 0
        self.unanswered = 0
        self.answers: Counter[str] = Counter()
        self.acknowledged: dict[str, str] = {}
        """The digest of each delivery that got a 2xx."""
        self.expected: set[Work] = set()

    def release_until(self, deliveries: int) -> None:
        """Uploads, builds and publishes until Launchpad has made that many deliveries."""
        while self.made < deliveries:
            subscription, (kind, number) = self._dice.choice(self._subscriptions), next(self._packages)
            self._release(subscription, kind, f"{kind}-{number}", FIRST)
        for subscription in self._subscriptions:
            subscription.ppa.publish()

    def replace(self, started: Collection[Work]) -> None:
        """The first nightly's Job never ends, so only a second upload can stop it."""
        for work in started:
            if work.stage == "nightly" and work._replace(version=SECOND) not in self.expected:
                (subscription,) = (each for each in self._subscriptions if each.name == work.subscription)
                self._release(subscription, "replaced", work.package, SECOND)

    def _release(self, subscription: SimulatedSubscription, kind: str, package: str, version: str) -> None:
        ppa = subscription.ppa
        self.expected |= {Work(subscription.name, stage, package, version) for stage in KINDS[kind].stages}
        events = ppa.upload(package, version, architectures=ARCHITECTURES)
        for architecture in ARCHITECTURES:
            status = "FAILEDTOBUILD" if kind == "broken" and architecture == ARCHITECTURES[-1] else "FULLYBUILT"
            events += ppa.build(package, version, architecture=architecture, status=status)
        for event in events:
            self.made += 1
            if self._drops.random() < DROP_RATE:
                self.dropped += 1
                continue
            with self._lock:
                self._queue += [Delivery(subscription, str(self.made), event)] * 2
                self.unanswered += 2

    def send(self, stop: threading.Event) -> None:
        """Like Launchpad, it tries again after a 5xx or no answer, and after nothing else."""
        while not stop.is_set():
            with self._lock:
                delivery = self._queue.pop(self._shuffle.randrange(len(self._queue))) if self._queue else None
            if not (delivery and self._attempt(delivery)):
                time.sleep(0.2)

    def _attempt(self, delivery: Delivery) -> bool:
        try:
            status = delivery.subscription.post(delivery.event, delivery.id).status
        except HTTPError:
            status = None
        is_final = status is not None and status < 500
        with self._lock:
            self.answers[str(status or "none")] += 1
            if is_final:
                self.unanswered -= 1
            else:
                self._queue.append(delivery)
            if status in (200, 202):
                body, _ = signed(delivery.event, None, delivery.id)
                self.acknowledged[delivery.id] = f"sha256:{hashlib.sha256(body).hexdigest()}"
        return is_final
