"""StageRun: the ledger. One object per business key makes the API server the unique index."""

from datetime import datetime
from enum import StrEnum
from functools import cached_property
from operator import attrgetter
from typing import ClassVar, NamedTuple

from pydantic import ConfigDict, Field

from ppaflow.api.base import GROUP, VERSION, Column, Kind, Model, Resource, rules
from ppaflow.api.caching import Caching
from ppaflow.api.copy import Copy
from ppaflow.api.fields import NAME_PATTERN, STAGE_PATTERN
from ppaflow.api.release import Member, ReleaseKey
from ppaflow.api.stage import Per, Trigger
from ppaflow.base.names import digest, object_name


class RunKey(NamedTuple):
    """What a stage runs once for. In a group's key, `version` is the base version and there is no series."""

    stage: str
    package: str | None = None
    version: str | None = None
    series: str | None = None
    architecture: str | None = None
    attempt: str | None = None
    upload: str | None = None
    cause: str | None = None
    members: tuple[ReleaseKey, ...] = ()
    """Of a group on a success trigger."""

    @property
    def subject(self) -> str:
        if named := " ".join(filter(None, (self.package, self.version, self.series, self.architecture))):
            return named
        if self.members:
            return f"snapshot {digest(*map(str, self.members), length=7)}"
        return f"upload {self.upload}" if self.upload else "a snapshot"

    @property
    def per(self) -> Per | None:
        """By the fields that it has. None for an upload's or a cause's, and for one that makes no sense."""
        if self.upload or self.cause or (self.attempt and not self.architecture) or (self.members and self.series):
            return None
        return _PER_BY_FIELDS.get(tuple(map(bool, self[1:5])))

    def object_name(self, subscription: str, archive: str) -> str:
        parts = (self.stage, self.package, self.version, self.series, self.architecture)
        readable = "-".join(part[:16] for part in parts if part)
        return object_name(readable, subscription, archive, *self[:8], *map(str, self.members))


_PER_BY_FIELDS: dict[tuple[bool, ...], Per] = {
    (True, True, True, True): Per.ARCHITECTURE,
    (True, True, True, False): Per.RELEASE,
    (True, True, False, False): Per.VERSION,
    (False, True, False, False): Per.SET,
    (False, False, False, False): Per.SNAPSHOT,
}


class RunPhase(StrEnum):
    WAITING = "Waiting"
    SHADOWED = "Shadowed"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    LOST = "Lost"
    SKIPPED = "Skipped"

    @cached_property
    def final(self) -> bool:
        return self not in (RunPhase.WAITING, RunPhase.RUNNING)

    @cached_property
    def failed(self) -> bool:
        return self in (RunPhase.FAILED, RunPhase.LOST)


MAX_REASON = 1024


class Approval(Model):
    by: str = Field(min_length=1, max_length=512)
    """The Kubernetes user name of whoever decides."""
    approved: bool
    """true lets the run start; false skips it."""
    reason: str | None = Field(None, max_length=MAX_REASON)
    """Why, for the record."""
    at: datetime | None = None
    """When, by the clock of whoever decides."""
    action_digest: str | None = Field(None, max_length=64)
    """The action that was shown. Default: status.actionDigest as it was."""


class Waivable(StrEnum):
    """The reasons for a hold that a person may lift."""

    SOAKING = "Soaking"
    FROZEN = "Frozen"
    NEED_FAILED = "NeedFailed"
    WAITING_FOR_MEMBERS = "WaitingForMembers"
    UNINSTALLABLE = "Uninstallable"


MAX_WAIVERS = 20


class Waiver(Model):
    by: str = Field(min_length=1, max_length=512)
    """The Kubernetes user name of whoever waives."""
    reason: str = Field(min_length=1, max_length=MAX_REASON)
    """Why, for the record."""
    passes: tuple[Waivable, ...] = Field(min_length=1, max_length=len(Waivable))
    """What the run may pass. Of freezes and failed needs, it passes only those that there are at the time."""
    at: datetime | None = None
    """When, by the clock of whoever waives."""


class Cancellation(Model):
    by: str = Field(min_length=1, max_length=512)
    """The Kubernetes user name of whoever cancels."""
    reason: str | None = Field(None, max_length=MAX_REASON)
    """Why, for the record."""
    at: datetime | None = None
    """When, by the clock of whoever cancels."""


