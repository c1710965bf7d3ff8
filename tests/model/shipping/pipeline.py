"""The subscription of this machine: a test, and then a group's promotion that a person approves."""

from typing import NamedTuple

from model.ppa import ARCHIVE, STABLE
from model.specs import PACKAGES, job

SERIES = {"jammy": "22.04", "noble": "24.04"}
GROUPS = ("Version", "Set", "Snapshot")


def version(base, series, number):
    return f"{base}.0~ubuntu{SERIES[series]}.{number}"


def base_of(key):
    return int(key.version.partition(".")[0])


def rank(key):
    return base_of(key), int(key.version.rpartition(".")[2])


def lane(key):
    return key.package, key.series


def is_newer(key, other):
    return lane(key) == lane(other) and rank(key) > rank(other)


class Pipeline(NamedTuple):
    per: str = "Set"
    test_per: str | None = "Release"
    """None: the same groups as the promotion."""
    when: str = "Published"
    series: tuple = tuple(SERIES)
    approval: bool = True
    destination: str = STABLE
    mode: str = "Live"
    suspend: bool = False
    has_promotion: bool = True

    def stops(self, stage):
        return self.suspend or self.mode != "Live" or (stage == "ship" and not self.has_promotion)

    def body(self):
        test = job(self.when) | {"name": "test", "per": self.test_per or self.per}
        # Its Jobs have no Pods, and may stay unfinished for hours.
        test["job"]["startTimeout"] = "7d"
        ship = {"name": "ship", "needs": ["test"], "per": self.per, "promote": {"archive": self.destination}}
        return {
            "archive": ARCHIVE,
            "mode": self.mode,
            "suspend": self.suspend,
            "credentialsSecretRef": {"name": "model", "key": "credentials"},
            "match": {"packages": list(PACKAGES), "series": list(self.series)},
            "sweepInterval": "10m",
            "stages": [test, ship | ({"approval": "Manual"} if self.approval else {})][: 1 + self.has_promotion],
        }
