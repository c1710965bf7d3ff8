"""From what the watches show to items in the queue. A change says where to look, not what is true."""

from datetime import timedelta
from typing import NamedTuple

from ppaflow.api.base import Json, Resource
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.run import StageRun
from ppaflow.base.clock import Clock
from ppaflow.kube import JOBS
from ppaflow_operator.actions.job.manifest import ending, has_started
from ppaflow_operator.engine.queue import Item, Kind, Queue

UNSTARTED_JOB_GRACE = timedelta(seconds=5)


class JobNews(NamedTuple):
    ended: Json | None = None
    """The Job, if the watch showed its end."""
    has_left: bool = False
    """It ended and has since left the watch, so it needs no tidying."""


class Inbox:
    """It outlives an engine, since a watch tells of nothing twice."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.queue = Queue(clock)
        self.subscription: Json | None = None
        self.seen_at = clock()
        """When this generation of the subscription was first seen."""
        self.edits, self.configured = 1, 0
        self.deliveries: dict[str, Json] = {}
        """Those whose status has yet to be written."""
        self.unchecked: set[str] = set()
        """Those of them that Launchpad has yet to be asked about."""

    @property
    def is_edited(self) -> bool:
        """Whether the subscription has changed since the engine was configured."""
        return self.edits != self.configured

    def put(self, resource: Resource, body: Json, gone: bool = False) -> None:
        """`gone`: it was deleted, or has left the watch because it started or is done."""
        name = body["metadata"]["name"]
        if resource == PackageUploadEvent.resource:
            self._put_delivery(name, body, gone)
        elif resource == StageRun.resource:
            self.queue.add(Item(Kind.RUN_SEEN, None, name), not gone and body)
        elif resource == JOBS:
            self._put_job(Item(Kind.JOB, None, name), body, gone)
        else:
            self.put_subscription(None if gone else body)

    def put_subscription(self, body: Json | None) -> None:
        if _identity(body) != _identity(self.subscription):
            self.edits, self.seen_at = self.edits + 1, self._clock()
            self.queue.changed.set()
        self.subscription = body

    def start_over(self) -> None:
        """For a new engine, which trusts nothing that the last one had found."""
        self.queue.clear(keep=(Kind.RUN_SEEN, Kind.JOB, Kind.TTL))
        deliveries, self.deliveries, self.unchecked = self.deliveries, {}, set()
        for name, body in deliveries.items():
            self._put_delivery(name, body, gone=False)

    def _put_delivery(self, name: str, body: Json, gone: bool) -> None:
        item = Item(Kind.DELIVERY, body["spec"].get("packageName"), name)
        if gone:
            self.deliveries.pop(name, None)
            self.unchecked.discard(name)
            self.queue.drop(item)
            self.queue.succeeded(item)
        elif name not in self.deliveries:
            if self.unchecked:
                self.queue.note_overlap()
            self.deliveries[name] = body
            self.unchecked.add(name)
            self.queue.add(item)

    def _put_job(self, item: Item, body: Json, gone: bool) -> None:
        if gone or ending(body):
            self.queue.add(item, JobNews(body, has_left=gone) if ending(body) else JobNews())
        elif has_started(body):
            self.queue.drop(item)
        else:
            self.queue.add(item, JobNews(), self._clock() + UNSTARTED_JOB_GRACE)


def _identity(body: Json | None) -> object:
    """Our own writes to the status change none of these."""
    return body and [body["metadata"].get(key) for key in ("uid", "generation", "deletionTimestamp")]
