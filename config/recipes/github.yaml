kind: repository
title: GitHub
commands: [git, gh]
grants: >-
  github.com/${owner}/${name}: fetch, push branches, read its API and open pull requests, with
  `gh auth token`, by ${binaries}

policy: |
  network_policies:
    github-${owner}-${name}:
      endpoints:
        - host: github.com
          port: 443
          rules:
            - allow: {method: GET, path: "/${owner}/{${name},${name}.git}/info/refs"}
            - allow: {method: POST, path: "/${owner}/{${name},${name}.git}/git-{upload,receive}-pack"}
          git:
            push: {refs: ["refs/heads/**"]}  # "refs/heads/agent/**" keeps it off your branches.
        - host: api.github.com
          port: 443
          protocol: rest
          rules:
            - allow: {method: GET, path: "/repos/${owner}/${name}"}
            - allow: {method: GET, path: "/repos/${owner}/${name}/**"}
            - allow: {method: POST, path: "/repos/${owner}/${name}/pulls"}
      binaries: ${binaries}

config: |
  credentials:
    GH_TOKEN:
      from: {command: [gh, auth, token]}
      exclusive: true  # Nobody else's token may be used there.
      endpoints:
        - {host: github.com, path: "/${owner}/${name}/**"}
        - {host: github.com, path: "/${owner}/${name}.git/**"}
        - {host: api.github.com}
