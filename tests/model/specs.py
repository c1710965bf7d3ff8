"""The subscriptions that the machine writes, and which of them an operator may have been following at each time."""

from datetime import timedelta
from typing import NamedTuple

from model.ppa import ARCHIVE
from ppaflow_sandbox.subscription import job_stage

RETENTION = timedelta(days=1)
PACKAGES = ("hello", "world")
TRIGGERS = {
    "accept": "SourceAccepted",
    "smoke": "Built",
    "ship": "Built",
    "group": "Built",
    "install": "Published",
    "page": "BuildFailed",
    "gone": "Removed",
    "refused": "UploadRejected",
}
ORDERED = ("accept", "smoke", "ship", "group", "install")
_NOTIFY = {"urlSecretRef": {"name": "chat", "key": "url"}, "format": "CloudEvent"}


def _stage(name):
    if name == "page":
        return {"name": name, "when": TRIGGERS[name], "notify": _NOTIFY}
    if name == "ship":
        stage = job_stage(name, needs=["smoke"], approval="Manual")
    else:
        stage = job_stage(name, TRIGGERS[name], **({"per": "Version"} if name == "group" else {}))
    # The cluster leaves such a Job alone, so it ends only when the machine says so.
    stage["job"]["spec"]["managedBy"] = "ppaflow.dev/model"
    return stage


class Spec(NamedTuple):
    stages: frozenset
    packages: tuple = PACKAGES
    mode: str = "Live"
    suspend: bool = False

    @property
    def names(self):
        return sorted({*self.stages, *(["smoke"] if "ship" in self.stages else [])})

    def runs(self, stage, package):
        is_live = self.mode == "Live" or (self.mode, stage) == ("Notify", "page")
        return is_live and stage in self.names and package in self.packages

    def body(self):
        return {
            "archive": ARCHIVE,
            "mode": self.mode,
            "suspend": self.suspend,
            "match": {"packages": list(self.packages)},
            "sweepInterval": "10m",
            "retention": f"{RETENTION.days}d",
            "stages": [_stage(name) for name in self.names],
        }


class Revisions:
    """An edit counts from when an operator sees it, so until all have, several revisions may be in force."""

    def __init__(self):
        self.specs = []
        self._in_force = []

    def note(self, time, oldest):
        self._in_force.append((time, self.specs[oldest:]))

    def at(self, time):
        return next((specs for since, specs in reversed(self._in_force) if since < time), [])

    def could_run(self, stage, package, time):
        return any(spec.runs(stage, package) for spec in self.at(time))

    def must_run(self, stage, package, time):
        later = [spec for since, specs in self._in_force if since >= time for spec in specs]
        return bool(self.at(time)) and all(spec.runs(stage, package) for spec in [*self.at(time), *later])
