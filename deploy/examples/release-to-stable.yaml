# Upload to one series, copy to the other supported ones, install on each, approve once, promote to stable.
#
#   ppaflow login | kubectl create -f -   # as an account that owns the staging PPA and may upload to stable
#   kubectl create secret generic chat --from-literal=url=https://hooks.slack.com/services/...
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata:
  name: release
spec:
  archive: ppa:acme/staging
  mode: Shadow # Records what would run. Change it to Live when `kubectl get stageruns` looks right.
  credentialsSecretRef: {name: launchpad, key: credentials}
  webhook:
    managed: true # The operator registers it, at the public URL that it was installed with.
  stages:
    # Upload to the oldest series that you support: its binaries are the likeliest to run on the others.
    - name: spread
      when: Published
      match: {series: [jammy]}
      promote: {series: Supported}

    # Once for the upload and once for each copy, each on its own series.
    - name: install
      when: Published
      per: Architecture
      install: {upgradeFrom: "ppa:acme/stable"}

    # One run for all series. It copies the version that was tested, even if a newer one has been uploaded since.
    # After a failed installation it waits: `ppaflow rerun` that one, or upload a fix.
    - name: to-stable
      needs: [spread, install]
      per: Version
      approval: Manual
      promote: {archive: "ppa:acme/stable"}

    # The message says what would change in stable, and holds the command that approves.
    - name: ask
      when: ApprovalPending
      notify: &chat
        urlSecretRef: {name: chat, key: url}

    - name: announce
      needs: [to-stable]
      per: Version
      notify: *chat

    # One message for a version, with apt's own words, however many of its runs fail.
    - name: trouble
      when: StageFailed
      per: Version
      notify: *chat
