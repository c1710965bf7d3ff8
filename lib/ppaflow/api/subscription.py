"""PPASubscription: what people write."""

from datetime import datetime
from typing import ClassVar

from pydantic import ConfigDict, Field

from ppaflow.api import stage_checks
from ppaflow.api.base import GROUP, VERSION, Column, Condition, Kind, Model, Resource, condition_path, rules
from ppaflow.api.fields import NAMES_A_PPA, ArchiveName, Duration, Interval, Match, Pattern, SecretKeyRef, Written
from ppaflow.api.stage import MAX_STAGES, Mode, Stage


class Webhook(Written):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "has(self.secretRef) || (has(self.managed) && self.managed)",
                "give the webhook a secretRef or set managed: true; leave webhook out to work by polling",
            )
        )
    )

    secret_ref: SecretKeyRef | None = None
    """The secret that Launchpad signs with. Default, when managed: key secret of <subscription>-webhook."""
    managed: bool = False
    """The operator registers the webhook, and makes the Secret if there is none."""
    rotation_overlap: Duration = "1h"
    """How long the old secret still works after the Secret changes."""


class SubscriptionSpec(Written):
    archive: ArchiveName = Field(
        json_schema_extra=rules(
            NAMES_A_PPA, ("self == oldSelf", "cannot be changed: make a new subscription for another PPA")
        )
    )
    """The PPA, such as ppa:acme/nightly, or its URL. Immutable."""
    mode: Mode = Mode.SHADOW
    """Shadow records what would run. Notify also runs notify stages. Live runs everything."""
    webhook: Webhook | None = None
    """Leave out to work by polling alone."""
    credentials_secret_ref: SecretKeyRef | None = None
    """A launchpadlib credentials file, for private PPAs, managed webhooks, promote and retryBuild."""
    match: Match | None = None
    """Which releases to follow. Default: all."""
    series_suffix: Pattern | None = None
    """A glob for the end of the version that differs between series, such as "~mine*". Most schemes need none."""
    sweep_interval: Interval = "10m"
    """How often to ask Launchpad for what no webhook announced."""
    retention: Interval = "30d"
    """How long to keep events, and the records of releases that Launchpad has removed."""
    suspend: bool = False
    """Keep storing and start nothing. Runs catch up on resume."""
    max_concurrent_jobs: int | None = Field(None, ge=1, le=100_000)
    """How many Jobs run at once. The oldest run that is ready goes next. Default: no limit."""
    stages: tuple[Stage, ...] = Field(
        (),
        max_length=MAX_STAGES,
        json_schema_extra={
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["name"],
            **stage_checks.of_all_stages(),
        },
    )
    """What to do, and when."""

    def is_live(self, stage: Stage) -> bool:
        mode = stage.mode or self.mode
        return mode is Mode.LIVE or (mode is Mode.NOTIFY and stage.notify is not None)


class WaitingGroup(Model):
    stage: str
    """The stage that waits."""
    subject: str
    """Its package and base version, as far as it has them."""
    message: str
    """What it waits for."""


class SubscriptionStatus(Model):
    observed_generation: int = Field(-1, json_schema_extra={"x-default": -1})
    """The generation of the spec that this describes."""
    conditions: tuple[Condition, ...] = ()
    """Ready, WebhookHealthy and LaunchpadReachable; while not Ready, also Reconciling or Stalled."""
    webhook_path: str | None = None
    """The path to give Launchpad, after the receiver's public address."""
    event_types: tuple[str, ...] | None = None
    """The fewest webhook event types that the stages need."""
    last_sweep_time: datetime | None = None
    """When the last sweep finished."""
    last_delivery_time: datetime | None = None
    """When the last delivery arrived."""
    waiting_groups: tuple[WaitingGroup, ...] | None = None
    """Groups of which some members are ready and others are not. The first 50."""


class PPASubscription(Kind):
    """Follows one Launchpad PPA and runs stages on what happens in it."""

    model_config = ConfigDict(
        json_schema_extra=rules(("size(self.metadata.name) <= 63", "shorten the name to 63 characters: it is a label"))
    )
    resource: ClassVar = Resource(GROUP, VERSION, "ppasubscriptions", "PPASubscription")
    short_names: ClassVar = ("ppasub", "ppa")
    columns: ClassVar = (
        Column("Archive", ".spec.archive"),
        Column("Mode", ".spec.mode"),
        Column("Ready", condition_path("Ready", "status")),
        Column("Reason", condition_path("Ready", "reason")),
        Column("Swept", ".status.lastSweepTime", "date"),
        Column("Webhook", condition_path("WebhookHealthy", "reason"), wide=True),
        Column("Message", condition_path("Ready", "message"), wide=True),
    )

    spec: SubscriptionSpec
    """The PPA and its stages."""
    status: SubscriptionStatus = Field(SubscriptionStatus(), json_schema_extra={"x-default": {}})
    """Health, as the operator last saw it."""

    @property
    def webhook_secret_ref(self) -> SecretKeyRef | None:
        if not (webhook := self.spec.webhook):
            return None
        return webhook.secret_ref or SecretKeyRef(name=f"{self.name}-webhook", key="secret")
