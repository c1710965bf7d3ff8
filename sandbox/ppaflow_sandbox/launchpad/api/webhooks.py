"""Managing webhooks through the API. Only those who may manage a webhook can load it at all."""

from datetime import timedelta

from pydantic import BaseModel, ConfigDict, ValidationError

from ..access import require
from ..errors import Refusal, describe
from ..world.archive import Archive
from ..world.hooks import Delivery, Webhook, add_delivery, add_webhook, check_settings
from .call import Call
from .operations import operation


class _Editable(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    delivery_url: str = ""
    event_types: list[str] = []
    active: bool = True


@operation("POST", "newWebhook")
def new_webhook(
    call: Call,
    archive: Archive,
    delivery_url: str,
    event_types: list[str],
    active: bool = True,
    secret: str | None = None,
) -> Webhook:
    require(call.caller.manages(archive), "newWebhook")
    return add_webhook(call.tx, archive, delivery_url, event_types, secret, active)


@operation("POST", "setSecret")
def set_secret(call: Call, webhook: Webhook, secret: str | None = None) -> None:
    check_settings(webhook.url, webhook.event_types, secret)
    webhook.secret = secret


@operation("POST", "ping")
def ping(call: Call, webhook: Webhook) -> Delivery:
    delivery = add_delivery(call.tx, webhook, "ping", {"ping": True})
    call.simulator.courier.dispatch(delivery)
    return delivery


@operation("POST", "retry")
def retry_delivery(call: Call, delivery: Delivery, reset: bool = False) -> None:
    if reset:
        delivery.date_first_sent, delivery.waited = None, timedelta()
    call.simulator.courier.dispatch(delivery)


def edit(call: Call, webhook: Webhook, document: bytes) -> None:
    try:
        changes = _Editable.model_validate_json(document).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise Refusal(describe(error)) from error
    url, event_types = changes.get("delivery_url", webhook.url), changes.get("event_types", webhook.event_types)
    check_settings(url, event_types, webhook.secret)
    webhook.url, webhook.event_types, webhook.active = url, event_types, changes.get("active", webhook.active)
    webhook.date_last_modified = call.tx.now
