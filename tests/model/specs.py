"""The subscriptions that the machine writes, and which of them an operator may have been following at each time."""

from datetime import timedelta
from typing import NamedTuple

from model.ppa import ARCHIVE, STABLE, STALL
from ppaflow_sandbox.subscription import job_stage

RETENTION = timedelta(days=1)
COPY_TIMEOUT = timedelta(hours=1)
RETRY_LIMIT = 2
PACKAGES = ("hello", "world")


class Stage(NamedTuple):
    fact: str | None
    """What has to hold in the PPA, as `Ppa` names it. None for a stage that is about other runs."""
    fields: dict


def job(when=None, **more):
    stage = job_stage("", when, **more)
    # The cluster leaves such a Job alone, so it ends only when the machine says so.
    stage["job"]["spec"]["managedBy"] = "ppaflow.dev/model"
    return stage


_NOTIFY = {"when": "BuildFailed", "notify": {"urlSecretRef": {"name": "model", "key": "url"}, "format": "CloudEvent"}}
_PROMOTE = {"archive": STABLE, "timeout": f"{COPY_TIMEOUT.seconds}s"}
STAGES = {
    "accept": Stage("SourceAccepted", job("SourceAccepted")),
    "newest": Stage("SourceAccepted", job("SourceAccepted", order="Latest")),
    "source": Stage("SourcePublished", job("SourcePublished")),
    "binary": Stage("BuildSucceeded", job("BinaryAccepted")),
    "smoke": Stage("Built", job("Built")),
    "ship": Stage("Built", job(needs=["smoke"], approval="Manual")),
    "arch": Stage("BuildSucceeded", job("Built", per="Architecture")),
    "group": Stage("Built", job("Built", per="Version")),
    "suite": Stage("Built", job("Built", per="Set")),
    "install": Stage("Published", job("Published")),
    "promote": Stage("Published", {"when": "Published", "promote": _PROMOTE}),
    "page": Stage("BuildFailed", _NOTIFY),
    "alarm": Stage("AttemptFailed", _NOTIFY | {"per": "Architecture"}),
    "retry": Stage("AttemptFailed", {"retryBuild": {"limit": RETRY_LIMIT}}),
    "stuck": Stage("BuildBlocked", job("BuildBlocked")),
    "late": Stage("Stalled", job("Stalled", after=f"{STALL.seconds}s")),
    "mended": Stage("Built", job("Recovered")),
    "mourn": Stage(None, job("StageFailed")),
    "ask": Stage(None, job("ApprovalPending")),
    "gone": Stage("Removed", job("Removed")),
    "refused": Stage("UploadRejected", job("UploadRejected")),
}
ORDERED = (
    "accept",
    "newest",
    "source",
    "binary",
    "smoke",
    "ship",
    "arch",
    "group",
    "suite",
    "install",
    "promote",
    "mended",
)
GROUPED = ("group", "suite")
NOTIFYING = ("page", "alarm")


class Spec(NamedTuple):
    stages: frozenset
    packages: tuple = PACKAGES
    mode: str = "Live"
    suspend: bool = False

    @property
    def names(self):
        return sorted({*self.stages, *(["smoke"] if "ship" in self.stages else [])})

    def runs(self, stage, package):
        is_live = self.mode == "Live" or (self.mode == "Notify" and stage in NOTIFYING)
        return is_live and stage in self.names and package in self.packages

    def body(self):
        writes_to_launchpad = {"promote", "retry"}.intersection(self.stages)
        return {
            "archive": ARCHIVE,
            "mode": self.mode,
            "suspend": self.suspend,
            "credentialsSecretRef": {"name": "model", "key": "credentials"} if writes_to_launchpad else None,
            "match": {"packages": list(self.packages)},
            "sweepInterval": "10m",
            "retention": f"{RETENTION.days}d",
            "stages": [STAGES[name].fields | {"name": name} for name in self.names],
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

    def since(self, time):
        return [*self.at(time), *(spec for since, specs in self._in_force if since >= time for spec in specs)]

    def could_run(self, stage, package, time):
        return any(spec.runs(stage, package) for spec in self.at(time))

    def must_run(self, stage, package, time):
        return bool(self.at(time)) and all(spec.runs(stage, package) for spec in self.since(time))
