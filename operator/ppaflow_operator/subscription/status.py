"""Writing a subscription's status, when it has changed."""

from contextlib import suppress
from datetime import datetime, timedelta

from ppaflow.api.base import Kind, dated
from ppaflow.api.subscription import SubscriptionStatus
from ppaflow.base.errors import Problem
from ppaflow.kube import NotFound, merge_patch
from ppaflow.store.subscriptions import read_status
from ppaflow_operator.engine.inbox import Inbox
from ppaflow_operator.engine.scope import logged
from ppaflow_operator.services import Services
from ppaflow_operator.subscription.conditions import not_ready
from ppaflow_operator.webhook.finalizer import bare

PAUSE = timedelta(seconds=2)
"""Before a minor change is written, and after a failure."""


class StatusWriter:
    def __init__(self, services: Services, inbox: Inbox) -> None:
        self._services = services
        self._inbox = inbox
        self._stored: tuple[str | None, SubscriptionStatus] = None, SubscriptionStatus()
        self._tried_at: datetime | None = None
        self._has_failed = False
        self.due: datetime | None = None
        """When a change that was held back should be written."""

    async def write(self, status: SubscriptionStatus) -> None:
        """A failure is only logged: no stage waits for the status."""
        self.due, now = None, self._services.clock()
        if not (body := self._inbox.subscription):
            return
        old = self._old()
        conditions = (each.but(observed_generation=status.observed_generation) for each in status.conditions)
        status = status.but(
            conditions=dated(conditions, old.conditions, now),
            last_sweep_time=status.last_sweep_time or old.last_sweep_time,
            last_delivery_time=status.last_delivery_time or old.last_delivery_time,
        )
        if status == old or not (patch := merge_patch(old.dump(), status.dump())):
            return
        is_minor = patch.keys() <= {"lastDeliveryTime", "waitingGroups"}
        if (is_minor or self._has_failed) and self._tried_at and self._tried_at <= now < self._tried_at + PAUSE:
            self.due = self._tried_at + PAUSE
            return
        subject: Kind = bare(body)
        self._tried_at = now
        try:
            with suppress(NotFound):
                change = {"status": status.dump() | patch}
                await self._services.kube.patch(subject.resource, subject.namespace, subject.name, change, "status")
        except Problem as problem:
            logged(problem, namespace=subject.namespace, subscription=subject.name)
            self._has_failed, self.due = True, now + PAUSE
            return
        self._stored, self._has_failed = (self._stored[0], status), False
        before = {(each.type, each.status, each.reason) for each in old.conditions}
        changed = (each for each in status.conditions if (each.type, each.status, each.reason) not in before)
        # One cause often turns two conditions.
        news = ((c.reason, c.message, c.status == "False") for c in changed if c.status == "False" or c.type == "Ready")
        for reason, message, is_warning in dict.fromkeys(news):
            self._services.events.add(subject, reason, message, is_warning)

    async def write_failure(self, problem: Problem) -> None:
        if body := self._inbox.subscription:
            old, generation = self._old(), body["metadata"]["generation"]
            others = [each for each in old.conditions if each.type not in ("Ready", "Reconciling", "Stalled")]
            await self.write(old.but(conditions=(*not_ready(problem), *others), observed_generation=generation))

    def _old(self) -> SubscriptionStatus:
        body = self._inbox.subscription or {}
        if body["metadata"]["uid"] != self._stored[0]:
            self._stored = body["metadata"]["uid"], read_status(body)
        return self._stored[1]
