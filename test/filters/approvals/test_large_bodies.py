"""Questions about bodies and messages that are judged off the worker."""

import gzip
import json

from support.approvals import Person, meanwhile
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.rpc import post, rule, tool_call
from support.streams import StreamingOrigin
from support.websocket import TEXT, Client, echo, frame

from lab.namespace import wait_for

LARGE = "x" * 200_000
MCP = {"MCP-Protocol-Version": "2025-06-18"}


def test_a_large_call_is_held_through_a_reload_and_known_again_compressed(lab, serve):
    origin = Origin(lab)
    asks = [{"method": "tools/call", "tool": "send"}]
    postern = serve(policy(endpoint(protocol="mcp", rules=[rule("tools/call")], ask_rules=asks)))
    person = Person(lab, postern)

    def send(id, end, *words):
        body = gzip.compress(json.dumps(tool_call("send", id, text=LARGE + end)).encode())
        return post(lab, body, *words, headers={**MCP, "Content-Encoding": "gzip"})

    name = post(lab, tool_call("send", text=LARGE + "a"), headers=MCP).json()["error"]["data"]
    person.must("allow", name["approval"])
    reasons = [send(id, end).reason for id, end in enumerate("baa")]
    assert reasons == ["approval_required", None, "approval_required"]

    person.watch()
    held = meanwhile(send, 5, "c", "-HTransfer-Encoding: chunked")
    name = person.held()["id"]
    person.must("reload")
    person.must("deny", person.listed("granted")[0]["id"])
    person.must("allow", name)
    assert held.result().body == "ok" and len(origin.requests) == 2


def test_a_large_upload_is_bound_to_its_last_byte_and_may_leave_while_held(lab, serve):
    origin = Origin(lab)
    postern = serve("version: 1")
    person = Person(lab, postern)
    watcher = person.watch()
    body = b"\xff" * (5 << 20)
    (lab.folder / "upload").write_bytes(body + b"a")
    gone = lab.workload.start("curl", "-sT", lab.folder / "upload", f"https://{HOST}/mcp")
    name = person.held(arguments=f"({len(body) + 1} bytes)")["id"]
    gone.kill()
    assert postern.record(path="/mcp", decision="deny")["approval"] == name
    watcher.kill()
    person.must("allow", name, "--once")
    statuses = [post(lab, body + end, "-XPUT").status for end in (b"b", b"a", b"a")]
    assert statuses == [403, 200, 403] and [one.body for one in origin.requests] == [body + b"a"]


def test_a_reload_cuts_no_large_call_that_a_grant_allows_by_its_operation(lab, serve):
    origin = StreamingOrigin(lab)
    postern = serve("version: 1")
    person = Person(lab, postern)
    url = f"https://{HOST}/stream"
    name = post(lab, tool_call("read", text=LARGE), url=url).json()["approval"]
    person.must("allow", name)
    words = ("curl", "-sN", "--json", f"@{lab.folder / 'body'}", url)
    kept = lab.workload.start(*words, stdout=-1)
    assert kept.stdout.readline() == b"first\n"
    postern.policy.write_text(policy(endpoint("other.example.test")))
    person.must("reload")
    origin.release(kept)


def test_a_large_message_is_held_and_a_new_rule_lets_it_go(lab, serve):
    origin = Origin(lab, echo)
    rules = [allow("GET"), {"allow": {"operation_type": "query"}}]
    person = Person(lab, serve(policy(endpoint(protocol="websocket", rules=rules))))
    person.watch()
    client = Client(lab, "/graphql")

    def mutate(field):
        payload = {"query": f'mutation {{{field}(text: "{LARGE}")}}'}
        client.send(frame(TEXT, json.dumps({"type": "subscribe", "id": field, "payload": payload})))
        return person.held(operation=f"mutation {field}")["id"]

    person.must("deny", mutate("drop"))
    assert b"a person has refused" in client.receive().payload
    for field, life in (("once", "--once"), ("always", "--always")):
        person.must("allow", mutate(field), life)
        assert json.loads(client.receive().payload)["id"] == field
    wait_for(lambda: not person.listed("pending"), "no question to be left")
    assert len(origin.requests[0].frames) == 2
