kind: registry
commands: [go]
variables:
  index:
    command: [go, env, GOPROXY]
    match: '^(https?://[^,|\s]+)'
grants: "go's registry ${index.host}:${index.port}: downloads, by ${binaries}"

policy: |
  network_policies:
    go:
      endpoints:
        - host: ${index.host.json}
          port: ${index.port}
          allow_encoded_slash: true
          access: read-only
      binaries: ${binaries}
