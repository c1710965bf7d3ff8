{{- if .Values.rbac.userRoles }}
{{- range $role, $builtIn := dict "view" "view" "edit" "edit" "approver" "admin" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ppaflow-{{ $role }}
  labels:
    {{- include "ppaflow.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $builtIn }}: "true"
rules:
  - apiGroups: [ppaflow.dev]
    resources: [ppasubscriptions, packageuploadevents, packagereleases, stageruns]
    verbs: [get, list, watch]
  {{- if eq $role "edit" }}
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
  {{- else if eq $role "approver" }}
  - apiGroups: [ppaflow.dev]
    resources: [stageruns]
    verbs: [update, patch]
  {{- end }}
{{- end }}
{{- end }}
