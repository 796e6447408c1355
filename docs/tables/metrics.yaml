# After a change, run ./dev docs. Tests hold these rows against the code.
metrics:
  columns:
    names: Metric
    labels: Labels
    is: Is
  rows:
  - names: [postern_denials_total]
    labels: '`workload`, `reason`, `host`\*, `binary`\*'
    is: '[denials](troubleshooting.md#denials). Those that audit mode or `--learn` let through do
      not count'
  - names: [postern_requests_total]
    labels: '`workload`, `policy`, `protocol`, `decision`'
    is: what the audit log records, by the fields of those names
  - names: [postern_upstream_errors_total]
    labels: '`workload`, `reason`, `host`\*'
    is: allowed requests that failed with an `upstream_` reason
  - names: [postern_request_duration_seconds]
    is: a histogram of the time from a request's head to the end of its response
  - names: [postern_bytes_total]
    labels: '`workload`, `direction` (`sent`, `received`)'
    is: body bytes, as the workload sees them, counted when an exchange ends
  - names: [postern_inference_tokens_total]
    labels: '`workload`, `route`, `model`\*, `direction` (`input`, `output`)'
    is: tokens of model calls
  - names: [postern_quota_requests_total]
    labels: '`workload`'
    is: requests and tunnels that were counted against a [quota](quotas.md)
  - names: [postern_quota_upload_bytes_total]
    labels: '`workload`'
    is: bytes that were counted against a quota
  - names: [postern_quota_refusals_total]
    labels: '`workload`, `quota` (`requests`, `upload`)'
    is: flows that a spent quota refused or cut
  - names: [postern_store_up]
    is: 1 while the [store](store.md) can be written to, else 0
  - names: [postern_store_commands_total]
    labels: '`result` (`ok`, `failed`)'
    is: commands for the store, without the probe of each second
  - names: [postern_authorizer_answers_total]
    labels: '`workload`, `authorizer`, `result` (`allow`, `deny`, `ask`, `error`, `unanswered`)'
    is: questions to an [authorizer](authorizers.md). `unanswered` is a timeout, or a client that
      left first
  - names: [postern_credential_uses_total]
    labels: '`workload`, `credential`'
    is: requests that were given a credential
  - names: [postern_credential_refresh_failures_total]
    labels: '`credential`'
    is: failed tries at fetching a value again
  - names: [postern_tainted]
    labels: '`workload`, `taint`'
    is: 1 while the workload has the [taint](taints.md)
  - names: [postern_taint_changes_total]
    labels: '`workload`, `taint`, `action` (`added`, `cleared`)'
    is: taints that came and went
  - names: [postern_taint_save_failures_total]
    labels: '`workload`'
    is: responses that were withheld because their taint could not be saved
  - names: [postern_approval_questions_total]
    labels: '`workload`'
    is: '[questions](approvals.md) that were opened'
  - names: [postern_approval_answers_total]
    labels: '`workload`, `answer` (`allow`, `deny`, `revoke`)'
    is: answers to them, and grants of URLs
  - names: [postern_connections]
    is: open connections from workloads
  - names: [postern_connections_total]
    labels: '`result` (`accepted`, `rejected`)'
    is: connections, by whether the limits had room for them
  - names: [postern_accept_errors_total]
    is: times that accepting failed for lack of descriptors or memory
  - names: [postern_buffered_bytes]
    is: 'bytes that are held for [inspecting bodies](workloads.md#large-bodies): the bodies, room
      that is reserved for them, decoders and parsers. Also [HTTP/2 windows and buffers](flow-control.md)'
  - names: [postern_dns_queries_total]
    labels: '`result`'
    is: '[DNS messages](dns.md#answers) from workloads'
  - names: [postern_dns_names]
    is: names that have an address from postern's DNS
  - names: [postern_hashed_bytes_total]
    is: bytes of executables that were read to check a [pin](identity.md#pins)
  - names: [postern_reloads_total]
    labels: '`result` (`success`, `failure`)'
    is: reloads. One that leaves a workload stale is a failure
  - names: [postern_last_reload_successful]
    is: 0 while the files on disk are not those in force, else 1
  - names: [postern_workload_stale]
    labels: '`workload`'
    is: 1 while its files are refused and it keeps its last good ones, else 0
  - names: [postern_predecessors]
    is: servers that this one [took over from](upgrading.md), and that still have connections
  - names: [postern_audit_dropped_total]
    is: audit records that were lost
  - names: [postern_ca_expiry_timestamp_seconds]
    is: when the CA's certificate expires
  - names: [postern_retired_cas]
    is: CAs that a [rotation](ca.md#rotating-it) has replaced, and that are still published
