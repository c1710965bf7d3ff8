"""The receiver's copy of the routes Secret. It outlasts the operator, Launchpad and the API server."""

import asyncio
from typing import NamedTuple

import structlog

from ppaflow.api.base import Json
from ppaflow.api.routes import ROUTES_SECRET, Route, route_key, split_route_key
from ppaflow.base.errors import Problem
from ppaflow.kube import SECRETS, Kube, Refused
from ppaflow.model.archive import Archive
from ppaflow_receiver.answers import Refusal

RETRY_SECONDS = 1
REMINDER_SECONDS = 60
# RBAC's resourceNames allows a list or a watch only with this selector.
_BY_NAME = f"metadata.name={ROUTES_SECRET}"

log = structlog.get_logger()


class Entry(NamedTuple):
    route: Route
    archive: Archive


class RouteTable:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube = kube
        self._namespace = namespace
        self._data: dict[str, str] = {}
        self._entries: dict[str, Entry | None] = {}
        self._last_complaint = ("", 0.0)
        self.loaded = False
        self.changed = asyncio.Event()

    def usable(self) -> int:
        return sum(entry is not None for entry in self._entries.values())

    def namespaces(self) -> set[str]:
        return {split_route_key(key)[0] for key, entry in self._entries.items() if entry}

    def require_loaded(self) -> None:
        if not self.loaded:
            raise Refusal("RoutesNotLoaded", "The routes are not loaded yet.")

    def find(self, namespace: str, subscription: str) -> Entry | None:
        key = route_key(namespace, subscription)
        entry = self._entries.get(key)
        if entry is None and key in self._entries:
            # Unlike a 404, this keeps Launchpad trying for a day.
            raise Refusal("RoutesNotLoaded", "This route cannot be read.")
        return entry

    async def follow(self) -> None:
        while True:
            try:
                await self._list_and_watch()
            except Problem as problem:
                self._complain(self._explain(problem))
            await asyncio.sleep(RETRY_SECONDS)

    async def _list_and_watch(self) -> None:
        page = await self._kube.request("GET", SECRETS.path(self._namespace), None, fieldSelector=_BY_NAME)
        self._load(page["items"][0] if page["items"] else None)
        since = page["metadata"]["resourceVersion"]
        changes = self._kube.watch(SECRETS, self._namespace, fieldSelector=_BY_NAME, resourceVersion=since)
        async for change, secret in changes:
            self._load(None if change == "DELETED" else secret)

    def _load(self, secret: Json | None) -> None:
        data = (secret or {}).get("data") or {}
        is_news = not self.loaded or data != self._data
        self._entries = {
            key: self._entries[key] if self._data.get(key) == value else _decode(key, value)
            for key, value in data.items()
        }
        self._data, self.loaded = data, secret is not None
        if secret is None:
            self._complain(
                f"There is no Secret {ROUTES_SECRET} in {self._namespace}. The operator writes it: "
                "check that it runs, with the same PPAFLOW_NAMESPACE."
            )
        elif is_news:
            log.info("Routes loaded", routes=self.usable())
            self.changed.set()

    def _explain(self, problem: Problem) -> str:
        if isinstance(problem, Refused):
            needs = f"list and watch on the Secret {ROUTES_SECRET} in {self._namespace}"
            return f"The receiver needs {needs}: {problem.message}"
        return problem.message

    def _complain(self, message: str) -> None:
        now = asyncio.get_running_loop().time()
        last, when = self._last_complaint
        if message != last or now - when > REMINDER_SECONDS:
            self._last_complaint = (message, now)
            write = log.warning if self.loaded else log.error
            write("Cannot read the routes", message=message, routes_kept=self.usable())


def _decode(key: str, value: str) -> Entry | None:
    try:
        route = Route.decode(value)
        # Anybody can sign with an empty secret.
        if route.secret and all(old.value for old in route.retired):
            return Entry(route, Archive.parse(route.archive))
    except ValueError:
        pass
    # The error's own text could quote the secret.
    log.error("Cannot read a route", key=key, message="Its deliveries get 503 until the operator writes it again.")
    return None
