"""The ConfigMap that outlives a subscription. Nothing owns it, so a GitOps prune does not take it."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime

from ppaflow.api.base import Json, Model
from ppaflow.api.marks import Marks
from ppaflow.api.subscription import PPASubscription, SubscriptionStatus
from ppaflow.base.clock import parse_duration
from ppaflow.base.errors import Stall
from ppaflow.base.names import MANAGED_BY_LABEL, SUBSCRIPTION_LABEL
from ppaflow.kube import CONFIG_MAPS, Conflict, NotFound
from ppaflow.rules.state import State, adopted, first_horizon
from ppaflow.store.records import STATE_KEY, Records

BOOKMARKS_KEY = "bookmarks.json"


class Overtaken(Conflict):
    """Another operator has written here, so nothing that is cached can be trusted."""

    def __init__(self) -> None:
        super().__init__("Overtaken", "The subscription's state was changed by somebody else.")


class Bookmarks(Model):
    """They save requests. Losing them loses nothing else."""

    marks: Marks = Marks()
    webhook: int | None = None
    audited: int = 0
    """The delivery up to which Launchpad's record has been compared with the journal."""


class StateStore:
    """`value` may be ahead of what is stored only in its cursors, which a quiet sweep moves without a write."""

    def __init__(self, records: Records, state: State, bookmarks: Bookmarks, version: str | None) -> None:
        self._records = records
        self.value = state
        self.bookmarks = bookmarks
        self._version = version
        self._lock = asyncio.Lock()

    @classmethod
    async def open(cls, records: Records, subscription: PPASubscription, seen_at: datetime) -> "StateStore":
        meta = subscription.metadata
        created_at = first_horizon(meta.creation_timestamp or seen_at, seen_at)
        if stored := await records.kube.get(CONFIG_MAPS, records.namespace, records.state_name):
            store = cls.parse(records, stored)
            state = adopted(store.value, meta.uid or "", created_at)
            bookmarks = store.bookmarks
            if not state.cursor:
                # It starts afresh, but the records that are left must still learn of their removal, or they never go.
                state = state.but(removals_cursor=store.value.removals_cursor)
                bookmarks = bookmarks.but(marks=Marks(removed=bookmarks.marks.removed))
            await store._save(state, bookmarks)
            return store
        # If it has been swept before, its state was lost, and with it the floor that guards its past. That floor
        # never passed the last sweep. The status is read anew, since `subscription` is as old as its spec.
        body = await records.kube.get(subscription.resource, records.namespace, subscription.name) or {}
        last_sweep = SubscriptionStatus.model_validate(body.get("status", {})).last_sweep_time
        state = State(
            subscription=subscription.name,
            archive=records.archive,
            uid=meta.uid or "",
            retention=parse_duration(subscription.spec.retention),
            started_at=max(created_at, last_sweep or created_at),
            floor=last_sweep,
            exact_groups=True,
        )
        store = cls(records, state, Bookmarks(), None)
        await store._save(state, Bookmarks())
        return store

    @classmethod
    def parse(cls, records: Records, stored: Json) -> "StateStore":
        try:
            state = State.model_validate_json(stored["data"][STATE_KEY])
        except (KeyError, ValueError):
            message = f"The ConfigMap {records.state_name} is unreadable. Restore it, or delete it to start afresh."
            raise Stall("StateUnreadable", message) from None
        bookmarks = Bookmarks()
        with suppress(KeyError, ValueError):
            bookmarks = Bookmarks.model_validate_json(stored["data"][BOOKMARKS_KEY])
        return cls(records, state, bookmarks, stored["metadata"]["resourceVersion"])

    async def verify(self) -> None:
        async with self._lock:
            stored = await self._records.kube.get(CONFIG_MAPS, self._records.namespace, self._records.state_name)
            if not stored or stored["metadata"]["resourceVersion"] != self._version:
                raise Overtaken

    async def change(self, changed: Callable[[State], State]) -> None:
        async with self._lock:
            await self._save(changed(self.value), self.bookmarks)

    async def bookmark(self, **changes: object) -> None:
        async with self._lock:
            await self._save(self.value, self.bookmarks.but(**changes))

    async def advance(self, cursors: Mapping[str, datetime], marks: Mapping[str, object]) -> None:
        """After a sweep. If it counted nothing new, there is no write."""
        async with self._lock:
            if marks or not all(getattr(self.value, name) for name in cursors):
                await self._save(self.value.but(**cursors), self.bookmarks.but(marks=self.bookmarks.marks.but(**marks)))
            self.value = self.value.but(**cursors)

    async def _save(self, state: State, bookmarks: Bookmarks) -> None:
        if self._version and (state, bookmarks) == (self.value, self.bookmarks):
            return
        kube, namespace, subscription, _ = self._records
        name = self._records.state_name
        data = {STATE_KEY: state.model_dump_json(exclude_defaults=True), BOOKMARKS_KEY: bookmarks.model_dump_json()}
        try:
            if self._version:
                patch = {"metadata": {"resourceVersion": self._version}, "data": data}
                stored = await kube.patch(CONFIG_MAPS, namespace, name, patch)
            else:
                metadata = {"name": name, "labels": {SUBSCRIPTION_LABEL: subscription, MANAGED_BY_LABEL: "ppaflow"}}
                stored = await kube.create(CONFIG_MAPS, namespace, {"metadata": metadata, "data": data})
        except (Conflict, NotFound):
            raise Overtaken from None
        self.value, self.bookmarks, self._version = state, bookmarks, stored["metadata"]["resourceVersion"]
