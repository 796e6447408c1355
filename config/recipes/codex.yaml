kind: agent
title: Codex
commands: [codex]
package: "@openai/codex"
binaries:
  - ~/.codex/packages/**  # Its own installer.
image_binaries:
  - "/usr/**/node_modules/@openai/codex*/**"
  - "/{root,home/*}/.codex/packages/**"
keys: [OPENAI_API_KEY]
grants: "Codex: model calls to api.openai.com, with the key in $OPENAI_API_KEY, or to chatgpt.com with your own login, by ${callers}"

policy: |
  network_policies:
    # A subscription: its login, its models, its limits and an organisation's requirements.
    codex:
      endpoints:
        - host: auth.openai.com
          port: 443
          protocol: rest
          rules:
            - allow: {method: POST, path: /oauth/token}
            - allow: {method: POST, path: "/api/accounts/deviceauth/{usercode,token}"}
        - host: chatgpt.com
          port: 443
          protocol: rest
          rules:
            - allow: {method: GET, path: /backend-api/codex/models}
            - allow: {method: GET, path: "/backend-api/wham/{usage,accounts/check,settings/user,rate-limit-reset-credits,config/*}"}
      binaries: ${binaries}
  quiet:
    - {host: auth.openai.com, path: /oauth/revoke}
    - {host: chatgpt.com, path: "/backend-api/{codex/models,plugins/**,ps/**}"}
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
    CODEX:
      from: {login: {token_url: "https://auth.openai.com/oauth/token"}}
      exclusive: true
      endpoints:
        - {host: chatgpt.com, path: /backend-api/**}
  inference:
    hosts: [api.openai.com, chatgpt.com]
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
      - name: codex-login
        endpoint: https://chatgpt.com/backend-api/codex
        strip_v1: true
        provider_type: openai
        protocols: [openai_responses]
        credential: CODEX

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
      features.apps = false
      features.api_key_model_discovery = false
      # OpenAI, without the WebSocket that it would try first, whose tokens cannot be counted.
      model_provider = "postern"
      model_providers.postern = {name = "OpenAI", requires_openai_auth = true, supports_websockets = false}
  # The key's placeholder, or else those of a login that was made in any project. With neither there
  # is no file, and Codex asks to sign in.
  - path: .codex/auth.json
    defaults: |
      ${if_set.OPENAI_API_KEY}{"auth_mode": "apikey", "OPENAI_API_KEY": "postern-secret-OPENAI_API_KEY"}
    set: |
      ${if_unset.OPENAI_API_KEY}${if_login.CODEX}{"auth_mode": "chatgpt", "tokens": {
      ${if_unset.OPENAI_API_KEY}  "id_token": ${login.CODEX.id_token},
      ${if_unset.OPENAI_API_KEY}  "account_id": ${login.CODEX.claims.chatgpt_account_id},
      ${if_unset.OPENAI_API_KEY}  "access_token": ${login.CODEX.access_token},
      ${if_unset.OPENAI_API_KEY}  "refresh_token": ${login.CODEX.refresh_token}},
      ${if_unset.OPENAI_API_KEY} "last_refresh": ${login.CODEX.obtained_at}}
    remove_if_holds: ${if_no_login.CODEX}postern-refresh-CODEX-
