kind: registry
commands: [pip, pip3]
binaries: ["/**/bin/python*"]

variables:
  index:
    # Only pip's help says which index is in force when none is configured.
    command: [env, COLUMNS=1000, "${command}", install, --help]
    match: '--index-url <[^(]*\(default\s+(https?://[^)\s]+)'
    problem: "pip does not say which index it uses (${why}). Mend that, and run `postern init` again"
  extra:
    command: &settings ["${command}", config, list]
    match: '(?m)^(?::env:|global|install)\.extra-index-url=(.*)$'
    each: &url (https?://[^\s\\'"]+)
    optional: true
  links:
    command: *settings
    match: '(?m)^(?::env:|global|install)\.find-links=(.*)$'
    each: *url
    optional: true
  trusted:
    command: *settings
    match: '(?m)^(?::env:|global|install)\.trusted-host=(.*)$'
    each: '(?:\\n|\W)*([\w.:-]+)'
    optional: true
  only_binary:
    command: *settings
    match: (?m)^(?::env:|global|install)\.only-binary='([\w:,.-]+)'$
    optional: true
  roots:
    command: *settings
    each: (?m)^(?::env:|global|install)\.cert='(.*)'$
    optional: true
  files:
    url: ${index.base}/pip/
    listing: ${index.base}/
    each: &file (?i)["']((?:https?:)?//[^/"'\s]+)/[^"'\s]*\.(?:whl|tar\.gz|zip)[#?"']
    optional: true
    problem: >-
      pip's index ${index.base} does not answer (${why}), so the host that its files come from is
      not granted. When it does, run `postern init` again
  extra_files:
    url: ${extra.base}/pip/
    listing: ${extra.base}/
    each: *file
    optional: true
    problem: >-
      pip's index ${extra.base} does not answer (${why}), so the host that its files come from is
      not granted. When it does, run `postern init` again
  linked_files:
    url: ${links}
    each: *file
    optional: true
    problem: >-
      pip's page of links ${links} does not answer (${why}), so the host that its files come from is
      not granted. When it does, run `postern init` again

grants: |
  pip's index ${index.host}:${index.port}: downloads, by ${binaries}
  pip's index ${extra.host}:${extra.port}: downloads, by ${binaries}
  pip's files at ${files.host}:${files.port}: downloads
  pip's files at ${extra_files.host}:${extra_files.port}: downloads
  pip's files at ${links.host}:${links.port}: downloads
  pip's files at ${linked_files.host}:${linked_files.port}: downloads

policy: |
  network_policies:
    pip:
      endpoints:
        - {host: ${index.host.json}, port: ${index.port}, access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - {host: ${extra.host.json}, port: ${extra.port}, access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - {host: ${files.host.json}, port: ${files.port}, access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - {host: ${extra_files.host.json}, port: ${extra_files.port}, access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - {host: ${links.host.json}, port: ${links.port}, access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - {host: ${linked_files.host.json}, port: ${linked_files.port}, access: read-only, allow_encoded_slash: true, follow_redirects: true}
      binaries: ${binaries}

home:
  # `pip config set` writes another file, which wins over this one.
  - path: .pip/pip.conf
    set: |
      [global]
      index-url = ${index.words}
      extra-index-url = ${extra.words}
      find-links = ${links.words}
      trusted-host = ${trusted.words}
      only-binary = ${only_binary.words}
