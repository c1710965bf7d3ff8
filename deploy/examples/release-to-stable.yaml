# Upload to one series, copy to the other supported ones, smoke-test each, approve once, promote to stable.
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

    # Once for the upload and once for each copy.
    - name: smoke
      when: Published
      job:
        startTimeout: 15m
        spec:
          activeDeadlineSeconds: 1800
          template:
            spec:
              containers:
                - name: smoke
                  # Your own image. A Job has one image for all series, so let it hold a chroot or a test for each.
                  image: registry.example.org/acme/smoke-test:1
                  # Kubernetes expands $(NAME), and each value stays one argument.
                  args: ["$(PPAFLOW_ARCHIVE)", "$(PPAFLOW_SERIES)", "$(PPAFLOW_PACKAGE)=$(PPAFLOW_VERSION)"]

    # One run for all series. It copies the version that was tested, even if a newer one has been uploaded since.
    # After a failed smoke test it waits: `ppaflow rerun` that test, or upload a fix.
    - name: to-stable
      needs: [spread, smoke]
      per: Version
      approval: Manual
      promote:
        archive: ppa:acme/stable
        timeout: 3h

    # The message holds the command that approves.
    - name: ask
      when: ApprovalPending
      notify: &chat
        urlSecretRef: {name: chat, key: url}

    - name: announce
      needs: [to-stable]
      per: Version
      notify: *chat

    - name: trouble
      when: StageFailed
      notify: *chat
