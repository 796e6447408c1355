kind: registry
commands: [npm]
variables:
  index:
    command: [npm, config, get, registry]
    match: '^(https?://\S+)'
grants: "npm's registry ${index.host}:${index.port}: downloads, by ${binaries}"

policy: |
  network_policies:
    npm:
      endpoints:
        - host: ${index.host.json}
          port: ${index.port}
          allow_encoded_slash: true
          access: read-only
      binaries: ${binaries}

home:
  - path: .npmrc
    defaults: |
      registry=${index}
