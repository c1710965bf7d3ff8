{{- with .Values.ingress }}
{{- if .enabled }}
{{- $annotations := deepCopy (.annotations | default dict) }}
{{- if .sourceAllowlist.cidrs }}
{{- $_ := set $annotations .sourceAllowlist.annotation (join "," .sourceAllowlist.cidrs) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "ppaflow.metadata" (list $ "receiver") | nindent 2 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tls.enabled }}
  tls:
    - hosts: [{{ quote .host }}]
      {{- with .tls.secretName }}
      secretName: {{ quote . }}
      {{- end }}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /hooks/
            pathType: Prefix
            backend:
              service:
                name: ppaflow-receiver
                port: {name: http}
{{- end }}
{{- end }}

{{- with .Values.httpRoute }}
{{- if .enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "ppaflow.metadata" (list $ "receiver") | nindent 2 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  # Each list states what the CRD would default, or every `kubectl apply` would find a change.
  parentRefs:
    {{- range .parentRefs }}
    {{- mergeOverwrite (dict "group" "gateway.networking.k8s.io" "kind" "Gateway") . | list | toYaml | nindent 4 }}
    {{- end }}
  hostnames: [{{ quote .host }}]
  rules:
    - matches:
        - path: {type: PathPrefix, value: /hooks/}
      backendRefs:
        - {group: "", kind: Service, name: ppaflow-receiver, port: 80, weight: 1}
{{- end }}
{{- end }}
