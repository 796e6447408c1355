{{- $monitoring := .Values.monitoring }}
# For a Prometheus without the operator.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-prometheus
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "postern.labels" . | nindent 4 }}
data:
  prometheus.yml: {{ .Files.Get "files/prometheus.yml" | replace "scrape_interval: 10s" (print "scrape_interval: " $monitoring.scrapeInterval) | toJson }}
  rules.yml: {{ .Files.Get "files/rules.yml" | toJson }}
{{- $operator := toString $monitoring.operator }}
{{- if or (eq $operator "true") (and (eq $operator "auto") (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PodMonitor")) }}
{{- $labels := merge (deepCopy $monitoring.labels) (include "postern.labels" . | fromYaml) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  namespaceSelector: {any: true}
  selector: {}
  podMetricsEndpoints:
    - port: postern-metrics
      interval: {{ $monitoring.scrapeInterval }}
      relabelings: [{action: replace, targetLabel: job, replacement: postern}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec: {{- .Files.Get "files/rules.yml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "postern.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  postern.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
