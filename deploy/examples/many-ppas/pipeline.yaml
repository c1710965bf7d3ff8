# An ordinary subscription, so `ppaflow lint pipeline.yaml` checks it. Each project's name replaces the word "sample".
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata: {name: sample}
spec:
  archive: ppa:acme/sample-nightly
  mode: Shadow # Records what would run. Change it here for all, or in values.yaml for one at a time.
  webhook: {managed: true}
  credentialsSecretRef: {name: launchpad, key: credentials}
  maxConcurrentJobs: 2 # For each project. A ResourceQuota limits them all together.
  stages:
    - name: install
      when: Published
      per: Architecture
      order: Replace
      install: {upgradeFrom: "ppa:acme/sample"}
    - name: to-stable
      needs: [install]
      per: Version
      soak: 1d
      promote: {archive: "ppa:acme/sample"}
    - name: trouble
      when: StageFailed
      per: Version
      notify: {urlSecretRef: {name: chat, key: url}}
