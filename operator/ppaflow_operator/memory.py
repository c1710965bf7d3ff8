"""The ConfigMap that outlives a subscription. Nothing owns it, so a GitOps prune does not take it."""

from contextlib import suppress
from datetime import datetime

from ppaflow.api.base import Json, Model
from ppaflow.api.subscription import PPASubscription, SubscriptionStatus
from ppaflow.clock import parse_duration
from ppaflow.errors import Stall
from ppaflow.kube import CONFIG_MAPS, Conflict, NotFound
from ppaflow.launchpad.sweep import Marks
from ppaflow.names import MANAGED_BY_LABEL, SUBSCRIPTION_LABEL
from ppaflow.records import STATE_KEY, Records
from ppaflow.rules.state import State, adopted, first_horizon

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


class Memory:
    """`state` may be ahead of what is stored only in its cursors, which a quiet sweep moves without a write."""

    def __init__(self, records: Records, state: State, bookmarks: Bookmarks, version: str | None) -> None:
        self._records = records
        self.state = state
        self.bookmarks = bookmarks
        self._version = version

    @classmethod
    async def open(cls, records: Records, subscription: PPASubscription, seen_at: datetime) -> "Memory":
        meta = subscription.metadata
        created_at = first_horizon(meta.creation_timestamp or seen_at, seen_at)
        if stored := await records.kube.get(CONFIG_MAPS, records.namespace, records.state_name):
            memory = cls.parse(records, stored)
            state = adopted(memory.state, meta.uid or "", created_at)
            bookmarks = memory.bookmarks
            if not state.cursor:
                # It starts afresh, but the records that are left must still learn of their removal, or they never go.
                state = state.but(removals_cursor=memory.state.removals_cursor)
                bookmarks = bookmarks.but(marks=Marks(removed=bookmarks.marks.removed))
            await memory.save(state, bookmarks)
            return memory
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
        memory = cls(records, state, Bookmarks(), None)
        await memory.save()
        return memory

    @classmethod
    def parse(cls, records: Records, stored: Json) -> "Memory":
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
        stored = await self._records.kube.get(CONFIG_MAPS, self._records.namespace, self._records.state_name)
        if not stored or stored["metadata"]["resourceVersion"] != self._version:
            raise Overtaken

    async def save(self, state: State | None = None, bookmarks: Bookmarks | None = None) -> None:
        state, bookmarks = state or self.state, bookmarks or self.bookmarks
        if self._version and (state, bookmarks) == (self.state, self.bookmarks):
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
        self.state, self.bookmarks, self._version = state, bookmarks, stored["metadata"]["resourceVersion"]

    async def bookmark(self, **changes: object) -> None:
        await self.save(bookmarks=self.bookmarks.but(**changes))
