"""The result of one check."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    name: str
    result: Literal["ok", "warn", "FAIL", "skip"]
    message: str
