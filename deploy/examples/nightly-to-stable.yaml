# A whole release process. Each package is installed on each series and architecture. When all have passed, they go to
# candidate together. Two days later, on a working day, a person approves, and they go to stable with one announcement.
#
#   ppaflow login | kubectl create -f -   # as an account that owns nightly and may upload to candidate and stable
#   kubectl create secret generic chat --from-literal=url=https://hooks.slack.com/services/...
#
# release-to-stable.yaml has two more stages that suit this one too: `ask` for approvals, and `trouble` for failures.
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata: {name: nightly}
spec:
  archive: ppa:acme/nightly
  mode: Shadow # Records what would run. Change it to Live when `kubectl get stageruns` looks right.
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
