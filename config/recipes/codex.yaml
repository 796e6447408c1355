kind: agent
title: Codex
commands: [codex]
package: "@openai/codex"
binaries:
  - ~/.codex/packages/**  # Its own installer.
keys: [OPENAI_API_KEY]
grants: "Codex: model calls to api.openai.com, with the key in $OPENAI_API_KEY, by ${binaries}"

policy: |
  quiet:
    - {host: chatgpt.com, path: "/backend-api/{codex/models,plugins/**}"}
    - {host: ab.chatgpt.com}
    - {host: api.github.com, path: "/repos/openai/{plugins,codex/releases/latest}"}
    - {host: github.com, path: /openai/plugins.git/**}
    - {host: raw.githubusercontent.com, path: /openai/codex/main/announcement_tip.toml}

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
  - path: .codex/AGENTS.md
    from:
      - $CODEX_HOME/AGENTS.override.md
      - $CODEX_HOME/AGENTS.md
      - ~/.codex/AGENTS.override.md
      - ~/.codex/AGENTS.md
    note: true
  - {path: .codex/agents, from: [$CODEX_HOME/agents, ~/.codex/agents]}
  - {path: .codex/prompts, from: [$CODEX_HOME/prompts, ~/.codex/prompts]}
  - {path: .codex/rules, from: [$CODEX_HOME/rules, ~/.codex/rules]}
  - {path: .codex/skills, from: [$CODEX_HOME/skills, ~/.codex/skills]}
  - {path: .agents/skills, from: ~/.agents/skills}
  - path: .codex/config.toml
    format: toml
    from: [$CODEX_HOME/config.toml, ~/.codex/config.toml]
    without:
      - "{mcp_servers,plugins,marketplaces,otel,projects,sqlite_home,log_dir}"
      - "{model_provider,model_providers,*_base_url,default_permissions,permissions}"
      - shell_environment_policy.set
      - profiles.*.{model_provider,sandbox_mode,*_base_url}
    set: |
      # postern is the sandbox, and no other can be made inside it.
      sandbox_mode = "danger-full-access"
      check_for_update_on_startup = false
      cli_auth_credentials_store = "file"
      analytics.enabled = false
      projects.${folder.json}.trust_level = "trusted"
      # Its daemon is a copy of the program in the home, which no update would reach.
      features.daemon_auto_start = false
      features.plugins = false
      features.api_key_model_discovery = false
      # OpenAI, without the WebSocket that it would try first, whose tokens cannot be counted.
      model_provider = "postern"
      model_providers.postern = {name = "OpenAI", requires_openai_auth = true, supports_websockets = false}
  - path: .codex/auth.json
    format: json
    defaults: |
      {"auth_mode": "apikey", "OPENAI_API_KEY": "postern-secret-OPENAI_API_KEY"}
