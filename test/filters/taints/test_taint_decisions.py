"""What stays open under a taint, decided offline by the real chain."""

import json

import pytest
from support import postern
from support.git import commands
from support.policies import HOST, allow, endpoint
from support.rpc import rule, tool_call
from support.taints import CRM, PRIVATE, PUBLIC, entries, entry

MCP_HEADER = ("-H", "MCP-Protocol-Version: 2025-11-25")


@pytest.fixture
def explain(tmp_path):
    def decide(policy, path, *words, host=HOST, taints=("private",), config=None):
        (tmp_path / "policy.yaml").write_text(policy)
        (tmp_path / "config.yaml").write_text(json.dumps({"policy": "policy.yaml", **(config or {})}))
        flags = ["--config", tmp_path / "config.yaml", "--binary", "/usr/bin/curl"]
        flags += [f"--taint={name}" for name in taints]
        result = postern("explain", *flags, *words, f"https://{host}{path}")
        assert result.returncode in (0, 1), result.stderr
        decide.said = result.stdout + result.stderr
        return result.stdout.splitlines()[0]

    return decide


def tolerant(*endpoints, **keys):
    return entry(*endpoints, tolerates=["private"], **keys)


def test_an_entry_must_tolerate_every_taint(explain):
    web = entry(endpoint("web.test", access="full"), taints="Untrusted", tolerates="private")
    policy = entries(crm=PRIVATE, public=PUBLIC, web=web)
    assert explain(policy, "/", taints=()) == "allow"
    assert explain(policy, "/") == "deny (tainted)"
    assert explain(policy, "/", host=CRM) == "allow"
    assert "its response gives the workload private" in explain.said
    assert explain(policy, "/", host=CRM, taints=("private", "untrusted")) == "deny (tainted)"
    assert "the taint 'untrusted'" in explain.said
    assert explain(policy, "/", host="web.test", taints=("private,UNTRUSTED",)) == "allow"
    from_the_start = entries({"taints": ["private"]}, public=PUBLIC)
    assert explain(from_the_start, "/", taints=()) == "deny (tainted)"


def test_on_a_shared_host_a_closed_entry_allows_nothing_and_still_denies(explain):
    secret = {"method": "GET", "path": "/read/secret"}
    closed = entry(endpoint(rules=[allow("POST")], deny_rules=[secret]))
    policy = entries(crm=PRIVATE, a=closed, b=tolerant(endpoint(rules=[allow("GET", "/read/**")])))
    assert explain(policy, "/read/x") == "allow"
    assert explain(policy, "/read/x", "-XPOST") == "deny (tainted)"
    assert explain(policy, "/read/x", "-H", "X-HTTP-Method-Override: POST") == "deny (tainted)"
    assert explain(policy, "/read/secret") == "deny (deny_rule_matched)"


def test_tools_and_refs_of_a_closed_entry_close_too(explain, tmp_path):
    def mcp(tool):
        return endpoint(protocol="mcp", path="/mcp", rules=[rule("tools/call", tool=tool)])

    def call(policy, tool):
        return explain(policy, "/mcp", *MCP_HEADER, "-d", json.dumps(tool_call(tool)))

    policy = entries(crm=PRIVATE, a=entry(mcp("post")), b=tolerant(mcp("read")))
    assert (call(policy, "read"), call(policy, "post")) == ("allow", "deny (tainted)")
    beside_rest = entries(crm=PRIVATE, a=entry(mcp("post")), b=tolerant(endpoint(access="full")))
    assert call(beside_rest, "post") == "deny (tainted)"

    limited = endpoint(access="full", git={"push": {"refs": ["refs/heads/own"]}})
    (tmp_path / "git.yaml").write_text(entries(crm=PRIVATE, a=PUBLIC, b=tolerant(limited)))
    push = {"binary": "/usr/bin/git", "method": "POST", "taints": ["private"]}
    push["url"] = f"https://{HOST}/a.git/git-receive-pack"
    cases = [
        {**push, "body": commands(f"refs/heads/{name}").decode(), "expect": expected}
        for name, expected in (("own", "allow"), ("other", "deny"))
    ]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    result = postern("test", "--policy", tmp_path / "git.yaml", tmp_path / "cases.jsonl")
    assert result.stdout == "2 passed, 0 failed\n", result.stderr


def test_audit_mode_and_learning_do_not_go_around_a_taint(explain):
    audited = entry(endpoint(access="read-only", enforcement="audit"))
    assert explain(entries(crm=PRIVATE, a=audited), "/", "-XPUT") == "deny (tainted)"
    policy, learn = entries(crm=PRIVATE), {"learn": True}
    assert explain(policy, "/", taints=(), config=learn).startswith("audit")
    assert explain(policy, "/", config=learn) == "deny (tainted)"
    assert explain(policy, "/", "-XPUT", host=CRM, config=learn) == "deny (tainted)"


def test_an_entry_taints_for_any_binary_and_any_spelling_of_its_path(explain):
    records = entry(
        endpoint(path="/records/**", access="read-only"), binaries=["/bin/x"], taints=["private"]
    )
    policy = entries(records=records, public=entry(endpoint(access="full", allow_encoded_slash=True)))
    policy = policy.replace("path: /records/**", "path: /records/**\n      allow_encoded_slash: true")
    for path in ("/records/7", "/RECORDS/7", "//records;a/7", "/x/../records/7", "/%72ecords%2F7"):
        assert explain(policy, path, taints=()) == "allow"
        assert "its response gives" in explain.said, path
    explain(policy, "/articles/7", taints=())
    assert "its response gives" not in explain.said


def test_model_calls_keep_to_tolerant_routes_and_lose_the_providers_tools(explain):
    def route(name, **keys):
        address = {"endpoint": f"https://{name}.test/v1", "protocols": ["anthropic_messages"]}
        return {"name": name, **address, **keys}

    def call(inference, **body):
        words = ("/v1/messages", "-d", json.dumps({"model": "m", **body}))
        config = {"inference": inference}
        return explain(entries(crm=PRIVATE), *words, host="inference.local", config=config)

    assert call({"routes": [route("cloud")]}) == "deny (tainted)"
    both = {"routes": [route("cloud"), route("local", tolerates=["private"])]}
    assert call(both) == "allow" and "the route local" in explain.said
    both["allow_tools"] = ["web_search"]
    search = [{"type": "web_search_20250305", "name": "web_search"}]
    assert call(both, tools=search) == "deny (tainted)"
    assert call({**both, "other_tools": "remove"}, tools=search) == "allow"
    assert "removed web_search" in explain.said
    assert call({**both, "tools_tolerate": ["private"]}, tools=search) == "allow"
    assert "removed" not in explain.said


def test_a_name_that_is_no_taint_gets_a_hint_or_an_error(explain, tmp_path):
    explain(entries(crm=PRIVATE, a=entry(endpoint(access="full"), tolerates=["privte"])), "/")
    assert "a.tolerates: no `taints` names 'privte'; did you mean 'private'?" in explain.said
    explain(entries(crm=PRIVATE), "/", taints=["privat"])
    assert "did you mean 'private'?" in explain.said
    (tmp_path / "bad.yaml").write_text("taints: private, untrusted\n")
    result = postern("check", tmp_path / "bad.yaml")
    assert result.returncode == 2 and "write several as [first, second]" in result.stderr
