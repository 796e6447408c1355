# After a change, run ./dev docs. Tests hold these rows against the code.
fields:
  columns:
    names: Field
    holds: Holds
  rows:
  - names: [time]
    holds: when the exchange ended, in UTC, to the millisecond
  - names: [id]
    holds: 16 hexadecimal digits. A refusal's reply has the same
  - names: [workload]
    holds: the [name](workloads.md) of the one that it was judged for, or `unknown`
  - names: [decision]
    holds: '`allow`, `deny`, or `audit` for what was forwarded though the policy would refuse it'
  - names: [reason, message]
    holds: 'why it was refused or failed: [a code](troubleshooting.md), and a sentence for a person'
  - names: [policy]
    holds: the key of the entry that decided
  - names: [policy_version]
    holds: a digest of the policies, workloads, credentials and routes that decided. Comments, file
      names and restarts do not change it
  - names: [binary, ancestors, pid, container]
    holds: the [caller](identity.md). Ancestors are listed nearest first
  - names: [source]
    holds: the address that the connection came from
  - names: [container_name]
    holds: what [Docker or Podman](#who-did-this) calls the caller's container
  - names: [pod, namespace]
    holds: those of a sidecar on Kubernetes, in each of its records
  - names: [run]
    holds: under `postern run`, the number that `postern runs` shows, as text, in each record
  - names: [trace_id]
    holds: of the request's `traceparent` header, if it has exactly one and that is valid
  - names: [host, port]
    holds: the destination that was judged
  - names: [protocol]
    holds: the endpoint's protocol; `http` if it has none, `tcp` for an opaque connection, `inference`
      for a model call
  - names: [method, path]
    holds: the request's, with `[CREDENTIAL]` for a placeholder in the path
  - names: [operation]
    holds: '[GraphQL fields](graphql.md#in-the-audit-log), [RPC methods, tools and git refs](json-rpc.md#the-audit-log),
      a model call''s protocol and the tools that were removed from it; `(upgrade)`, or `(as DELETE)`
      for an overridden method'
  - names: [credentials]
    holds: the names of those that were put in
  - names: [authorizers]
    holds: the names of the [authorizers](authorizers.md) that agreed
  - names: [looks_like]
    holds: '`graphql`, `mcp` or `json-rpc`, where a POST that was refused unread seems to be one'
  - names: [approval]
    holds: the [question](approvals.md) that a person can answer to lift this refusal
  - names: [grant]
    holds: the id of the grant that let it pass. A WebSocket message that needed one has a record
      of its own
  - names: [redirected_from]
    holds: the host whose [redirect](registries.md#follow_redirects) let this request pass
  - names: [taints, taints_given]
    holds: the workload's [taints](taints.md) when the request was judged or answered, and those that
      its response gives
  - names: [route, model, requested_model]
    holds: of a model call. The last is there only if it differs
  - names: [input_tokens, cached_tokens, output_tokens, tokens_estimated]
    holds: of a model call. Cached tokens are among the input's. The last is `true` if the backend
      gave no count
  - names: [status]
    holds: the one that the workload got
  - names: [bytes_sent, bytes_received]
    holds: body bytes, as the workload sees them
  - names: [duration_ms]
    holds: how long the exchange took
  - names: [event]
    holds: 'on a record that is no decision: see below'
  - names: [result, details]
    holds: 'of a reload: `success` or `failure`, and the lines that `postern reload` prints'
  - names: [stale_workloads]
    holds: of a reload that failed only for these workloads, and was applied for the others
