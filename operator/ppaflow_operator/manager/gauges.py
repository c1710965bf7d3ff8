"""Metrics of state, computed at each scrape from what the controllers hold, so that they cannot drift."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ppaflow.api.release import ReleasePhase
from ppaflow.api.run import RunPhase
from ppaflow.api.subscription import SubscriptionStatus
from ppaflow.base.clock import parse_duration
from ppaflow.rules.attention import current_releases, unresolved_runs
from ppaflow_operator.subscription.controller import Controller

_GAUGES = {
    "subscription_condition": ("1 if a condition is True, 0 if False.", "condition", "reason"),
    "sweep_last_success_timestamp_seconds": ("When the last sweep finished.",),
    "sweep_interval_seconds": ("The subscription's sweepInterval.",),
    "events_pending": ("Deliveries that are stored and not yet checked.",),
    "oldest_pending_event_timestamp_seconds": ("When the oldest of those arrived.",),
    "releases": ("Active releases that are not Published and that no newer version follows.", "phase"),
    "oldest_unpublished_release_timestamp_seconds": ("When the oldest of those that has not failed was accepted.",),
    "runs": ("Open runs, and failed ones that no later run made good.", "stage", "phase"),
    "runs_waiting": ("Waiting runs, by what holds them.", "stage", "reason"),
    "max_concurrent_jobs": ("The subscription's maxConcurrentJobs, if it has one.",),
    "groups_waiting": ("Groups of which some members are ready and others are not.", "stage"),
}
_ENDED = (ReleasePhase.PUBLISHED, ReleasePhase.FAILED, ReleasePhase.REMOVED)
_SUBSCRIPTION = ("subscription_namespace", "subscription")

Sample = tuple[str, float, *tuple[str, ...]]


class Gauges(Collector):
    def __init__(self, controllers: Mapping[tuple[str, str], Controller]) -> None:
        self._controllers = controllers

    def collect(self) -> Iterator[Metric]:
        families = {
            name: GaugeMetricFamily(f"ppaflow_{name}", text, labels=[*_SUBSCRIPTION, *labels])
            for name, (text, *labels) in _GAUGES.items()
        }
        missed = CounterMetricFamily(
            "ppaflow_webhooks_missed", "Events that no delivery announced.", labels=[*_SUBSCRIPTION, "cause"]
        )
        for identity, controller in list(self._controllers.items()):
            for name, value, *labels in (*_health(controller), *_work(controller)):
                families[name].add_metric([*identity, *labels], value)
            if controller.subscription and controller.webhook:
                for cause, count in list(controller.webhook.health.missed.items()):
                    missed.add_metric([*identity, cause], count)
        yield from (*families.values(), missed)


def _health(controller: Controller) -> Iterator[Sample]:
    """From the status as stored, so that it is right at once after a restart, and when no pass can succeed."""
    if not (body := controller.inbox.subscription):
        return
    status = SubscriptionStatus.model_validate(body.get("status", {}))
    for condition in status.conditions:
        if condition.status != "Unknown" and condition.type not in ("Reconciling", "Stalled"):
            yield "subscription_condition", condition.status == "True", condition.type, condition.reason
    swept = status.last_sweep_time or datetime.fromisoformat(body["metadata"]["creationTimestamp"])
    yield "sweep_last_success_timestamp_seconds", swept.timestamp()
    if controller.subscription:
        yield "sweep_interval_seconds", parse_duration(controller.subscription.spec.sweep_interval).total_seconds()
    arrivals = [
        datetime.fromisoformat(body["spec"]["receivedAt"]) for body in list(controller.inbox.deliveries.values())
    ]
    yield "events_pending", len(arrivals)
    if arrivals:
        yield "oldest_pending_event_timestamp_seconds", min(arrivals).timestamp()


def _work(controller: Controller) -> Iterator[Sample]:
    if not (controller.subscription and (engine := controller.engine)):
        return
    cache, pipeline = engine.scope.cache, engine.scope.config.pipeline
    histories = list(cache.histories.values())
    keys = (release.key for history in histories for release in current_releases(history))
    # One that match has come to leave out is no longer kept up to date.
    followed = (key for key in keys if not (pipeline and pipeline.whole.refusal(*key)))
    releases = [cache.stored[key].status for key in followed if key in cache.stored]
    phases = Counter(release.phase for release in releases)
    for phase in (ReleasePhase.BUILDING, ReleasePhase.PUBLISHING, ReleasePhase.BLOCKED, ReleasePhase.FAILED):
        yield "releases", phases[phase], phase
    if late := [each for each in releases if each.phase not in _ENDED]:
        yield "oldest_unpublished_release_timestamp_seconds", min(each.source.created_at for each in late).timestamp()
    stages = {stage.name for stage in controller.subscription.spec.stages}
    for stage, count in Counter(each.key.stage for each in engine.scope.waiting).items():
        yield "groups_waiting", count, stage
    runs = [run for history in histories for run in unresolved_runs(history) if run.spec.stage in stages]
    for (stage, run_phase), count in Counter((run.spec.stage, run.phase) for run in runs).items():
        yield "runs", count, stage, run_phase
    waiting = (run for run in runs if run.phase is RunPhase.WAITING)
    for (stage, reason), count in Counter(
        (run.spec.stage, run.status.reason or "Requested") for run in waiting
    ).items():
        yield "runs_waiting", count, stage, reason
    if cap := controller.subscription.spec.max_concurrent_jobs:
        yield "max_concurrent_jobs", cap
