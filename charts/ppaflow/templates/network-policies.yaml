{{- if .Values.networkPolicy.enabled }}
{{- range $component := list "receiver" "operator" }}
{{- $values := $.Values.networkPolicy }}
{{- $egress := get $values (print $component "Egress") }}
{{- if and (eq $component "operator") $egress $values.ubuntuTo (not $.Values.ubuntuURL) (not ($.Values.proxy).url) }}
{{- $egress = append $egress (dict "to" $values.ubuntuTo "ports" (list (dict "port" 443))) }}
{{- end }}
{{- $peers := dict "metrics" $values.metricsFrom }}
{{- if eq $component "receiver" }}{{ $_ := set $peers "http" $values.webhooksFrom }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "ppaflow.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "ppaflow.selector" $component | nindent 6 }}
  policyTypes: [Ingress{{ if $egress }}, Egress{{ end }}]
  ingress:
    {{- range $port, $from := $peers }}
    - ports: [{port: {{ eq $port "http" | ternary 8080 9090 }}, protocol: TCP}]
      {{- with $from }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- with deepCopy ($egress | default list) }}
  {{- /* Left to the API server, this default would make every `kubectl apply` find a change. */}}
  {{- range . }}{{ range .ports }}{{ $_ := set . "protocol" (.protocol | default "TCP") }}{{ end }}{{ end }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
