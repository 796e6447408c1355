kind: registry
commands: [npm]
binaries: ["/**/bin/node"]

variables:
  registry:
    command: &all [npm, config, list, --long]
    match: '(?m)^registry = "(https?://[^"]+)"'
    problem: "npm does not say which registry it uses (${why}). Mend that, and run `postern init` again"
  index:
    command: *all
    each: '(?m)^(?:@[^:\s]+:)?registry = "(https?://[^"]+)"'
  settings:
    command: &own [npm, config, list]
    each: '(?m)^((?:@[^:\s]+:registry|audit|audit-level|engine-strict|fund|ignore-scripts|install-strategy|legacy-peer-deps|min-release-age|package-lock|replace-registry-host|save-exact|save-prefix|strict-peer-deps) = .*)$'
    optional: true
  files:
    command: [npm, view, ms, dist.tarball, --json, "--registry=${index.base}/", --prefer-online,
              --fetch-retries=0, --fetch-timeout=10000, --logs-max=0, --no-update-notifier]
    match: '("https?://[^"]+"|"E404")'
    each: '"(https?://[^/"]+)/'
    optional: true
    problem: >-
      npm's registry ${index.base} does not answer (${why}), so any other host that its files come
      from is not granted. When it does, run `postern init` again
  npmrc:
    command: *own
    match: '(?m)^; "user" config from (.+)$'
    optional: true
  token:
    command: *own
    match: '(?s); "user" config from [^\n]*\n\n(.*?)\n\n'
    each: '(?m)^(//\Q${index.host}\E(?::\d+)?/\S*):_authToken = '
    optional: true

grants: |
  npm's registry ${index.host}:${index.port}: downloads and audits, by ${binaries}
  npm's files at ${files.host}:${files.port}: downloads
  npm's token for ${token.host}, which stays out of the sandbox

policy: |
  network_policies:
    npm:
      endpoints:
        - {host: ${index.host.json}, port: ${index.port}, access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - {host: ${files.host.json}, port: ${files.port}, access: read-only, allow_encoded_slash: true, follow_redirects: true}
        - host: ${index.host.json}
          port: ${index.port}
          path: "${index.folder}/-/npm/v1/**"
          rules:
            - allow: {method: POST, path: "${index.folder}/-/npm/v1/security/{advisories/bulk,audits/quick}"}
          deny_rules:
            - {path: "${index.folder}/-/npm/v1/{tokens,user}"}
          allow_encoded_slash: true
      binaries: ${binaries}

config: |
  credentials:
    NPM_TOKEN_${token.id}:
      # npm itself never prints a token, so this reads it from npm's file.
      from:
        command:
          - node
          - -p
          - >-
            const [, file, url] = process.argv; fs.readFileSync(file, "utf8").split("\n")
            .map(line => line.split(/=(.*)/).map(part => part.trim()))
            .filter(([key]) => "https:" + key == url + ":_authToken").pop()[1]
            .replace(/^(["'])(.*)\1$/, "$2").replace(/\$\{(\w+)\??\}/g, (_, name) => process.env[name] || "")
          - ${npmrc.json}
          - ${token.json}
      endpoints:
        - {host: ${token.host.json}, port: ${token.port}, path: "${token.folder}/**"}
      inject: {header: authorization, value: "Bearer {secret}"}

home:
  - path: .npmrc
    set: |
      registry=${registry.lines}
      ${settings.lines}
