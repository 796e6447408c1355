kind: agent
title: Codex
commands: [codex]
package: "@openai/codex"
keys: [OPENAI_API_KEY]
grants: "Codex: model calls to api.openai.com, with the key in $OPENAI_API_KEY, by ${binaries}"

config: |
  credentials:
    OPENAI_API_KEY:
      from: {env: OPENAI_API_KEY}
      exclusive: true
      endpoints:
        - {host: api.openai.com}
  inference:
    hosts: [api.openai.com]
    binaries: ${binaries}
    # No network rule sees a tool that the provider runs, so those not named here are taken out.
    # allow_tools: ["web_search*"]
    other_tools: remove
    # budget: {tokens: 5000000, per: 24h}
    routes:
      - name: openai
        endpoint: https://api.openai.com/v1
        provider_type: openai
        protocols: [openai_responses, model_discovery]
        credential: OPENAI_API_KEY

home:
  - path: .codex/config.toml
    format: toml
    set: |
      # postern is the sandbox, and no other can be made inside it.
      sandbox_mode = "danger-full-access"
  - path: .codex/auth.json
    format: json
    defaults: |
      {"auth_mode": "apikey", "OPENAI_API_KEY": "postern-secret-OPENAI_API_KEY"}
