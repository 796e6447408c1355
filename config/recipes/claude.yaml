kind: agent
title: Claude Code
commands: [claude]
package: "@anthropic-ai/claude-code"
keys: [ANTHROPIC_API_KEY]
grants: "Claude Code: model calls to api.anthropic.com, with the key in $ANTHROPIC_API_KEY, by ${binaries}"

config: |
  credentials:
    ANTHROPIC_API_KEY:
      from: {env: ANTHROPIC_API_KEY}
      exclusive: true
      endpoints:
        - {host: api.anthropic.com}
  inference:
    hosts: [api.anthropic.com]
    binaries: ${binaries}
    # No network rule sees a tool that the provider runs, so those not named here are taken out.
    # allow_tools: ["web_search*"]
    other_tools: remove
    # budget: {tokens: 5000000, per: 24h}
    routes:
      - name: anthropic
        endpoint: https://api.anthropic.com/v1
        provider_type: anthropic
        protocols: [anthropic_messages, model_discovery]
        credential: ANTHROPIC_API_KEY

home:
  - path: .claude/settings.json
    format: json
    set: |
      {"env": {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}}
