# Replace each example.com: the Git URL with your copy of ppaflow, then the image and the host.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: ppaflow
  namespace: flux-system
spec:
  url: https://example.com/your/ppaflow.git
  ref: {branch: main}
  interval: 1h
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: ppaflow
  namespace: flux-system
spec:
  releaseName: ppaflow
  targetNamespace: ppaflow
  interval: 1h
  install: {createNamespace: true}
  chart:
    spec:
      chart: charts/ppaflow
      reconcileStrategy: Revision
      sourceRef: {kind: GitRepository, name: ppaflow}
  values:
    image: {repository: example.com/your/ppaflow}
    ingress: {enabled: true, host: hooks.example.com}
---
# The admission policy checks Flux's account, not the commit's author: whoever can merge here can run Pods.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: ppaflow-subscriptions
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./subscriptions
  targetNamespace: release
  interval: 10m
  # Until the HelmRelease has installed the CRDs.
  retryInterval: 1m
  prune: true
  # Flux reads a subscription's conditions Ready, Reconciling and Stalled.
  wait: true
  timeout: 5m
