"""A deny rule that can never match fails `check`, and closes its endpoint everywhere else."""

from pathlib import Path

import pytest
from support import postern
from support.policies import HOST, allow, endpoint, policy
from support.rpc import rule

REST = {"protocol": "rest", "access": "full"}
API = {**REST, "path": "/api/**"}
SOCKET = {"protocol": "websocket", "access": "full"}
GRAPHQL = {"protocol": "graphql", "access": "full"}
RPC = {"protocol": "json-rpc", "rules": [rule("*")]}
MCP = {"protocol": "mcp", "mcp": {"allow_all_known_mcp_methods": True}}
ANY_TOOL = {**MCP, "mcp": {**MCP["mcp"], "strict_tool_names": False}}
MUTATION = {"operation_type": "mutation"}


def each(keys, key, values, **more):
    return [(keys, {**more, key: value}) for value in values]


DEAD = [
    *each(REST, "method", ["DELETE.", "DELET", "PUT, DELETE", "PUT|POST", "P*", "ANY", "DELETE "]),
    *each(REST, "method", ["WEBSOCKET_TEXT"]),
    *each(REST, "path", ["admin/**", "*", "/café", "/%61", "/100%", "/a//b", "/a/../b", "/a/."]),
    *each(REST, "path", ["/a|b", "/a b", "/a;b", "/a%3Bb", "/a?b=c", "/a#b", f"https://{HOST}/a"]),
    *each(REST, "path", ["/a, /b", "{a,b}/c", "/a%00", "/[ ]"]),
    *each(API, "path", ["/admin/**", "/apix"]),
    *each(REST, "query", [{"a, b": "*"}, {"*": "x"}]),
    (REST, MUTATION),
    (REST, {"command": "DROP"}),
    ({**REST, "tls": "skip"}, {"method": "DELETE"}),
    ({**REST, "path": "/a b/**"}, {"method": "DELETE"}),
    *each(SOCKET, "method", ["WEBSOCKET_BINARY", "WEBSOCKET"]),
    *each(GRAPHQL, "fields", [["a, b"], ["repository.issues"], ["delete-x"], ["1a"]], **MUTATION),
    *each(GRAPHQL, "operation_name", ["Wipe It"], **MUTATION),
    *each(GRAPHQL, "arguments", [{"$id": "1"}, {"input..id": "1"}], **MUTATION),
    *each(RPC, "method", ["a, b", "a b", "a,b"]),
    *each(RPC, "arguments", [{"items[0]": "x"}, {"*.to": "x"}, {"$.to": "x"}], method="send"),
    *each(MCP, "method", ["DELETE", "tools/wipe", "Tools/Call", "resource/read", "tools/x*"]),
    *each(MCP, "method", ["sampling/createMessage", "ping, tools/list"]),
    *each(MCP, "tool", ["wipe, drop", "wipe,drop", "a/b", "x" * 129, {"any": ["a b", "c d"]}]),
    *each(MCP, "prompt", ["a, b"]),
    *each(MCP, "uri", ["file:///a, file:///b", " file:///a"]),
]
LIVE = [
    *each(REST, "method", ["delete", "PROPFIND", "PURGE", "LIST", "TRACE", "*"]),
    ({"rules": [allow("FROB")]}, {"method": "FROB", "path": "/a"}),
    *each(REST, "path", ["/caf%c3%a9", "/a%2fb", "/a%20b", "**/keys", "/{a b,c}", "/.git/**"]),
    *each(REST, "path", ["/a/...", "/", "/a,b", "/v?/x", "/%*", "/[A-Z]*", "*/a"]),
    *each(API, "path", ["/api", "/API/keys", "/*/keys", "/**"]),
    *each(REST, "query", [{"filter[name]": "a, b"}]),
    *each(SOCKET, "method", ["WEBSOCKET_TEXT"]),
    *each(GRAPHQL, "fields", [["delete*"], ["__schema"], ["{a,b}"], ["a b", "c"]], **MUTATION),
    *each(GRAPHQL, "arguments", [{"input.ids.0": "1"}], **MUTATION),
    *each(RPC, "method", ["rpc.discover", "textDocument/didOpen", "GET"]),
    *each(MCP, "method", ["tools/*", "acme/reindex", "tasks/cancel"]),
    *each(MCP, "tool", ["{wipe,drop}", "*", "a.b-c"]),
    *each(ANY_TOOL, "tool", ["wipe all"]),
    *each(MCP, "prompt", ["Code Review"]),
    *each(MCP, "uri", ["file:///My Documents/*", "data:a,b"]),
]


def write(keys, denied, *others):
    Path("p.yaml").write_text(policy(endpoint(**keys, deny_rules=[denied]), *others))


@pytest.mark.parametrize("keys, denied", DEAD, ids=lambda one: str(one)[:50])
def test_a_dead_rule_fails_the_check_and_closes_its_endpoint(keys, denied):
    write(keys, denied)
    result = postern("check", "p.yaml")
    assert (result.returncode, result.stdout) == (2, "")
    assert "error: " in result.stderr and "this deny rule never matches" in result.stderr

    request = {
        "graphql": ("-d", '{"query": "{a}"}'),
        "json-rpc": ("-d", '{"jsonrpc": "2.0", "id": 1, "method": "ping"}'),
        "mcp": ("-H", "Accept: text/event-stream"),
        "websocket": ("-X", "WEBSOCKET_TEXT"),
    }.get(keys["protocol"], ())
    url = f"https://{HOST}/api/x"
    result = postern("explain", "--policy", "p.yaml", "--binary", "/a", *request, url)
    assert result.stdout.startswith("deny (deny_rule_matched)")
    assert "at p.yaml:" in result.stdout and "can never match" in result.stdout


@pytest.mark.parametrize("keys, denied", LIVE, ids=lambda one: str(one)[:50])
def test_a_rule_that_can_match_passes_the_check(keys, denied):
    write(keys, denied)
    result = postern("check", "p.yaml")
    assert result.returncode == 0, result.stderr


def test_a_rule_on_messages_lives_beside_a_websocket_endpoint():
    write(REST, {"method": "WEBSOCKET_TEXT"}, endpoint(**SOCKET, path="/ws"))
    assert postern("check", "p.yaml").returncode == 0


def test_a_rule_under_a_host_that_nothing_fits_is_dead():
    write({**REST, "host": f"https://{HOST}"}, {"method": "DELETE"})
    assert "error: " in postern("check", "p.yaml").stderr


@pytest.mark.parametrize("word, hint", [("http", "rest"), ("HTTPS", "rest"), ("wss", "websocket")])
def test_a_scheme_in_place_of_a_protocol_gets_the_right_hint(word, hint):
    Path("p.yaml").write_text(policy(endpoint(protocol=word, access="full")))
    assert f"did you mean '{hint}'?" in postern("check", "p.yaml").stderr
