# Start a GitHub Actions workflow when a version is installable in every series.
#
#   kubectl create secret generic github-dispatch --from-literal=url=https://api.github.com/repos/acme/app/dispatches
#   kubectl create secret generic github-headers --from-literal=Authorization="Bearer $TOKEN" \
#     --from-literal=Accept=application/vnd.github+json --from-literal=X-GitHub-Api-Version=2022-11-28
#
# A fine-grained token needs write access to the repository's Contents. The workflow must be on the default branch:
#
#   on:
#     repository_dispatch: {types: [ppa-published]}
#   jobs:
#     test:
#       runs-on: ubuntu-latest
#       env:
#         VERSION: ${{ github.event.client_payload.version }} # Through env, so that it is never read as a command.
#       steps:
#         - run: echo "$VERSION"
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata: {name: github-dispatch}
spec:
  archive: ppa:acme/nightly
  mode: Notify # Runs notify stages, and would only record any other.
  stages:
    - name: dispatch
      when: Published
      per: Version
      notify:
        urlSecretRef: {name: github-dispatch, key: url}
        headersSecretRef: {name: github-headers}
        format: JSON
        body:
          event_type: ppa-published
          client_payload: # GitHub takes ten keys here, and 64 kB in all.
            archive: $(PPAFLOW_ARCHIVE)
            package: $(PPAFLOW_PACKAGE)
            version: $(PPAFLOW_VERSION)
            key: $(PPAFLOW_IDEMPOTENCY_KEY) # A dispatch may come twice, and then has the same key.
            context: $(PPAFLOW_CONTEXT) # A string of JSON, for fromJSON(). It is cut to fit.
