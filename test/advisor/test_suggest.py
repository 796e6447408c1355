"""From refusals to the narrowest policy that allows them."""

import json

import pytest
import yaml
from support import postern
from support.policies import HOST, allow, endpoint, policy

CURL = "/usr/bin/curl"


def record(method="GET", path="/", **keys):
    usual = {"workload": "default", "decision": "deny", "reason": "host_not_allowed"}
    place = {"binary": CURL, "host": HOST, "port": 443, "protocol": "http"}
    return {**usual, **place, "method": method, "path": path, **keys}


class Suggestion:
    def __init__(self, folder, records, base=None, *flags):
        log, self.file = folder / "audit.jsonl", folder / "next.yaml"
        log.write_text("".join(json.dumps(one) + "\n" for one in records))
        if base is not None:
            (folder / "base.yaml").write_bytes(base.encode())
            flags += ("--policy", folder / "base.yaml")
        result = postern("suggest", *flags, log, text=False)
        self.status, self.notes = result.returncode, result.stderr.decode()
        self.text = result.stdout.decode()
        self.file.write_bytes(result.stdout)

    def allows(self, method, path, *more, binary=CURL, host=HOST):
        request = ("--binary", binary, "-X", method, *more, f"https://{host}{path}")
        result = postern("explain", "--policy", self.file, *request)
        assert result.returncode < 2, result.stderr + self.text
        return result.stdout.startswith("allow")


def test_only_what_was_refused_is_granted(tmp_path):
    records = [record("GET", "/a"), record("POST", "/b"), record(path="/c", decision="allow")]
    made = Suggestion(tmp_path, records)
    assert made.allows("GET", "/a") and made.allows("POST", "/b")
    assert not any(made.allows(*one) for one in [("POST", "/a"), ("GET", "/c"), ("GET", "/a/x")])
    assert not made.allows("GET", "/a", binary="/usr/bin/wget")
    assert not made.allows("GET", "/a", host="other.example.test")


def test_many_siblings_fold_and_a_denied_one_stays_denied(tmp_path):
    records = [record(path=f"/items/{number}/name") for number in range(30)]
    records += [record(path="/items/admin/name", reason="deny_rule_matched")]
    made = Suggestion(tmp_path, records + [record(path="/few/1"), record(path="/few/2")])
    assert '"/items/*/name"}  # folded' in made.text
    assert made.allows("GET", "/items/99/name") and made.allows("GET", "/few/2")
    assert not any(made.allows("GET", one) for one in ["/items/admin/name", "/items/1", "/few/3"])


def test_a_workloads_text_stays_literal(tmp_path):
    odd = '/tmp/a*b: {x}\n  evil: "#'
    records = [record(path="/**"), record(path="/a:%20b,c'"), record("*", "/star")]
    records += [record(path="/odd", binary=odd), record(path="/star", binary="/tmp/*")]
    records += [record(host="*.example.test"), record(path="/x", host="null")]
    tool = {"protocol": "mcp", "reason": "no_rule_matched"}
    records += [record("POST", "/mcp", operation="tools/call *, ping", **tool)]
    made = Suggestion(tmp_path, records)
    assert len(yaml.safe_load(made.text)["network_policies"]) == 4
    assert made.allows("GET", "/**") and made.allows("GET", "/a:%20b,c'")
    assert made.allows("GET", "/star", binary="/tmp/*") and made.allows("GET", "/x", host="null")
    assert not made.allows("GET", "/other") and not made.allows("DELETE", "/star")
    assert not made.allows("GET", "/star", binary="/tmp/other")
    assert "tools/call" not in made.text and "no rule can name" in made.notes


def test_deny_rules_addresses_and_credentials_are_never_undone(tmp_path):
    rules = endpoint(access="full", deny_rules=[{"path": "/admin/**"}])
    mcp = endpoint(protocol="mcp", path="/mcp", rules=[{"allow": {"method": "ping"}}])
    base = policy(rules, mcp, binaries=["/usr/bin/node"])
    records = [
        record(path="/admin/x", reason="binary_not_allowed"),
        record("POST", "/mcp", reason="binary_not_allowed"),
        record(path="/y", reason="deny_rule_matched", decision="audit"),
        record(path="/z", reason="credential_misuse"),
        record(host="169.254.169.254", port=80),
        record(host="10.0.0.1", port=6443),
        record(host="inner.example.test"),
        record(host="inner.example.test", reason="address_not_allowed"),
    ]
    made = Suggestion(tmp_path, records, base)
    assert (made.status, made.text) == (0, base)
    assert made.notes.count("left out") == 7


ENTRY = f"{{endpoints: [{{host: old.example.test, port: 443}}], binaries: [{CURL}]}}"


