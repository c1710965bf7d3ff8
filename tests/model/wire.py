"""The way to the real API server, and for writes to Launchpad. It logs each change, and fails where it is told to."""

import asyncio
from contextlib import asynccontextmanager
from typing import NamedTuple
from weakref import WeakKeyDictionary

from harness.memory_kube import refusal
from ppaflow.api.subscription import PPASubscription
from ppaflow.kube import Kube, Unreachable
from ppaflow.launchpad.session import Unavailable
from ppaflow_operator.manager.watches import SELECTORS

WATCHED = {resource.plural: resource for resource in SELECTORS}
CREATED = "model/created"
LAUNCHPAD = "launchpad"
KINDS = {"write": ("POST", "PUT", "PATCH", "DELETE"), "act": ("PATCH jobs", f"POST {LAUNCHPAD}")}
LASTING = ("POST stageruns", "PATCH stageruns", "POST jobs", "POST packagereleases", "PATCH packagereleases")


class Fault(NamedTuple):
    what: str
    """`timeout`, `pause` or `crash`."""
    request: str = "write"
    """Which requests count: `write`, `act`, or the start of a method and a plural, such as `PATCH jobs`."""
    skip: int = 0
    after: bool = False
    """Whether the request gets through first."""

    def counts(self, request):
        return request.startswith(KINDS.get(self.request, self.request))


class LastingFault(NamedTuple):
    """Until it is lifted, the API server refuses every such request about one package."""

    package: str
    request: str

    def strike(self, request, name):
        if request.startswith(self.request) and f"{self.package}-" in name:
            # A Job that is refused outright fails its run in the end, and so would never heal.
            raise refusal(500 if request.endswith("jobs") else 403)


class Change(NamedTuple):
    resource: object
    body: dict
    deleted: bool


class Changes:
    """What the API server answered to each write, in order: what a watch would show."""

    def __init__(self, on_change):
        self.log = []
        self.faults = 0
        """How many have struck."""
        self.lasting = None
        self._objects = {}
        self._on_change = on_change

    def add(self, wire, resource, name, body):
        """`body` is None for a deletion."""
        old = self._objects.pop((resource, name), None)
        if body:
            self._objects[resource, name] = body
            self._on_change(wire, resource, body)
        if body or old:
            self.log.append(Change(resource, body or old, not body))

    def of(self, resource):
        return [
            body for (kind, _), body in sorted(self._objects.items(), key=lambda each: each[0][1]) if kind == resource
        ]


class Wire(Kube):
    """One request at a time, so that a fault falls between any two."""

    def __init__(self, client, changes, meets_lasting=False):
        super().__init__(client)
        self.meets_lasting = meets_lasting
        self.changes = changes
        self.fault = None
        self.cache_lag = 0
        """By how many changes a list that may come from the API server's cache is behind."""
        self.has_lagged = False
        self.began, self.began_at = 0, None
        """The state of the PPA and the time when its owner's pass began."""
        self.has_slept = False
        """Whether its owner has been paused since."""
        self.looked = 0
        """How many changes there had been when its owner last asked for the subscription."""
        self.looks = WeakKeyDictionary()
        """The same for each task, since two promotions may be under way at once."""
        self.is_dead = False
        self.stopped = asyncio.Event()
        self.resumed = asyncio.Event()
        self._lock = asyncio.Lock()

    def note_look(self):
        self.looked = self.looks[asyncio.current_task()] = len(self.changes.log)

    async def request(self, method, path, body=None, **query):
        plural, name, *_ = [*path.partition("/namespaces/")[2].split("/")[1:], None, None]
        is_real = "dryRun" not in query
        if self.meets_lasting and self.changes.lasting and is_real:
            self.changes.lasting.strike(f"{method} {plural}", name or (body or {}).get("metadata", {}).get("name", ""))
        async with self.turn(method, plural) if is_real else self._lock:
            if self.cache_lag and query.get("resourceVersionMatch") == "NotOlderThan":
                query |= self._stalest(int(query["resourceVersion"]))
            if (method, plural) == ("GET", PPASubscription.resource.plural) and name:
                self.note_look()
            sending = asyncio.create_task(super().request(method, path, body, **query))
            try:
                return await asyncio.shield(sending)
            finally:
                # An overtaken engine cancels its tasks, and a write that is under way lands all the same.
                if not sending.done():
                    await asyncio.wait([sending])
                if not sending.exception():
                    self._note(sending.result(), method, plural if is_real else None, name)

    def _note(self, answer, method, plural, name):
        if answer.get("kind") == PPASubscription.resource.kind:
            # The one date that the API server gives and the operator reads has to be on the model's clock.
            answer["metadata"]["creationTimestamp"] = answer["metadata"]["annotations"][CREATED]
        if plural in WATCHED and method != "GET":
            name = name or answer["metadata"]["name"]
            self.changes.add(self, WATCHED[plural], name, None if method == "DELETE" else answer)

    @asynccontextmanager
    async def turn(self, method, plural):
        async with self._lock:
            if self.is_dead:
                # Tasks end one by one. A request that was waiting its turn would be made, and its answer not logged.
                raise asyncio.CancelledError
            fault = self._due(method, plural)
            if fault and not fault.after:
                await self._strike(fault, plural)
            try:
                yield
            finally:
                if fault and fault.after:
                    await self._strike(fault, plural)

    def _stalest(self, oldest_allowed):
        behind = self.changes.log[: -self.cache_lag] or self.changes.log[:1]
        version = max(oldest_allowed, *(int(each.body["metadata"]["resourceVersion"]) for each in behind))
        return {"resourceVersion": str(version), "resourceVersionMatch": "Exact"}

    def _due(self, method, plural):
        fault = self.fault
        if fault and fault.counts(f"{method} {plural}"):
            self.fault = fault._replace(skip=fault.skip - 1) if fault.skip else None
            return None if fault.skip else fault
        return None

    async def _strike(self, fault, plural):
        self.changes.faults += 1
        if fault.what == "timeout":
            if plural == LAUNCHPAD:
                raise Unavailable("LaunchpadUnavailable", "Launchpad did not answer: TimeoutError")
            raise Unreachable("KubernetesUnavailable", "The API server did not answer: TimeoutError")
        self.has_slept = True
        self.resumed.clear()
        self.stopped.set()
        await self.resumed.wait()
