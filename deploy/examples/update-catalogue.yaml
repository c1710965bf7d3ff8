# Record each accepted source in a package catalogue, without waiting for its builds.
#
#   kubectl create secret generic catalogue-webhook --from-literal=secret="$(openssl rand -hex 32)"
#   kubectl create secret generic catalogue --from-literal=url=https://catalogue.example.org/releases \
#     --from-literal=token=...
#
# Then add a webhook on the PPA's page, with that secret and the subscription's status.webhookPath and
# status.eventTypes. Until you do, the sweep finds the same uploads, up to ten minutes later.
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata:
  name: catalogue
spec:
  archive: ppa:acme/stable
  mode: Shadow # Records what would run. Change it to Live when `kubectl get stageruns` looks right.
  webhook:
    secretRef: {name: catalogue-webhook, key: secret}
  match:
    versions: ["!*~rc*"]
  stages:
    # Runs for one package and series go one at a time, lowest version first, so the catalogue never goes backwards.
    - name: record
      when: SourceAccepted
      job:
        spec:
          backoffLimit: 3 # Safe, because every try carries the same idempotency key.
          activeDeadlineSeconds: 600
          template:
            spec:
              containers:
                - name: record
                  image: alpine:3.22
                  env:
                    - name: URL
                      valueFrom: {secretKeyRef: {name: catalogue, key: url}}
                    - name: TOKEN
                      valueFrom: {secretKeyRef: {name: catalogue, key: token}}
                  # PPAFLOW_CONTEXT is JSON with the package, version, series and apt source.
                  command:
                    - sh
                    - -c
                    - |
                      wget -q -O - --post-data "$PPAFLOW_CONTEXT" \
                        --header "Content-Type: application/json" \
                        --header "Authorization: Bearer $TOKEN" \
                        --header "Idempotency-Key: $PPAFLOW_IDEMPOTENCY_KEY" \
                        "$URL"
