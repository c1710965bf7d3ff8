# The chart with its default values. Do not set `namespace` in an overlay: the admission policies name the
# ServiceAccounts by it. For another namespace, use the chart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds/packagereleases.yaml
  - crds/packageuploadevents.yaml
  - crds/ppasubscriptions.yaml
  - crds/stageruns.yaml
  - base/namespace.yaml
  - base/ppaflow.yaml
patches:
  # Deleting a CRD deletes the ledger.
  - target: {kind: CustomResourceDefinition}
    patch: |
      kind: CustomResourceDefinition
      metadata:
        name: each
        annotations:
          kustomize.toolkit.fluxcd.io/prune: disabled
          argocd.argoproj.io/sync-options: Prune=false,Delete=false
