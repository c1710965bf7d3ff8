"""The routes Secret: all that the receiver knows of subscriptions. The operator writes one key for each."""

import base64
from datetime import datetime

from pydantic import AwareDatetime, Field

from ppaflow.api.base import Model

ROUTES_SECRET = "ppaflow-routes"


class RetiredSecret(Model):
    value: str = Field(repr=False)
    until: AwareDatetime


class Route(Model):
    archive: str
    secret: str = Field(repr=False)
    retired: tuple[RetiredSecret, ...] = ()

    def secrets(self, now: datetime) -> list[str]:
        return [self.secret, *(old.value for old in self.retired if now < old.until)]

    def encode(self) -> str:
        return base64.b64encode(self.model_dump_json(exclude_defaults=True).encode()).decode()

    @classmethod
    def decode(cls, value: str) -> "Route":
        return cls.model_validate_json(base64.b64decode(value))


def route_key(namespace: str, subscription: str) -> str:
    """An underscore is legal in a Secret's key and in neither name."""
    return f"{namespace}_{subscription}"


def split_route_key(key: str) -> tuple[str, str]:
    namespace, _, subscription = key.partition("_")
    return namespace, subscription


def webhook_path(namespace: str, subscription: str) -> str:
    return f"/hooks/{namespace}/{subscription}"
