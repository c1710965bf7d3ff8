"""The subscription of this machine: a test, a stage behind every gate, a group, and one alert for their failures."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import NamedTuple

from model.ppa import ARCHIVE
from model.specs import PACKAGES, job

DAY = timedelta(days=1)
SOAK = timedelta(hours=5)
SERIES = {"noble": "1.0~ubuntu24.04.1", "jammy": "1.0~ubuntu22.04.1"}
"""Of the packages that `group` is for, each with its version."""
_FREEZE = {"timeZone": "Asia/Kolkata", "days": ["Tue", "Sat"], "dates": ["2026-06-04..2026-06-05"]}
_KOLKATA = timezone(timedelta(hours=5, minutes=30))


def is_frozen(moment):
    day = moment.astimezone(_KOLKATA).date()
    return day.isoweekday() in (2, 6) or day in (date(2026, 6, 4), date(2026, 6, 5))


def next_change(moment):
    """When a freeze next begins or ends."""
    midnight = datetime.combine(moment.astimezone(_KOLKATA).date() + DAY, time(), _KOLKATA).astimezone(UTC)
    return next_change(midnight) if is_frozen(midnight) == is_frozen(moment) else midnight


class Pipeline(NamedTuple):
    slots: int | None = None
    order: str = "Versions"
    soak: bool = False
    freeze: bool = False
    suspend: bool = False
    """Of the stage `gated` alone."""
    alert_per: str = "Snapshot"

    def body(self):
        match = {"match": {"packages": list(PACKAGES)}}
        gates = {"soak": f"{SOAK.seconds}s"} if self.soak else {}
        gates |= {"freeze": _FREEZE} if self.freeze else {}
        jobs = [
            job("SourceAccepted", order=self.order, **match) | {"name": "test"},
            job(needs=["test"], order="Any", suspend=self.suspend, **gates, **match) | {"name": "gated"},
            job("Built", per="Version", match={"packages": ["pair*"], "series": list(SERIES)}) | {"name": "group"},
        ]
        for stage in jobs:
            # Its Jobs have no Pods, and may stay unfinished for weeks.
            stage["job"]["startTimeout"] = "365d"
        notify = {"urlSecretRef": {"name": "model", "key": "url"}, "format": "CloudEvents"}
        alert = {"name": "alert", "when": "StageFailed", "per": self.alert_per, "notify": notify, **match}
        return {
            "archive": ARCHIVE,
            "mode": "Live",
            "maxConcurrentJobs": self.slots,
            "sweepInterval": "10m",
            "retention": "365d",
            "stages": [*jobs, alert],
        }
