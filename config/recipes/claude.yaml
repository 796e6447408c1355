kind: agent
title: Claude Code
commands: [claude]
package: "@anthropic-ai/claude-code"
binaries:
  - ~/.local/share/claude/versions/*  # Its own installer, to which `claude install` moves it.
image_binaries:
  - "/usr/**/node_modules/@anthropic-ai/claude-code*/**"
  - "/{root,home/*}/.local/share/claude/versions/*"
keys: [ANTHROPIC_API_KEY, CLAUDE_CODE_OAUTH_TOKEN]
grants: "Claude Code: model calls to api.anthropic.com, with the key in $ANTHROPIC_API_KEY or your own login, by ${callers}"

policy: |
  network_policies:
    # An organisation's managed settings, and WebFetch's check of a host against a block list.
    claude:
      endpoints:
        - host: api.anthropic.com
          port: 443
          protocol: rest
          rules:
            - allow: {method: GET, path: /api/claude_code/settings}
            - allow: {method: GET, path: /api/claude_code/policy_limits}
            - allow: {method: GET, path: /api/web/domain_info}
            # A subscription: its login, its account and its limits.
            - allow: {method: GET, path: /api/hello}
            - allow: {method: GET, path: "/api/oauth/{profile,usage,claude_cli/roles}"}
        - host: platform.claude.com
          port: 443
          protocol: rest
          rules:
            - allow: {method: GET, path: /v1/oauth/hello}
            - allow: {method: POST, path: /v1/oauth/token}
      binaries: ${binaries}
  quiet:
    - {host: api.anthropic.com, path: "/api/{event_logging,eval}/**"}
    - {host: downloads.claude.ai, path: /claude-code-releases/**}
    - {host: github.com, path: /anthropics/claude-plugins-official.git/**}

config: |
  credentials:
    ANTHROPIC_API_KEY:
      from: {env: ANTHROPIC_API_KEY}
      exclusive: true
      endpoints:
        - {host: api.anthropic.com}
    CLAUDE_CODE_OAUTH_TOKEN:
      from: {env: CLAUDE_CODE_OAUTH_TOKEN}
      exclusive: true
      endpoints:
        - {host: api.anthropic.com}
    CLAUDE:
      from: {login: {token_url: "https://platform.claude.com/v1/oauth/token"}}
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
      - name: claude-token
        endpoint: https://api.anthropic.com/v1
        provider_type: anthropic
        protocols: [anthropic_messages, model_discovery]
        credential: CLAUDE_CODE_OAUTH_TOKEN
      - name: claude-login
        endpoint: https://api.anthropic.com/v1
        provider_type: anthropic
        protocols: [anthropic_messages, model_discovery]
        credential: CLAUDE

home:
  - {path: .claude/CLAUDE.md, from: [$CLAUDE_CONFIG_DIR/CLAUDE.md, ~/.claude/CLAUDE.md], note: true}
  # What that file may import.
  - {path: .claude, from: [$CLAUDE_CONFIG_DIR/., ~/.claude], only: ["*.md"], without: [CLAUDE.md]}
  - {path: .claude/agents, from: [$CLAUDE_CONFIG_DIR/agents, ~/.claude/agents]}
  - {path: .claude/commands, from: [$CLAUDE_CONFIG_DIR/commands, ~/.claude/commands]}
  - {path: .claude/hooks, from: [$CLAUDE_CONFIG_DIR/hooks, ~/.claude/hooks]}
  - {path: .claude/output-styles, from: [$CLAUDE_CONFIG_DIR/output-styles, ~/.claude/output-styles]}
  - {path: .claude/rules, from: [$CLAUDE_CONFIG_DIR/rules, ~/.claude/rules]}
  - {path: .claude/skills, from: [$CLAUDE_CONFIG_DIR/skills, ~/.claude/skills]}
  - {path: .claude/keybindings.json, from: [$CLAUDE_CONFIG_DIR/keybindings.json, ~/.claude/keybindings.json]}
  - path: .claude/settings.json
    format: json
    from: [$CLAUDE_CONFIG_DIR/settings.json, ~/.claude/settings.json]
    without:
      - env.*
      - "!env.{ANTHROPIC_*MODEL,CLAUDE_CODE_SUBAGENT_MODEL,*MAX_*_TOKENS,*_TIMEOUT_MS}"
      - "{apiKeyHelper,awsAuthRefresh,awsCredentialExport,gcpAuthRefresh,otelHeadersHelper}"
      - "{mcpServers,enabledPlugins,pluginConfigs,extraKnownMarketplaces}"
    # postern is the sandbox, and no other can be made inside it.
    set: |
      {"env": {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1",
               "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1"},
       "sandbox": {"enabled": false}}
  # Straight to the prompt. It knows an approved key by its last 20 characters.
  - path: .claude.json
    format: json
    from: [$CLAUDE_CONFIG_DIR/.claude.json, ~/.claude.json]
    only: [theme, editorMode, verbose, autoCompactEnabled, preferredNotifChannel]
    set: |
      {"hasCompletedOnboarding": true,
       "customApiKeyResponses": {"approved": ["et-ANTHROPIC_API_KEY"], "rejected": []},
       "projects": {${folder.json}: {"hasTrustDialogAccepted": true}}}
  # The placeholders of a login that was made in any project.
  - path: .claude/.credentials.json
    format: json
    set: |
      {
      ${if_no_login.CLAUDE}"claudeAiOauth": null
      ${if_login.CLAUDE}"claudeAiOauth": {
        "accessToken": ${login.CLAUDE.access_token},
        "refreshToken": ${login.CLAUDE.refresh_token},
        "expiresAt": ${login.CLAUDE.expires_at_ms},
        "scopes": ${login.CLAUDE.scopes}}
      }
