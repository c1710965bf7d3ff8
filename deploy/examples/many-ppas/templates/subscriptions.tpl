{{- range $name, $own := .Values.projects }}
{{- $subscription := $.Files.Get "pipeline.yaml" | replace "sample" $name | fromYaml }}
{{- if $subscription.Error }}{{ fail (printf "pipeline.yaml: %s" $subscription.Error) }}{{ end }}
---
{{ mustMergeOverwrite $subscription (dict "spec" ($own | default dict)) | toYaml }}
{{- end }}
