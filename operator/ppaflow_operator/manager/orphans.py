"""What no subscription's controller would see to: the records of deleted subscriptions, and missed changes."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Mapping

import structlog

from ppaflow.api.base import Json
from ppaflow.api.event import PackageUploadEvent
from ppaflow.api.release import PackageRelease
from ppaflow.api.routes import split_route_key
from ppaflow.api.run import StageRun
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.errors import Problem
from ppaflow.base.names import MANAGED_BY_LABEL, SUBSCRIPTION_LABEL
from ppaflow.kube import CONFIG_MAPS, Conflict, Refused
from ppaflow.model.archive import Archive
from ppaflow.rules.state import GRACE, State
from ppaflow.store.records import STATE_KEY, Records
from ppaflow.store.state import StateStore
from ppaflow_operator.engine.queue import Item, Kind
from ppaflow_operator.services import Services, in_parallel
from ppaflow_operator.subscription.controller import Controller
from ppaflow_operator.webhook.routes import RouteTable

ROUTES_EVERY = 5.0
ROUND_EVERY = 300.0
_ALERTED = (
    *((PackageRelease, phase) for phase in ("Failed", "Blocked", "Building")),
    *((StageRun, phase) for phase in ("Failed", "Lost")),
)
log = structlog.get_logger()


class Orphans:
    def __init__(
        self,
        services: Services,
        routes: RouteTable,
        controllers: Mapping[tuple[str, str], Controller],
        controller: Callable[[str, str], Controller],
    ) -> None:
        self._services = services
        self._routes = routes
        self._controllers = controllers
        self._controller = controller

    async def run(self) -> None:
        next_round, has_counted = 0.0, False
        while True:
            try:
                await self._routes.refresh()
                if not has_counted:
                    await self._recall_failures()
                    has_counted = True
                if time.monotonic() >= next_round:
                    await self.round()
                    next_round = time.monotonic() + ROUND_EVERY
            except Problem as problem:
                log.warning("Housekeeping will be repeated", reason=problem.reason, message=problem.message)
            await asyncio.sleep(ROUTES_EVERY)

    async def _recall_failures(self) -> None:
        """They are done, so no watch shows them, but the gauges must count them."""
        for namespace in self._services.settings.scopes:
            for kind, phase in _ALERTED:
                selector = f"status.phase={phase}"
                for body in await self._services.kube.cached(kind.resource, namespace, fieldSelector=selector):
                    controller = self._controller(body["metadata"]["namespace"], body["spec"]["subscription"])
                    controller.inbox.queue.add(Item(Kind.DECIDE, body["spec"].get("package")))

    async def round(self) -> None:
        kube, settings = self._services.kube, self._services.settings
        for scope in settings.scopes:
            selector = f"{MANAGED_BY_LABEL}=ppaflow,{SUBSCRIPTION_LABEL}"
            states = await kube.list(CONFIG_MAPS, scope, labelSelector=selector)
            known = {*self._controllers, *map(split_route_key, await self._routes.keys())}
            uids = {
                (body["metadata"]["namespace"], body["metadata"]["name"]): body["metadata"]["uid"]
                async for body in kube.each(PPASubscription.resource, scope)
            }
            # After a gap in a watch, nothing is said of what was deleted meanwhile. The controller asks for itself.
            for namespace, name in known - uids.keys():
                if scope in (None, namespace):
                    self._controller(namespace, name).inbox.put_subscription(None)
            names = Counter(
                (each["metadata"]["namespace"], each["metadata"]["labels"][SUBSCRIPTION_LABEL]) for each in states
            )
            for stored in states:
                try:
                    state = State.model_validate_json(stored["data"][STATE_KEY])
                    identity = stored["metadata"]["namespace"], state.subscription
                    if uids.get(identity) != state.uid:
                        await self._remove_records(stored, state, is_last=names[identity] == 1)
                except (KeyError, ValueError, Conflict, Refused) as error:
                    log.warning("A state was passed over", name=stored["metadata"]["name"], cause=type(error).__name__)

    async def _remove_records(self, stored: Json, state: State, is_last: bool) -> None:
        """`is_last`: no subscription of this name has state for another archive, whose records have to stay."""
        kube, now = self._services.kube, self._services.clock()
        records = Records(kube, stored["metadata"]["namespace"], state.subscription, state.archive)
        if stored["metadata"]["name"] != records.state_name:
            return
        successor = await kube.get(PPASubscription.resource, records.namespace, records.subscription)
        if successor and str(Archive.parse(successor["spec"]["archive"])) == state.archive:
            return
        if state.deleted_at is None:
            await StateStore.parse(records, stored).change(lambda old: old.but(deleted_at=now))
        elif now - state.deleted_at > max(state.retention, GRACE):
            # Should it come back meanwhile it starts afresh, and this floor keeps it from repeating what is deleted.
            store = StateStore.parse(records, stored)
            await store.change(lambda old: old.but(floor=now))
            archives = {state.archive, Archive.parse(state.archive).path}
            takes_all = is_last and not successor
            for kind in (PackageUploadEvent, PackageRelease, StageRun):
                bodies = await kube.list(kind.resource, records.namespace, labelSelector=records.selector)
                await store.verify()
                own = (body for body in bodies if takes_all or body["spec"].get("archive") in archives)
                await in_parallel(
                    kube.delete(kind.resource, records.namespace, body["metadata"]["name"]) for body in own
                )
            await store.verify()
            await kube.delete(CONFIG_MAPS, records.namespace, records.state_name)
