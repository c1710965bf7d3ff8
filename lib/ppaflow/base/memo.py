"""Caches of pure functions, which a process that runs for weeks can empty all at once."""

from collections.abc import Callable
from functools import lru_cache  # noqa: TID251
from typing import ParamSpec, TypeVar, cast

_P = ParamSpec("_P")
_T = TypeVar("_T")
_clears: list[Callable[[], None]] = []


def memoize(size: int) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    def decorate(function: Callable[_P, _T]) -> Callable[_P, _T]:
        cached = lru_cache(size)(function)
        _clears.append(cached.cache_clear)
        return cast("Callable[_P, _T]", cached)

    return decorate


def clear_memos() -> None:
    for clear in _clears:
        clear()
