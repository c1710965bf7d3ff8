"""Time, as something to pass in."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import durationpy

Clock = Callable[[], datetime]

DURATION_PATTERN = r"^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h|d)){1,4} *$"
DURATION_HINT = "write a number and a unit (s, m, h or d), such as 90s, 1h30m or 30d"
LONGEST = timedelta(days=36500)


def utc_now() -> datetime:
    return datetime.now(UTC)


def parse_duration(text: str) -> timedelta:
    if not re.fullmatch(DURATION_PATTERN, text):
        raise ValueError(f"{text!r} is not a duration: {DURATION_HINT}")
    duration: timedelta = durationpy.from_str(text.strip())
    # Beyond this, date arithmetic overflows; it means "for ever" anyway.
    return min(duration, LONGEST)


def stamp(time: datetime) -> str:
    return f"{time.astimezone(UTC).isoformat()[:19]}Z"
