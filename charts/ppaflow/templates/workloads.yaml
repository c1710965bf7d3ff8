{{- range $component := list "receiver" "operator" }}
{{- $values := get $.Values $component }}
{{- $isReceiver := eq $component "receiver" }}
{{- $settings := dict "PPAFLOW_NAMESPACE" $.Release.Namespace "PPAFLOW_LOG_LEVEL" $.Values.logLevel }}
{{- if not $isReceiver }}
{{- $settings = merge $settings (dict
  "PPAFLOW_WATCH_NAMESPACES" ($.Values.watchNamespaces | sortAlpha | join ",")
  "PPAFLOW_NOTIFY_ALLOW" ($.Values.notifyAllow | join ",")
  "PPAFLOW_NOTIFY_PROXY" $.Values.notifyProxy
  "PPAFLOW_PUBLIC_URL" (include "ppaflow.publicURL" $)
  "PPAFLOW_LAUNCHPAD_URL" $.Values.launchpad.url
  "PPAFLOW_APT_URL" $.Values.launchpad.aptURL
  "PPAFLOW_UBUNTU_URL" $.Values.ubuntuURL
  "PPAFLOW_CACHE_DIR" "/var/cache/ppaflow/indexes"
  "PPAFLOW_LAUNCHPAD_CONCURRENCY" $.Values.launchpad.concurrency
  "PPAFLOW_LAUNCHPAD_BUDGET" $.Values.launchpad.budget
) }}
{{- with ($.Values.proxy).url }}
{{- /* The kubelet fills in the API server's address. */}}
{{- $direct := prepend ($.Values.proxy.noProxy | default list) "$(KUBERNETES_SERVICE_HOST)" | join "," }}
{{- $settings = merge $settings (dict "HTTP_PROXY" . "HTTPS_PROXY" . "NO_PROXY" $direct) }}
{{- end }}
{{- end }}
{{- $ca := $.Values.caBundle | default dict }}
{{- $hasCA := and (not $isReceiver) (or $ca.configMap $ca.secret) }}
{{- if $hasCA }}
{{- $_ := set $settings "SSL_CERT_FILE" "/etc/ppaflow/ca/bundle.pem" }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ppaflow.metadata" (list $ $component) | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ppaflow.metadata" (list $ $component) | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "ppaflow.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $own := merge (include "ppaflow.selector" $component | fromYaml) (include "ppaflow.labels" $ | fromYaml) }}
        {{- merge $own ($values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: ppaflow-{{ $component }}
      # Service links would add PPAFLOW_RECEIVER_* and PPAFLOW_OPERATOR_* to the settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "ppaflow.selector" $component | nindent 14 }}
        {{- end }}
      containers:
        - name: {{ $component }}
          image: {{ include "ppaflow.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [{{ $component }}]
          env:
            {{- range $name, $value := $settings }}
            {{- if $value }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- end }}
            {{- with $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- if $isReceiver }}
            - {name: http, containerPort: 8080}
            {{- end }}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          {{- if $isReceiver }}
          lifecycle:
            # Proxies go on sending for a moment after a Pod has left its Service.
            preStop:
              sleep: {seconds: 10}
          {{- end }}
          # A start that fails for want of a CRD or a right then shows its cause in `kubectl describe`.
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if not $isReceiver }}
            - {name: ppaflow-cache, mountPath: /var/cache/ppaflow}
            {{- end }}
            {{- if $hasCA }}
            - {name: ppaflow-ca, mountPath: /etc/ppaflow/ca, readOnly: true}
            {{- end }}
            {{- with $values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
        {{- if not $isReceiver }}
        # The operator keeps its apt indexes under 1 GiB.
        - name: ppaflow-cache
          emptyDir: {sizeLimit: 2Gi}
        {{- end }}
        {{- if $hasCA }}
        - name: ppaflow-ca
          {{- if $ca.secret }}
          secret:
            secretName: {{ quote $ca.secret }}
          {{- else }}
          configMap:
            name: {{ quote $ca.configMap }}
          {{- end }}
            items: [{key: {{ quote $ca.key }}, path: bundle.pem}]
        {{- end }}
        {{- with $values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ppaflow.metadata" (list $ $component) | nindent 2 }}
spec:
  selector:
    {{- include "ppaflow.selector" $component | nindent 4 }}
  ports:
    {{- if $isReceiver }}
    - {name: http, port: 80, targetPort: http}
    {{- end }}
    - {name: metrics, port: 9090, targetPort: metrics}
{{- if gt (int $values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ppaflow.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ppaflow.selector" $component | nindent 6 }}
{{- end }}
{{- end }}
