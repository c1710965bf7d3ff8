"""A stage of a subscription: a trigger and one action."""

import json
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_snake

from ppaflow.api import stage_checks
from ppaflow.api.fields import (
    Anything,
    ArchiveName,
    Duration,
    Interval,
    Match,
    Patterns,
    StageName,
    Written,
)
from ppaflow.api.freeze import Freeze
from ppaflow.api.notify import NotifyAction
from ppaflow.base.names import digest
from ppaflow.model.archive import Archive

MAX_STAGES = 100


class Mode(StrEnum):
    SHADOW = "Shadow"
    NOTIFY = "Notify"
    LIVE = "Live"


class Trigger(StrEnum):
    SOURCE_ACCEPTED = "SourceAccepted"
    SOURCE_PUBLISHED = "SourcePublished"
    BINARY_ACCEPTED = "BinaryAccepted"
    UPLOAD_REJECTED = "UploadRejected"
    UPLOAD_UNAPPROVED = "UploadUnapproved"
    BUILT = "Built"
    PUBLISHED = "Published"
    BUILD_FAILED = "BuildFailed"
    BUILD_BLOCKED = "BuildBlocked"
    RECOVERED = "Recovered"
    STALLED = "Stalled"
    REMOVED = "Removed"
    STAGE_FAILED = "StageFailed"
    APPROVAL_PENDING = "ApprovalPending"


class Per(StrEnum):
    ARCHITECTURE = "Architecture"
    RELEASE = "Release"
    VERSION = "Version"
    SET = "Set"
    SNAPSHOT = "Snapshot"

    @property
    def is_group(self) -> bool:
        return self in (Per.VERSION, Per.SET, Per.SNAPSHOT)

    @property
    def fields(self) -> str:
        """What a run's spec names."""
        return {
            Per.ARCHITECTURE: "a package, a version, a series and an architecture",
            Per.RELEASE: "a package, a version and a series, and no more",
            Per.VERSION: "a package and a base version, and no more",
            Per.SET: "a base version, and no more",
            Per.SNAPSHOT: "no package, version or series",
        }[self]


class Order(StrEnum):
    VERSIONS = "Versions"
    LATEST = "Latest"
    REPLACE = "Replace"
    ANY = "Any"


class JobMetadata(Written):
    labels: dict[str, str] | None = None
    """Added to the Job."""
    annotations: dict[str, str] | None = None
    """Added to the Job."""


class JobAction(Written):
    metadata: JobMetadata | None = None
    """The Job's labels and annotations. ppaflow chooses its name."""
    spec: Anything
    """A JobSpec, checked by a dry run. restartPolicy defaults to Never and backoffLimit to 0."""
    start_timeout: Interval = "1h"
    """The run fails if no Pod has started after this long."""


class InstallAction(Written):
    image: str = Field("ubuntu:$(PPAFLOW_SERIES)", min_length=1, max_length=1024)
    """An image with apt, in which the release's binaries are installed as root."""
    upgrade_from: ArchiveName | None = None
    """A PPA whose version is installed first, if it has an older one."""
    run: str | None = Field(None, max_length=32_000)
    """A shell command to run once they are installed."""
    skip: Patterns = ()
    """Globs of binary packages not to install, unless another depends on them."""
    env: tuple[Anything, ...] = Field((), max_length=200)
    """The container's, such as http_proxy."""
    resources: Anything = Field(default_factory=dict)
    """The container's."""
    node_selector: dict[str, str] = Field(default_factory=dict)
    """The Pod's. kubernetes.io/arch defaults to the run's architecture."""
    tolerations: tuple[Anything, ...] = Field((), max_length=200)
    """The Pod's."""
    metadata: JobMetadata | None = None
    """The Job's labels and annotations. ppaflow chooses its name."""
    spec: Anything = Field(default_factory=dict)
    """Part of a JobSpec, for anything else. ppaflow completes the container named install."""
    start_timeout: Interval = "1h"
    """The run fails if no Pod has started after this long."""
    timeout: Interval = "1h"
    """The run fails if its Pod is not done after this long."""


