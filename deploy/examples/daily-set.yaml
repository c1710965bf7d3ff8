# Nine packages are built daily. Flaky builds are retried, and the nine are promoted together or not at all.
#
#   ppaflow login | kubectl create -f -   # as an account that owns the daily PPA and may upload to tested
#   kubectl create secret generic chat --from-literal=url=https://hooks.slack.com/services/...
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata:
  name: daily
spec:
  archive: ppa:acme/daily
  mode: Shadow # Records what would run. Change it to Live when `kubectl get stageruns` looks right.
  credentialsSecretRef: {name: launchpad, key: credentials}
  webhook:
    managed: true # The operator registers it, at the public URL that it was installed with.
  match:
    # A set names each package, without globs. Each day all nine must have the same base version, such as
    # 5.0~git20270102 in 5.0~git20270102+noble1.
    packages:
      - acme-core
      - acme-cli
      - acme-server
      - acme-agent
      - acme-gui
      - acme-plugins
      - acme-docs
      - libacme
      - python-acme
  stages:
    - name: retry
      retryBuild:
        limit: 2 # For each build.
        delay: 10m

    # No copy is requested until all nine are published here. Launchpad then copies them one by one.
    - name: promote
      when: Published
      per: Set
      order: Latest # Of several days that are ready at once, only the newest goes.
      promote:
        archive: ppa:acme/tested

    # BuildFailed holds only when no retry is left, so a flaky build wakes nobody.
    - name: broken
      when: BuildFailed
      per: Set
      notify: &chat
        urlSecretRef: {name: chat, key: url}

    - name: trouble
      when: StageFailed
      notify: *chat
