# An MCP server: reading tools, and one writing tool held to two repositories.
# The client is not shown the other tools.
version: 1
network_policies:
  tracker:
    endpoints:
      - host: mcp.example.test
        port: 443
        path: /mcp
        protocol: mcp
        rules:
          # What every client sends.
          - allow: {method: initialize}
          - allow: {method: notifications/initialized}
          - allow: {method: notifications/cancelled}
          - allow: {method: ping}
          - allow: {method: tools/list}

          - allow: {method: tools/call, tool: {any: ["get_*", "list_*", "search_*"]}}
          - allow:
              method: tools/call
              tool: create_issue
              arguments: {owner: acme, repo: {any: [app, "docs-*"]}}
          - allow: {method: resources/list}
          - allow: {method: resources/read, uri: "repo://acme/*"}
          - allow: {method: subscriptions/listen, uri: "repo://acme/*"}

          # A long call becomes a task, which the client then follows.
          - allow: {method: tasks/get}
          - allow: {method: tasks/result}
          - allow: {method: tasks/list}
          - allow: {method: tasks/update}
          - allow: {method: tasks/cancel}
          - allow: {method: notifications/tasks/status}
        deny_rules:
          - {method: tools/call, tool: "*secret*"}
    binaries: [/usr/bin/node]
