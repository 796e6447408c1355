"""`nested_fields` and `graphql_rules_per_field`."""

import json

from support import postern
from support.policies import HOST, endpoint, policy

VIEWER = {"operation_type": "query", "fields": ["viewer"], "nested_fields": ["viewer.{id,a.b}"]}
APP = {"operation_type": "query", "fields": ["repository"], "arguments": {"name": "app"}}
DENIED = {"operation_type": "*", "nested_fields": ["*.secrets", "*.repository(name)"]}
BOTH = '{viewer {id} repository(name: "app") {id}}'


def check(folder, expected, **keys):
    rules = [{"allow": VIEWER}, {"allow": APP}]
    written = policy(endpoint(protocol="graphql", rules=rules, deny_rules=[DENIED], **keys))
    (folder / "policy.yaml").write_text(written)
    common = {"binary": "/bin/x", "method": "POST", "url": f"https://{HOST}/graphql"}
    cases = [{**common, "body": {"query": q}, "expect": one} for q, one in expected.items()]
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    result = postern("test", "--policy", folder / "policy.yaml", folder / "cases.jsonl")
    assert result.returncode == 0, result.stdout + result.stderr


def test_nested_fields_are_judged_by_their_real_paths(tmp_path):
    app = '{repository(name: "app") {%s}}'
    doubling = "".join(f" fragment F{n} on T {{...F{n + 1} ...F{n + 1}}}" for n in range(60))
    check(tmp_path, {
        "{viewer {me: id a {... on T {b}}}}": "allow",
        "{viewer {...F}} fragment F on T {a {...G}} fragment G on T {b}": "allow",
        "{viewer {id: email}}": "deny",
        "{viewer {a {b c}}}": "deny",
        "{...Root} fragment Root on Query {viewer {email}}": "deny",
        app % "owner {repository {name}}": "allow",
        app % 'owner {repository(name: "other") {id}}': "deny",
        app % "a {...F}" + " fragment F on T {b: secrets {id}}": "deny",
        app % "...Missing": "deny",
        app % "...F" + " fragment F on T {...F}": "deny",
        app % "...F0" + doubling + " fragment F60 on T {id}": "deny",
        BOTH: "deny",
    })


def test_each_root_field_may_have_its_own_rule(tmp_path):
    expected = {
        BOTH: "allow",
        BOTH.replace("app", "other"): "deny",
        BOTH.replace("viewer", "node"): "deny",
        BOTH.replace("{id}}", "{secrets}}"): "deny",
    }
    check(tmp_path, expected, graphql_rules_per_field=True)