class Lapse(Model):
    by: str
    """Who had approved."""
    at: datetime
    """When the approval lapsed."""
    cause: str
    """What changed."""


# CEL reserves the word package.
_FIXED = ("archive", "trigger", "requestedBy", "__package__", *RunKey._fields[2:8])
MAX_MEMBERS = 5000
_KEY = attrgetter("key")


class RunSpec(Caching):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                " && ".join(
                    [
                        "self.subscription == oldSelf.subscription && self.stage == oldSelf.stage",
                        "has(self.members) == has(oldSelf.members)",
                        *(
                            f"(has(self.{f}) ? has(oldSelf.{f}) && self.{f} == oldSelf.{f} : !has(oldSelf.{f}))"
                            for f in _FIXED
                        ),
                    ]
                ),
                "only approval, waivers and cancellation can be changed: create a new StageRun to run a stage again",
            ),
            (
                "(!has(oldSelf.cancellation) || has(self.cancellation) && self.cancellation == oldSelf.cancellation)"
                " && (!has(oldSelf.waivers) || has(self.waivers) && size(self.waivers) >= size(oldSelf.waivers))",
                "a waiver or a cancellation stays on record",
            ),
        )
    )

    subscription: str = Field(max_length=63, pattern=NAME_PATTERN)
    """The subscription whose stage this is."""
    archive: str | None = Field(None, max_length=512)
    """The PPA."""
    stage: str = Field(max_length=63, pattern=STAGE_PATTERN)
    """The stage."""
    trigger: Trigger | None = None
    """The trigger that held."""
    package: str | None = Field(None, max_length=1024)
    """The source package. A set or a snapshot has none."""
    version: str | None = Field(None, max_length=1024)
    """The Debian version; for a group, the base version. A snapshot has none."""
    series: str | None = Field(None, max_length=64)
    """The Ubuntu series. A group has none."""
    architecture: str | None = Field(None, max_length=64)
    """The architecture, with per: Architecture."""
    attempt: str | None = Field(None, max_length=64)
    """When the failed attempt of the build started."""
    upload: str | None = Field(None, max_length=64)
    """Launchpad's ID of the rejected or unapproved upload."""
    cause: str | None = Field(None, max_length=253)
    """The run that failed or awaits approval."""
    members: tuple[Member, ...] | None = Field(
        None,
        max_length=MAX_MEMBERS,
        json_schema_extra=rules(("self == oldSelf", "a group's members cannot be changed")),
    )
    """The exact releases that a group's run is for. Left out of a request, they are the group's present ones."""
    requested_by: str | None = Field(None, min_length=1, max_length=512)
    """For a rerun or a backfill: the Kubernetes user name of whoever asked."""
    approval: Approval | None = None
    """Set this to approve or reject the run."""
    waivers: tuple[Waiver, ...] | None = Field(None, max_length=MAX_WAIVERS)
    """Add one to let a waiting run pass what holds it."""
    cancellation: Cancellation | None = None
    """Set this to stop a waiting run or a running Job."""

    @cached_property
    def member_keys(self) -> tuple[ReleaseKey, ...]:
        return tuple(map(_KEY, self.members or ()))

    @cached_property
    def key(self) -> RunKey:
        subject = self.package, self.version, self.series, self.architecture
        return RunKey(self.stage, *subject, self.attempt, self.upload, self.cause, tuple(sorted(self.member_keys)))


class JobLink(Model):
    name: str
    """The Job's name."""
    uid: str
    """The one Job that this run may start."""


