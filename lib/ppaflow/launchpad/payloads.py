"""Webhook payloads, checked and turned into the journal's fields."""

import hashlib
import re
from datetime import datetime

import orjson

from ppaflow.api.base import Json, Meta
from ppaflow.api.event import EventKind, EventSpec, EventStatus, PackageUploadEvent
from ppaflow.base.errors import Stall
from ppaflow.base.names import SUBSCRIPTION_LABEL
from ppaflow.base.text import one_line
from ppaflow.model.archive import Archive
from ppaflow.model.event_types import BINARY_BUILD, BINARY_UPLOAD, SCHEMA_VERSION, SOURCE_UPLOAD

KINDS = {
    SOURCE_UPLOAD: EventKind.SOURCE,
    BINARY_UPLOAD: EventKind.BINARY,
    BINARY_BUILD: EventKind.BUILD,
    "ping": EventKind.PING,
}
UPLOAD_PATH = r"/ubuntu/[a-z0-9][a-z0-9.-]{0,63}/\+upload/[0-9]{1,18}"
MAX_FIELD = 1024


class BadPayload(Stall):
    """Reasons: NotAnObject, UnknownEventType, UnknownSchemaVersion, MissingField, InvalidField, WrongArchive."""


def journal_entry(
    *, subscription: str, archive: Archive, delivery_id: str, event_type: str, body: bytes, received_at: datetime
) -> PackageUploadEvent:
    kind = _kind(event_type)
    try:
        payload = orjson.loads(body)
    except orjson.JSONDecodeError:
        payload = None
    if not isinstance(payload, dict):
        raise BadPayload("NotAnObject", "The body is not a JSON object.")
    spec = EventSpec(
        subscription=subscription,
        delivery_id=delivery_id,
        event_type=event_type,
        schema_version=SCHEMA_VERSION,
        received_at=received_at,
        body_digest="sha256:" + hashlib.sha256(body).hexdigest(),
        event=kind,
        **_fields(kind, payload, archive),
    )
    return PackageUploadEvent(
        metadata=Meta(name=delivery_id, labels={SUBSCRIPTION_LABEL: subscription}),
        spec=spec,
        status=EventStatus(package=spec.package_name, version=spec.package_version),
    )


def _kind(event_type: str) -> EventKind:
    if event_type in KINDS:
        return KINDS[event_type]
    family, _, version = event_type.rpartition(":")
    if f"{family}:{SCHEMA_VERSION}" in KINDS:
        raise BadPayload("UnknownSchemaVersion", f"Version {one_line(version, 20)} of {family} is not known.")
    raise BadPayload("UnknownEventType", f"The event type {one_line(event_type, 80)} is not known.")


def _fields(kind: EventKind, payload: Json, archive: Archive) -> Json:
    if kind is EventKind.PING:
        # The type header is not signed, so without this any captured body would pass for a ping.
        if "ping" not in payload:
            raise BadPayload("MissingField", "The payload has no ping.")
        return {}
    named = _required(payload, "archive")
    if named != archive.path:
        raise BadPayload("WrongArchive", f"The payload is about {one_line(named, 120)}, not {archive.path}.")
    fields = {"archive": named, "action": _optional(payload, "action"), "status": _required(payload, "status")}
    if kind is EventKind.BUILD:
        return fields | {
            "build": _link(payload, "build", re.escape(archive.path) + r"/\+build/[0-9]{1,18}"),
            "package_name": _optional(payload, "source_package_name"),
            "buildlog": _optional(payload, "buildlog"),
        }
    return fields | {
        "package_upload": _link(payload, "package_upload", UPLOAD_PATH),
        "package_name": _optional(payload, "package_name" if kind is EventKind.SOURCE else "source_package_name"),
        "package_version": _optional(payload, "package_version"),
    }


def _optional(payload: Json, key: str) -> str | None:
    value = payload.get(key)
    if value is not None and not (isinstance(value, str) and len(value) <= MAX_FIELD):
        raise BadPayload("InvalidField", f"The payload's {key} is not a string of at most {MAX_FIELD} characters.")
    return one_line(value, MAX_FIELD) if value else None


def _required(payload: Json, key: str) -> str:
    if not (value := _optional(payload, key)):
        raise BadPayload("MissingField", f"The payload has no {key}.")
    return value


def _link(payload: Json, key: str, pattern: str) -> str:
    value = _required(payload, key)
    if not re.fullmatch(pattern, value):
        raise BadPayload("InvalidField", f"The payload's {key} is not a path of this archive: {one_line(value, 120)}")
    return value
