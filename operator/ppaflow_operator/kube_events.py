"""Kubernetes Events for `kubectl describe`. They are a courtesy, so they wait for real work and may be dropped."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from ppaflow.api.base import Json, Kind
from ppaflow.base.clock import Clock, stamp
from ppaflow.base.errors import Problem
from ppaflow.kube import KUBE_EVENTS, Kube

BACKLOG = 10_000
PATIENCE = 60.0
"""For how many seconds a write that no stage waits for gives way to those that start stages."""
log = structlog.get_logger()


class KubeEvents:
    def __init__(self, kube: Kube, clock: Clock) -> None:
        self._kube = kube
        self._clock = clock
        self._backlog: deque[tuple[float, Json]] = deque(maxlen=BACKLOG)
        self._ready = asyncio.Event()
        self._working = 0

    def add(self, subject: Kind, reason: str, message: str, warning: bool = False) -> None:
        meta, resource, now = subject.metadata, subject.resource, stamp(self._clock())
        involved = {"apiVersion": resource.api_version, "kind": resource.kind, "name": meta.name, "uid": meta.uid}
        event = {
            "metadata": {"generateName": f"{meta.name}-", "namespace": meta.namespace},
            "involvedObject": involved | {"namespace": meta.namespace},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message,
            "source": {"component": "ppaflow"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        self._backlog.append((time.monotonic(), event))
        self._ready.set()
        say = log.warning if warning else log.info
        say(message, reason=reason, kind=resource.kind, namespace=meta.namespace, name=meta.name)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._working += 1
        try:
            yield
        finally:
            self._working -= 1

    async def run(self) -> None:
        while await self._ready.wait():
            if self._working and time.monotonic() < self._backlog[0][0] + PATIENCE:
                await asyncio.sleep(0.25)
            else:
                await self._send_one()

    async def flush(self) -> None:
        while self._backlog:
            await self._send_one()

    async def _send_one(self) -> None:
        _, event = self._backlog.popleft()
        if not self._backlog:
            self._ready.clear()
        try:
            await self._kube.create(KUBE_EVENTS, event["metadata"]["namespace"], event)
        except Problem as problem:
            log.debug("An Event was dropped", message=problem.message)
