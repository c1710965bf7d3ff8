"""A stage's `freeze`, as people write it."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from ppaflow.api.base import rules
from ppaflow.api.fields import Written

DAY_PATTERN = r"(?i)^ *(mon(day)?|tue(s|sday)?|wed(nesday)?|thu(rs?|rsday)?|fri(day)?|sat(urday)?|sun(day)?) *$"
# Some YAML tools rewrite an unquoted date as a time.
_DATE = r" *([0-9]{4}-[0-9]{2}-[0-9]{2})(?:T00:00:00Z)? *"
DATES_PATTERN = rf"^{_DATE}(?:[.][.]{_DATE})?$"
DAY_HINT = "write one of Mon, Tue, Wed, Thu, Fri, Sat and Sun"
DATES_HINT = "write a date or a range, such as 2027-12-24 or 2027-12-20..2028-01-03"

Day = Annotated[str, Field(max_length=16, json_schema_extra=rules((f"self.matches(r'{DAY_PATTERN}')", DAY_HINT)))]
_IS_DATES = (f"self.matches(r'{DATES_PATTERN}')", DATES_HINT)
_IS_IN_ORDER = (
    "!self.contains('..') || self.find('[0-9-]{10}') <= self.substring(self.indexOf('..') + 2).trim()",
    "the range ends before it begins",
)
Dates = Annotated[str, Field(max_length=48, json_schema_extra=rules(_IS_DATES, _IS_IN_ORDER))]
_NOT_EMPTY = "give the freeze days or dates"


class Freeze(Written):
    model_config = ConfigDict(
        json_schema_extra=rules(
            ("(has(self.days) && size(self.days) > 0) || (has(self.dates) && size(self.dates) > 0)", _NOT_EMPTY),
            (
                "!has(self.days) || ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun']"
                ".exists(day, !self.days.exists(each, each.lowerAscii().contains(day)))",
                "a freeze on every day would never end: to stop the stage, set suspend",
            ),
        )
    )

    time_zone: str = Field("UTC", max_length=64)
    """In which days begin and end, such as Europe/London."""
    days: tuple[Day, ...] = Field((), max_length=7)
    """Days of each week, such as [Sat, Sun]."""
    dates: tuple[Dates, ...] = Field((), max_length=100)
    """Dates such as 2027-12-24, or ranges such as 2027-12-20..2028-01-03, which include both ends."""

    @model_validator(mode="after")
    def _freezes_something(self) -> Self:
        if not (self.days or self.dates):
            raise ValueError(_NOT_EMPTY)
        return self
