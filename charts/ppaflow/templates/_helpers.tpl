{{- define "ppaflow.labels" -}}
app.kubernetes.io/name: ppaflow
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes the component's name. */}}
{{- define "ppaflow.selector" -}}
app.kubernetes.io/name: ppaflow
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "ppaflow.metadata" -}}
{{- $root := first . -}}
name: ppaflow-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "ppaflow.labels" $root | nindent 2 }}
  app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* For objects outside the release's namespace, so that several installations can share a cluster. */}}
{{- define "ppaflow.prefix" -}}
{{ .Release.Namespace | printf "ppaflow-in-%s" }}
{{- end }}

{{- define "ppaflow.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "ppaflow.publicURL" -}}
{{- if .Values.publicURL }}{{ trimSuffix "/" .Values.publicURL }}
{{- else if .Values.ingress.enabled }}https://{{ .Values.ingress.host }}
{{- else if .Values.httpRoute.enabled }}https://{{ .Values.httpRoute.host }}
{{- end }}
{{- end }}
