"""Whether webhooks are arriving: what was found against what was announced, and Launchpad's record of deliveries."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

import structlog

from ppaflow.api.base import Condition, condition
from ppaflow.api.event import EventKind, EventSpec, PackageUploadEvent
from ppaflow.api.release import Release, ReleaseFacts
from ppaflow.api.subscription import PPASubscription
from ppaflow.base.clock import parse_duration
from ppaflow.base.errors import Problem
from ppaflow.base.names import NOT_DONE, SUBSCRIPTION_LABEL
from ppaflow.kube import KUBE_ERRORS, Conflict
from ppaflow.launchpad.payloads import BadPayload, journal_entry
from ppaflow.launchpad.reader import Reader
from ppaflow.launchpad.rows import link_id
from ppaflow.launchpad.session import Missing
from ppaflow.launchpad.webhooks import Delivery, Webhooks
from ppaflow.model.event_types import BINARY_BUILD, BINARY_UPLOAD, SOURCE_UPLOAD
from ppaflow.model.states import BUILD_NAMES, BUILD_STATES
from ppaflow.rules.deliveries import notice_of
from ppaflow.store.state import StateStore
from ppaflow_operator.services import Services

LONGEST_GRACE = timedelta(minutes=5)
CAUSES = {
    "NeverGenerated": "Launchpad made no delivery for {}. Check the webhook's event types.",
    "NotDelivered": "Launchpad could not deliver {}.",
    "Refused": "The receiver refused {}.",
    "Unreadable": "This version of ppaflow cannot read {}.",
    "Unknown": "No delivery announced {}. With the owner's credentials, ppaflow could tell why.",
}
log = structlog.get_logger()

Signature = tuple[str, object]
"""An event type with its sub-scope, and what the event is about."""


def _signature(spec: EventSpec) -> Signature:
    if spec.event is EventKind.BINARY:
        return spec.event_type, spec.package_name
    return f"{spec.event_type}::{(spec.status or '').lower()}", link_id(spec.build or spec.package_upload or "0")


def _announcements(old: ReleaseFacts | None, new: Release) -> Iterator[tuple[Signature, datetime, str]]:
    """What Launchpad sends for this change. For a copy or a publication, that is nothing."""
    if new.source.upload and (old is None or old.source.id != new.source.id):
        yield (f"{SOURCE_UPLOAD}::accepted", new.source.upload), new.source.created_at, f"the upload of {new.key}"
    before = {(build.id, build.state, build.started_at) for build in old.builds} if old else set()
    for build in new.builds:
        name = BUILD_NAMES.get(build.state)
        is_news = (build.id, build.state, build.started_at) not in before and not build.copied
        if is_news and name and BUILD_STATES[name].announced and build.built_at:
            what = f"the {build.architecture} build of {new.key}"
            yield (f"{BINARY_BUILD}::{name.lower()}", build.id), build.built_at, what
            if name == "FULLYBUILT":
                yield (BINARY_UPLOAD, new.key.package), build.built_at, what


class Health:
    def __init__(self, services: Services, state: StateStore, subscription: PPASubscription) -> None:
        self._services = services
        self._state = state
        self._subscription = subscription
        self.missed = dict.fromkeys(CAUSES, 0)
        self.last_delivery = subscription.status.last_delivery_time
        self.secret_refused = False
        stored = (each for each in subscription.status.conditions if each.type == "WebhookHealthy")
        self._miss = next((each for each in stored if each.reason in map(_reason, CAUSES)), None)
        self.hook = state.bookmarks.webhook
        self._types: tuple[str, ...] = ()
        self._since = services.clock()
        self._heard: dict[Signature | str, datetime] = {}
        """What deliveries have announced lately, and their IDs."""
        self._expected: dict[Signature, tuple[datetime, str]] = {}

    def expect(self, event_types: tuple[str, ...], subscription: PPASubscription) -> None:
        self._subscription = subscription
        if event_types != self._types:
            self._types, self._since = event_types, self._services.clock()

    def arrived(self, event: PackageUploadEvent) -> None:
        spec = event.spec
        self._heard[_signature(spec)] = self._heard[spec.delivery_id] = self._services.clock()
        if spec.recovered:
            return
        self.last_delivery = max(spec.received_at, self.last_delivery or spec.received_at)
        # A ping shows that the way is open, but not that Launchpad makes events.
        if self._miss and (spec.event is not EventKind.PING or self._miss.reason != _reason("NeverGenerated")):
            self._miss = None

    def found(self, old: ReleaseFacts | None, new: Release) -> None:
        for signature, time, what in _announcements(old, new):
            if time > self._since and {signature[0], signature[0].partition("::")[0]} & set(self._types):
                self._expected[signature] = self._services.clock(), what

    def condition(self) -> Condition:
        if not self._subscription.spec.webhook:
            return condition("WebhookHealthy", None, "NoWebhook", "The subscription works by polling.")
        if self._miss:
            return self._miss
        if self.last_delivery:
            return condition("WebhookHealthy", True, "Delivering", "Deliveries arrive.")
        return condition("WebhookHealthy", None, "NoDeliveryYet", "None has arrived yet. `ppaflow doctor` can test it.")

    async def compare(self, reader: Reader) -> None:
        hook, now = self.hook, self._services.clock()
        if hook:
            try:
                await self._compare(reader, hook)
            except KUBE_ERRORS:
                raise
            except Missing:
                log.info("The webhook has been deleted, and its deliveries with it", archive=str(reader.archive))
            except Problem as problem:
                log.warning("The deliveries could not be read", archive=str(reader.archive), message=problem.message)
                return
        interval = parse_duration(self._subscription.spec.sweep_interval)
        grace = min(2 * interval, LONGEST_GRACE)
        self._expected = {key: each for key, each in self._expected.items() if key not in self._heard}
        if overdue := [signature for signature, (found_at, _) in self._expected.items() if now - found_at >= grace]:
            waiting = await self._waiting()
            for signature in overdue:
                _, what = self._expected.pop(signature)
                if signature not in waiting:
                    self.count_miss("NeverGenerated" if hook else "Unknown", what)
        self._heard = {key: time for key, time in self._heard.items() if now - time < 4 * interval + LONGEST_GRACE}

    async def _waiting(self) -> set[Signature]:
        """In a burst, a delivery may be stored well before its turn comes."""
        subscription = self._subscription
        selector = f"{SUBSCRIPTION_LABEL}={subscription.name},{NOT_DONE}"
        kube = self._services.kube
        bodies = await kube.cached(PackageUploadEvent.resource, subscription.namespace, labelSelector=selector)
        signatures = set()
        for body in bodies:
            with suppress(ValueError):
                signatures.add(_signature(EventSpec.model_validate(body["spec"])))
        return signatures

    async def _compare(self, reader: Reader, hook: int) -> None:
        state, audited = self._state.value, self._state.bookmarks.audited
        oldest = max(state.started_at, state.floor or state.started_at)
        rows = await Webhooks(reader).deliveries(hook).until(lambda row: row.id <= audited or row.created_at <= oldest)
        rows = sorted({row.id: row for row in rows if row.id > audited and row.created_at > oldest}.values())
        for delivery in rows:
            await self._examine(reader, delivery)
        untried = [row.id for row in rows if row.successful is None and row.pending]
        settled = [row.id for row in rows if not untried or row.id < untried[0]]
        await self._state.bookmark(audited=max(settled, default=audited))

    async def _examine(self, reader: Reader, delivery: Delivery) -> None:
        subscription, name = self._subscription, str(delivery.id)
        if name in self._heard:
            return
        try:
            event = journal_entry(
                subscription=subscription.name,
                archive=reader.archive,
                delivery_id=name,
                event_type=delivery.event_type,
                body=json.dumps(delivery.payload).encode(),
                received_at=delivery.created_at,
            )
            self._heard[_signature(event.spec)] = self._services.clock()
        except BadPayload:
            event = None
        if delivery.successful is None and delivery.pending:
            return
        if not await self._services.kube.get(PackageUploadEvent.resource, subscription.namespace, name):
            if event and notice_of(event):
                with suppress(Conflict):
                    body = event.but(spec=event.spec.but(recovered=True)).dump()
                    await self._services.kube.create(event.resource, subscription.namespace, body)
            what = f"delivery {name} ({delivery.error or 'something else answered it'})"
            self.count_miss("Refused" if delivery.was_refused else "NotDelivered", what)
            self.secret_refused |= (delivery.error or "").endswith("401")
        self._heard[name] = self._services.clock()

    def count_miss(self, cause: str, what: str) -> None:
        self.missed[cause] += 1
        self._miss = condition("WebhookHealthy", False, _reason(cause), CAUSES[cause].format(what))


def _reason(cause: str) -> str:
    return "DeliveryMissed" if cause == "Unknown" else cause
