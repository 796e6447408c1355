kind: agent
title: OpenCode
commands: [opencode]
package: opencode-ai
binaries:
  - ~/.opencode/bin/opencode  # Its own installer.
image_binaries:
  - "/usr/**/node_modules/opencode-*/**"
  - "/{root,home/*}/.opencode/bin/opencode"
keys: [ANTHROPIC_API_KEY, OPENAI_API_KEY]
grants: >-
  OpenCode: model calls to api.anthropic.com and api.openai.com, with the keys in $ANTHROPIC_API_KEY
  and $OPENAI_API_KEY, by ${callers}

policy: |
  network_policies:
    # Its search tools need ripgrep, which it downloads if there is none.
    opencode:
      endpoints:
        - host: github.com
          port: 443
          protocol: rest
          follow_redirects: true
          rules:
            - allow: {method: GET, path: /BurntSushi/ripgrep/releases/download/*/*}
      binaries: ${binaries}
  quiet:
    - {host: models.opencode.ai}
    - {host: models.dev}
    # It installs this for the authors of plugins, from whichever registry npm uses.
    - {binary: "/**/{opencode,opencode.exe}", path: "/**/@opencode-ai*plugin"}

config: |
  credentials:
    ANTHROPIC_API_KEY:
      from: {env: ANTHROPIC_API_KEY}
      exclusive: true
      endpoints:
        - {host: api.anthropic.com}
    OPENAI_API_KEY:
      from: {env: OPENAI_API_KEY}
      exclusive: true
      endpoints:
        - {host: api.openai.com}
  inference:
    hosts: [api.anthropic.com, api.openai.com]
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
      - name: openai
        endpoint: https://api.openai.com/v1
        provider_type: openai
        protocols: [openai_responses, model_discovery]
        credential: OPENAI_API_KEY
  sandbox:
    env: [OPENCODE_DISABLE_LSP_DOWNLOAD=1]

home:
  - path: .cache/opencode/bin/rg
    from: [$XDG_CACHE_HOME/opencode/bin/rg, ~/.cache/opencode/bin/rg]
  # Its list of models, which is newer than the one that it has built in.
  - path: .cache/opencode/models.json
    from: [$XDG_CACHE_HOME/opencode/models.json, ~/.cache/opencode/models.json]
  - path: .config/opencode/AGENTS.md
    from: [$XDG_CONFIG_HOME/opencode/AGENTS.md, ~/.config/opencode/AGENTS.md, ~/.claude/CLAUDE.md]
    note: true
  - path: .config/opencode/agent
    from: [$XDG_CONFIG_HOME/opencode/agent, ~/.config/opencode/agent]
  - path: .config/opencode/agents
    from: [$XDG_CONFIG_HOME/opencode/agents, ~/.config/opencode/agents]
  - path: .config/opencode/command
    from: [$XDG_CONFIG_HOME/opencode/command, ~/.config/opencode/command]
  - path: .config/opencode/commands
    from: [$XDG_CONFIG_HOME/opencode/commands, ~/.config/opencode/commands]
  - path: .config/opencode/skills
    from: [$XDG_CONFIG_HOME/opencode/skills, ~/.config/opencode/skills]
  - path: .config/opencode/themes
    from: [$XDG_CONFIG_HOME/opencode/themes, ~/.config/opencode/themes]
  - path: .config/opencode/tui.json
    format: json
    from: [$XDG_CONFIG_HOME/opencode/tui.json, ~/.config/opencode/tui.json]
    without: [plugin]
  - path: .config/opencode/opencode.json
    format: json
    from:
      - $XDG_CONFIG_HOME/opencode/opencode.jsonc
      - $XDG_CONFIG_HOME/opencode/opencode.json
      - ~/.config/opencode/opencode.jsonc
      - ~/.config/opencode/opencode.json
    without: [mcp, plugin, provider.*.options, "**.{headers,env,environment}"]
    # The sandbox has a placeholder even for a key that is not set, which it must not choose.
    set: |
      {"autoupdate": false, "share": "disabled",
       "disabled_providers": [
         ${if_unset.ANTHROPIC_API_KEY}"anthropic",
         ${if_unset.OPENAI_API_KEY}"openai",
         "opencode"]}
