"""Webhooks, their deliveries, and the rules for what is sent and for how long it is retried."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from ipaddress import ip_address
from urllib.parse import urlsplit

from ..errors import Refusal
from .archive import Archive
from .state import Event, Transaction
from .states import ANNOUNCED

SOURCE_UPLOAD = "archive:source-package-upload:0.1"
BINARY_UPLOAD = "archive:binary-package-upload:0.1"
BINARY_BUILD = "archive:binary-build:0.1"
PARENT_TYPES = (SOURCE_UPLOAD, BINARY_UPLOAD, BINARY_BUILD)
EVENT_TYPES = {
    *PARENT_TYPES,
    f"{SOURCE_UPLOAD}::accepted",
    f"{SOURCE_UPLOAD}::rejected",
    *(f"{BINARY_BUILD}::{state.name.lower()}" for state in ANNOUNCED),
}
MAX_SECRET_LENGTH = 200
DELIVERY_RETENTION = timedelta(days=30)


@dataclass(eq=False, slots=True)
class Webhook:
    id: int
    archive: Archive
    url: str
    event_types: list[str]
    active: bool
    secret: str | None
    date_created: datetime
    date_last_modified: datetime
    deliveries: dict[int, Delivery] = field(default_factory=dict)

    @property
    def path(self) -> str:
        return f"{self.archive.path}/+webhook/{self.id}"

    def wants(self, event: Event) -> bool:
        return self.active and not {event.type, f"{event.type}::{event.subscope}"}.isdisjoint(self.event_types)


@dataclass(eq=False, slots=True)
class Delivery:
    id: int
    webhook: Webhook
    event_type: str
    payload: dict[str, object]
    date_created: datetime
    pending: bool = True
    successful: bool | None = None
    error_message: str | None = None
    date_first_sent: datetime | None = None
    date_sent: datetime | None = None
    date_scheduled: datetime | None = None
    waited: timedelta = timedelta()  # the gaps so far at full length, however much the schedule is shrunk

    @property
    def path(self) -> str:
        return f"{self.webhook.path}/+delivery/{self.id}"

    @property
    def archive(self) -> Archive:
        return self.webhook.archive

    def pruned(self, now: datetime) -> bool:
        return not self.pending and now - (self.date_sent or self.date_created) > DELIVERY_RETENTION


def add_webhook(
    tx: Transaction, archive: Archive, url: str, event_types: list[str], secret: str | None, active: bool = True
) -> Webhook:
    check_settings(url, event_types, secret)
    webhook = Webhook(next(tx.world.webhook_ids), archive, url, event_types, active, secret, tx.now, tx.now)
    archive.webhooks[webhook.id] = webhook
    return webhook


def add_delivery(tx: Transaction, webhook: Webhook, event_type: str, payload: dict[str, object]) -> Delivery:
    delivery = Delivery(next(tx.world.delivery_ids), webhook, event_type, payload, tx.now)
    webhook.deliveries[delivery.id] = delivery
    return delivery


def check_settings(url: str, event_types: list[str], secret: str | None) -> None:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise Refusal(f'delivery_url: "{url}" is not a valid URI') from error
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise Refusal(f'delivery_url: "{url}" is not an http or https URI')
    for event_type in event_types:
        parent, _, subscope = event_type.partition("::")
        if event_type not in EVENT_TYPES:
            raise Refusal(f"event_types: '{event_type}' isn't a valid token")
        if subscope and parent in event_types:
            raise Refusal(f"event_types: '{parent}' cannot be selected together with its sub-scope '{event_type}'")
    if secret and len(secret) > MAX_SECRET_LENGTH:
        raise Refusal(f"secret: longer than {MAX_SECRET_LENGTH} characters")


def retry_gap(url: str, status: int | None, age: timedelta) -> timedelta | None:
    """The wait after a failed attempt, or None to give up. A connection error has no status."""
    if _gets_limited_effort(url):
        window = timedelta(minutes=5)
    else:
        window = timedelta(hours=24 if status is None or status >= 500 else 1)
    if age >= window:
        return None
    return timedelta(minutes=1 if age < timedelta(minutes=10) else 5 if age < timedelta(hours=1) else 60)


def _gets_limited_effort(url: str) -> bool:
    # Launchpad resolves the whole of user:pass@host:port as a host name, which fails.
    authority = urlsplit(url).netloc
    if ":" in authority or "@" in authority or authority == "localhost" or authority.endswith(".lxd"):
        return True
    try:
        address = ip_address(authority)
    except ValueError:
        return False
    return address.is_loopback or address.is_multicast or address.is_unspecified
