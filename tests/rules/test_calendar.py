"""A freeze's days."""

from datetime import UTC, date, datetime, timedelta
from random import Random

import pytest
from pydantic import ValidationError

from ppaflow.api.freeze import Freeze
from ppaflow.rules.calendar import BadFreeze, Calendar
from ppaflow.rules.compiler import BadSpec
from rules.bench import pipeline, stage


def calendar(zone="Europe/London", **fields):
    return Calendar.parse(Freeze(timeZone=zone, **fields))


def utc(text):
    return text and datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("freeze", "now", "end"),
    [
        pytest.param({"days": ["Sat", "Sun"]}, "2027-03-27 00:00", "2027-03-28 23:00", id="the clocks go forward"),
        pytest.param({"days": ["Sat", "Sun"]}, "2027-10-29 23:00", "2027-11-01 00:00", id="the clocks go back"),
        pytest.param({"days": ["Sat", "Sun"]}, "2027-10-29 22:59", None, id="a minute before"),
        pytest.param({"days": ["Sat", "Sun"]}, "2027-11-01 00:00", None, id="at its end"),
        pytest.param(
            {"dates": ["2027-12-20..2028-01-03"]}, "2028-01-03 23:59", "2028-01-04", id="the last date counts"
        ),
        pytest.param(
            {"days": ["sunday"], "dates": ["2027-12-27", " 2027-12-24 .. 2027-12-25"]},
            "2027-12-24",
            "2027-12-28",
            id="days and dates join",
        ),
        pytest.param(
            {"dates": ["2027-12-24T00:00:00Z"]}, "2027-12-24 12:00", "2027-12-25", id="as a YAML tool wrote it"
        ),
        pytest.param(
            {"zone": "america/santiago", "days": ["Sat"]}, "2027-09-04 12:00", "2027-09-05 04:00", id="no midnight"
        ),
        pytest.param(
            {"zone": "Pacific/Kiritimati", "days": ["Sat"]}, "2027-01-01 10:00", "2027-01-02 10:00", id="a day ahead"
        ),
    ],
)
def test_when_a_freeze_ends(freeze, now, end):
    assert calendar(**freeze).end(utc(now)) == utc(end)


@pytest.mark.parametrize(
    ("freeze", "words"),
    [
        (
            {"timeZone": "London", "days": ["Sat"]},
            "freeze.timeZone: 'London' is not a time zone. Did you mean Europe/London?",
        ),
        ({"timeZone": "../../etc/passwd", "days": ["Sat"]}, "is not a time zone"),
        ({"days": ["Satruday"]}, "freeze.days: 'Satruday' is not a day"),
        ({"days": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]}, "would never end"),
        ({"dates": ["2027-02-30"]}, "freeze.dates: '2027-02-30' is not a date"),
        ({"dates": ["2028-01-03..2027-12-20"]}, "ends before it begins"),
        ({"dates": ["24/12/2027"]}, "such as 2027-12-24"),
        ({"dates": ["2027-01-01..9999-12-31"]}, "between the years"),
    ],
)
def test_a_bad_freeze_is_refused(freeze, words):
    with pytest.raises(BadSpec) as refusal:
        pipeline(stage(freeze=freeze))
    assert words in refusal.value.message


@pytest.mark.parametrize("dates", [["2027-01-01"] * 101, ["2" * 49]])
def test_a_freeze_past_the_limits_is_refused_unread(dates):
    with pytest.raises(ValidationError):
        Freeze(dates=dates)


@pytest.mark.parametrize("seed", range(5))
def test_the_calendar_agrees_with_counting_quarter_hours(seed):
    dice, step = Random(seed), timedelta(minutes=15)
    for zone in ("Europe/London", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"):
        start = datetime(2027, dice.choice([3, 4, 8, 9, 10]), dice.randint(1, 28), tzinfo=UTC)
        days = dice.sample(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], dice.randrange(5))
        first = start.date() + timedelta(dice.randint(-3, 9))
        last = first + timedelta(dice.randrange(6))
        found = calendar(zone, days=days, dates=[f"{first}..{last}"])
        moments = [start + step * number for number in range(96 * 30)]
        local = [moment.astimezone(found.zone) for moment in moments]
        free = [
            m for m, at in zip(moments, local, strict=True) if not (f"{at:%a}" in days or first <= at.date() <= last)
        ]
        for moment in dice.sample(moments[: 96 * 10], 20):
            assert (found.end(moment) or moment) == next(each for each in free if each >= moment)
        assert found.after(start, step * (count := dice.randrange(96 * 4))) == free[count]


def test_mangled_dates_are_read_or_refused_and_nothing_else():
    dice, read = Random(1), 0
    for _ in range(3000):
        text = list("2027-12-20..2028-01-03")
        for _ in range(dice.randint(1, 3)):
            place = dice.randrange(len(text))
            text[place : place + dice.randrange(2)] = dice.choice(["", *"0123456789-. T\n\0\u0663"])
        try:
            ((first, last),) = calendar(dates=["".join(text)]).ranges
        except BadFreeze:
            continue
        read += 1
        assert date(2000, 1, 1) <= first <= last and "".join(text).replace(" ", "") == f"{first}..{last}"
    assert read > 100
