{{- /* Mistakes that the schema cannot put into words. With --reuse-values, the newer sections may be missing. */}}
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
{{- if and (.caBundle).configMap (.caBundle).secret }}
{{- fail "set caBundle.configMap or caBundle.secret, not both" }}
{{- end }}
{{- if and (.proxy).noProxy (not (.proxy).url) }}
{{- fail "proxy.noProxy would do nothing without proxy.url" }}
{{- end }}
{{- if contains "@" (print (.proxy).url .notifyProxy) }}
{{- fail "a password in proxy.url or notifyProxy would show in the Deployment; set HTTPS_PROXY or PPAFLOW_NOTIFY_PROXY from a Secret in operator.env" }}
{{- end }}
{{- if contains "@" (print .ubuntuURL) }}
{{- fail "a password in ubuntuURL would show in the Deployment; set PPAFLOW_UBUNTU_URL from a Secret in operator.env" }}
{{- end }}
{{- with .networkPolicy }}
{{- if and (not .enabled) (or .webhooksFrom .metricsFrom .receiverEgress .operatorEgress) }}
{{- fail "the rules under networkPolicy would limit nothing without networkPolicy.enabled" }}
{{- end }}
{{- end }}
{{- end }}
