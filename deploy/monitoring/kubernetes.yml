# Finds every sidecar in a cluster. Prometheus needs the right to list and watch pods.
rule_files: [rules.yml]

scrape_configs:
  - job_name: postern
    scrape_interval: 10s # Well within the 25 s for which an ending pod waits to be scraped.
    kubernetes_sd_configs:
      - role: pod
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: postern-metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_phase]
        regex: Succeeded|Failed
        action: drop
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
