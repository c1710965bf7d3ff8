# For `promtool test rules`. Each alert has a case that must fire and one that must not.
rule_files: [../../charts/ppaflow/files/alerts.yaml]
tests:
  - name: one ready receiver is enough, and none is not
    interval: 1m
    input_series:
      - {series: 'ppaflow_receiver_ready{namespace="ppaflow", pod="a"}', values: 0x60}
      - {series: 'ppaflow_receiver_ready{namespace="ppaflow", pod="b"}', values: 1x20 stale}
      - {series: 'ppaflow_receiver_ready{namespace="other", pod="c"}', values: 1x60}
    alert_rule_test:
      - {alertname: PPAFlowReceiverDown, eval_time: 25m}
      - alertname: PPAFlowReceiverDown
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No receiver takes deliveries.
              runbook_url: docs/runbook.md#ppaflowreceiverdown

  - name: one failed write pages nobody, but a delivery that fails at each five-minute retry does
    interval: 1m
    input_series:
      - series: ppaflow_deliveries_total{namespace="ppaflow", reason="JournalWriteFailed"}
        values: 0 1x28 2x4 3x4 4x4 5x4
    alert_rule_test:
      - {alertname: PPAFlowJournalWritesFailing, eval_time: 12m}
      - alertname: PPAFlowJournalWritesFailing
        eval_time: 42m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ppaflow, reason: JournalWriteFailed}
            exp_annotations:
              summary: "The receiver cannot store deliveries: JournalWriteFailed."
              runbook_url: docs/runbook.md#ppaflowjournalwritesfailing

  - name: a rotation is quiet, but retries with a wrong secret add up across replicas
    interval: 1m
    input_series:
      - {series: 'ppaflow_deliveries_total{namespace="ppaflow", reason="SignatureWrong", pod="a"}', values: 0 2x69 3+1x3}
      - {series: 'ppaflow_deliveries_total{namespace="ppaflow", reason="SignatureWrong", pod="b"}', values: 0x70 1+1x3}
      - {series: 'ppaflow_deliveries_total{namespace="ppaflow", reason="NoSuchRoute", pod="a"}', values: 0+50x74}
    alert_rule_test:
      - {alertname: PPAFlowSignaturesRefused, eval_time: 30m}
      - alertname: PPAFlowSignaturesRefused
        eval_time: 74m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ppaflow}
            exp_annotations:
              summary: Deliveries are refused for a missing or wrong signature.
              runbook_url: docs/runbook.md#ppaflowsignaturesrefused

  - name: the first delivery of an unknown version is reported
    interval: 1m
    input_series:
      - {series: 'ppaflow_deliveries_total{namespace="ppaflow", reason="UnknownSchemaVersion"}', values: 0x10 1x10}
    alert_rule_test:
      - {alertname: PPAFlowUnknownSchemaVersion, eval_time: 10m}
      - alertname: PPAFlowUnknownSchemaVersion
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ppaflow, reason: UnknownSchemaVersion}
            exp_annotations:
              summary: "Launchpad signs deliveries that this ppaflow cannot read: UnknownSchemaVersion."
              runbook_url: docs/runbook.md#ppaflowunknownschemaversion

  - name: a takeover is quiet, but a standby that never takes over is not
    interval: 1m
    input_series:
      - {series: 'ppaflow_operator_active{namespace="ppaflow", pod="a"}', values: 1x5 stale}
      - {series: 'ppaflow_operator_active{namespace="ppaflow", pod="b"}', values: 0x6 1x13 0x10}
    alert_rule_test:
      - {alertname: PPAFlowNoActiveOperator, eval_time: 12m}
      - alertname: PPAFlowNoActiveOperator
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No operator is active, so no stage starts.
              runbook_url: docs/runbook.md#ppaflownoactiveoperator

  - name: an outage of Launchpad is one warning, and only the unexplained backlog pages
    interval: 1m
    input_series:
      - {series: 'ppaflow_oldest_pending_event_timestamp_seconds{namespace="ppaflow", subscription_namespace="r", subscription="stuck"}', values: 0x50}
      - {series: 'ppaflow_oldest_pending_event_timestamp_seconds{namespace="ppaflow", subscription_namespace="r", subscription="busy"}', values: 0+60x50}
      - {series: 'ppaflow_oldest_pending_event_timestamp_seconds{namespace="ppaflow", subscription_namespace="r", subscription="a"}', values: 0x50}
      - {series: 'ppaflow_subscription_condition{namespace="ppaflow", subscription_namespace="r", subscription="a", condition="LaunchpadReachable", reason="LaunchpadUnavailable"}', values: 0x50}
      - {series: 'ppaflow_subscription_condition{namespace="ppaflow", subscription_namespace="r", subscription="b", condition="LaunchpadReachable", reason="LaunchpadUnavailable"}', values: 0x50}
      - {series: 'ppaflow_subscription_condition{namespace="ppaflow", subscription_namespace="r", subscription="b", condition="Ready", reason="LaunchpadUnavailable"}', values: 0x50}
    alert_rule_test:
      - {alertname: PPAFlowEventsNotProcessed, eval_time: 15m}
      - {alertname: PPAFlowLaunchpadUnreachable, eval_time: 25m}
      - {alertname: PPAFlowSubscriptionNotReady, eval_time: 40m}
      - alertname: PPAFlowEventsNotProcessed
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ppaflow, subscription_namespace: r, subscription: stuck}
            exp_annotations:
              summary: Events of r/stuck are not being processed.
              runbook_url: docs/runbook.md#ppafloweventsnotprocessed
      - alertname: PPAFlowLaunchpadUnreachable
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ppaflow, reason: LaunchpadUnavailable}
            exp_annotations:
              summary: "Launchpad does not answer 2 subscription(s), or refuses their token: LaunchpadUnavailable."
              runbook_url: docs/runbook.md#ppaflowlaunchpadunreachable

  - name: a sweep that waits for its turn in the budget is not overdue
    interval: 1m
    input_series:
      - {series: 'ppaflow_launchpad_budget_wait_seconds{namespace="ppaflow", budget="api"}', values: 1200x50}
      - {series: 'ppaflow_sweep_last_success_timestamp_seconds{namespace="ppaflow", subscription_namespace="r", subscription="often"}', values: 0x50}
      - {series: 'ppaflow_sweep_interval_seconds{namespace="ppaflow", subscription_namespace="r", subscription="often"}', values: 60x50}
    alert_rule_test:
      - {alertname: PPAFlowSweepOverdue, eval_time: 25m}

  - name: a sweep is overdue by its own subscription's interval
    interval: 1m
    input_series:
      - {series: 'ppaflow_launchpad_budget_wait_seconds{namespace="ppaflow", budget="api"}', values: 0x50}
      - {series: 'ppaflow_sweep_last_success_timestamp_seconds{namespace="ppaflow", subscription_namespace="r", subscription="often"}', values: 0x50}
      - {series: 'ppaflow_sweep_interval_seconds{namespace="ppaflow", subscription_namespace="r", subscription="often"}', values: 600x50}
      - {series: 'ppaflow_sweep_last_success_timestamp_seconds{namespace="ppaflow", subscription_namespace="r", subscription="daily"}', values: 0x50}
      - {series: 'ppaflow_sweep_interval_seconds{namespace="ppaflow", subscription_namespace="r", subscription="daily"}', values: 86400x50}
    alert_rule_test:
      - {alertname: PPAFlowSweepOverdue, eval_time: 35m}
      - alertname: PPAFlowSweepOverdue
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ppaflow, subscription_namespace: r, subscription: often}
            exp_annotations:
              summary: r/often has missed three sweeps.
              runbook_url: docs/runbook.md#ppaflowsweepoverdue

  - name: a subscription that stays not Ready is named with its reason
    interval: 1m
    input_series:
      - {series: 'ppaflow_subscription_condition{namespace="ppaflow", subscription_namespace="r", subscription="a", condition="Ready", reason="SecretNotFound"}', values: 0x20}
      - {series: 'ppaflow_subscription_condition{namespace="ppaflow", subscription_namespace="r", subscription="b", condition="Ready", reason="Following"}', values: 1x20}
    alert_rule_test:
      - {alertname: PPAFlowSubscriptionNotReady, eval_time: 10m}
      - alertname: PPAFlowSubscriptionNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ppaflow, subscription_namespace: r, subscription: a, reason: SecretNotFound}
            exp_annotations:
              summary: "r/a is not Ready: SecretNotFound."
              runbook_url: docs/runbook.md#ppaflowsubscriptionnotready

  - name: the third miss in a day is reported, across a restart
    interval: 1m
    input_series:
      - series: ppaflow_webhooks_missed_total{namespace="ppaflow", subscription_namespace="r", subscription="a", cause="NotDelivered"}
        values: 0x9 2x19 0x9 1x9
    alert_rule_test:
      - {alertname: PPAFlowWebhooksMissed, eval_time: 35m}
      - alertname: PPAFlowWebhooksMissed
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ppaflow, subscription_namespace: r, subscription: a, cause: NotDelivered}
            exp_annotations:
              summary: "r/a misses webhooks: NotDelivered."
              runbook_url: docs/runbook.md#ppaflowwebhooksmissed

  - name: a failed build that is soon retried is quiet
    interval: 1m
    input_series:
      - {series: 'ppaflow_releases{namespace="ppaflow", subscription_namespace="r", subscription="a", phase="Failed"}', values: 1x5 0x13 2x20}
      - {series: 'ppaflow_releases{namespace="ppaflow", subscription_namespace="r", subscription="a", phase="Building"}', values: 7x40}
    alert_rule_test:
      - {alertname: PPAFlowBuildFailed, eval_time: 18m}
      - alertname: PPAFlowBuildFailed
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ppaflow, subscription_namespace: r, subscription: a}
            exp_annotations:
              summary: 2 release(s) of r/a failed to build.
              runbook_url: docs/runbook.md#ppaflowbuildfailed

  - name: a release has twelve hours
    interval: 4m
    input_series:
      - {series: 'ppaflow_oldest_unpublished_release_timestamp_seconds{namespace="ppaflow", subscription_namespace="r", subscription="a"}', values: 0x200}
    alert_rule_test:
      - {alertname: PPAFlowReleaseStalled, eval_time: 11h}
      - alertname: PPAFlowReleaseStalled
        eval_time: 12h10m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ppaflow, subscription_namespace: r, subscription: a}
            exp_annotations:
              summary: A release of r/a is still not published.
              runbook_url: docs/runbook.md#ppaflowreleasestalled

  - name: a lost run stays one alert through a takeover, and ends when it is made good
    interval: 1m
    input_series:
      - {series: 'ppaflow_runs{namespace="ppaflow", pod="a", subscription_namespace="r", subscription="a", stage="smoke", phase="Lost"}', values: 1x4 stale}
      - {series: 'ppaflow_runs{namespace="ppaflow", pod="b", subscription_namespace="r", subscription="a", stage="smoke", phase="Lost"}', values: _x6 1x4 stale}
      - {series: 'ppaflow_runs{namespace="ppaflow", pod="b", subscription_namespace="r", subscription="a", stage="smoke", phase="Waiting"}', values: 3x20}
    alert_rule_test:
      - {alertname: PPAFlowStageFailed, eval_time: 16m}
      - alertname: PPAFlowStageFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ppaflow, subscription_namespace: r, subscription: a, stage: smoke, phase: Lost}
            exp_annotations:
              summary: Stage smoke of r/a has a Lost run.
              runbook_url: docs/runbook.md#ppaflowstagefailed

  - name: a promotion that stays uninstallable needs a person, and a soak does not
    interval: 4m
    input_series:
      - {series: 'ppaflow_runs_waiting{namespace="ppaflow", subscription_namespace="r", subscription="a", stage="ship", reason="Uninstallable"}', values: 1x200}
      - {series: 'ppaflow_runs_waiting{namespace="ppaflow", subscription_namespace="r", subscription="a", stage="ship", reason="Soaking"}', values: 1x200}
    alert_rule_test:
      - {alertname: PPAFlowRunsHeld, eval_time: 11h}
      - alertname: PPAFlowRunsHeld
        eval_time: 12h10m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ppaflow, subscription_namespace: r, subscription: a, stage: ship, reason: Uninstallable}
            exp_annotations:
              summary: "Stage ship of r/a has long been held: Uninstallable."
              runbook_url: docs/runbook.md#ppaflowrunsheld
