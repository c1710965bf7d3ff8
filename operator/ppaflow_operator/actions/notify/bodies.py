"""What is sent for each `format`."""

import json

import orjson

from ppaflow.api.base import Json
from ppaflow.api.notify import NotifyAction
from ppaflow.rules.fitting import fitted
from ppaflow.rules.placeholders import fill, variables
from ppaflow_operator.actions.notify.messages import slack, subject

MAX_EVENT_DATA = 900_000
"""Many servers and brokers take a megabyte."""
MAX_QUOTED_CONTEXT = 60_000
"""As a JSON string, with its escapes. GitHub takes a dispatch of 64 kB."""


def body_of(notify: NotifyAction, context: Json) -> tuple[str, bytes]:
    """With its content type."""
    if notify.format == "Slack":
        return "application/json", orjson.dumps(slack(context))
    if notify.format == "JSON":
        quoted = fitted(context, MAX_QUOTED_CONTEXT, lambda text: len(json.dumps(text)))
        values = variables(context) | {"PPAFLOW_CONTEXT": quoted}
        return "application/json", orjson.dumps(fill(notify.body, values))
    return "application/cloudevents+json", orjson.dumps(_cloud_event(context))


def _cloud_event(context: Json) -> Json:
    return {
        "specversion": "1.0",
        "id": context["idempotencyKey"],
        "source": f"/namespaces/{context['namespace']}/ppasubscriptions/{context['subscription']}",
        "type": f"dev.ppaflow.{context['trigger']}",
        "subject": subject(context),
        "time": context["time"],
        "datacontenttype": "application/json",
        "data": orjson.Fragment(fitted(context, MAX_EVENT_DATA)),
    }
