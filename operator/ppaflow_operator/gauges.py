"""Metrics of state, computed at each scrape from what the workers hold, so that they cannot drift."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ppaflow.api.release import ReleasePhase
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
}
_SUBSCRIPTION = ("subscription_namespace", "subscription")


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
            if worker.subscription and worker.follower:
                for name, value, *labels in _samples(worker):
                    families[name].add_metric([*identity, *labels], value)
                for cause, count in list(worker.follower.audit.missed.items()):
                    missed.add_metric([*identity, cause], count)
        yield from (*families.values(), missed)


def _samples(worker: Worker) -> Iterator[tuple[str, float, *tuple[str, ...]]]:
    if not (follower := worker.follower):
        return
    status = worker.reporter.status
    for condition in status.conditions:
        if condition.status != "Unknown":
            yield "subscription_condition", condition.status == "True", condition.type, condition.reason
    if swept := status.last_sweep_time or follower.subscription.metadata.creation_timestamp:
        yield "sweep_last_success_timestamp_seconds", swept.timestamp()
    yield "sweep_interval_seconds", follower.sweeper.interval.total_seconds()
    arrivals = [event.spec.received_at for event in list(worker.inbox.events.values())]
    yield "events_pending", len(arrivals)
    if arrivals:
        yield "oldest_pending_event_timestamp_seconds", min(arrivals).timestamp()

    ledger = follower.ledger
    histories = list(ledger.histories.values())
    keys = (release.key for history in histories for release in current_releases(history))
    releases = [ledger.stored[key].status for key in keys if key in ledger.stored]
    phases = Counter(release.phase for release in releases)
    for phase in (ReleasePhase.BUILDING, ReleasePhase.PUBLISHING, ReleasePhase.BLOCKED, ReleasePhase.FAILED):
        yield "releases", phases[phase], phase
    if late := [each for each in releases if each.phase not in (ReleasePhase.PUBLISHED, ReleasePhase.FAILED)]:
        yield "oldest_unpublished_release_timestamp_seconds", min(each.source.created_at for each in late).timestamp()
    stages = {stage.name for stage in follower.subscription.spec.stages}
    runs = Counter((run.spec.stage, run.phase) for history in histories for run in unresolved_runs(history))
    for (stage, run_phase), count in runs.items():
        if stage in stages:
            yield "runs", count, stage, run_phase
