{{- define "ppaflow.rules.receiver.own" -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [ppaflow-routes]
  verbs: [get, list, watch]
{{- end }}

{{- define "ppaflow.rules.receiver.watched" -}}
- apiGroups: [ppaflow.dev]
  resources: [packageuploadevents]
  verbs: [get, create]
{{- end }}

{{- define "ppaflow.rules.operator.own" -}}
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
{{- end }}

{{- define "ppaflow.rules.operator.watched" -}}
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
{{- end }}

{{- range $component := list "receiver" "operator" }}
{{- $grants := list (dict "rules" "own" "name" (print "ppaflow-" $component) "namespace" $.Release.Namespace) }}
{{- /* With no namespace, the grant is cluster-wide. */}}
{{- range $.Values.watchNamespaces | default (list "") }}
{{- $name := print (include "ppaflow.prefix" $) "-" $component }}
{{- $grants = append $grants (dict "rules" "watched" "name" $name "namespace" .) }}
{{- end }}
{{- range $grants }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := dict "name" .name "labels" (include "ppaflow.labels" $ | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include (print "ppaflow.rules." $component "." .rules) $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: ppaflow-{{ $component }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
