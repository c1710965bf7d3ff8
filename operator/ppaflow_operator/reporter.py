"""Writing a subscription's status, when it has changed."""

from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import ValidationError

from ppaflow.api.base import Condition, Json, dated
from ppaflow.api.subscription import PPASubscription, SubscriptionStatus
from ppaflow.errors import Problem
from ppaflow.kube import NotFound, merge_patch
from ppaflow.text import one_line
from ppaflow_operator.conditions import not_ready
from ppaflow_operator.services import Services

DELIVERY_TIME_EVERY = timedelta(seconds=2)


def _is_told(change: Condition) -> bool:
    return change.status == "False" or change.type == "Ready"


class Reporter:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.status = SubscriptionStatus()
        self.due: datetime | None = None
        """When a change that was held back should be written."""
        self._uid: str | None = None
        self._written_at: datetime | None = None

    async def report(self, subscription: PPASubscription, status: SubscriptionStatus) -> None:
        meta, now = subscription.metadata, self._services.clock()
        if meta.uid != self._uid:
            self._uid, self.status = meta.uid, subscription.status
        old, self.due = self.status, None
        conditions = (each.but(observed_generation=meta.generation) for each in status.conditions)
        status = status.but(
            observed_generation=meta.generation,
            conditions=dated(conditions, old.conditions, now),
            last_sweep_time=status.last_sweep_time or old.last_sweep_time,
            last_delivery_time=status.last_delivery_time or old.last_delivery_time,
        )
        if not (patch := merge_patch(old.dump(), status.dump())):
            return
        if patch.keys() == {"lastDeliveryTime"} and self._written_at and now < self._written_at + DELIVERY_TIME_EVERY:
            self.due = self._written_at + DELIVERY_TIME_EVERY
            return
        await self._write(subscription.namespace, meta.name, meta.uid, status.dump() | patch)
        self.status, self._written_at = status, now
        before = {(each.type, each.status, each.reason) for each in old.conditions}
        changed = (each for each in status.conditions if (each.type, each.status, each.reason) not in before)
        # One cause often turns two conditions.
        news = ((each.reason, each.message, each.status == "False") for each in changed if _is_told(each))
        for reason, message, is_warning in dict.fromkeys(news):
            self._services.announcer.announce(subscription, reason, message, is_warning)

    async def report_failure(self, subscription: PPASubscription, problem: Problem) -> None:
        status = self.status if subscription.metadata.uid == self._uid else subscription.status
        others = [each for each in status.conditions if each.type not in ("Ready", "Reconciling", "Stalled")]
        await self.report(
            subscription, status.but(conditions=(*not_ready("Stalled", problem.reason, problem.message), *others))
        )

    async def report_unreadable(self, body: Json, error: ValueError) -> None:
        """For what the CRD lets through and the models do not."""
        causes = error.errors() if isinstance(error, ValidationError) else []
        message = one_line("; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in causes))
        meta = body["metadata"]
        stalled = not_ready("Stalled", "InvalidSpec", message)
        conditions = (each.but(observed_generation=meta["generation"]) for each in stalled)
        status = SubscriptionStatus(
            observed_generation=meta["generation"], conditions=dated(conditions, [], self._services.clock())
        )
        self._uid = None
        await self._write(meta["namespace"], meta["name"], meta["uid"], status.dump())

    async def _write(self, namespace: str, name: str, uid: str | None, status: Json) -> None:
        with suppress(NotFound):
            patch = {"metadata": {"uid": uid}, "status": status}
            await self._services.kube.patch(PPASubscription.resource, namespace, name, patch, "status")
