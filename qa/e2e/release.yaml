apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata: {name: nightly, namespace: release}
spec:
  archive: ppa:acme/nightly
  mode: Live
  webhook: {managed: true}
  credentialsSecretRef: {name: launchpad, key: credentials}
  match: {packages: ["acme-*"], series: [jammy, noble, resolute]}
  maxConcurrentJobs: 4
  stages:
    - name: install
      when: Published
      per: Architecture
      order: Replace
      install: {upgradeFrom: "ppa:acme/stable", run: acme --version}
    - name: to-candidate
      needs: [install]
      per: Snapshot
      promote: {archive: "ppa:acme/candidate"}
    - name: to-stable
      needs: [to-candidate]
      per: Snapshot
      soak: 2d
      freeze: {timeZone: Europe/London, days: [Fri, Sat, Sun], dates: ["2027-12-20..2028-01-03"]}
      approval: Manual
      promote: {from: "ppa:acme/candidate", archive: "ppa:acme/stable"}
    - name: announce
      needs: [to-stable]
      per: Snapshot
      notify: {urlSecretRef: {name: chat, key: url}}
