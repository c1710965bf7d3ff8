# Generated from charts/ppaflow by `make manifests`.
---
# Source: ppaflow/templates/workloads.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ppaflow-receiver
  namespace: "ppaflow"
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: receiver
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: ppaflow
      app.kubernetes.io/component: receiver
---
# Source: ppaflow/templates/workloads.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ppaflow-operator
  namespace: "ppaflow"
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: ppaflow
      app.kubernetes.io/component: operator

---
# Source: ppaflow/templates/workloads.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ppaflow-receiver
  namespace: "ppaflow"
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: receiver
---
# Source: ppaflow/templates/workloads.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ppaflow-operator
  namespace: "ppaflow"
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
---
# Source: ppaflow/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: ppaflow
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/version: 0.1.0
  name: ppaflow-in-ppaflow-receiver
rules:
  - apiGroups: [ppaflow.dev]
    resources: [packageuploadevents]
    verbs: [get, create]
---
# Source: ppaflow/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: ppaflow
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/version: 0.1.0
  name: ppaflow-in-ppaflow-operator
rules:
  - apiGroups: [ppaflow.dev]
    resources: [ppasubscriptions]
    verbs: [get, list, watch, patch]
  - apiGroups: [ppaflow.dev]
    resources: [ppasubscriptions/status]
    verbs: [patch]
  - apiGroups: [ppaflow.dev]
    resources: [packageuploadevents, packagereleases, stageruns]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
---
# Source: ppaflow/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ppaflow-approver
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [ppaflow.dev]
    resources: [ppasubscriptions, packageuploadevents, packagereleases, stageruns]
    verbs: [get, list, watch]
  - apiGroups: [ppaflow.dev]
    resources: [stageruns]
    verbs: [update, patch]
---
# Source: ppaflow/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ppaflow-edit
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [ppaflow.dev]
    resources: [ppasubscriptions, packageuploadevents, packagereleases, stageruns]
    verbs: [get, list, watch]
  - apiGroups: [ppaflow.dev]
    resources: [ppasubscriptions]
    verbs: [create, update, patch, delete, deletecollection]
  # Not delete: a run that is gone from the ledger may run again.
  - apiGroups: [ppaflow.dev]
    resources: [stageruns]
    verbs: [create]
  # For the horizons that backfill reads. Their ConfigMap's name holds a hash, so this covers every ConfigMap; whoever
  # may also create Jobs could mount those anyway. Viewers and approvers cannot, and so do not get it.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
---
# Source: ppaflow/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ppaflow-view
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [ppaflow.dev]
    resources: [ppasubscriptions, packageuploadevents, packagereleases, stageruns]
    verbs: [get, list, watch]

---
# Source: ppaflow/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: ppaflow
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/version: 0.1.0
  name: ppaflow-in-ppaflow-receiver
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ppaflow-in-ppaflow-receiver}
subjects:
  - {kind: ServiceAccount, name: ppaflow-receiver, namespace: "ppaflow"}
---
# Source: ppaflow/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: ppaflow
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/version: 0.1.0
  name: ppaflow-in-ppaflow-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ppaflow-in-ppaflow-operator}
subjects:
  - {kind: ServiceAccount, name: ppaflow-operator, namespace: "ppaflow"}

---
# Source: ppaflow/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: ppaflow
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/version: 0.1.0
  name: ppaflow-receiver
  namespace: ppaflow
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [ppaflow-routes]
    verbs: [get, list, watch]
---
# Source: ppaflow/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: ppaflow
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/version: 0.1.0
  name: ppaflow-operator
  namespace: ppaflow
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [ppaflow-routes]
    verbs: [get, patch]
---
# Source: ppaflow/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: ppaflow
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/version: 0.1.0
  name: ppaflow-receiver
  namespace: ppaflow
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ppaflow-receiver}
subjects:
  - {kind: ServiceAccount, name: ppaflow-receiver, namespace: "ppaflow"}
---
# Source: ppaflow/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: ppaflow
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/version: 0.1.0
  name: ppaflow-operator
  namespace: ppaflow
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ppaflow-operator}
subjects:
  - {kind: ServiceAccount, name: ppaflow-operator, namespace: "ppaflow"}
