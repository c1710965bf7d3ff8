# Start a Tekton PipelineRun for each published release, and wait for it.
# The run ends as the PipelineRun does, with its message. Later stages can need it like any other.
#
# It uses the Pipeline `acceptance` in this namespace, with the parameters archive, package, version and series.
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata: {name: tekton}
spec:
  archive: ppa:acme/nightly
  mode: Shadow # Records what would run. Change it to Live when `kubectl get stageruns` looks right.
  stages:
    - name: acceptance
      when: Published
      job:
        spec:
          activeDeadlineSeconds: 7200 # Longer than the PipelineRun's own limit, below.
          template:
            spec:
              serviceAccountName: ppaflow-tekton
              containers:
                - name: wait
                  image: alpine/k8s:1.34.1 # Any image with sh and kubectl.
                  env:
                    - {name: POLL_SECONDS, value: "10"}
                    - name: JOB
                      valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}
                    - name: JOB_UID
                      valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}}
                  command:
                    - sh
                    - -ec
                    - |
                      # A Pod that replaces a drained one finds the same PipelineRun under this name, and waits on.
                      name=ppaflow-$PPAFLOW_IDEMPOTENCY_KEY
                      look() { kubectl get pipelineruns.tekton.dev "$name" --ignore-not-found -o "$1"; }
                      # The Job owns it, so `ppaflow cancel`, `order: Replace` and the Job's TTL delete it too.
                      [ -n "$(look name)" ] || kubectl create -f - <<EOF
                      apiVersion: tekton.dev/v1
                      kind: PipelineRun
                      metadata:
                        name: $name
                        ownerReferences: [{apiVersion: batch/v1, kind: Job, name: "$JOB", uid: "$JOB_UID"}]
                      spec:
                        pipelineRef: {name: acceptance}
                        timeouts: {pipeline: 1h}
                        params:
                          - {name: archive, value: "$PPAFLOW_ARCHIVE"}
                          - {name: package, value: "$PPAFLOW_PACKAGE"}
                          - {name: version, value: "$PPAFLOW_VERSION"}
                          - {name: series, value: "$PPAFLOW_SERIES"}
                      EOF
                      ended='.status.conditions[?(@.type=="Succeeded")]'
                      while sleep "$POLL_SECONDS"; do
                        state=$(look "jsonpath={$ended.status}: {$ended.message}") || continue
                        case $state in
                          True:*) exit 0 ;;
                          False:*) echo "PipelineRun failed${state#False}" > /dev/termination-log; exit 1 ;;
                          "") echo "The PipelineRun was deleted." > /dev/termination-log; exit 1 ;;
                        esac
                      done
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: ppaflow-tekton}
---
# Whoever may create a PipelineRun can run any Pod in this namespace. So give this account to no other Job.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ppaflow-tekton}
rules:
  - {apiGroups: [tekton.dev], resources: [pipelineruns], verbs: [create, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ppaflow-tekton}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ppaflow-tekton}
subjects: [{kind: ServiceAccount, name: ppaflow-tekton}]
