kind: registry
commands: [cargo]
binaries: ["/**/bin/cargo"]

variables:
  index:
    # Only cargo's log says which index is in force. It looks a name up, and downloads no crate.
    command:
      - sh
      - -c
      - >-
        folder=$(mktemp -d) || exit; trap 'rm -r "$folder"' EXIT;
        printf '%s\n' '[workspace]' '[package]' 'name = "probe"' 'version = "0.0.0"' '[lib]'
        'path = "lib.rs"' '[dependencies]' 'postern-asks-for-the-index = "1"' > "$folder/Cargo.toml";
        CARGO_LOG=network=debug,cargo::sources::registry=debug CARGO_NET_RETRY=0 CARGO_HTTP_TIMEOUT=10
        CARGO_NET_OFFLINE=false cargo generate-lockfile --manifest-path "$folder/Cargo.toml" 2>&1; true
    match: '(https?://[^\s"`]+/)config\.json'
    problem: >-
      cargo names no sparse index, so it is granted nothing. It takes cargo 1.70, or an index whose
      URL starts with sparse+. Then run `postern init` again
  settings:
    command: &settings [env, RUSTC_BOOTSTRAP=1, cargo, -Zunstable-options, config, get]
    each: '(?m)^((?:source\.\S+\.(?:registry|replace-with|directory|local-registry)|registries\.\S+\.(?:index|protocol)|registry\.default) = ".*")$'
    optional: true
  variables:
    command: *settings
    each: '(?m)^# (CARGO_REGISTRIES_\w+_INDEX|CARGO_REGISTRY_DEFAULT)=[^@\n]*$'
    optional: true
  named:
    command: *settings
    each: (?m)^(?:registries\.\S+\.index = |# CARGO_REGISTRIES_\w+_INDEX=)["']?sparse\+(https?://[^"'\s]+)
    optional: true
  roots:
    command: *settings
    each: (?m)^(?:http\.cainfo = |# CARGO_HTTP_CAINFO=)["']?([^"'\n]+)
    optional: true
  # Up to the folder in which a marker such as {crate} first stands.
  files:
    url: ${index.base}/config.json
    match: &dl '"dl"\s*:\s*"(https?://[^"{]+?)(?:/[^"{/]*\{|")'
    optional: true
    problem: >-
      cargo's index ${index.base} does not answer (${why}), so the host that its crates come from is
      not granted. When it does, run `postern init` again
  named_files:
    url: ${named.base}/config.json
    match: *dl
    optional: true
    problem: >-
      cargo's index ${named.base} does not answer (${why}), so the host that its crates come from is
      not granted. When it does, run `postern init` again

grants: |
  cargo's index ${index.host}:${index.port}: downloads, by ${binaries}
  cargo's index ${named.host}:${named.port}: downloads, by ${binaries}
  cargo's crates at ${files.host}:${files.port}${files.folder}: downloads
  cargo's crates at ${named_files.host}:${named_files.port}${named_files.folder}: downloads

policy: |
  network_policies:
    cargo:
      endpoints:
        - {host: ${index.host.json}, port: ${index.port}, path: "${index.folder}/**", access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - {host: ${named.host.json}, port: ${named.port}, path: "${named.folder}/**", access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - {host: ${files.host.json}, port: ${files.port}, path: "${files.folder}/**", access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - {host: ${named_files.host.json}, port: ${named_files.port}, path: "${named_files.folder}/**", access: read-only, allow_encoded_slash: true, follow_redirects: true}
      binaries: ${binaries}

config: |
  sandbox: {env: ${variables.list}}

home:
  - path: .cargo/config.toml
    format: toml
    set: |
      ${settings.lines}
