# Replace each example.com: the Git URLs with your copy of ppaflow and your own configuration, then the image and host.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: ppaflow
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://example.com/your/ppaflow.git
    targetRevision: main
    path: charts/ppaflow
    helm:
      valuesObject:
        image: {repository: example.com/your/ppaflow}
        ingress: {enabled: true, host: hooks.example.com}
  destination: {server: "https://kubernetes.default.svc", namespace: ppaflow}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
    managedNamespaceMetadata:
      labels: {pod-security.kubernetes.io/enforce: restricted}
---
# The admission policy checks Argo CD's account, not the commit's author: whoever can merge here can run Pods.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: ppaflow-subscriptions
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://example.com/your/configuration.git
    targetRevision: main
    path: subscriptions
  destination: {server: "https://kubernetes.default.svc", namespace: release}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # Until the other Application has installed the CRDs.
    retry: {limit: 10}
