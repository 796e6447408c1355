# For promtool. A sample is 15 seconds after the one before, so 40 of them are ten minutes.
rule_files: [../../../deploy/monitoring/rules.yml]
evaluation_interval: 15s

tests:
  - name: the very first misuse fires, though its series is born at 1, and so does the second
    interval: 15s
    input_series:
      - series: &misuse postern_denials_total{workload="ci", reason="credential_misuse"}
        values: _x40 1x80 2x80
      - series: postern_denials_total{workload="ci", reason="host_not_allowed"}
        values: _x20 1x200
    alert_rule_test:
      - {eval_time: 9m, alertname: PosternCredentialMisuse}
      - eval_time: 10m
        alertname: PosternCredentialMisuse
        exp_alerts: &misused
          - exp_labels: {severity: critical, workload: ci, reason: credential_misuse}
            exp_annotations:
              summary: Workload ci tried to send a credential where it may not go
      - {eval_time: 19m, alertname: PosternCredentialMisuse, exp_alerts: *misused}
      - {eval_time: 25m, alertname: PosternCredentialMisuse}
      - {eval_time: 31m, alertname: PosternCredentialMisuse, exp_alerts: *misused}
      - {eval_time: 45m, alertname: PosternCredentialMisuse}

  - name: the first misuse after a restart fires, though the count is what it was before
    interval: 15s
    input_series:
      - {series: *misuse, values: 1x80 stale 1x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: PosternCredentialMisuse}
      - {eval_time: 21m, alertname: PosternCredentialMisuse, exp_alerts: *misused}

  - name: a burst counts new series and restarts; a trickle and failed scrapes are none
    interval: 15s
    input_series:
      - {series: 'postern_denials_total{workload="ci", host="a"}', values: _x40 30x80}
      - {series: 'postern_denials_total{workload="ci", host="b"}', values: 40x41 25x80}
      - {series: 'postern_denials_total{workload="trickle"}', values: 0+2x120}
      - {series: 'postern_denials_total{workload="unscraped"}', values: 900x30 stale _x8 900x80}
    alert_rule_test:
      - {eval_time: 9m, alertname: PosternDenialBurst}
      - eval_time: 11m
        alertname: PosternDenialBurst
        exp_alerts:
          - exp_labels: {severity: warning, workload: ci}
            exp_annotations: {summary: Workload ci was refused 55 times in five minutes}
      - {eval_time: 16m, alertname: PosternDenialBurst}

  - name: the server's own troubles
    interval: 15s
    input_series:
      - {series: postern_last_reload_successful, values: 1x10 0 1x27 0x20 1x60}
      - {series: 'postern_workload_stale{workload="ci"}', values: 0x39 1x20 0x60}
      - {series: postern_audit_dropped_total, values: 0x40 3x80}
      - {series: postern_ca_expiry_timestamp_seconds, values: 2592600x120} # 30 days, 10 minutes
      - {series: 'up{job="postern"}', values: 1x39 0x20}
    alert_rule_test:
      - {eval_time: 3m, alertname: PosternReloadFailed}
      - eval_time: 12m
        alertname: PosternReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The files on disk were refused, and the older ones are still in force
      - {eval_time: 16m, alertname: PosternReloadFailed}
      - {eval_time: 10m, alertname: PosternWorkloadStale}
      - eval_time: 12m
        alertname: PosternWorkloadStale
        exp_alerts:
          - exp_labels: {severity: warning, workload: ci}
            exp_annotations:
              summary: The files of workload ci were refused, and it keeps older ones
      - {eval_time: 9m, alertname: PosternAuditRecordsLost}
      - eval_time: 11m
        alertname: PosternAuditRecordsLost
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Audit records could not be written}
      - {eval_time: 25m, alertname: PosternAuditRecordsLost}
      - {eval_time: 9m, alertname: PosternCaExpiresSoon}
      - eval_time: 11m
        alertname: PosternCaExpiresSoon
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The CA has under 30 days left}
      - {eval_time: 10m, alertname: PosternDown}
      - eval_time: 12m
        alertname: PosternDown
        exp_alerts:
          - exp_labels: {severity: critical, job: postern}
            exp_annotations: {summary: postern does not answer Prometheus}