---
# Source: ppaflow/templates/workloads.yaml
apiVersion: v1
kind: Service
metadata:
  name: ppaflow-receiver
  namespace: "ppaflow"
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: receiver
spec:
  selector:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/component: receiver
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: metrics, port: 9090, targetPort: metrics}
---
# Source: ppaflow/templates/workloads.yaml
apiVersion: v1
kind: Service
metadata:
  name: ppaflow-operator
  namespace: "ppaflow"
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
spec:
  selector:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/component: operator
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
---
# Source: ppaflow/templates/workloads.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ppaflow-receiver
  namespace: "ppaflow"
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: receiver
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: ppaflow
      app.kubernetes.io/component: receiver
  template:
    metadata:
      labels:
        app.kubernetes.io/component: receiver
        app.kubernetes.io/instance: ppaflow
        app.kubernetes.io/name: ppaflow
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: ppaflow-receiver
      # Service links would add PPAFLOW_RECEIVER_* and PPAFLOW_OPERATOR_* to the settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: ppaflow
              app.kubernetes.io/component: receiver
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: ppaflow
              app.kubernetes.io/component: receiver
      containers:
        - name: receiver
          image: "localhost/ppaflow:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [receiver]
          env:
            - {name: PPAFLOW_LOG_LEVEL, value: "info"}
            - {name: PPAFLOW_NAMESPACE, value: "ppaflow"}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          lifecycle:
            # Proxies go on sending for a moment after a Pod has left its Service.
            preStop:
              sleep: {seconds: 10}
          # A start that fails for want of a CRD or a right then shows its cause in `kubectl describe`.
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 80Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
---
# Source: ppaflow/templates/workloads.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ppaflow-operator
  namespace: "ppaflow"
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: ppaflow
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: ppaflow
        app.kubernetes.io/name: ppaflow
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: ppaflow-operator
      # Service links would add PPAFLOW_RECEIVER_* and PPAFLOW_OPERATOR_* to the settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: ppaflow
              app.kubernetes.io/component: operator
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: ppaflow
              app.kubernetes.io/component: operator
      containers:
        - name: operator
          image: "localhost/ppaflow:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [operator]
          env:
            - {name: PPAFLOW_CACHE_DIR, value: "/var/cache/ppaflow/indexes"}
            - {name: PPAFLOW_LAUNCHPAD_BUDGET, value: "2.5"}
            - {name: PPAFLOW_LAUNCHPAD_CONCURRENCY, value: "6"}
            - {name: PPAFLOW_LOG_LEVEL, value: "info"}
            - {name: PPAFLOW_NAMESPACE, value: "ppaflow"}
          ports:
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          # A start that fails for want of a CRD or a right then shows its cause in `kubectl describe`.
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 250Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: ppaflow-cache, mountPath: /var/cache/ppaflow}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
        # The operator keeps its apt indexes under 1 GiB.
        - name: ppaflow-cache
          emptyDir: {sizeLimit: 2Gi}
---
# Source: ppaflow/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ppaflow-in-ppaflow-approvals
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [ppaflow.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [stageruns]
        scope: "*"
  matchConditions:
    - name: not-the-operator
      expression: request.userInfo.username != 'system:serviceaccount:ppaflow:ppaflow-operator'
  variables:
    - name: decides
      expression: "oldObject == null ? has(object.spec.approval) : object.spec.?approval != oldObject.spec.?approval"
    - name: cancels
      expression: has(object.spec.cancellation) && (oldObject == null || !has(oldObject.spec.cancellation))
    - name: waivers
      expression: object.spec.?waivers.orValue([])
    - name: earlier
      expression: "oldObject == null ? [] : oldObject.spec.?waivers.orValue([])"
    - name: waives
      expression: variables.waivers != variables.earlier
    - name: phase
      expression: "oldObject == null ? 'Waiting' : oldObject.?status.?phase.orValue('Waiting')"
  validations:
    - expression: "!variables.decides || object.spec.?approval.?by.orValue('') == request.userInfo.username"
      reason: Forbidden
      messageExpression: "'spec.approval.by must be your own user name, ' + request.userInfo.username"
    # Or whoever may ask for a rerun could create it already approved.
    - expression: >-
        !(variables.decides || variables.waives) || oldObject != null ||
        authorizer.requestResource.check('patch').allowed()
      reason: Forbidden
      message: approving and waiving need the role ppaflow-approver
    - expression: "!(variables.decides || variables.waives) || variables.phase == 'Waiting'"
      reason: Forbidden
      message: only a Waiting run can be approved, rejected or waived
    - expression: >-
        !variables.waives || size(variables.waivers) == size(variables.earlier) + 1 &&
        variables.waivers[size(variables.earlier)].by == request.userInfo.username &&
        variables.waivers.filter(each, each != variables.waivers[size(variables.earlier)]) == variables.earlier
      reason: Forbidden
      messageExpression: "'add one new waiver at the end, by your own user name, ' + request.userInfo.username"
    - expression: "!variables.cancels || object.spec.cancellation.by == request.userInfo.username"
      reason: Forbidden
      messageExpression: "'spec.cancellation.by must be your own user name, ' + request.userInfo.username"
    - expression: >-
        !variables.cancels || variables.phase == 'Waiting' || variables.phase == 'Running' && has(oldObject.status.job)
      reason: Forbidden
      message: only a Waiting run or a running Job can be cancelled
    # The CRD freezes the rest of the spec.
    - expression: oldObject == null || object.?status == oldObject.?status
      reason: Forbidden
      message: only the operator writes a run's status
    - expression: >-
        object.metadata.?annotations[?'ppaflow.dev/status'].orValue('') ==
        (oldObject == null ? '' : oldObject.metadata.?annotations[?'ppaflow.dev/status'].orValue(''))
      reason: Forbidden
      message: only the operator writes the copy of a run's status, in the annotation ppaflow.dev/status
    - expression: >-
        oldObject == null || [object, oldObject].all(each, each.metadata.?labels.orValue({}).all(key,
        !key.startsWith('ppaflow.dev/') || object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]))
      reason: Forbidden
      message: only the operator changes ppaflow.dev labels
    # An owner reference can get a record deleted. The garbage collector, which edits these fields, may delete anything.
    - expression: >-
        oldObject == null || authorizer.requestResource.check('delete').allowed() ||
        ['labels', 'annotations', 'finalizers', 'ownerReferences'].all(field,
        object.metadata[?field] == oldObject.metadata[?field])
      reason: Forbidden
      message: changing a record's metadata needs the right to delete it