@pytest.mark.parametrize(
    "base",
    [
        "version: 1 # only this",
        "# mine\nversion: 1\nnetwork_policies: {}  # none yet\n# next\nprocess: {}\n",
        "network_policies:\n",
        f"---\nnetwork_policies:\n    # why\n    old: {ENTRY}\n\n# next\nversion: 1\n...\n",
        f"version: 1\r\nnetwork_policies:\r\n  old: {ENTRY} # here\r\n",
        f"{{version: 1, network_policies: {{old: {ENTRY}}}}} # flow\n",
        '{"version": 1}',
    ],
)
def test_a_policy_keeps_its_text_and_comments(tmp_path, base):
    made = Suggestion(tmp_path, [record(path="/new")], base)
    assert made.allows("GET", "/new")
    assert made.allows("GET", "/", host="old.example.test") == ("old" in base)
    rest = iter(made.text)
    assert all(letter in rest for letter in base.replace(": {}  #", ":  #"))
    assert made.text.count("\r\n") in (0, made.text.count("\n"))


def test_new_endpoints_agree_with_those_that_they_overlap(tmp_path):
    options = {"allowed_ips": ["10.1.0.0/16"], "request_body_credential_rewrite": True}
    base = policy(
        endpoint(enforcement="enforce", rules=[allow("GET", "/old")], **options),
        endpoint("audited.example.test", enforcement="audit", access="read-only"),
        endpoint("db.example.test", 5432, protocol="tcp"),
        binaries=[CURL],
    )
    other = {"binary": "/usr/bin/node", "reason": "binary_not_allowed"}
    records = [
        record("POST", "/new", reason="no_rule_matched"),
        record(path="/@a%2Fb", reason="malformed_request", message="set allow_encoded_slash"),
        record(path="/one", host="audited.example.test", **other),
        record(None, None, host="db.example.test", port=5432, protocol="tcp", **other),
    ]
    made = Suggestion(tmp_path, records, base)
    assert made.notes == ""
    assert made.allows("POST", "/new") and made.allows("GET", "/@a%2fb")
    assert made.allows("GET", "/old") and not made.allows("GET", "/@a%2fc")
    node = {"binary": "/usr/bin/node"}
    assert made.allows("GET", "/", host="db.example.test:5432", **node)
    assert made.allows("GET", "/one", host="audited.example.test", **node)
    request = ("--binary", "/usr/bin/node", "-X", "DELETE", "https://audited.example.test/one")
    assert postern("explain", "--policy", made.file, *request).returncode == 1


@pytest.mark.parametrize("flow", [False, True])
@pytest.mark.parametrize(
    "grant", [{"access": "read-only"}, {"rules": [{"allow": {"operation_type": "query"}}]}]
)
def test_a_graphql_field_is_added_to_the_endpoint_that_would_veto_it(tmp_path, grant, flow):
    base = policy(endpoint(protocol="graphql", path="/graphql", **grant), binaries=[CURL])
    base = yaml.safe_dump(yaml.safe_load(base), default_flow_style=flow)
    refused = {"protocol": "graphql", "reason": "no_rule_matched"}
    made = Suggestion(
        tmp_path, [record("POST", "/graphql", operation="mutation M {star}", **refused)], base
    )
    for document, allowed in [("{me}", True), ("mutation {star}", True), ("mutation {rm}", False)]:
        body = ("-H", "Content-Type: application/json", "-d", json.dumps({"query": document}))
        assert made.allows("POST", "/graphql", *body) == allowed


def test_workloads_are_not_mixed(tmp_path):
    records = [record(path="/a", workload="one"), record(path="/b", workload="two")]
    mixed = Suggestion(tmp_path, records)
    assert (mixed.status, mixed.text, "--workload" in mixed.notes) == (2, "", True)
    made = Suggestion(tmp_path, records, None, "--workload", "two")
    assert made.allows("GET", "/b") and not made.allows("GET", "/a")


def test_only_what_would_make_the_policy_invalid_is_left_out(tmp_path):
    stage = {"middleware": "openshell/regex", "endpoints": {"include": ["192.88.99.10"]}}
    records = [record(host=f"host{number}.test") for number in range(300)]
    records.append(record("", "", host="192.88.99.10", port=22))
    made = Suggestion(tmp_path, records, json.dumps({"network_middlewares": {"keys": stage}}))
    assert made.notes.count("left out") == 1 and "192.88.99.10:22: what it needs" in made.notes
    assert postern("check", made.file).stdout == "ok: 300 entries, 300 endpoints\n"


