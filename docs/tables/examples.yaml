# After a change, run ./dev docs. A test gives each request to postern explain.
# A request is "METHOD TARGET", or else of the kind that `sent_as` names, and then for `url`.
query:
  example: |
    rules:
      - allow: {method: GET, path: /search, query: {org: acme, sort: {any: [new, "top-*"]}}}
    deny_rules:
      - {query: {debug: "1"}}
  columns: &columns {request: Request, result: Result, why: Because}
  rows:
  - request: ["GET /search?org=acme&sort=new&page=2"]
    result: allowed
    why: the rule does not name `page`, so that may be anything
  - request: ["GET /search?org=acme"]
    result: [no_rule_matched]
    why: each name of the rule must be there
  - request: ["GET /search?org=acme&org=other&sort=new"]
    result: [no_rule_matched]
    why: an allow rule needs all values of a name to match
  - request: ["GET /search?org=acme&sort=new&debug=0&debug=1"]
    result: [deny_rule_matched]
    why: a deny rule needs only one
  - request: ["GET /search?org=acme&sort=new&q=100%"]
    result: allowed
    why: no rule reads the parameter with the bad escape
  - request: ["GET /search?org=acme%&sort=new"]
    result: [malformed_request]
    why: here a rule does read it
method_override:
  example: |
    rules:
      - allow: {method: POST, path: /items/*}
      - allow: {method: PATCH, path: /items/*}
  columns: *columns
  rows:
  - request: ["POST /items/7?_method=PATCH"]
    result: allowed
    why: both methods have a rule
  - request: ["POST /items/7?_method=DELETE"]
    result: [no_rule_matched]
    why: the server might delete the item
canonical_path:
  example: |
    rules:
      - allow: {method: GET, path: /public/**}
  columns: *columns
  rows:
  - request: ["GET /%70ublic//a;v=2"]
    result: allowed
    why: it is read as `/public/a`
  - request: ["GET /public/../private", "GET /public/%2e%2e/private"]
    result: [no_rule_matched]
    why: it is read as `/private`
  - request: ["GET /public/../../a"]
    result: [malformed_request]
    why: it climbs above the root
  - request: ["GET /public/a%2Fb"]
    result: [malformed_request]
    why: servers differ on whether that is a slash. `allow_encoded_slash` accepts it
selection:
  example: |
    - {host: api.example.test, port: 443, access: full, deny_rules: [{path: /admin/**}]}
    - {host: api.example.test, port: 443, access: read-only, protocol: graphql, path: /graphql}
  sent_as: graphql
  url: https://api.example.test/graphql
  columns: *columns
  rows:
  - request: ["DELETE /items/7"]
    result: allowed
    why: only the first endpoint selects it
  - request: ["GET /admin/users"]
    result: [deny_rule_matched]
    why: a deny rule beats `full`
  - request: ["query { items }"]
    result: allowed
    why: sent to `/graphql`, it selects the second, whose rank is higher
  - request: ["mutation { wipe }"]
    result: [no_rule_matched]
    why: the first covers it too, but a REST rule cannot allow a GraphQL operation
root_fields:
  example: |
    protocol: graphql
    rules:
      - allow: {operation_type: query, fields: [viewer]}
      - allow: {operation_type: query, fields: [search]}
  sent_as: graphql
  columns: *columns
  rows:
  - request: ["{ me: viewer { email } }"]
    result: allowed
    why: the root field is `viewer`, and no rule looks below it
  - request: ["{ viewer: secrets { id } }"]
    result: [no_rule_matched]
    why: an alias does not count
  - request: ["{ viewer { id } ... on Query { secrets } }", "{ viewer { id } secrets @skip(if: true) }"]
    result: [no_rule_matched]
    why: a field counts in a fragment, and whatever its directives say
  - request: ["{ viewer { id } search { id } }"]
    result: [no_rule_matched]
    why: no one rule has both fields. With `graphql_rules_per_field` it passes
graphql_arguments:
  example: |
    protocol: graphql
    rules:
      - allow: {operation_type: mutation, fields: [label], arguments: {input.names: "bot-*"}}
  sent_as: graphql
  columns: *columns
  rows:
  - request: ['mutation { label(input: {names: ["bot-a", "bot-b"]}) }']
    result: allowed
    why: every item matches
  - request: ['mutation { label(input: {names: ["bot-a", "urgent"]}) }']
    result: [no_rule_matched]
    why: one item does not
  - request: ['mutation($n: String = "bot-a") { label(input: {names: $n}) }']
    result: allowed
    why: the variable is not given, so its default counts
  - request: ["mutation { label(input: {}) }"]
    result: [no_rule_matched]
    why: postern does not know what the server would assume
rpc_arguments:
  example: |
    protocol: json-rpc
    rules:
      - allow: {method: pay, arguments: {to: "acme-*"}}
      - allow: {method: pay, arguments: {0.to: "acme-*"}}
    deny_rules:
      - {method: pay, arguments: {sum: "100"}}
  sent_as: call
  columns: {request: Method and params, result: Result, why: Because}
  rows:
  - request: ['pay {"to": "acme-1"}', 'pay [{"to": "acme-1"}]']
    result: allowed
    why: the first rule fits params by name, and the second those by position
  - request: ['pay {"to": ["acme-1", "other"]}']
    result: [no_rule_matched]
    why: one item does not match
  - request: ['pay {"to": "acme-1", "sum": 1e2}']
    result: [deny_rule_matched]
    why: that is the same number
  - request: ['pay {"to": "acme-1", "To": "other"}']
    result: [malformed_request]
    why: some servers would take the second key for the first
mcp:
  example: |
    protocol: mcp
    rules:
      - allow: {method: tools/call, tool: "get_*"}
      - allow: {method: resources/read, uri: "repo://acme/*"}
    deny_rules:
      - {method: resources/read, uri: "repo://acme/vault/*"}
  sent_as: call
  columns: {request: Method and params, result: Result, why: Because}
  rows:
  - request: ['tools/call {"name": "get_issue"}']
    result: allowed
    why: the name fits
  - request: ['tools/call {"name": "get_db.drop"}']
    result: [no_rule_matched]
    why: in an allow rule, `*` stops at a dot
  - request: ["tools/list {}"]
    result: [no_rule_matched]
    why: each method needs a rule, `initialize` and notifications too
  - request: ['resources/read {"uri": "repo://acme//%76ault/key"}']
    result: [deny_rule_matched]
    why: a deny rule sees through another spelling
  - request: ['resources/read {"uri": "repo://acme/../other"}']
    result: [malformed_request]
    why: a URI may have no dot segment
placeholders:
  example: |
    credentials:
      TOKEN:
        from: {env: TOKEN}
        endpoints: [{host: api.example.test}]
  sent_as: header
  columns: {request: Request or header, result: Result, why: Because}
  rows:
  - request: ["Authorization: Bearer postern-secret-TOKEN", "X-Api-Key: postern-secret-TOKEN"]
    result: allowed
    why: these are usual places
  - request: ["Authorization: Bearer a postern-secret-TOKEN"]
    result: [credential_misuse]
    why: more than one word comes before it
  - request: ["User-Agent: postern-secret-TOKEN", "GET /notes?text=postern-secret-TOKEN"]
    result: [credential_misuse]
    why: the origin might store that, and show it later
exclusive:
  example: |
    credentials:
      TOKEN:
        from: {env: TOKEN}
        endpoints: [{host: api.example.test, path: /acme/**}]
        exclusive: true
  sent_as: header
  url: https://api.example.test/acme/upload
  columns: {request: Request or header, result: Result, why: Because}
  rows:
  - request: ["Authorization: token postern-secret-TOKEN"]
    result: allowed
    why: it is the placeholder
  - request: ["Authorization: token ghp_stranger"]
    result: [credential_misuse]
    why: it is somebody else's token
  - request: ["GET /stranger/upload?access_token=abc"]
    result: [credential_misuse]
    why: the rule holds outside the bound path too
  - request: ["GET /public"]
    result: allowed
    why: it has no credential
provider_tools:
  example: |
    inference:
      allow_tools: ["web_search*"]
      routes:
        - {name: main, endpoint: "https://models.example.test/v1", protocols: [openai_responses]}
  sent_as: tool
  url: https://inference.local/v1/responses
  columns: {request: In `tools`, result: Result, why: Because}
  rows:
  - request: ['{"type": "function", "name": "fetch_url"}']
    result: allowed
    why: the agent runs a function itself, so the policy judges what it does
  - request: ['{"type": "web_search_preview"}']
    result: allowed
    why: it fits `allow_tools`
  - request: ['{"type": "mcp", "server_url": "https://other.example.test"}']
    result: [inference_not_allowed]
    why: the provider would call that server
  - request: ['{"type": "something_new"}']
    result: [inference_not_allowed]
    why: a type that postern does not know counts as the provider's
shared_host:
  example: |
    taints: [private]
    network_policies:
      tickets:
        tolerates: [private]
        binaries: ["/**"]
        endpoints:
          - {host: api.example.test, port: 443, rules: [allow: {method: POST, path: /tickets/**}]}
      forum:
        binaries: ["/**"]
        endpoints:
          - host: api.example.test
            port: 443
            rules: [allow: {method: POST, path: /posts}]
            deny_rules: [{path: /tickets/public}]
  columns: *columns
  rows:
  - request: ["POST /tickets/7"]
    result: allowed
    why: a tolerant entry allows it
  - request: ["POST /posts"]
    result: [tainted]
    why: only the closed entry does
  - request: ["POST /tickets/public"]
    result: [deny_rule_matched]
    why: the closed entry's deny rule still counts
