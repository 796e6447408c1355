# After a change, run ./dev docs. Tests hold these rows against the code.
denials:
  columns:
    names: Reason
    status: Status
    cause: Cause
    cure: What to do
  rows:
  - names: [host_not_allowed]
    status: '403'
    cause: no endpoint has this host and port
    cure: add one, or let `postern suggest` write it. Look for a redirect to another host, and for
      port 80. `*.example.com` covers one label only
  - names: [binary_not_allowed]
    status: '403'
    cause: the host is listed, but neither for the caller nor for an ancestor
    cure: list the record's `binary`. For a script that is the interpreter, and for git `git-remote-http`
      or its ancestor `git`
  - names: [binary_changed]
    status: '403'
    cause: the executable does not have its pinned `sha256`, or could not be hashed
    cure: after an upgrade, pin the digest in the message. See [pins](identity.md#pins)
  - names: [identity_unknown]
    status: '403'
    cause: the entry lists binaries, and postern cannot tell the caller's
    cure: read `/readyz` and [Identity](identity.md). For a caller on another machine, list `/**`
  - names: [workload_unknown]
    status: '403'
    cause: the source address fits none of the `workloads`
    cure: add it to one's [`sources`](workloads.md), and look for NAT on the way
  - names: [no_rule_matched]
    status: '403'
    cause: the endpoint has no allow rule for the request
    cure: '`postern explain` names the nearest miss. `/a/*` stops at a slash, and `/a/**` leaves out
      `/a`'
  - names: [deny_rule_matched]
    status: '403'
    cause: a deny rule matches, which beats any allow rule
    cure: '`postern explain` gives its line. It may be in an entry for one of the caller''s ancestors'
  - names: [address_not_allowed]
    status: '403'
    cause: the name leads to an address or port that the [address rules](policy.md#addresses) refuse,
      or to postern itself; or a port of `host_ports` is [the console's](console.md#the-lock)
    cure: for a private address, name the host exactly or give `allowed_ips`. For loopback, pin it
      in `upstream.hosts`
  - names: [authority_mismatch]
    status: '403'
    cause: CONNECT, the TLS name and `Host` do not name the same host and port
    cure: have the client use one name throughout
  - names: [malformed_request]
    status: '400'
    cause: the request could be read in two ways, or not at all, or its head is over a limit; or its
      connection broke the rules of HTTP/2
    cure: the message names the part. For `%2F` in a path, as in npm's scoped packages, set `allow_encoded_slash`
  - names: [body_too_large]
    status: '413'
    cause: a body or message that must be inspected is over its limit
    cure: raise the limit that the message names
  - names: [credential_misuse]
    status: '403'
    cause: a placeholder was sent where its credential may not go, or another's credential to an `exclusive`
      host
    cure: take it for an attempt at theft until you know better. If the use is meant, add the place
      to the credential's `endpoints` or `in`, or the credential to the workload
  - names: [credential_unavailable]
    status: '403'
    cause: no credential has the placeholder's name, or its value has expired and the source fails
    cure: check the spelling. postern's standard error says why a source fails
  - names: [inference_not_allowed]
    status: '403'
    cause: no route fits the model call's path, protocol or model, or it would have the provider run
      a tool or fetch a URL
    cure: check the route's `protocols` and `models`, the workload's `routes`, and `allow_tools`
  - names: [tainted]
    status: '403'
    cause: the workload has a [taint](taints.md) that the entry, route or port does not tolerate
    cure: the message names the request that gave it. Allow this request once, add `tolerates`, or
      `postern taints --clear`
  - names: [above_ceiling]
    status: '403'
    cause: a [ceiling](ceiling.md) does not allow the request
    cure: no policy or grant lifts it, so ask whoever keeps the ceiling. `postern explain` names its
      rule
  - names: [budget_exceeded]
    status: '429'
    cause: the workload's tokens are spent, or held by calls in progress
    cure: wait, or raise `inference.budget` or the workload's `budget`
  - names: [rate_limited]
    status: '429'
    cause: a [quota](quotas.md) is spent, or has no room for this upload
    cure: wait for `Retry-After`, or raise the quota that the message names
  - names: [store_unavailable]
    status: '503'
    cause: 'what the request depends on cannot be counted or saved: the [store](store.md) is down,
      or `quotas.json` or a [taint](taints.md#where-taints-are-kept) cannot be written'
    cure: '`/readyz` and postern''s standard error say why. It heals by itself'
  - names: [authorizer_denied]
    status: '403'
    cause: an [authorizer](authorizers.md) said no
    cure: the message has its name and its reason
  - names: [authorizer_unavailable]
    status: '503'
    cause: an authorizer is down or slow, or gave no usable `result`
    cure: the message says which. With OPA, check the URL's path, and give the rule a default
  - names: [audit_unavailable]
    status: '503'
    cause: '`audit_required` is set, and the audit log cannot be written, or not as fast as this source
      makes records'
    cure: free the disk, or restart the pipe's reader. These requests are counted and not logged
  - names: [approval_required]
    status: '403'
    cause: an ask rule matches, and nobody has allowed this request
    cure: '[`postern allow ID`](approvals.md), with the id in the message'
  - names: [approval_denied]
    status: '403'
    cause: a person has said no to this request in the last ten minutes
    cure: the message has their reason
failures:
  columns:
    names: Reason
    status: Status
    cause: Cause
    cure: What to do
  rows:
  - names: [upstream_dns]
    status: '502'
    cause: postern could not resolve the name
    cure: try it on postern's own host, and see `upstream.resolvers`. A lookup by the workload [proves
      nothing](dns.md). If it says `in time`, the source's other names may have used up `limits.max_lookups_per_source`
  - names: [upstream_connect]
    status: '502'
    cause: no address of the origin took the connection
    cure: check the origin and postern's own way out. Behind a company's proxy, set `upstream.proxy`
  - names: [upstream_tls]
    status: '502'
    cause: the origin's certificate does not verify, or the handshake failed
    cure: 'add a private root with `--upstream-ca`. If the origin wants a client certificate, use
      `tls: skip`'
  - names: [upstream_proxy]
    status: '502'
    cause: '`upstream.proxy` is unreachable, or refused'
    cure: check its address and password, or list the host in `upstream.no_proxy`
  - names: [upstream_timeout]
    status: '504'
    cause: the origin took too long to connect, answer or go on
    cure: raise the [limit](limits.md) that the message names
  - names: [upstream_reset]
    status: '502'
    cause: the origin hung up before its response was complete
    cure: try again, and look at the origin's log
  - names: [upstream_protocol]
    status: '502'
    cause: the response is malformed, or cannot be decoded for masking or inspection
    cure: 'the message names the fault. `tls: skip` relays an origin unread'
  - names: [client_tls]
    status: none
    cause: the handshake with the workload failed, mostly because it does not trust postern's CA
    cure: 'give it the variables of `postern env`. A client that pins certificates needs `tls: skip`'
  - names: [client_closed]
    status: none
    cause: the workload left before the exchange was complete
    cure: nothing if it was cancelled; else look at the client's own timeout
  - names: [client_timeout]
    status: '408'
    cause: the workload was too slow with its head or body
    cure: raise the limit that the message names
  - names: [overloaded]
    status: '503'
    cause: a body has waited too long for memory, a source's share of streams or new certificates
      is used up, or every model backend has asked for a pause
    cure: try again, or raise the limit that the message names
  - names: [stopping]
    status: none
    cause: postern stopped, and cut what was still running
    cure: '[take over](upgrading.md) in place of a restart, or raise `limits.drain_timeout`. WebSockets
      and tunnels seldom end by themselves'
  - names: [internal_error]
    status: '500'
    cause: postern ran out of memory, or met a fault of its own
    cure: its log has the cause, under the request's id. Give it more memory, lower `limits.max_buffered_bytes`,
      or report the fault
