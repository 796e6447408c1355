# Other spellings of a path, a method, a query and a persisted operation.
network_policies:
  spellings:
    binaries: ["/**"]
    endpoints:
      - host: paths.example.test
        port: 443
        access: full
        allow_encoded_slash: true
        deny_rules:
          - {path: /repos/acme/secret/**}
          - {path: /Keys}
          - {path: /folder/}
          - {path: /caf%C3%A9/**}
          - {path: /%D0%AF}
          - {method: DELETE, path: /items/*}
          - {path: /run, query: {action: wipe}}
      - host: narrow.example.test
        port: 443
        rules:
          - allow: {method: GET, path: /open/**}
          - allow: {method: POST, path: /open/post}
          - allow: {method: GET, path: /find, query: {org: "acme*", q: "**"}}
      - {host: full.example.test, port: 443, protocol: rest, access: full}
      - {host: mixed.example.test, port: 443, protocol: rest, access: full}
      - {host: mixed.example.test, port: 443, path: /admin/**, access: full, deny_rules: [{method: PUT}]}
      - {host: mixed.example.test, port: 443, path: /app.git/**, access: full, git: {push: {refs: [refs/heads/a]}}}
      - host: mixed.example.test
        port: 443
        path: /graphql
        protocol: graphql
        access: read-only
        persisted_queries: allow_registered
        graphql_persisted_queries:
          list: {operation_type: query, operation_name: Items, fields: [items]}
          drop: {operation_type: mutation, fields: [drop]}
      - {host: mixed.example.test, port: 443, path: /mcp, protocol: mcp, rules: [allow: {method: ping}]}
      - {host: tree.example.test, port: 443, protocol: mcp, rules: [allow: {method: ping}]}
      - {host: audit.example.test, port: 443, protocol: rest, access: full, enforcement: audit}
      - {host: audit.example.test, port: 443, path: /admin/**, access: full, enforcement: enforce, deny_rules: [{method: PUT}]}
