"""A subscription's queue. A change says where to look; rings that come during a pass join the next."""

import asyncio
import time
from collections import deque
from datetime import datetime, timedelta
from typing import NamedTuple

from ppaflow.api.base import Json, Resource
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.run import StageRun
from ppaflow.clock import Clock
from ppaflow.kube import JOBS
from ppaflow_operator.job_manifest import ending, has_started

UNSTARTED_JOB_GRACE = timedelta(seconds=5)
BURST = 3
"""This many deliveries in a second, each while another still waited, make a burst."""
LULL = 0.1
LONGEST_GATHERING = 2.0


class JobNews(NamedTuple):
    due: datetime
    """When to see to it."""
    ended: Json | None = None
    """The Job, if the watch showed its end."""
    has_left: bool = False
    """It ended and has since left the watch, so it needs no tidying."""


class SpentJob(NamedTuple):
    uid: str
    ttl: int


class Inbox:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.bell = asyncio.Event()
        self.subscription: Json | None = None
        self.seen_at = clock()
        """When this generation of the subscription was first seen."""
        self.subscription_changed = True
        self.events: dict[str, PackageUploadEvent] = {}
        self.runs: dict[str, Json | None] = {}
        """None for one that has left the watch: deleted, started or done."""
        self.jobs: dict[str, JobNews] = {}
        """Jobs that ended, vanished or were never started."""
        self.spent_jobs: dict[str, SpentJob] = {}
        """Jobs whose outcome is recorded, and that have yet to get their TTL."""
        self.packages: set[str | None] = set()
        """Packages to decide for."""
        self.unanswered = False
        """A delivery has arrived and its stages have not started yet."""
        self._overlaps: deque[float] = deque(maxlen=BURST)

    def put(self, resource: Resource, body: Json, gone: bool = False) -> None:
        name = body["metadata"]["name"]
        if resource == PackageUploadEvent.resource:
            self._put_event(name, body, gone)
        elif resource == StageRun.resource:
            self.runs[name] = None if gone else body
            self.bell.set()
        elif resource == JOBS:
            self._put_job(name, body, gone)
        else:
            self.put_subscription(None if gone else body)

    def put_subscription(self, body: Json | None) -> None:
        if _identity(body) != _identity(self.subscription):
            self.subscription_changed = True
            self.seen_at = self._clock()
            self.bell.set()
        self.subscription = body

    def ring(self, *packages: str | None) -> None:
        self.packages.update(packages)
        self.bell.set()

    def has_ended_jobs(self) -> bool:
        return any(news.ended and not news.has_left for news in self.jobs.values())

    async def gather_burst(self) -> None:
        """A lone delivery waits for nothing. In a burst, waiting for a lull saves Launchpad many requests."""
        started = time.monotonic()
        if len(self._overlaps) == BURST and started - self._overlaps[0] < 1 and self.events:
            while (now := time.monotonic()) < started + LONGEST_GATHERING and now < self._overlaps[-1] + LULL:
                await asyncio.sleep(self._overlaps[-1] + LULL - now)

    def _put_event(self, name: str, body: Json, gone: bool) -> None:
        if gone:
            self.events.pop(name, None)
            return
        if name in self.events:
            return
        if self.unanswered:
            self._overlaps.append(time.monotonic())
        self.unanswered = True
        self.events[name] = PackageUploadEvent.model_validate(body)
        self.bell.set()

    def _put_job(self, name: str, body: Json, gone: bool) -> None:
        if ending(body):
            self.jobs[name] = JobNews(self._clock(), body, has_left=gone)
        elif gone:
            self.jobs[name] = JobNews(self._clock())
        elif has_started(body):
            self.jobs.pop(name, None)
            return
        elif name not in self.jobs or self.jobs[name].has_left:
            self.jobs[name] = JobNews(self._clock() + UNSTARTED_JOB_GRACE)
        self.bell.set()


def _identity(body: Json | None) -> object:
    """Our own writes to the status change none of these."""
    return body and [body["metadata"].get(key) for key in ("uid", "generation", "deletionTimestamp")]
