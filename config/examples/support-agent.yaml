# A support agent that may read customers' records. Before it has read one, it can search the
# documentation and post to the team's chat. Afterwards only the CRM and the help desk stay open.
#
# Give the model route that may see the records `tolerates: [private]`.
version: 1
network_policies:
  crm:
    taints: [private]
    binaries: ["/**"]
    endpoints:
      - host: crm.example.test
        port: 443
        protocol: rest
        access: read-only

  # Tickets hold private data too, and an answer to one may quote a record.
  help_desk:
    taints: [private]
    binaries: ["/**"]
    endpoints:
      - host: desk.example.test
        port: 443
        protocol: rest
        path: /api/tickets/**
        rules:
          - allow: {method: GET, path: /api/tickets/**}
          - allow: {method: POST, path: /api/tickets/*/notes}

  # The same host, but anybody can read what is published here.
  help_centre:
    binaries: ["/**"]
    endpoints:
      - host: desk.example.test
        port: 443
        protocol: rest
        path: /api/articles/**
        access: read-write

  documentation:
    binaries: ["/**"]
    endpoints:
      - host: docs.example.test
        port: 443
        protocol: rest
        access: read-only

  chat:
    binaries: ["/**"]
    endpoints:
      - host: chat.example.test
        port: 443
        protocol: mcp
        path: /mcp
        rules:
          - allow: {method: initialize}
          - allow: {method: notifications/initialized}
          - allow: {method: tools/list}
          - allow: {method: tools/call, tool: post_message}
