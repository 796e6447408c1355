"""JSON-RPC and MCP on the wire: what reaches the origin, and how a refusal looks."""

import gzip
import json
import urllib.parse

from support import postern as run
from support.origin import Origin
from support.policies import HOST, endpoint, policy
from support.rpc import call, post, rule, tool_call

from lab.postern import ROOT

RULES = [rule("initialize"), rule("tools/call", tool="read")]
MODERN = "2026-07-28"


def mcp_policy(**keys):
    return policy(endpoint(protocol="mcp", rules=RULES, **keys))


def test_json_rpc_errors_echo_each_id(lab, serve):
    origin = Origin(lab)
    postern = serve(policy(endpoint(protocol="json-rpc", rules=[rule("status")])))

    single = post(lab, call("wipe", id='a"\n\u00e9'))
    assert (single.status, single.reason) == (200, "no_rule_matched")
    record = postern.record(operation="wipe", protocol="json-rpc")
    assert single.json() == {
        "jsonrpc": "2.0",
        "id": 'a"\n\u00e9',
        "error": {
            "code": 403,
            "message": f"postern: wipe on {HOST} is not allowed for /usr/bin/curl. Ask the user to"
            f" run `postern allow {record['approval']}` outside the sandbox, and try again once"
            " they have",
            "data": {
                "reason": "no_rule_matched",
                "policy": "test",
                "id": record["id"],
                "approval": record["approval"],
            },
        },
    }
    batch = post(lab, [call("status", id=0), call("status", id=None), call("wipe", id=2**63)])
    assert [error["id"] for error in batch.json()] == [0, 2**63]

    for body, status in [(call("wipe", id=None), 403), ([call("wipe")] * 1001, 403), (b"{", 400)]:
        answer = post(lab, body)
        assert (answer.status, answer.json()["id"]) == (status, None)
        assert answer.json()["error"]["message"].startswith("postern: ")
    assert origin.connections == 0

    spelled = b' {"method" : "st\\u0061tus", "params": [1.50, 1e2],\r\n"jsonrpc":"2.0"}\n'
    assert post(lab, spelled).body == "ok"
    assert origin.requests[0].body == spelled


def test_the_logged_operation_can_be_split_again(lab, serve):
    Origin(lab)
    options = {"allow_all_known_mcp_methods": True, "strict_tool_names": False}
    postern = serve(policy(endpoint(protocol="mcp", mcp=options)))
    names = ["a, tools/call b", "(more)", "100%41", "\x1b[2J\u202e\\x", ""]

    post(lab, [*map(tool_call, names + names), call("a b")])
    items = postern.record(decision="allow")["operation"].split(", ")
    words = [[urllib.parse.unquote(word) for word in item.split(" ")] for item in items]
    assert words == [["tools/call", name] for name in names] + [["a b"]]

    post(lab, [tool_call(f"t{number}") for number in range(99)], url=f"https://{HOST}/many")
    assert postern.record(path="/many")["operation"].endswith(", tools/call t31, (more)")
    post(lab, tool_call("x" * 5000), url=f"https://{HOST}/long")
    assert postern.record(path="/long")["operation"] == "(more)"


def test_discovery_passes_or_fails_so_that_the_client_falls_back(lab, serve):
    Origin(lab, names=[HOST, "old.example.test"])
    both = endpoint(protocol="mcp", rules=RULES)
    serve(policy(both, {**both, "host": "old.example.test", "mcp": {"versions": ["2025-11-25"]}}))
    meta = {"io.modelcontextprotocol/protocolVersion": MODERN}
    discover = call("server/discover", {"_meta": meta})
    headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "server/discover"}

    assert post(lab, discover, headers=headers).body == "ok"

    refused = post(lab, discover, headers=headers, url="https://old.example.test/mcp")
    assert (refused.status, refused.json()["id"]) == (400, 1)
    assert refused.json()["error"]["code"] not in range(-32099, -31999)
    assert f"{MODERN} (mcp.versions)" in refused.json()["error"]["message"]

    mismatch = post(lab, tool_call("read"), headers={"Mcp-Name": "wipe"})
    assert (mismatch.status, mismatch.reason) == (400, "malformed_request")

    lab.name("unlisted.example.test")
    unlisted = post(lab, discover, headers=headers, url="https://unlisted.example.test/mcp")
    assert unlisted.status == 403
    assert unlisted.json()["error"]["data"]["reason"] == "host_not_allowed"


def test_a_batch_or_a_second_key_hides_no_call(lab, serve):
    origin = Origin(lab)
    serve(mcp_policy())

    batch = post(lab, [tool_call("read"), tool_call("wipe", id=2)])
    assert batch.reason == "no_rule_matched"
    assert "tools/call wipe" in batch.json()[1]["error"]["message"]
    late = post(lab, [tool_call("read")], headers={"MCP-Protocol-Version": "2025-06-18"})
    assert (late.status, late.reason) == (400, "malformed_request")

    for key, cause in [("name", "'name' is repeated"), ("Name", "case variant of 'name'")]:
        body = json.dumps(tool_call("read")).replace('"arguments"', f'"{key}": "wipe", "arguments"')
        answer = post(lab, body.encode())
        assert answer.reason == "malformed_request"
        assert cause in answer.json()["error"]["message"]
    assert origin.connections == 0


def test_a_compressed_call_is_judged_by_what_it_holds(lab, serve):
    serve(mcp_policy())
    lab.name(HOST)
    body = gzip.compress(json.dumps(tool_call("wipe", id=7)).encode())
    answer = post(lab, body, headers={"Content-Encoding": "gzip"})
    assert (answer.reason, answer.json()["id"]) == ("no_rule_matched", 7)


def test_explain_names_the_operation_and_the_nearest_rule():
    body = json.dumps(tool_call("create_issue", owner="other", repo="app"))
    result = run(
        *("explain", "--policy", ROOT / "config/examples/mcp-server.yaml", "-d", body),
        *("--binary", "/usr/bin/node", "https://mcp.example.test/mcp"),
    )
    lines = dict(line.split(None, 1) for line in result.stdout.splitlines())
    assert (result.returncode, lines["operation"]) == (1, "tools/call create_issue")
    assert "with these arguments" in lines["why"]
    assert lines["nearest"].startswith("tools/call tool=create_issue owner=acme")
    assert lines["nearest"].endswith("the arguments differ")
