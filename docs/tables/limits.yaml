# After a change, run ./dev docs. Tests hold these rows against the code.
settable:
  columns:
    names: Key
    figure: Default
    bounds: Bounds
  rows:
  - names: [max_connections]
    figure: '32768'
    bounds: open client connections
  - names: [max_connections_per_source]
    figure: '8192'
    bounds: the same, from one address
  - names: [max_streams_per_source]
    figure: '4096'
    bounds: concurrent HTTP/2 streams from one address, beyond the first of each connection. A connection
      keeps its highest count until it closes
  - names: [max_head_bytes]
    figure: 60KiB
    bounds: a request's or response's head; from 1024 to 65000
  - names: [max_header_fields]
    figure: '128'
    bounds: fields in a head
  - names: [max_trailer_bytes]
    figure: 8KiB
    bounds: a message's trailers; from 2 to 32000
  - names: [max_chunk_line_bytes]
    figure: 4KiB
    bounds: a chunk's size line; from 32 to 32000
  - names: [max_buffered_bytes]
    figure: 256MiB
    bounds: the bodies that are held for inspection at one time, and their decoders. See [Shares](workloads.md#shares).
      It also sizes the room for [windows and buffers](flow-control.md#when-a-source-has-used-its-share)
  - names: [max_buffered_bytes_per_source]
    figure: 128MiB
    bounds: the same, from one address
  - names: [max_replay_bytes]
    figure: 64KiB
    bounds: the request body kept so that it can be sent again on a new connection
  - names: [http2_streams]
    figure: '100'
    bounds: concurrent streams on a connection; at most 10000
  - names: [http2_stream_window]
    figure: 256KiB
    bounds: the [flow-control window](flow-control.md) that a stream starts with; from 65535 to 64MiB
  - names: [http2_max_stream_window]
    figure: 64MiB
    bounds: what that window can grow to on a long link; from 65535 to 512MiB
  - names: [max_lookups_per_source]
    figure: '64'
    bounds: unanswered names that the resolver is asked for one address. Further names wait their
      turn
  - names: [pool_idle_connections]
    figure: '1024'
    bounds: idle origin connections, for each worker
  - names: [certificate_cache_entries]
    figure: '1024'
    bounds: minted certificates kept, for each worker
  - names: [dns_cache_entries]
    figure: '4096'
    bounds: resolved names kept, for each worker. A failed lookup is kept for 2 s
  - names: [max_dns_names]
    figure: '262144'
    bounds: names that the DNS server remembers; at most 16777216
  - names: [max_dns_names_per_source]
    figure: '8192'
    bounds: the same, for one address; also its new names in a minute
  - names: [max_certificates_per_source]
    figure: '3000'
    bounds: certificates minted for one address in a minute
  - names: [max_hashed_bytes]
    figure: 1GiB
    bounds: an executable that is pinned by `sha256`
  - names: [audit_queue_bytes]
    figure: 16MiB
    bounds: audit records waiting to be written; at least 128KiB. Past it, the source that has the
      most loses records, which are counted
  - names: [refusal_log_bytes_per_source]
    figure: 1MiB
    bounds: the audit records of one address's refusals, in a second; at least 4KiB. Past it, its
      [refusals are slowed](operating.md#a-flood-of-records)
  - names: [handshake_timeout]
    figure: 10s
    bounds: a client's first bytes, and its TLS handshake; each DNS query over TCP
  - names: [request_head_timeout]
    figure: 30s
    bounds: a request's head, from its first byte to its last
  - names: [dns_timeout]
    figure: 10s
    bounds: resolving an origin's name
  - names: [connect_timeout]
    figure: 10s
    bounds: connecting to an origin, TLS included
  - names: [response_head_timeout]
    figure: 10m
    bounds: the wait for a response's head once the request is sent
  - names: [stream_idle_timeout]
    figure: 5m
    bounds: silence in the middle of a body
  - names: [tunnel_idle_timeout]
    figure: 24h
    bounds: silence in an opaque tunnel or an upgraded connection
  - names: [client_idle_timeout]
    figure: 75s
    bounds: a client connection between requests
  - names: [pool_idle_timeout]
    figure: 30s
    bounds: an origin connection between requests
  - names: [buffer_wait_timeout]
    figure: 10m
    bounds: a body's wait for room under `max_buffered_bytes`
  - names: [linger_timeout]
    figure: 5s
    bounds: the wait for a closing peer to take its last bytes, or for more of a refused push
  - names: [drain_timeout]
    figure: 25s
    bounds: the wait for running requests [after SIGTERM](upgrading.md#stopping)
bodies:
  columns:
    names: Key
    figure: Default
    bounds: Bounds
  rows:
  - names: [graphql_max_body_bytes]
    figure: 4MiB
    bounds: a request to a [GraphQL](graphql.md) endpoint
  - names: [json_rpc.max_body_bytes]
    figure: 4MiB
    bounds: a request to a [JSON-RPC](json-rpc.md) endpoint
  - names: [mcp.max_body_bytes]
    figure: 4MiB
    bounds: a request to an [MCP](mcp.md) endpoint
  - names: [config.max_body_bytes]
    figure: 256KiB
    bounds: what a [redaction stage](policy.md#middleware) reads
  - names: [inference.max_body_bytes]
    figure: 32MiB
    bounds: a [model call](inference.md)
files:
  columns:
    figure: Limit
    bounds: Bounds
  rows:
  - figure: 8MiB
    bounds: a policy or configuration file
  - figure: '64'
    bounds: levels of nesting in YAML
  - figure: 1,000,000
    bounds: values in a YAML file with its aliases written out; 32 bytes of text count as one more
  - figure: 256MiB
    bounds: a file of test cases
  - figure: '4096'
    bounds: bytes in a glob
  - figure: '256'
    bounds: patterns that a glob's braces multiply out to
  - figure: '8'
    bounds: levels of braces in a glob
  - figure: '256'
    bounds: paths under `filesystem_policy`
  - figure: '4096'
    bounds: bytes in one of those paths
  - figure: '10'
    bounds: redaction stages
  - figure: '32'
    bounds: host globs of a stage
  - figure: '64'
    bounds: patterns of a stage
  - figure: 64MiB
    bounds: the highest `config.max_body_bytes` of a stage
  - figure: '63'
    bounds: characters in a workload's name
  - figure: '128'
    bounds: characters in a credential's name
  - figure: 32KiB
    bounds: a credential's value
traffic:
  columns:
    figure: Limit
    bounds: Bounds
  rows:
  - figure: 20KiB
    bounds: a TLS ClientHello
  - figure: '4096'
    bounds: bytes in a request's path
  - figure: '16'
    bounds: addresses of one origin that are tried
  - figure: '4096'
    bounds: unanswered names that the resolver is asked for all addresses. An address gets no more
      of them than it leaves free
  - figure: '16'
    bounds: interim (1xx) responses to one HTTP/2 request that arrive together
  - figure: 10,000
    bounds: HTTP/2 frames queued for a peer that does not read
  - figure: '1000'
    bounds: 'HTTP/2 frames in a row that carry nothing: PRIORITY, and empty DATA'
  - figure: '64'
    bounds: ancestors of a caller that are judged; under eBPF, as many of them as fit in 8KiB
  - figure: '63'
    bounds: names and mounts in the path of an executable that [eBPF identifies](identity.md)
  - figure: '1024'
    bounds: levels of nesting in a JSON body
  - figure: '128'
    bounds: levels of nesting in a GraphQL document
  - figure: 20,000
    bounds: tokens in a GraphQL document
  - figure: '256'
    bounds: parameters in the URL of a GraphQL GET
  - figure: 4MiB
    bounds: a WebSocket text message, unless the endpoint sets `graphql_max_body_bytes`
  - figure: 4MiB
    bounds: the ref commands of a push under `git.push`
  - figure: 4MiB
    bounds: an MCP message in which tools are hidden, unless `mcp.max_body_bytes` is higher
  - figure: 4MiB
    bounds: a JSON body whose protocol `--learn` recognises
  - figure: 4MiB
    bounds: a body in which placeholders are replaced
  - figure: 4MiB
    bounds: a compressed gRPC message that is masked
  - figure: 32MiB
    bounds: a body that is hashed for an AWS signature
  - figure: '2048'
    bounds: bytes in a model's name
  - figure: 4MiB
    bounds: a backend's list of models
  - figure: 1h
    bounds: the cooldown that a backend's `Retry-After` can ask for
monitoring:
  columns:
    figure: Limit
    bounds: Bounds
  rows:
  - figure: '64'
    bounds: connections to the admin listener
  - figure: '500'
    bounds: denial series in the metrics for each workload; later values count as `other`
  - figure: '4096'
    bounds: bytes in one text of an audit record
  - figure: '2000'
    bounds: bytes of GraphQL operations in an audit record
  - figure: 2MiB
    bounds: the recent records that the server keeps for `postern log`
