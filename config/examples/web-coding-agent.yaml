# A coding agent that may read the web. A page can hold instructions for the agent, so once it has
# read one, it can still fetch and install, but it cannot push until a person allows that.
#
# Give the model's route `tolerates: [untrusted]`.
version: 1
network_policies:
  web:
    taints: [untrusted]
    binaries: ["/**"]
    endpoints:
      - {host: "**.example.org", port: 443, protocol: rest, access: read-only}
      - {host: "**.example.com", port: 443, protocol: rest, access: read-only}

  packages:
    tolerates: [untrusted]
    binaries: ["/**"]
    endpoints:
      - {host: registry.example.test, port: 443, protocol: rest, access: read-only}

  fetch:
    tolerates: [untrusted]
    binaries: [/usr/bin/git]
    endpoints:
      - host: git.example.test
        port: 443
        protocol: rest
        rules:
          - allow: {method: GET, path: /acme/app.git/info/refs}
          - allow: {method: POST, path: /acme/app.git/git-upload-pack}

  # It tolerates nothing, so the first page from the web closes it.
  push:
    binaries: [/usr/bin/git]
    endpoints:
      - host: git.example.test
        port: 443
        protocol: rest
        rules:
          - allow: {method: POST, path: /acme/app.git/git-receive-pack}
        git:
          push: {refs: ["refs/heads/agent/**"]}
