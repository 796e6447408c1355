kind: registry
commands: [go]
binaries: ["/**/bin/go"]

variables:
  proxies:
    command: &proxies [go, env, GOPROXY]
    problem: "go does not say which proxy it uses (${why}). Mend that, and run `postern init` again"
  index:
    command: *proxies
    each: '(https?://[^,|\s]+)'
    optional: true
  # NAME, NAME+KEY, or NAME+KEY URL.
  checksums:
    command: &checksums [go, env, GOSUMDB]
    optional: true
  checksum_host:
    command: *checksums
    match: '^([\w-]+(?:\.[\w-]+)+)\S*\s*$'
    optional: true
  checksum_url:
    command: *checksums
    match: '\s(https?://\S+)'
    optional: true
  private: {command: [go, env, GOPRIVATE], optional: true}
  no_proxy: {command: [go, env, GONOPROXY], optional: true}
  no_checksums: {command: [go, env, GONOSUMDB], optional: true}
  # A proxy has no page that says where it keeps large modules. It redirects to them.
  answer:
    url: ${index.base}/
    match: '(\z)'
    optional: true
    problem: >-
      go's proxy ${index.base} does not answer (${why}). It is granted all the same. If GOPROXY is
      wrong, mend it and run `postern init` again

grants: |
  go's proxy ${index.host}:${index.port}: downloads, by ${binaries}
  go's checksum database ${checksum_host}:443: lookups
  go's checksum database ${checksum_url.host}:${checksum_url.port}: lookups

policy: |
  network_policies:
    go:
      endpoints:
        - {host: ${index.host.json}, port: ${index.port}, access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - {host: ${checksum_host.json}, port: 443, access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - {host: ${checksum_url.host.json}, port: ${checksum_url.port}, access: read-only, allow_encoded_slash: true, follow_redirects: true}
      binaries: ${binaries}

home:
  - path: .config/go/env
    set: |
      GOPROXY=${proxies.lines}
      GOSUMDB=${checksums.lines}
      GOPRIVATE=${private.lines}
      GONOPROXY=${no_proxy.lines}
      GONOSUMDB=${no_checksums.lines}
