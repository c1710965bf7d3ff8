"""Writing the routes Secret. Each subscription has its own key, so several operators can share it."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import ValidationError

from ppaflow.api.routes import ROUTES_SECRET, RetiredSecret, Route
from ppaflow.base.errors import Stall
from ppaflow.base.names import MANAGED_BY_LABEL
from ppaflow.kube import SECRETS, Conflict, Kube

MAX_ROUTES = 2000
MAX_BYTES = 1_000_000
MAX_RETIRED = 2


class RouteTable:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube = kube
        self._namespace = namespace
        self._stored: dict[str, str] | None = None
        self._wanted: dict[str, str | None] = {}
        self._in_flight: dict[str, str | None] = {}
        self._lock = asyncio.Lock()

    async def keys(self) -> list[str]:
        return list(await self._loaded())

    async def refresh(self) -> None:
        """Makes the Secret if there is none, and restores routes that were lost with it."""
        async with self._lock:
            await self._read()

    async def publish(self, key: str, archive: str, secret: str, now: datetime, overlap: timedelta) -> None:
        stored = await self._loaded()
        retired: list[RetiredSecret] = []
        with suppress(KeyError, ValidationError):
            if (old := Route.decode(stored[key])).archive == archive:
                retired = [RetiredSecret(value=old.secret, until=now + overlap), *old.retired]
        # Shortening the overlap is how a leaked secret is shut out, so it applies to those already retired.
        retired = [each.but(until=min(each.until, now + overlap)) for each in retired if each.value != secret]
        retired = [each for each in retired if each.until > now]
        value = Route(archive=archive, secret=secret, retired=tuple(retired[:MAX_RETIRED])).encode()
        if stored.get(key) == value:
            return
        coming = self._in_flight | self._wanted | {key: value}
        table = {name: each for name, each in (stored | coming).items() if each}
        # A route that exists can always be rotated, in the room between MAX_BYTES and Kubernetes' own limit.
        if key not in stored and (len(table) > MAX_ROUTES or sum(map(len, table.values())) * 3 // 4 > MAX_BYTES):
            message = f"One routes Secret holds {MAX_ROUTES} subscriptions and 1 MB. Split them between installations."
            raise Stall("TooManyRoutes", message)
        await self._write(key, value)

    async def remove(self, key: str) -> None:
        if key in await self._loaded():
            await self._write(key, None)

    async def _loaded(self) -> dict[str, str]:
        if self._stored is not None:
            return self._stored
        async with self._lock:
            return await self._read() if self._stored is None else self._stored

    async def _read(self) -> dict[str, str]:
        secret = await self._kube.get(SECRETS, self._namespace, ROUTES_SECRET)
        if secret is None:
            metadata = {"name": ROUTES_SECRET, "labels": {MANAGED_BY_LABEL: "ppaflow"}}
            try:
                secret = await self._kube.create(SECRETS, self._namespace, {"metadata": metadata, "data": self._stored})
            except Conflict:
                return await self._read()
        self._stored = dict(secret.get("data") or {})
        return self._stored

    async def _write(self, key: str, value: str | None) -> None:
        """Changes that arrive during a write go together in the next."""
        self._wanted[key] = value
        async with self._lock:
            stored = self._stored or {}
            changes, self._wanted = self._wanted | {key: value}, {}
            if stored.get(key) == value:
                self._wanted = {name: each for name, each in changes.items() if name != key}
                return
            self._in_flight = changes
            try:
                await self._read()
                secret = await self._kube.patch(SECRETS, self._namespace, ROUTES_SECRET, {"data": changes})
            finally:
                self._in_flight = {}
            self._stored = dict(secret.get("data") or {})
