"""What the four kinds have in common."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, ClassVar, Literal, NamedTuple, Self
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from ppaflow.base.names import DONE_LABEL

GROUP = "ppaflow.dev"
VERSION = "v1alpha1"

Json = dict[str, Any]


class Resource(NamedTuple):
    group: str
    version: str
    plural: str
    kind: str

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".lstrip("/")

    def path(self, namespace: str | None, name: str = "", subresource: str = "") -> str:
        root = f"/apis/{self.api_version}" if self.group else f"/api/{self.version}"
        parts = ["namespaces", namespace] if namespace else []
        return "/".join([root, *(quote(part, safe="") for part in (*parts, self.plural, name, subresource) if part)])


class Column(NamedTuple):
    name: str
    path: str
    type: str = "string"
    wide: bool = False


def condition_path(name: str, field: str) -> str:
    return f'.status.conditions[?(@.type=="{name}")].{field}'


class Model(BaseModel):
    """A frozen value, camelCase when stored. A field's docstring is its text in `kubectl explain`."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    def dump(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)

    def but(self, **changes: object) -> Self:
        """As `model_copy`, in a third of the time, since deciding copies runs by the thousand."""
        copy, put = object.__new__(type(self)), object.__setattr__
        put(copy, "__dict__", self.__dict__ | changes)
        put(copy, "__pydantic_fields_set__", self.__pydantic_fields_set__.union(changes))
        put(copy, "__pydantic_extra__", self.__pydantic_extra__)
        put(copy, "__pydantic_private__", self.__pydantic_private__)
        return copy

    def updated(self, **values: object) -> Self:
        """As `but`, except that it gives itself if it has these values already."""
        return self if values.items() <= self.__dict__.items() else self.but(**values)


def rules(*checks: tuple[str, str]) -> Json:
    """CEL rules for the CRD, as (rule, message)."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in checks]}


class Meta(Model):
    name: str
    namespace: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    generation: int | None = None
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] | None = None
    finalizers: tuple[str, ...] | None = None


class Kind(Model):
    resource: ClassVar[Resource]
    short_names: ClassVar[tuple[str, ...]]
    columns: ClassVar[tuple[Column, ...]]
    selectable: ClassVar[tuple[str, ...]] = ()

    metadata: Meta

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace or ""

    @property
    def done(self) -> bool:
        return DONE_LABEL in (self.metadata.labels or {})


class Condition(Model):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """The cause, as one stable word."""
    message: str = ""
    """The cause, for people."""
    last_transition_time: datetime | None = None
    """When the status last changed."""
    observed_generation: int | None = None
    """The generation of the spec that this describes."""


def condition(name: str, holds: bool | None, reason: str, message: str = "") -> Condition:
    status: Literal["True", "False", "Unknown"] = "Unknown" if holds is None else "True" if holds else "False"
    return Condition(type=name, status=status, reason=reason, message=message)


def dated(new: Iterable[Condition], old: Iterable[Condition], now: datetime) -> tuple[Condition, ...]:
    """Keeps the transition time of each condition whose status is unchanged, so that no change is no write."""
    times = {(each.type, each.status): each.last_transition_time for each in old}
    now = now.replace(microsecond=0)
    return tuple(each.but(last_transition_time=times.get((each.type, each.status)) or now) for each in new)
