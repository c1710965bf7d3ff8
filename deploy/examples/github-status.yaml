# Show on a commit whether its upload was built and published.
#
# GitHub takes the commit in the URL, and Launchpad does not know it. So whatever uploads names the commit first:
#
#   kubectl delete secret github-status --ignore-not-found
#   kubectl create secret generic github-status \
#     --from-literal=url="https://api.github.com/repos/acme/app/statuses/$(git rev-parse HEAD)"
#   dput ppa:acme/staging app_*_source.changes
#
# That suits one release at a time: a status goes to the commit that was named last. If uploads overlap, use
# github-dispatch.yaml, and let the workflow find the version's commit and set its status.
#
# The Secret github-headers is as in github-dispatch.yaml. A fine-grained token needs write access to Commit statuses.
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata: {name: github-status}
spec:
  archive: ppa:acme/staging
  mode: Notify # Runs notify stages, and would only record any other.
  match: {packages: [app]}
  stages:
    - name: published
      when: Published
      notify:
        urlSecretRef: {name: github-status, key: url}
        headersSecretRef: {name: github-headers}
        format: JSON
        body:
          state: success
          context: ppa/$(PPAFLOW_SERIES) # One line on the commit for each series. A later status replaces it.
          description: $(PPAFLOW_VERSION) is published # GitHub takes 140 characters.
          target_url: &page https://launchpad.net/~acme/+archive/ubuntu/staging/+packages

    - name: failed
      when: BuildFailed
      notify:
        urlSecretRef: {name: github-status, key: url}
        headersSecretRef: {name: github-headers}
        format: JSON
        body:
          state: failure
          context: ppa/$(PPAFLOW_SERIES)
          description: $(PPAFLOW_VERSION) failed to build
          target_url: *page
