# A program and its plug-ins go from nightly to testing with no wait, and from there to stable when somebody approves.
# Neither PPA is given a package that apt could not install: a plug-in waits for the version of the program that it
# needs, and a program that would break the plug-ins waits for theirs. They are then copied together.
#
#   ppaflow login | kubectl create -f -   # as an account that may upload to testing and stable
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata:
  name: editor
spec:
  archive: ppa:acme/editor-nightly
  mode: Shadow # Records what would run. Change it to Live when `kubectl get stageruns` looks right.
  credentialsSecretRef: {name: launchpad, key: credentials}
  stages:
    - name: to-testing
      when: Published
      promote:
        archive: ppa:acme/editor-testing
        assume: &elsewhere ["cuda-*"] # Users get these from the vendor's repository.

    - name: to-stable
      needs: [to-testing]
      approval: Manual
      promote:
        from: ppa:acme/editor-testing # So a version that somebody deleted from testing goes no further.
        archive: ppa:acme/editor
        assume: *elsewhere
