"""Named operations. A function's signature gives both its WADL and the decoding of its arguments."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin
from urllib.parse import unquote

from ..errors import NotFound, Refusal
from .call import Call
from .paths import ROOT, resolve

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    kind: Any
    required: bool


@dataclass(frozen=True, slots=True)
class Operation:
    function: Callable[..., Any]
    parameters: list[Parameter]
    result: Any
    needs_write: bool

    def invoke(self, call: Call, target: object, given: Callable[[str], list[str]]) -> Any:
        """Arguments that the operation does not have are ignored, as Launchpad ignores them."""
        arguments = {}
        for parameter in self.parameters:
            try:
                value = _decode(call, parameter.kind, given(parameter.name))
            except ValueError as error:
                raise Refusal(f"{parameter.name}: {error}") from error
            if value is not None:
                arguments[parameter.name] = value
            elif parameter.required:
                raise Refusal(f"{parameter.name}: Required input is missing.")
        return self.function(call, target, **arguments)


OPERATIONS: dict[tuple[type, str, str], Operation] = {}  # by target, HTTP method and name


def operation(method: Literal["GET", "POST"], name: str, needs_write: bool = True) -> Callable[[Function], Function]:
    """Export `function(call, target, ...)` on the type of its second parameter.

    Launchpad checks a token's access level by the permission that an operation needs, so some POSTs need no `write`.
    """

    def export(function: Function) -> Function:
        signature = inspect.signature(function)
        _, target, *rest = signature.parameters.values()
        parameters = [Parameter(p.name, _without_none(p.annotation), p.default is p.empty) for p in rest]
        result = _without_none(signature.return_annotation)
        OPERATIONS[target.annotation, method, name] = Operation(
            function, parameters, result, needs_write and method == "POST"
        )
        return function

    return export


def _without_none(annotation: Any) -> Any:
    if isinstance(annotation, UnionType):
        return next(member for member in get_args(annotation) if member is not NoneType)
    return annotation


def _decode(call: Call, kind: Any, texts: list[str]) -> Any:
    values = [_json_or_text(text) for text in texts]
    if not values or values[0] is None:
        return None
    if get_origin(kind) is list:
        items = values[0] if isinstance(values[0], list) else values
        return [_convert(call, get_args(kind)[0], item) for item in items]
    return _convert(call, kind, values[0])


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _convert(call: Call, kind: Any, value: Any) -> Any:
    if kind is str:
        return str(value)  # so a bare 1.10 becomes "1.1", as it does on Launchpad
    if kind is int and isinstance(value, str):
        return int(value)
    if kind in (bool, int):
        if type(value) is not kind:
            raise ValueError(f"got '{type(value).__name__}', expected {kind.__name__}: {value!r}")
        return value
    if kind is datetime:
        return _utc_date(str(value))
    if issubclass(kind, Enum):
        if value not in list(kind):
            raise ValueError(f'Invalid value "{value}". Acceptable values are: {", ".join(map(str, kind))}')
        return kind(value)
    try:
        entry = resolve(call.tx.world, unquote(str(value).removeprefix(call.tx.origin + ROOT)))
    except NotFound as error:
        raise ValueError(f'No such object "{value}".') from error
    if not isinstance(entry, kind):
        raise ValueError("Your value points to the wrong kind of object")
    return entry


def _utc_date(text: str) -> datetime:
    try:
        date = datetime.fromisoformat(text)
    except ValueError as error:
        raise ValueError("Value doesn't look like a date.") from error
    if date.utcoffset():
        raise ValueError("Time not in UTC.")
    return date.replace(tzinfo=UTC)