class RunStatus(Model):
    phase: RunPhase = RunPhase.WAITING
    """Waiting or Running, then Succeeded, Failed, Lost, Skipped or Shadowed."""
    reason: str | None = None
    """Why, as one stable word."""
    message: str | None = None
    """Why, for people."""
    action: str | None = None
    """job, install, notify, promote or retryBuild."""
    members: tuple[Member, ...] = ()
    """The releases that it covers."""
    missing: tuple[str, ...] | None = None
    """The expected series for which alone its group waits."""
    causes: tuple[str, ...] | None = None
    """The failed runs that a grouped StageFailed run is about."""
    shadow: bool | None = None
    """It was made in Shadow mode, and stays a shadow."""
    triggered_at: datetime | None = None
    """The trigger's time."""
    queued_at: datetime | None = None
    """When the operator first saw the trigger."""
    pending_since: datetime | None = None
    """When it began to await approval."""
    action_digest: str | None = None
    """Identifies the stage's action, which an approval covers."""
    decided_at: datetime | None = None
    """When the operator first saw the approval or rejection."""
    lapsed_approval: Lapse | None = None
    """The last approval that was taken off the run."""
    waived_at: tuple[datetime, ...] | None = None
    """When each waiver was given, and at the latest when the operator first saw it."""
    failed_needs: tuple[str, ...] | None = None
    """The failed runs that hold it, and that a waiver would pass. The first 1,000."""
    waived_needs: tuple[str, ...] | None = None
    """The failed runs that waivers have passed."""
    kept: bool | None = None
    """It has awaited a soak, a freeze or an approval, so a later version does not take its place."""
    held_until: datetime | None = None
    """When the soak or the freeze that holds it ends."""
    started_at: datetime | None = None
    """When the action first started."""
    finished_at: datetime | None = None
    """When it reached its final phase."""
    not_before: datetime | None = None
    """When the action is tried again."""
    deadline: datetime | None = None
    """When a Job that has not started, or a copy that is not published, fails the run."""
    attempts: int | None = None
    """How often the notification or the retry was sent."""
    result: str | None = None
    """Where to see the result: job/<name>, or a URL."""
    job: JobLink | None = None
    """The Job."""
    exit_code: int | None = None
    """Of the container that decided the Job's outcome."""
    termination_message: str | None = None
    """That container's last words. They are the Job's own text, cut to size."""
    copies: tuple[Copy, ...] | None = None
    """The copies of a promotion."""
    together: tuple[str, ...] | None = None
    """The promotions that go as one, since each needs another. The first makes the copies of them all."""
    build: int | None = None
    """Launchpad's ID of the build to retry."""

    @property
    def is_retry(self) -> bool:
        return self.action == "retryBuild"


class StageRun(Kind):
    """One run of one stage. People create these only to run a stage again, or for the past."""

    resource: ClassVar = Resource(GROUP, VERSION, "stageruns", "StageRun")
    short_names: ClassVar = ("srun",)
    columns: ClassVar = (
        Column("Stage", ".spec.stage"),
        Column("Package", ".spec.package"),
        Column("Version", ".spec.version"),
        Column("Series", ".spec.series"),
        Column("Arch", ".spec.architecture"),
        Column("Phase", ".status.phase"),
        Column("Reason", ".status.reason"),
        Column("Subscription", ".spec.subscription", wide=True),
        Column("Result", ".status.result", wide=True),
        Column("Message", ".status.message", wide=True),
    )
    selectable: ClassVar = (
        ".spec.subscription",
        ".spec.stage",
        ".spec.package",
        ".spec.version",
        ".spec.cancellation.by",
        ".status.phase",
        ".status.reason",
    )

    spec: RunSpec
    """The business key, and what people have decided."""
    status: RunStatus = RunStatus()
    """How far it is, and why."""

    @property
    def key(self) -> RunKey:
        return self.spec.key

    @property
    def phase(self) -> RunPhase:
        return self.status.phase

    @property
    def members(self) -> tuple[ReleaseKey, ...]:
        return self.spec.member_keys or tuple(map(_KEY, self.status.members))

    def noting(self, **values: object) -> "StageRun":
        """With these values in its status. Most decisions change nothing, and then it is the same object."""
        status = self.status.updated(**values)
        return self if status is self.status else self.but(status=status)

    @property
    def leader(self) -> str | None:
        """The other run that makes this one's copies."""
        together = self.status.together
        return together[0] if together and together[0] != self.name else None

    def waived(self, reason: Waivable) -> datetime | None:
        """When the last waiver of that hold was given."""
        seen = zip(self.spec.waivers or (), self.status.waived_at or (), strict=False)
        return max((at for waiver, at in seen if reason in waiver.passes), default=None)

    def covers(self, key: ReleaseKey) -> bool:
        return key == (self.spec.package, self.spec.version, self.spec.series) or key in self.members

    @property
    def counts(self) -> bool:
        """A rerun or backfill that was skipped changes nothing: not what was run before, nor what may yet be."""
        return not (self.spec.requested_by and self.phase is RunPhase.SKIPPED)

    def with_status(self, status: RunStatus) -> "StageRun":
        """An approval that has just lapsed is taken off, so that the next person can give theirs."""
        has_lapsed = status.lapsed_approval not in (None, self.status.lapsed_approval)
        return self.but(status=status, spec=self.spec.but(approval=None) if has_lapsed else self.spec)