def test_what_is_quiet_is_passed_over_but_never_a_deny_rule_a_push_or_a_misuse(tmp_path):
    base = "quiet:\n- {host: '*.Noise.test'}\n- {host: a.test, path: /t/**, binary: /opt/agent}\n"
    noise, agent = {"host": "x.noise.test"}, {"host": "a.test", "binary": "/opt/agent"}
    quiet = [record(**noise), record(path="/t/1", **agent), record(path="/t/info/refs", **agent)]
    made = Suggestion(tmp_path, quiet, base)
    assert (made.text, made.notes) == (base, "there is nothing to add\n")
    loud = [record(path="/other", **agent), record("POST", "/r.git/git-receive-pack", **noise)]
    loud.append(record(path="/t/1", host="a.test", ancestors=["/opt/agent"]))
    loud.append(record(path="/r.git/info/refs", **noise))
    loud += [record(reason=one, **noise) for one in ("deny_rule_matched", "credential_misuse")]
    Suggestion(tmp_path, quiet + loud, base)
    (tmp_path / "c.yaml").write_text("policy: base.yaml")
    shown = postern("log", "--config", "c.yaml", "audit.jsonl").stdout
    assert "9 shown, 6 refused or audited, and 3 quiet" in shown
    assert "needs a 'host'" in Suggestion(tmp_path, [], "quiet: [{path: /**}]").notes


def test_what_looks_like_graphql_or_rpc_gets_no_rest_rule(tmp_path):
    paths = ["/graphql", "/api/GraphQL/", "/admin/graphql.json", "/v1/mcp", "/jsonrpc", "/"]
    paths += ["/v3/" + "0f" * 16, "/api/v1/query", "/rpc/main"]
    records = [record("POST", path) for path in paths] + [record("GET", "/graphql")]
    made = Suggestion(tmp_path, records)
    assert made.text == "version: 1\n" and made.notes.count("--learn") == len(paths)

    # Nor through a glob, or because another binary's request was not read.
    records += [record("POST", f"/many/{name}") for name in [*"abcdefgh", "gql"]]
    records += [record("POST", "/x"), record("POST", "/repos/a/b/issues")]
    records.append(record("POST", "/x", protocol="json-rpc", operation="a", binary="/opt/b"))
    made = Suggestion(tmp_path, records)
    assert made.allows("POST", "/repos/a/b/issues")
    assert not made.allows("POST", "/many/gql") and not made.allows("POST", "/x")
    assert Suggestion(tmp_path, [record("POST", "/", decision="audit")]).allows("POST", "/")


def test_a_registry_is_not_granted_one_package_at_a_time(tmp_path):
    # A tool, what it asked for, another package, and what must stay closed.
    cases = [
        ("python3.11", "/r/simple/flask/", "/r/simple/six/", "/admin"),
        ("uv", "/packages/ab/cd/ef01/a-1.0-py3.whl", "/packages/12/34/56/b-2.tar.gz", "/x"),
        ("uv", "/bucket/my-pkg/1.0/my_pkg-1.0-py3.whl", "/bucket/b/2/b-2.whl", "/other/b.whl"),
        ("node", "/npm/@a/b/-/b-1.0.0.tgz", "/npm/@c%2fd", "/x"),
        ("node", "/@a%2Fb", "/left-pad", None),
        ("go", "/go/example.test/a/@v/list", "/go/other.test/b/c/@v/v1.0.0.zip", "/go/x"),
        ("go", "/lookup/example.test/a@v1.0.0", "/tile/8/0/001", "/x"),
        ("cargo", "/index/config.json", "/index/se/rd/serde", "/x"),
        ("cargo", "/index/3/s/syn", "/index/2/cc", "/x"),
        ("cargo", "/api/v1/crates/a/1.0.0/download", "/api/v1/crates/b/2.0.0/download", "/api/me"),
    ]
    callers = [{"binary": f"/opt/{one[0]}", "host": f"h{n}.test"} for n, one in enumerate(cases)]
    records = [record(path=case[1], **who) for case, who in zip(cases, callers)]
    made = Suggestion(tmp_path, records + [record(path="/a", host="registry.example.test")])
    for (_, asked, other, closed), who in zip(cases, callers):
        assert made.allows("GET", asked, **who) and made.allows("GET", other, **who), asked
        assert not made.allows("PUT", other, **who)
        assert not (closed and made.allows("GET", closed, **who)), asked
    assert made.allows("GET", "/b", host="registry.example.test")

    api = policy(endpoint(rules=[allow("POST", "/issues")]), binaries=[CURL])
    made = Suggestion(tmp_path, [record(path="/a/-/a-1.tgz", reason="no_rule_matched")], api)
    assert made.allows("GET", "/a/-/a-1.tgz") and not made.allows("GET", "/private")
