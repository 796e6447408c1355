kind: registry
commands: [uv]
binaries: ["/**/bin/uv"]

variables:
  default:
    command: &settings [uv, pip, compile, /dev/null, --emit-index-url, --no-header, --offline, --no-cache, --color=never]
    match: '(?m)^--index-url (https?://\S+)'
    problem: "uv does not say which index it uses (${why}). Mend that, and run `postern init` again"
  extra:
    command: *settings
    each: '(?m)^--extra-index-url (https?://\S+)'
    optional: true
  index:
    command: *settings
    each: '(?m)^--(?:extra-)?index-url (https?://\S+)'
  files:
    url: ${index.base}/pip/
    listing: ${index.base}/
    each: (?i)["']((?:https?:)?//[^/"'\s]+)/[^"'\s]*\.(?:whl|tar\.gz|zip)[#?"']
    optional: true
    problem: >-
      uv's index ${index.base} does not answer (${why}), so the host that its files come from is
      not granted. When it does, run `postern init` again

grants: |
  uv's index ${index.host}:${index.port}: downloads, by ${binaries}
  uv's files at ${files.host}:${files.port}: downloads

policy: |
  network_policies:
    uv:
      endpoints:
        - {host: ${index.host.json}, port: ${index.port}, access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - {host: ${files.host.json}, port: ${files.port}, access: read-only, allow_encoded_slash: true, follow_redirects: true}
      binaries: ${binaries}

home:
  - path: .config/uv/uv.toml
    format: toml
    from: ~/.config/uv/uv.toml
    only: [exclude-newer, index-strategy, no-build, prerelease, python-preference, resolution]
    set: |
      index-url = ${default.json}
      extra-index-url = ${extra.list}
