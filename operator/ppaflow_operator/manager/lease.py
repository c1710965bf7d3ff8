"""Electing the active operator. Safety does not depend on it: it only spares the work of doing things twice."""

import asyncio
import time
from datetime import UTC, datetime

import structlog

from ppaflow.api.base import Json
from ppaflow.base.errors import Problem
from ppaflow.kube import LEASES, Kube

DURATION = 15
RENEW_EVERY = 3.0
GIVE_UP_AFTER = 12.0
LOOK_EVERY = 0.5
log = structlog.get_logger()


class Lease:
    """Expiry is judged on this process's monotonic clock, so clocks need not agree."""

    def __init__(self, kube: Kube, namespace: str, name: str, identity: str) -> None:
        self._kube = Kube(kube.client, timeout=RENEW_EVERY)
        self._where = (LEASES, namespace, name)
        self._identity = identity
        self._seen: tuple[str | None, float] = (None, 0)
        self._complaint: str | None = None

    async def acquire(self) -> None:
        while not await self._claim():
            await asyncio.sleep(LOOK_EVERY)

    async def hold(self) -> None:
        """Returns when the Lease is lost."""
        renewed = time.monotonic()
        while time.monotonic() - renewed < GIVE_UP_AFTER:
            await asyncio.sleep(RENEW_EVERY)
            attempt = time.monotonic()
            claimed = await self._claim()
            if claimed is False:
                return
            renewed = attempt if claimed else renewed

    async def release(self) -> None:
        try:
            lease = await self._kube.get(*self._where)
            if lease and lease["spec"].get("holderIdentity") == self._identity:
                await self._update(lease, {"holderIdentity": None})
        except Problem as problem:
            log.warning("Could not release the Lease", message=problem.message)

    async def _claim(self) -> bool | None:
        """None when the API server did not say."""
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec: Json = {"holderIdentity": self._identity, "leaseDurationSeconds": DURATION, "renewTime": now}
        try:
            lease = await self._kube.get(*self._where)
            if lease is None:
                _, namespace, name = self._where
                await self._kube.create(LEASES, namespace, {"metadata": {"name": name}, "spec": spec})
                return True
            holder, version = lease["spec"].get("holderIdentity"), lease["metadata"]["resourceVersion"]
            if version != self._seen[0]:
                self._seen = version, time.monotonic()
            if holder != self._identity:
                if holder and time.monotonic() - self._seen[1] < DURATION:
                    return False
                spec |= {"acquireTime": now, "leaseTransitions": lease["spec"].get("leaseTransitions", 0) + 1}
            await self._update(lease, spec)
        except Problem as problem:
            if problem.message != self._complaint:
                log.warning("Could not claim the Lease", reason=problem.reason, message=problem.message)
            self._complaint = problem.message
            return None
        self._complaint = None
        return True

    async def _update(self, lease: Json, spec: Json) -> None:
        precondition = {"resourceVersion": lease["metadata"]["resourceVersion"]}
        await self._kube.patch(*self._where, {"metadata": precondition, "spec": spec})