class PromoteAction(Written):
    archive: ArchiveName | None = None
    """The PPA to copy to. Default: the subscription's own."""
    origin: ArchiveName | None = Field(None, alias="from")
    """The PPA to copy from. A version that was deleted there does not go. Default: the subscription's own."""
    assume: Patterns = ()
    """Globs of packages that users get elsewhere, such as a vendor's repository. A dependency on one counts as met."""
    # A structural schema cannot state a union, so the operator checks this one.
    series: Annotated[object, Field(json_schema_extra={"x-kubernetes-preserve-unknown-fields": True})] | None = None
    """A list of series, or Supported: the release's own and newer ones. Default: the release's own."""
    timeout: Interval = "3h"
    """The run fails if the copy is not published this long after its request."""

    def route(self, own: Archive) -> tuple[Archive, Archive]:
        """Its origin and its destination. `own` is the subscription's archive."""
        origin, destination = (Archive.parse(each) if each else own for each in (self.origin, self.archive))
        return origin, destination


class RetryBuildAction(Written):
    limit: int = Field(3, ge=1, le=20)
    """How often one build is retried."""
    delay: Duration = "1m"
    """How long after the failure."""


ACTIONS = ("install", "job", "notify", "promote", "retryBuild")
_ACTION_FIELDS = {name: to_snake(name) for name in ACTIONS}


class Stage(Written):
    model_config = ConfigDict(json_schema_extra=stage_checks.of_a_stage(ACTIONS))

    name: StageName
    """Unique in the subscription. A renamed stage is a new stage."""
    when: Trigger | None = None
    """The trigger. Default: that of the stages it needs, Published for install, or BuildFailed for retryBuild."""
    after: Interval | None = None
    """For Stalled: how long after acceptance a release must be Published."""
    needs: tuple[StageName, ...] = Field((), max_length=MAX_STAGES)
    """Stages whose runs must succeed first."""
    match: Match | None = None
    """Narrows the subscription's match."""
    per: Per | None = None
    """What gets one run. Default: Release, or Architecture for BinaryAccepted, install and retryBuild."""
    order: Order | None = None
    """Versions: one at a time, lowest first, never below one that started. Latest: also skip those overtaken.
    Replace: also cancel an older one's running Job. Any: no order.
    Default: Versions for install, job and promote on success triggers, else Any."""
    soak: Duration | None = None
    """How long a run waits after its needs have succeeded, or else after its trigger."""
    freeze: Freeze | None = None
    """Days on which no run starts."""
    suspend: bool = False
    """Start nothing in this stage. Its runs catch up on resume."""
    approval: Literal["Manual"] | None = None
    """Manual: each run waits until a person approves it."""
    mode: Mode | None = None
    """Overrides the subscription's mode."""
    install: InstallAction | None = None
    """Install the release with apt, in a Job."""
    job: JobAction | None = None
    """Run a Job."""
    notify: NotifyAction | None = None
    """POST a message."""
    promote: PromoteAction | None = None
    """Copy the version with its binaries, and wait until the copy is published."""
    retry_build: RetryBuildAction | None = None
    """Retry a failed build."""

    @property
    def actions(self) -> list[str]:
        return [name for name, field in _ACTION_FIELDS.items() if getattr(self, field) is not None]

    @property
    def waits_long(self) -> bool:
        """So long that later versions may come meanwhile."""
        return bool(self.approval or self.soak or self.freeze)

    @property
    def action_digest(self) -> str:
        """What the action does. Its time limits, and how it is spelt, do not count."""
        action = getattr(self, _ACTION_FIELDS[self.actions[0]]) if self.actions else None
        fields = action.model_dump(exclude_defaults=True, exclude={"timeout", "start_timeout"}) if action else {}
        for name in fields.keys() & {"archive", "from", "upgradeFrom"}:
            fields[name] = str(Archive.parse(fields[name]))
        if "assume" in fields:
            fields["assume"] = sorted(set(fields["assume"]))
        return digest(*self.actions, json.dumps(fields, sort_keys=True))
