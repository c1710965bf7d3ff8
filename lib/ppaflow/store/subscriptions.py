"""Reading a subscription whose CRD may be newer than this program."""

import copy

from pydantic import ValidationError

from ppaflow.api.base import Json
from ppaflow.api.subscription import PPASubscription, SubscriptionStatus
from ppaflow.base.errors import Stall
from ppaflow.base.text import one_line
from ppaflow.kube import Kube


def read_status(body: Json) -> SubscriptionStatus:
    """Empty if it cannot be read, since the operator works it out again."""
    try:
        return SubscriptionStatus.model_validate(body.get("status", {}))
    except ValidationError:
        return SubscriptionStatus()


async def read_subscription(kube: Kube, body: Json) -> PPASubscription:
    """Raises Stall. An unknown field could be a gate, so it is passed over only if it has the CRD's own default."""
    body = body | {"status": read_status(body)}
    try:
        return PPASubscription.model_validate(body)
    except ValidationError as error:
        faults = error.errors()
    body, schema = copy.deepcopy(body), None
    for fault in faults:
        *parents, name = fault["loc"]
        where = ".".join(map(str, fault["loc"]))
        if fault["type"] != "extra_forbidden":
            raise Stall("InvalidSpec", one_line(f"{where}: {fault['msg']}"))
        node, value = (schema := schema or await _schema(kube)), body
        for part in parents:
            node = node.get("items", {}) if isinstance(part, int) else node.get("properties", {}).get(part, {})
            value = value[part]  # type: ignore[index]
        if value.pop(str(name)) != node.get("properties", {}).get(name, {}).get("default", ...):
            raise Stall("InvalidSpec", f"{one_line(where)}: this version of ppaflow has no such field.")
    return PPASubscription.model_validate(body)


async def _schema(kube: Kube) -> Json:
    """From the discovery document, which takes no right to read CRDs."""
    resource = PPASubscription.resource
    document = await kube.request("GET", f"/openapi/v3/apis/{resource.api_version}")
    schemas = document["components"]["schemas"]
    return next((each for name, each in schemas.items() if name.endswith(f".{resource.kind}")), {})
