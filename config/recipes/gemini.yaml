kind: agent
title: Gemini CLI
commands: [gemini]
package: "@google/gemini-cli"
image_binaries:
  - "/usr/bin/node"
  - "/usr/local/bin/node"
keys: [GEMINI_API_KEY]
grants: "Gemini CLI: model calls to generativelanguage.googleapis.com, with the key in $GEMINI_API_KEY, by ${callers}"

config: |
  credentials:
    GEMINI_API_KEY:
      from: {env: GEMINI_API_KEY}
      exclusive: true
      endpoints:
        - {host: generativelanguage.googleapis.com}
  inference:
    hosts: [generativelanguage.googleapis.com]
    binaries: ${binaries}
    # No network rule sees a tool that the provider runs, so those not named here are taken out.
    # allow_tools: ["web_search*"]
    other_tools: remove
    # budget: {tokens: 5000000, per: 24h}
    routes:
      - name: gemini
        endpoint: https://generativelanguage.googleapis.com
        provider_type: gemini
        protocols: [gemini_generate]
        credential: GEMINI_API_KEY

home:
  - {path: .gemini/GEMINI.md, from: ~/.gemini/GEMINI.md, note: true}
  # What that file may import.
  - {path: .gemini, from: ~/.gemini, only: ["*.md"], without: [GEMINI.md]}
  - {path: .gemini/agents, from: ~/.gemini/agents}
  - {path: .gemini/hooks, from: ~/.gemini/hooks}
  - {path: .gemini/policies, from: ~/.gemini/policies}
  # Without Google's own search tool, this one would pass the model's guess off as what it found.
  # With web_search under allow_tools, a rule of the user's own can allow it again.
  - path: .gemini/policies/postern.toml
    format: toml
    defaults: |
      [[rule]]
      toolName = "google_web_search"
      decision = "deny"
      priority = 0
  - {path: .gemini/commands, from: ~/.gemini/commands}
  - {path: .gemini/skills, from: ~/.gemini/skills}
  - path: .gemini/settings.json
    format: json
    from: ~/.gemini/settings.json
    only: [general, ui, model, modelConfigs, agents, context, tools, output, skills, hooks, hooksConfig]
    # Pages are fetched from here, where the policy sees it.
    defaults: |
      {"security": {"auth": {"selectedType": "gemini-api-key"}},
       "experimental": {"directWebFetch": true}}
    set: |
      {"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
       "privacy": {"usageStatisticsEnabled": false},
       "tools": {"sandbox": false}}
  - path: .gemini/trustedFolders.json
    format: json
    set: |
      {${folder.json}: "TRUST_FOLDER"}
