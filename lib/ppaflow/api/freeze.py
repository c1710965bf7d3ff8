"""A stage's `freeze`, as people write it."""

from typing import Annotated

from pydantic import ConfigDict, Field

from ppaflow.api.base import rules
from ppaflow.api.fields import Written

DAY_PATTERN = r"(?i)^ *(mon(day)?|tue(s|sday)?|wed(nesday)?|thu(rs?|rsday)?|fri(day)?|sat(urday)?|sun(day)?) *$"
# Some YAML tools rewrite an unquoted date as a time.
_DATE = r" *([0-9]{4}-[0-9]{2}-[0-9]{2})(?:T00:00:00Z)? *"
DATES_PATTERN = rf"^{_DATE}(?:[.][.]{_DATE})?$"
DAY_HINT = "write one of Mon, Tue, Wed, Thu, Fri, Sat and Sun"
DATES_HINT = "write a date or a range, such as 2027-12-24 or 2027-12-20..2028-01-03"

Day = Annotated[str, Field(max_length=16, json_schema_extra=rules((f"self.matches(r'{DAY_PATTERN}')", DAY_HINT)))]
Dates = Annotated[str, Field(max_length=48, json_schema_extra=rules((f"self.matches(r'{DATES_PATTERN}')", DATES_HINT)))]


class Freeze(Written):
    model_config = ConfigDict(
        json_schema_extra=rules(("has(self.days) || has(self.dates)", "give the freeze days or dates"))
    )

    time_zone: str = Field("UTC", max_length=64)
    """In which days begin and end, such as Europe/London."""
    days: tuple[Day, ...] = Field((), max_length=7)
    """Days of each week, such as [Sat, Sun]."""
    dates: tuple[Dates, ...] = Field((), max_length=100)
    """Dates such as 2027-12-24, or ranges such as 2027-12-20..2028-01-03, which include both ends."""
