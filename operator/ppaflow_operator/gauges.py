"""Metrics of state, computed at each scrape from what the workers hold, so that they cannot drift."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ppaflow.api.release import ReleasePhase
from ppaflow.api.subscription import SubscriptionStatus
from ppaflow.clock import parse_duration
from ppaflow.rules.attention import current_releases, unresolved_runs
from ppaflow_operator.worker import Worker

_GAUGES = {
    "subscription_condition": ("1 if a condition is True, 0 if False.", "condition", "reason"),
    "sweep_last_success_timestamp_seconds": ("When the last sweep finished.",),
    "sweep_interval_seconds": ("The subscription's sweepInterval.",),
    "events_pending": ("Deliveries that are stored and not yet checked.",),
    "oldest_pending_event_timestamp_seconds": ("When the oldest of those arrived.",),
    "releases": ("Active releases that are not Published and that no newer version follows.", "phase"),
    "oldest_unpublished_release_timestamp_seconds": ("When the oldest of those that has not failed was accepted.",),
    "runs": ("Open runs, and failed ones that no later run made good.", "stage", "phase"),
    "groups_waiting": ("Groups that have no run, since some members are ready and others are not.", "stage"),
}
_ENDED = (ReleasePhase.PUBLISHED, ReleasePhase.FAILED, ReleasePhase.REMOVED)
_SUBSCRIPTION = ("subscription_namespace", "subscription")

Sample = tuple[str, float, *tuple[str, ...]]


class Gauges(Collector):
    def __init__(self, workers: Mapping[tuple[str, str], Worker]) -> None:
        self._workers = workers

    def collect(self) -> Iterator[Metric]:
        families = {
            name: GaugeMetricFamily(f"ppaflow_{name}", text, labels=[*_SUBSCRIPTION, *labels])
            for name, (text, *labels) in _GAUGES.items()
        }
        missed = CounterMetricFamily(
            "ppaflow_webhooks_missed", "Events that no delivery announced.", labels=[*_SUBSCRIPTION, "cause"]
        )
        for identity, worker in list(self._workers.items()):
            for name, value, *labels in (*_health(worker), *_work(worker)):
                families[name].add_metric([*identity, *labels], value)
            if worker.subscription and worker.follower:
                for cause, count in list(worker.follower.audit.missed.items()):
                    missed.add_metric([*identity, cause], count)
        yield from (*families.values(), missed)


def _health(worker: Worker) -> Iterator[Sample]:
    """From the status as stored, so that it is right at once after a restart, and when no pass can succeed."""
    if not (body := worker.inbox.subscription):
        return
    status = SubscriptionStatus.model_validate(body.get("status", {}))
    for condition in status.conditions:
        if condition.status != "Unknown" and condition.type not in ("Reconciling", "Stalled"):
            yield "subscription_condition", condition.status == "True", condition.type, condition.reason
    swept = status.last_sweep_time or datetime.fromisoformat(body["metadata"]["creationTimestamp"])
    yield "sweep_last_success_timestamp_seconds", swept.timestamp()
    if worker.subscription:
        yield "sweep_interval_seconds", parse_duration(worker.subscription.spec.sweep_interval).total_seconds()
    arrivals = [event.spec.received_at for event in list(worker.inbox.events.values())]
    yield "events_pending", len(arrivals)
    if arrivals:
        yield "oldest_pending_event_timestamp_seconds", min(arrivals).timestamp()


def _work(worker: Worker) -> Iterator[Sample]:
    if not (worker.subscription and (follower := worker.follower)):
        return
    ledger, pipeline = follower.desk.ledger, follower.desk.setup.pipeline
    histories = list(ledger.histories.values())
    keys = (release.key for history in histories for release in current_releases(history))
    # One that match has come to leave out is no longer kept up to date.
    followed = (key for key in keys if not (pipeline and pipeline.whole.refusal(*key)))
    releases = [ledger.stored[key].status for key in followed if key in ledger.stored]
    phases = Counter(release.phase for release in releases)
    for phase in (ReleasePhase.BUILDING, ReleasePhase.PUBLISHING, ReleasePhase.BLOCKED, ReleasePhase.FAILED):
        yield "releases", phases[phase], phase
    if late := [each for each in releases if each.phase not in _ENDED]:
        yield "oldest_unpublished_release_timestamp_seconds", min(each.source.created_at for each in late).timestamp()
    stages = {stage.name for stage in follower.desk.subscription.spec.stages}
    for stage, count in Counter(each.key.stage for each in follower.desk.agenda.waiting).items():
        yield "groups_waiting", count, stage
    runs = Counter((run.spec.stage, run.phase) for history in histories for run in unresolved_runs(history))
    for (stage, run_phase), count in runs.items():
        if stage in stages:
            yield "runs", count, stage, run_phase
