"""Kueue starts any suspended Job in its queues, also one that a crash left behind and no run has recorded."""

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
REFUSAL = "is not supported: Kueue would start the Job before its run allows it, so a stage could run twice."
