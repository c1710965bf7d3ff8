"""The deliveries of one pass: which of them Launchpad has to be asked about, and what becomes of each."""

from contextlib import suppress

from ppaflow.api.event import EventPhase, EventStatus, PackageUploadEvent
from ppaflow.base.errors import Problem
from ppaflow.launchpad.webhooks import Webhooks
from ppaflow.rules.deliveries import notice_of, without_asking
from ppaflow.rules.occurrences import Notice
from ppaflow.rules.pipeline import Pipeline
from ppaflow_operator.engine.queue import Item
from ppaflow_operator.engine.scope import Scope

_UNREADABLE = EventStatus(
    phase=EventPhase.IGNORED,
    reason="Unreadable",
    message="This version of ppaflow cannot read it. A sweep finds what it was about.",
)


class Deliveries:
    def __init__(self, scope: Scope, pipeline: Pipeline) -> None:
        self._scope = scope
        self._pipeline = pipeline
        self.unasked: dict[Item, PackageUploadEvent] = {}
        self.statuses: dict[Item, EventStatus] = {}
        self.notices: list[Notice] = []

    async def open(self, item: Item) -> None:
        if not (body := self._scope.inbox.deliveries.get(item.what)):
            return
        try:
            event = PackageUploadEvent.model_validate(body)
            status = without_asking(event, self._pipeline)
        except ValueError:
            self.statuses[item] = _UNREADABLE
            self._scope.listener.count_miss("Unreadable", f"delivery {item.what}")
            return
        if status is None:
            self.unasked[item] = event
            return
        self.statuses[item] = status
        if (notice := notice_of(event)) and event.spec.archive == self._pipeline.archive.path:
            self.notices.append(await self._dated(notice, event))

    async def _dated(self, notice: Notice, event: PackageUploadEvent) -> Notice:
        """A rejection that was retried for hours is dated by Launchpad's record of it, where that can be read."""
        spec, hook = event.spec, self._scope.listener.hook
        if hook and spec.delivery_id.isdigit() and not spec.recovered:
            with suppress(Problem):
                delivery = await Webhooks(self._scope.access.reader()).delivery(hook, int(spec.delivery_id))
                if delivery and delivery.payload.get("package_upload") == spec.package_upload:
                    return notice._replace(time=delivery.created_at)
        return notice
