# One alert when a version fails, in however many series and architectures, and one when it is fixed.
#
#   kubectl create secret generic chat --from-literal=url=https://hooks.slack.com/services/...
#   kubectl create secret generic alerts-webhook --from-literal=secret="$(openssl rand -hex 32)"
#
# Then add a webhook on the PPA's page, with that secret and the subscription's status.webhookPath and
# status.eventTypes. Mattermost and other services that take Slack's format work too.
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata:
  name: alerts
spec:
  archive: ppa:acme/nightly
  mode: Notify # Runs notify stages, and would only record any other.
  webhook:
    secretRef: {name: alerts-webhook, key: secret}
  match:
    architectures: ["!riscv64"] # Nobody is woken for a best-effort port.
  stages:
    # 2.1-1+noble1 and 2.1-1~ubuntu22.04.1 are one version, 2.1-1. The message lists the builds that have failed a
    # few seconds after the first, each with its log. Later failures of those uploads send nothing.
    - name: broken
      when: BuildFailed
      per: Version
      notify: &chat
        urlSecretRef: {name: chat, key: url}
        format: Slack

    # Every series builds again, after a retry or with the next version.
    - name: fixed
      when: Recovered
      per: Version
      notify: *chat

    # Launchpad announces neither a dependency wait nor a publisher that is switched off.
    - name: stuck
      when: Stalled
      after: 12h
      per: Version
      notify: *chat
