{{- /* Mistakes that the schema cannot put into words. */}}
{{- with .Values }}
{{- if and .ingress.enabled (not .ingress.host) }}
{{- fail "ingress.enabled needs ingress.host, the name that Launchpad will post to" }}
{{- end }}
{{- if and .httpRoute.enabled (not (and .httpRoute.host .httpRoute.parentRefs)) }}
{{- fail "httpRoute.enabled needs httpRoute.host, and httpRoute.parentRefs naming a Gateway's HTTPS listener" }}
{{- end }}
{{- if and .ingress.sourceAllowlist.cidrs (not .ingress.enabled) }}
{{- fail "ingress.sourceAllowlist would filter nothing without ingress.enabled; for an HTTPRoute, use your Gateway's own policy" }}
{{- end }}
{{- if ne (empty .launchpad.url) (empty .launchpad.aptURL) }}
{{- fail "set both launchpad.url and launchpad.aptURL: one Launchpad's releases never appear in another's apt index" }}
{{- end }}
{{- with .networkPolicy }}
{{- if and (not .enabled) (or .webhooksFrom .metricsFrom .receiverEgress .operatorEgress) }}
{{- fail "the rules under networkPolicy would limit nothing without networkPolicy.enabled" }}
{{- end }}
{{- end }}
{{- end }}
