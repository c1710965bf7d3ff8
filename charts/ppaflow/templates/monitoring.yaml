{{/* Takes (list $ name labels). */}}
{{- define "ppaflow.monitoringMetadata" -}}
{{- $root := first . -}}
name: {{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- mergeOverwrite (include "ppaflow.labels" $root | fromYaml) (last . | default dict) | toYaml | nindent 2 }}
{{- end }}

{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "ppaflow.monitoringMetadata" (list $ "ppaflow" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ppaflow
  endpoints:
    - {port: metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}

{{- with $values := .Values.monitoring.prometheusRule }}
{{- if .enabled }}
{{- /* files/alerts.yaml is a plain rule file, so that a Prometheus without the operator can load it too. */}}
{{- $text := $.Files.Get "files/alerts.yaml" }}
{{- $text = replace "{namespace=\"ppaflow\"" (printf "{namespace=%q" $.Release.Namespace) $text }}
{{- $group := (fromYaml $text).groups | first }}
{{- $overrides := .overrides | default dict }}
{{- $names := list }}
{{- $rules := list }}
{{- range $group.rules }}
{{- $names = append $names .alert }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $values.runbookURL (lower .alert)) }}
{{- $_ := mergeOverwrite .labels ($values.alertLabels | default dict) }}
{{- if not (has .alert $values.disabled) }}
{{- $rules = append $rules (mergeOverwrite . (get $overrides .alert | default dict)) }}
{{- end }}
{{- end }}
{{- range concat (.disabled | default list) (keys $overrides) }}
{{- if not (has . $names) }}
{{- fail (printf "monitoring.prometheusRule names %s, which is no alert. These are: %s" . (join ", " $names)) }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "ppaflow.monitoringMetadata" (list $ "ppaflow" .labels) | nindent 2 }}
spec:
  groups:
    {{- set $group "rules" $rules | list | toYaml | nindent 4 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ppaflow.monitoringMetadata" (list $ "ppaflow-dashboard" .labels) | nindent 2 }}
data:
  ppaflow.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
