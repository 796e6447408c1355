# An authorizer for mcp-server.yaml. It judges what a glob cannot: lengths, counts and contents.
#
#   opa run --server --addr 127.0.0.1:8181 mcp-server.rego
#
#   authorizers:
#     - {name: opa, url: "http://127.0.0.1:8181/v1/data/postern/decision", hosts: [mcp.example.test]}
package postern

# A batch has several operations, so every rule looks at all of them.
new_issues contains operation.arguments if {
	some operation in input.operations
	operation.tool == "create_issue"
}

# Some servers take `Body` for `body`, so whatever this policy does not know is refused.
faults contains sprintf("create_issue has no argument %s", [name]) if {
	some issue in new_issues
	some name, _ in issue
	not name in {"owner", "repo", "title", "body", "labels"}
}

faults contains "an issue's body is a text of at most 2000 characters" if {
	some issue in new_issues
	not is_short(object.get(issue, "body", ""))
}

faults contains "an issue must not hold a private key" if {
	contains(json.marshal(new_issues), "PRIVATE KEY-----")
}

is_short(text) if {
	is_string(text)
	count(text) <= 2000
}

is_about_security if {
	some issue in new_issues
	contains(lower(json.marshal(issue.labels)), "security")
}

decision := {"allow": false, "reason": concat("; ", faults)} if {
	count(faults) > 0
} else := {"ask": true, "reason": "the issue is labelled security"} if {
	is_about_security
} else := true
