apiVersion: v2
name: ppaflow
description: Turns what happens in a Launchpad PPA into pipeline stages on Kubernetes
type: application
version: 0.1.0
appVersion: "0.1.0"
# The CRDs declare selectable fields.
kubeVersion: ">=1.32.0-0"
keywords: [launchpad, ppa, ubuntu, operator]
