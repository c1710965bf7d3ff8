"""Posting a webhook delivery as Launchpad would."""

import hmac
import itertools
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ppaflow_sandbox.web import pool

Event = dict[str, Any]
"""`{"type": ..., "payload": ...}`, as the simulator's controls return it."""

PING: Event = {"type": "ping", "payload": {"ping": True}}

# Clear of the simulator's own ids, and of those of an earlier process.
_ids = itertools.count(time.time_ns() // 1000)


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    text: str
    delivery_id: str


def sign(body: bytes, secret: str) -> str:
    return "sha1=" + hmac.new(secret.encode(), body, "sha1").hexdigest()


def signed(event: Event, secret: str | None, delivery_id: str | None = None) -> tuple[bytes, dict[str, str]]:
    """The body and headers, for any HTTP client. A payload of bytes is sent as it is."""
    payload = event["payload"]
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return body, {
        "Content-Type": "application/json",
        "User-Agent": "launchpad.net-Webhooks/r0",
        "X-Launchpad-Event-Type": event["type"],
        "X-Launchpad-Delivery": str(next(_ids)) if delivery_id is None else delivery_id,
        **({} if secret is None else {"X-Hub-Signature": sign(body, secret)}),
    }


def deliver(
    url: str,
    event: Event,
    secret: str | None,
    *,
    delivery_id: str | None = None,
    headers: Mapping[str, str | None] | None = None,
) -> Answer:
    """Make one attempt. A header given as None is left out."""
    body, usual = signed(event, secret, delivery_id)
    sent = {name: value for name, value in {**usual, **(headers or {})}.items() if value is not None}
    response = pool.request("POST", url, body=body, headers=sent)
    return Answer(response.status, response.data.decode(), usual["X-Launchpad-Delivery"])
