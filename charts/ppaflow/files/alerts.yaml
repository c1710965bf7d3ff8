# critical: ppaflow itself needs somebody now. warning: one PPA or stage needs its owner during working hours.
# last_over_time bridges a change of the active operator, when its gauges are briefly absent.
groups:
  - name: ppaflow
    rules:
      - alert: PPAFlowReceiverDown
        expr: absent(ppaflow_receiver_ready{namespace="ppaflow"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No receiver takes deliveries.
          runbook_url: docs/runbook.md#ppaflowreceiverdown

      - alert: PPAFlowJournalWritesFailing
        expr: |
          sum by (namespace, reason) (increase(
            ppaflow_deliveries_total{namespace="ppaflow", reason=~"JournalWriteFailed|Overloaded|RoutesNotLoaded"}[6m]
          )) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The receiver cannot store deliveries: {{ $labels.reason }}."
          runbook_url: docs/runbook.md#ppaflowjournalwritesfailing

      - alert: PPAFlowSignaturesRefused
        # A rotation costs an attempt or two. With a wrong secret, Launchpad tries ten times in ten minutes.
        expr: |
          sum by (namespace) (increase(
            ppaflow_deliveries_total{namespace="ppaflow", reason=~"SignatureMissing|SignatureWrong"}[1h]
          )) > 5
        labels: {severity: warning}
        annotations:
          summary: Deliveries are refused for a missing or wrong signature.
          runbook_url: docs/runbook.md#ppaflowsignaturesrefused

      - alert: PPAFlowUnknownSchemaVersion
        expr: |
          sum by (namespace, reason) (increase(
            ppaflow_deliveries_total{namespace="ppaflow", reason=~"UnknownSchemaVersion|UnknownEventType"}[1h]
          )) > 0
        labels: {severity: warning}
        annotations:
          summary: "Launchpad signs deliveries that this ppaflow cannot read: {{ $labels.reason }}."
          runbook_url: docs/runbook.md#ppaflowunknownschemaversion

      - alert: PPAFlowNoActiveOperator
        expr: absent(ppaflow_operator_active{namespace="ppaflow"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator is active, so no stage starts.
          runbook_url: docs/runbook.md#ppaflownoactiveoperator

      - alert: PPAFlowEventsNotProcessed
        # A subscription that cannot reach Launchpad, or is not Ready, has an alert that names the cause.
        expr: |
          time() - min by (namespace, subscription_namespace, subscription) (
            last_over_time(ppaflow_oldest_pending_event_timestamp_seconds{namespace="ppaflow"}[5m])
          ) > 15 * 60
          unless on (subscription_namespace, subscription)
          last_over_time(ppaflow_subscription_condition{namespace="ppaflow", condition=~"Ready|LaunchpadReachable"}[5m]) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Events of {{ $labels.subscription_namespace }}/{{ $labels.subscription }} are not being processed.
          runbook_url: docs/runbook.md#ppafloweventsnotprocessed

      - alert: PPAFlowSweepOverdue
        expr: |
          time() - max by (namespace, subscription_namespace, subscription) (
            last_over_time(ppaflow_sweep_last_success_timestamp_seconds{namespace="ppaflow"}[5m])
            + 3 * last_over_time(ppaflow_sweep_interval_seconds{namespace="ppaflow"}[5m])
          ) > on (namespace) group_left ()
          max by (namespace) (last_over_time(ppaflow_launchpad_budget_wait_seconds{namespace="ppaflow", budget="api"}[5m]))
          unless on (subscription_namespace, subscription)
          last_over_time(ppaflow_subscription_condition{namespace="ppaflow", condition=~"Ready|LaunchpadReachable"}[5m]) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscription_namespace }}/{{ $labels.subscription }} has missed three sweeps."
          runbook_url: docs/runbook.md#ppaflowsweepoverdue

      - alert: PPAFlowLaunchpadUnreachable
        # One alert for each cause: an outage hits every subscription at once.
        expr: |
          count by (namespace, reason) (
            last_over_time(ppaflow_subscription_condition{namespace="ppaflow", condition="LaunchpadReachable"}[5m]) == 0
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Launchpad does not answer {{ $value }} subscription(s), or refuses their token: {{ $labels.reason }}."
          runbook_url: docs/runbook.md#ppaflowlaunchpadunreachable

      - alert: PPAFlowSubscriptionNotReady
        expr: |
          min by (namespace, subscription_namespace, subscription, reason) (
            last_over_time(ppaflow_subscription_condition{namespace="ppaflow", condition="Ready"}[5m])
          ) == 0
          unless on (subscription_namespace, subscription)
          last_over_time(ppaflow_subscription_condition{namespace="ppaflow", condition="LaunchpadReachable"}[5m]) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscription_namespace }}/{{ $labels.subscription }} is not Ready: {{ $labels.reason }}."
          runbook_url: docs/runbook.md#ppaflowsubscriptionnotready

      - alert: PPAFlowWebhooksMissed
        # A sweep makes up for each miss, so one or two need nobody.
        expr: |
          sum by (namespace, subscription_namespace, subscription, cause) (
            increase(ppaflow_webhooks_missed_total{namespace="ppaflow"}[24h])
          ) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscription_namespace }}/{{ $labels.subscription }} misses webhooks: {{ $labels.cause }}."
          runbook_url: docs/runbook.md#ppaflowwebhooksmissed

      - alert: PPAFlowBuildFailed
        expr: |
          max by (namespace, subscription_namespace, subscription) (
            last_over_time(ppaflow_releases{namespace="ppaflow", phase="Failed"}[5m])
          ) > 0
        # Time for a retryBuild stage to act.
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} release(s) of {{ $labels.subscription_namespace }}/{{ $labels.subscription }} failed to build."
          runbook_url: docs/runbook.md#ppaflowbuildfailed

      - alert: PPAFlowReleaseStalled
        expr: |
          time() - min by (namespace, subscription_namespace, subscription) (
            last_over_time(ppaflow_oldest_unpublished_release_timestamp_seconds{namespace="ppaflow"}[5m])
          ) > 12 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A release of {{ $labels.subscription_namespace }}/{{ $labels.subscription }} is still not published.
          runbook_url: docs/runbook.md#ppaflowreleasestalled

      - alert: PPAFlowStageFailed
        expr: |
          max by (namespace, subscription_namespace, subscription, stage, phase) (
            last_over_time(ppaflow_runs{namespace="ppaflow", phase=~"Failed|Lost"}[5m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Stage {{ $labels.stage }} of {{ $labels.subscription_namespace }}/{{ $labels.subscription }} has a {{ $labels.phase }} run.
          runbook_url: docs/runbook.md#ppaflowstagefailed

      - alert: PPAFlowRunsHeld
        # A soak, a freeze, a suspension and an approval are meant to last. These are not.
        expr: |
          max by (namespace, subscription_namespace, subscription, stage, reason) (
            last_over_time(ppaflow_runs_waiting{namespace="ppaflow", reason=~"Uninstallable|WaitingForSlot"}[5m])
          ) > 0
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: "Stage {{ $labels.stage }} of {{ $labels.subscription_namespace }}/{{ $labels.subscription }} has long been held: {{ $labels.reason }}."
          runbook_url: docs/runbook.md#ppaflowrunsheld
