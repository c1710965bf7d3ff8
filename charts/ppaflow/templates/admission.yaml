{{- /* No policy matches DELETE, so that namespace deletion and garbage collection need no exception. */}}

{{- define "ppaflow.policy.mayRunJobs" -}}
- expression: authorizer.group('batch').resource('jobs').namespace(request.namespace).check('create').allowed()
  reason: Forbidden
  message: stages run as Jobs, so you need the right to create jobs in this namespace
{{- end }}

{{- define "ppaflow.policy.metadata" -}}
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
{{- end }}

{{- define "ppaflow.policy.subscriptions" -}}
matchConditions:
  - name: the-spec-is-new
    expression: oldObject == null || object.spec != oldObject.spec
validations:
  {{- include "ppaflow.policy.mayRunJobs" . | nindent 2 }}
{{- end }}

{{- define "ppaflow.policy.notOurs" -}}
- name: not-the-operator
  expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:ppaflow-operator'
{{- with .Values.admission.restoreUsers }}
- name: not-a-restore
  expression: {{ printf "oldObject != null || !(request.userInfo.username in %s)" (toJson .) | quote }}
{{- end }}
{{- end }}

{{- define "ppaflow.policy.records" -}}
matchConditions:
  {{- include "ppaflow.policy.notOurs" . | nindent 2 }}
validations:
  - expression: >-
      oldObject != null
      ? object.?status == oldObject.?status
      : request.resource.resource == 'packageuploadevents' &&
      request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:ppaflow-receiver'
    reason: Forbidden
    message: only ppaflow writes events and releases
  {{- include "ppaflow.policy.metadata" . | nindent 2 }}
{{- end }}

{{- define "ppaflow.policy.requests" -}}
matchConditions:
  {{- include "ppaflow.policy.notOurs" . | nindent 2 }}
  - name: a-new-run
    expression: oldObject == null
validations:
  {{- include "ppaflow.policy.mayRunJobs" . | nindent 2 }}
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
{{- end }}

{{- define "ppaflow.policy.approvals" -}}
matchConditions:
  {{- include "ppaflow.policy.notOurs" . | nindent 2 }}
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
  {{- include "ppaflow.policy.metadata" . | nindent 2 }}
{{- end }}

{{- if .Values.admission.enabled }}
{{- $policies := dict
  "subscriptions" "ppasubscriptions"
  "records" "packageuploadevents, packagereleases"
  "requests" "stageruns"
  "approvals" "stageruns"
}}
{{- range $policy, $resources := $policies }}
{{- $name := print (include "ppaflow.prefix" $) "-" $policy }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "ppaflow.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [ppaflow.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [{{ $resources }}]
        scope: "*"
  {{- include (print "ppaflow.policy." $policy) $ | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "ppaflow.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- with $.Values.watchNamespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- end }}
{{- end }}
{{- end }}
