# Start an Argo Workflow for each published release, and wait for it.
# The run ends as the Workflow does, with its message. Later stages can need it like any other.
#
# It uses the WorkflowTemplate `acceptance` in this namespace, with the parameters archive, package, version and series.
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata: {name: argo}
spec:
  archive: ppa:acme/nightly
  mode: Shadow # Records what would run. Change it to Live when `kubectl get stageruns` looks right.
  stages:
    - name: acceptance
      when: Published
      job:
        spec:
          activeDeadlineSeconds: 7200 # Longer than the Workflow's own limit, below.
          template:
            spec:
              serviceAccountName: ppaflow-argo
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
                      # A Pod that replaces a drained one finds the same Workflow under this name, and waits on.
                      name=ppaflow-$PPAFLOW_IDEMPOTENCY_KEY
                      look() { kubectl get workflows.argoproj.io "$name" --ignore-not-found -o "$1"; }
                      # The Job owns it, so `ppaflow cancel`, `order: Replace` and the Job's TTL delete it too.
                      [ -n "$(look name)" ] || kubectl create -f - <<EOF
                      apiVersion: argoproj.io/v1alpha1
                      kind: Workflow
                      metadata:
                        name: $name
                        ownerReferences: [{apiVersion: batch/v1, kind: Job, name: "$JOB", uid: "$JOB_UID"}]
                      spec:
                        workflowTemplateRef: {name: acceptance}
                        activeDeadlineSeconds: 3600
                        arguments:
                          parameters:
                            - {name: archive, value: "$PPAFLOW_ARCHIVE"}
                            - {name: package, value: "$PPAFLOW_PACKAGE"}
                            - {name: version, value: "$PPAFLOW_VERSION"}
                            - {name: series, value: "$PPAFLOW_SERIES"}
                      EOF
                      while sleep "$POLL_SECONDS"; do
                        state=$(look 'jsonpath={.status.phase}: {.status.message}') || continue
                        case $state in
                          Succeeded:*) exit 0 ;;
                          Failed:* | Error:*) echo "Workflow ${state}" > /dev/termination-log; exit 1 ;;
                          "") echo "The Workflow was deleted." > /dev/termination-log; exit 1 ;;
                        esac
                      done
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: ppaflow-argo}
---
# Whoever may create a Workflow can run any Pod in this namespace. So give this account to no other Job.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ppaflow-argo}
rules:
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [create, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ppaflow-argo}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ppaflow-argo}
subjects: [{kind: ServiceAccount, name: ppaflow-argo}]
