"""The days of a freeze, in its own time zone."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from difflib import get_close_matches
from functools import cache
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from ppaflow.api.freeze import DATES_HINT, DATES_PATTERN, DAY_HINT, DAY_PATTERN, Freeze

_WEEK = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY = timedelta(days=1)
_YEARS = range(2000, 2200)


class BadFreeze(ValueError):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(problem)
        self.field = field


@dataclass(frozen=True)
class Calendar:
    zone: ZoneInfo
    weekdays: frozenset[int]
    ranges: tuple[tuple[date, date], ...]

    @classmethod
    def parse(cls, freeze: Freeze) -> Self:
        weekdays = frozenset(map(_weekday, freeze.days))
        if len(weekdays) == len(_WEEK):
            raise BadFreeze("days", "a freeze on every day would never end. To stop the stage, set suspend.")
        return cls(_zone(freeze.time_zone), weekdays, tuple(sorted(map(_range, freeze.dates))))

    def end(self, moment: datetime) -> datetime | None:
        """When the freeze that covers `moment` ends, if one does."""
        today = moment.astimezone(self.zone).date()
        day = self._next_open(today)
        return self._midnight(day) if day != today else None

    def after(self, moment: datetime, length: timedelta) -> datetime:
        """When `length` has passed, not counting frozen days."""
        day = moment.astimezone(self.zone).date()
        while True:
            day = self._next_open(day)
            moment = max(moment, self._midnight(day))
            day += _DAY
            if length < (rest := self._midnight(day) - moment):
                return moment + length
            length -= rest

    def _next_open(self, day: date) -> date:
        while (last := max((to for first, to in self.ranges if first <= day <= to), default=None)) or (
            day.weekday() in self.weekdays
        ):
            day = (last or day) + _DAY
        return day

    def _midnight(self, day: date) -> datetime:
        """Where the clocks skip midnight, this is the moment at which they do."""
        return datetime.combine(day, time(), self.zone).astimezone(UTC)


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _zone(text: str) -> ZoneInfo:
    wanted = text.strip().lower().replace(" ", "_")
    if wanted in _zones():
        return ZoneInfo(_zones()[wanted])
    near = [name for name in _zones() if name.endswith(f"/{wanted}")] or get_close_matches(wanted, _zones(), 1, 0.8)
    hint = f"Did you mean {_zones()[min(near)]}?" if near else "Write one such as Europe/London."
    raise BadFreeze("timeZone", f"{text!r} is not a time zone. {hint}")


def _weekday(text: str) -> int:
    if not re.fullmatch(DAY_PATTERN, text, re.ASCII):
        raise BadFreeze("days", f"{text!r} is not a day: {DAY_HINT}.")
    return _WEEK.index(text.strip()[:3].lower())


def _range(text: str) -> tuple[date, date]:
    if not (found := re.fullmatch(DATES_PATTERN, text)):
        raise BadFreeze("dates", f"{text!r} is not a date: {DATES_HINT}.")
    try:
        first, last = date.fromisoformat(found[1]), date.fromisoformat(found[2] or found[1])
    except ValueError as error:
        raise BadFreeze("dates", f"{text!r} is not a date: {error}.") from None
    if last < first:
        raise BadFreeze("dates", f"{text!r} ends before it begins.")
    if first.year not in _YEARS or last.year not in _YEARS:
        raise BadFreeze("dates", f"{text!r} is not between the years {_YEARS[0]} and {_YEARS[-1]}.")
    return first, last
