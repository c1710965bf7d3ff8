"""The operator's counters. Labels are fixed words, or the names of subscriptions."""

from prometheus_client import Counter, Gauge, Histogram

ACTIVE = Gauge("ppaflow_operator_active", "1 on the operator that holds the Lease.")
EVENTS_PROCESSED = Counter("ppaflow_events_processed", "Deliveries that were checked.", ["phase"])
RUNS_FINISHED = Counter("ppaflow_runs_finished", "Runs that reached a final phase.", ["action", "phase"])
PASSES = Counter("ppaflow_passes", "Passes of observe, decide and apply.", ["outcome"])
PASS_DURATION = Histogram("ppaflow_pass_duration_seconds", "How long a pass takes.")