---
# Source: ppaflow/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ppaflow-in-ppaflow-records
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [ppaflow.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [packageuploadevents, packagereleases]
        scope: "*"
  matchConditions:
    - name: not-the-operator
      expression: request.userInfo.username != 'system:serviceaccount:ppaflow:ppaflow-operator'
  validations:
    - expression: >-
        oldObject != null
        ? object.?status == oldObject.?status
        : request.resource.resource == 'packageuploadevents' &&
        request.userInfo.username == 'system:serviceaccount:ppaflow:ppaflow-receiver'
      reason: Forbidden
      message: only ppaflow writes events and releases
    - expression: >-
        oldObject == null || [object, oldObject].all(each, each.metadata.?labels.orValue({}).all(key,
        !key.startsWith('ppaflow.dev/') || object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]))
      reason: Forbidden
      message: only the operator changes ppaflow.dev labels
    # An owner reference can get a record deleted. The garbage collector, which edits these fields, may delete anything.
    - expression: >-
        oldObject == null || authorizer.requestResource.check('delete').allowed() ||
        ['labels', 'annotations', 'finalizers', 'ownerReferences'].all(field,
        object.metadata[?field] == oldObject.metadata[?field])
      reason: Forbidden
      message: changing a record's metadata needs the right to delete it
---
# Source: ppaflow/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ppaflow-in-ppaflow-requests
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [ppaflow.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [stageruns]
        scope: "*"
  matchConditions:
    - name: not-the-operator
      expression: request.userInfo.username != 'system:serviceaccount:ppaflow:ppaflow-operator'
    - name: a-new-run
      expression: oldObject == null
  validations:
    - expression: authorizer.group('batch').resource('jobs').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: stages run as Jobs, so you need the right to create jobs in this namespace
    - expression: object.spec.?requestedBy.orValue('') == request.userInfo.username
      reason: Forbidden
      messageExpression: "'spec.requestedBy must be your own user name, ' + request.userInfo.username"
    - expression: >-
        !has(object.status) || dyn(object.status).all(field,
        field == 'phase' && object.status.phase == 'Waiting' || field == 'members' && size(object.status.members) == 0)
      reason: Forbidden
      message: only the operator writes a run's status
    - expression: >-
        !object.metadata.?labels[?'ppaflow.dev/done'].hasValue() &&
        object.metadata.?labels[?'ppaflow.dev/subscription'].orValue(object.spec.subscription) == object.spec.subscription
      reason: Forbidden
      message: a new run cannot be labelled as done, or as another subscription's
---
# Source: ppaflow/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ppaflow-in-ppaflow-subscriptions
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [ppaflow.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [ppasubscriptions]
        scope: "*"
  matchConditions:
    - name: the-spec-is-new
      expression: oldObject == null || object.spec != oldObject.spec
  validations:
    - expression: authorizer.group('batch').resource('jobs').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: stages run as Jobs, so you need the right to create jobs in this namespace
---
# Source: ppaflow/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ppaflow-in-ppaflow-approvals
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: ppaflow-in-ppaflow-approvals
  validationActions: [Deny]
---
# Source: ppaflow/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ppaflow-in-ppaflow-records
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: ppaflow-in-ppaflow-records
  validationActions: [Deny]
---
# Source: ppaflow/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ppaflow-in-ppaflow-requests
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: ppaflow-in-ppaflow-requests
  validationActions: [Deny]
---
# Source: ppaflow/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ppaflow-in-ppaflow-subscriptions
  labels:
    app.kubernetes.io/name: ppaflow
    app.kubernetes.io/instance: "ppaflow"
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: ppaflow-in-ppaflow-subscriptions
  validationActions: [Deny]
