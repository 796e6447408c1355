groups:
  - name: postern
    interval: 15s
    rules:
      # A denial's series is born with its first count, which increase() and rate() never see. This
      # is the denials of one interval, the first included, to be added up with sum_over_time(). It
      # stays an interval behind, so as not to miss a scrape that is under way, and looks back past
      # failed ones.
      - record: postern:denials:new
        expr: |
          (
            postern_denials_total offset 15s
              - last_over_time(postern_denials_total[1h] offset 30s) >= 0
            or postern_denials_total offset 15s
          ) > 0

      # The second half is for a series that has just appeared, after a restart too. It also holds
      # when scrapes come back after failing, which is the lesser fault.
      - alert: PosternCredentialMisuse
        expr: |
          increase(postern_denials_total{reason="credential_misuse"}[10m]) > 0
          or max_over_time((
            postern_denials_total{reason="credential_misuse"}
            unless postern_denials_total{reason="credential_misuse"} offset 15s
          )[10m:15s])
        labels: {severity: critical}
        annotations:
          summary: Workload {{ $labels.workload }} tried to send a credential where it may not go

      - alert: PosternDenialBurst
        expr: sum by (instance, workload) (sum_over_time(postern:denials:new[5m])) > 50
        labels: {severity: warning}
        annotations:
          summary: Workload {{ $labels.workload }} was refused {{ $value }} times in five minutes

      - alert: PosternReloadFailed
        expr: postern_last_reload_successful == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The files on disk were refused, and the older ones are still in force

      - alert: PosternWorkloadStale
        expr: postern_workload_stale == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The files of workload {{ $labels.workload }} were refused, and it keeps older ones

      - alert: PosternAuditRecordsLost
        expr: increase(postern_audit_dropped_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Audit records could not be written

      - alert: PosternCaExpiresSoon
        expr: postern_ca_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: The CA has under 30 days left

      - alert: PosternDown
        expr: up{job="postern"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: postern does not answer Prometheus
