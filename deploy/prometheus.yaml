# For a Prometheus that runs without the Prometheus Operator. It needs get, list and watch on Pods in ppaflow's namespace.
rule_files:
  # charts/ppaflow/files/alerts.yaml
  - alerts.yaml
scrape_configs:
  - job_name: ppaflow
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [ppaflow]}
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: ppaflow;metrics
        action: keep
      - {source_labels: [__meta_kubernetes_pod_container_name], target_label: job, replacement: ppaflow-$1}
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
