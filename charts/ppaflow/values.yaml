image:
  # No image is published. Build one and name it here: see docs/install.md.
  repository: localhost/ppaflow
  # Default: the chart's appVersion.
  tag: ""
  # sha256:<hex>. Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The namespaces whose subscriptions this installation serves. Empty: all.
# With a list, it gets Roles in those namespaces, which must exist, and no right anywhere else.
watchNamespaces: []

# The receiver's address as Launchpad sees it, for managed webhooks. Default: https://<host of the Ingress or HTTPRoute>.
publicURL: ""

# debug, info, warning or error.
logLevel: info

launchpad:
  # The API and the apt repositories. Default: production. Set both or neither.
  url: ""
  aptURL: ""
  # Requests in flight at once. While requests take over a second, up to three times as many, one for each further PPA.
  concurrency: 6
  # Requests a second for all subscriptions together. Polls and sweeps get what deliveries leave.
  budget: 2.5

# A mirror of Ubuntu for all architectures, such as http://mirror.example.com/ubuntu, for checking dependencies before a
# promotion. Default: archive.ubuntu.com and ports.ubuntu.com, over HTTPS.
ubuntuURL: ""

# The operator's way to Launchpad and Ubuntu. The API server is always reached directly.
proxy:
  # Such as http://proxy.example.com:3128.
  url: ""
  # Further domains, addresses and CIDRs to reach directly.
  noProxy: []

# The CAs that the operator trusts for Launchpad and for notify stages, as PEM, in place of the image's bundle.
caBundle:
  # The name of one or the other, in the release's namespace.
  configMap: ""
  secret: ""
  key: ca.crt

# What notify stages may reach besides public addresses: CIDRs, and host names such as chat.example.com or *.chat.svc.
notifyAllow: []
# The proxy for notify stages, which never use `proxy`. Hosts that notifyAllow lists by name are reached directly.
notifyProxy: ""

receiver:
  replicas: 2
  resources:
    requests: {cpu: 20m, memory: 80Mi}
    limits: {memory: 256Mi}
  # Further environment variables, volumes and mounts, as in a Pod.
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

operator:
  # One works, and the others stand by.
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 250Mi}
    limits: {memory: 1Gi}
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Set the three IDs to null where the platform assigns them, as OpenShift does.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# Ingress and HTTPRoute expose /hooks/ and nothing else.
ingress:
  enabled: false
  host: ""
  className: ""
  annotations: {}
  tls:
    # Turn this off only if TLS ends in front of the ingress controller.
    enabled: true
    secretName: ppaflow-tls
  # A filter, not authentication: every Launchpad user's webhooks come from webhooks-proxy.launchpad.net.
  sourceAllowlist:
    cidrs: []
    # The annotation in which your controller takes a comma-separated list.
    annotation: nginx.ingress.kubernetes.io/whitelist-source-range

httpRoute:
  enabled: false
  host: ""
  # The Gateway's HTTPS listener, such as [{name: public, namespace: gateways, sectionName: https}].
  parentRefs: []
  annotations: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach each port. Empty: anyone.
  webhooksFrom: []
  metricsFrom: []
  # NetworkPolicy egress rules. Empty: no limit. Both need the API server; the operator also needs DNS, Launchpad
  # and whatever notify stages post to, or the proxies for those.
  receiverEgress: []
  operatorEgress: []
  # A NetworkPolicy cannot name hosts. So that operatorEgress does not shut out Ubuntu's, these peers are added to it on
  # port 443, unless ubuntuURL or proxy.url is set. Default: all public addresses. Empty: add nothing.
  ubuntuTo:
    - ipBlock:
        cidr: 0.0.0.0/0
        except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
    - ipBlock: {cidr: "2000::/3"}

monitoring:
  # These two need the Prometheus Operator's CRDs. `labels` are what your Prometheus selects them by.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  prometheusRule:
    enabled: false
    labels: {}
    # Where your copy of the runbook is. Each alert links to its own section.
    runbookURL: docs/runbook.md
    # Added to every alert, for routing.
    alertLabels: {}
    # Names of alerts to leave out.
    disabled: []
    # Merged into the named alerts, such as {PPAFlowBuildFailed: {for: 1h, labels: {severity: info}}}.
    overrides: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

crds:
  # They are upgraded with the chart, and kept when it is uninstalled.
  install: true

rbac:
  # The ClusterRoles ppaflow-view, ppaflow-edit and ppaflow-approver.
  userRoles: true

admission:
  # Without the policies, whoever may write a subscription can run Pods, and approvals name whom they like.
  enabled: true
  # User names that may create records as they were, such as a backup tool's ServiceAccount.
  restoreUsers: []
