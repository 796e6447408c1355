kind: registry
commands: [pip]
variables:
  index:
    # Only pip's help says which index is in force when none is configured.
    command: [env, COLUMNS=1000, pip, install, --help]
    match: '--index-url <[^(]*\(default\s+(https?://[^)\s]+)'
grants: "pip's registry ${index.host}:${index.port}: downloads, by ${binaries}"

policy: |
  network_policies:
    pip:
      endpoints:
        - host: ${index.host.json}
          port: ${index.port}
          allow_encoded_slash: true
          access: read-only
      binaries: ${binaries}

home:
  - path: .pip/pip.conf
    defaults: |
      [global]
      index-url = ${index}
