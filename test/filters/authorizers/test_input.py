"""What an authorizer is told, and what it never is."""

import base64
import gzip
import json
import os

import pytest
from support import model_calls, websocket
from support.authorizers import Authorizer
from support.backends import Backend, route
from support.clients import curl
from support.git import GitOrigin, clone, commands
from support.origin import Origin
from support.policies import HOST, allow, endpoint, everything, policy
from support.rpc import call, post, rule, tool_call

SECRET = "the-real-secret-0123456789"
URL = f"https://{HOST}"


@pytest.fixture
def asked(lab):
    return Authorizer(lab)


def test_the_caller_and_the_request_but_no_credential(lab, serve, asked):
    origin = Origin(lab)
    places = {"headers": ["x-bot"], "query": ["b"], "path": "/bot{secret}/**"}
    credential = {"from": {"env": "BOT"}, "endpoints": [{"host": HOST}], "in": places}
    config = {"authorizers": {**asked.key, "body": 60}, "credentials": {"BOT": credential}}
    serve(everything(), config=config, env={"BOT": SECRET})
    placeholder = "postern-secret-BOT"
    encoded = base64.b64encode(SECRET.encode()).decode()
    headers = [
        *(f"{name}: {placeholder}" for name in ("X-Bot", "X-Api-Key")),
        *(f"{name}: own" for name in ("Authorization", "Cookie", "X-Amz-Security-Token")),
        *(f"X-Team: {value}" for value in ("a", SECRET, encoded)),
    ]
    target = f"/bot{placeholder}/{SECRET}?b={placeholder}&accessToken=own&author=me&q={SECRET}&q=2"
    body = f"{SECRET} {'x' * 15} {SECRET}"
    assert curl(lab, *(f"-H{one}" for one in headers), "-d", body, URL + target).status == 200
    assert origin.requests[0].headers["X-Bot"] == SECRET
    assert origin.requests[0].body == body.encode()

    (one,) = asked.inputs
    stars = "*" * len(SECRET)
    assert one["caller"]["binary"] == "/usr/bin/curl" and one["caller"]["source"] == "10.77.0.2"
    assert (one["caller"]["workload"], one["entry"], one["kind"]) == ("default", "test", "request")
    shown = one["request"].pop("headers")
    assert set(shown) == {"accept", "content-type", "user-agent", "x-team"}
    assert shown["x-team"].startswith(f"a, {stars}, ****")
    assert one["request"] == {
        **{"scheme": "https", "host": HOST, "port": 443, "method": "POST"},
        "path": f"/bot[CREDENTIAL]/{stars}",
        "query": {
            **dict.fromkeys(("b", "accessToken"), ["[CREDENTIAL]"]),
            **{"author": ["me"], "q": [stars, "2"]},
        },
        **{"content_length": len(body), "body": f"{stars} {'x' * 15} ", "truncated": True},
    }

    large = bytes(range(97, 123)) * 40_000
    for sent, coding, whole in ((large, "identity", False), (b"short", "gzip", True)):
        sent_as = gzip.compress(sent) if coding == "gzip" else sent
        headers = {"Content-Encoding": coding, "Transfer-Encoding": "chunked"}
        assert post(lab, sent_as, headers=headers).status == 200
        request = asked.inputs[-1]["request"]
        assert (request["body"], request["truncated"]) == (sent[:60].decode(), not whole)
        assert origin.requests[-1].body == sent_as


def test_rpc_and_graphql_operations_have_their_arguments(lab, serve, asked):
    Origin(lab, lambda r: websocket.echo(r) if r.path == "/ws" else (r.read_body(), r.reply()))
    subscriptions = [allow("GET"), {"allow": {"operation_type": "subscription"}}]
    rules = policy(
        endpoint(path="/mcp", protocol="mcp", rules=[rule("tools/call", tool="*")]),
        endpoint(path="/rpc", protocol="json-rpc", rules=[rule("*")]),
        endpoint(path="/graphql", protocol="graphql", access="full"),
        endpoint(path="/ws", protocol="websocket", rules=subscriptions),
    )
    serve(rules, config={"authorizers": asked.key})

    def operations(path, body):
        answer = post(lab, body, url=URL + path)
        return answer.reason or asked.inputs[-1]["operations"]

    assert operations("/mcp", [tool_call("read", path="/a"), tool_call("list", 2)]) == [
        {"method": "tools/call", "tool": "read", "arguments": {"path": "/a"}},
        {"method": "tools/call", "tool": "list", "arguments": {}},
    ]
    assert asked.inputs[-1]["protocol"] == "mcp" and "body" not in asked.inputs[-1]["request"]
    twice = json.dumps(tool_call("read", path="/a")).replace('"/a"', '"/a", "p\\u0061th": "/b"')
    assert operations("/mcp", twice.encode()) == "malformed_request"
    assert operations("/rpc", call("send", [1.5])) == [{"method": "send", "params": [1.5]}]

    document = """
        mutation M($id: ID, $n: Int = 3) { alias: merge(in: {id: $id, n: [$n, 4]}) { ok } ...F }
        fragment F on Mutation { note(text: "a\\nb", how: SQUASH, now: true) }"""
    (one,) = operations("/graphql", {"query": document, "variables": {"id": "x"}})
    assert (one["type"], one["name"], one["document"]) == ("mutation", "M", document)
    assert one["fields"] == [
        {"name": "merge", "arguments": {"in": {"id": "x", "n": [3, 4]}}},
        {"name": "note", "arguments": {"text": "a\nb", "how": "SQUASH", "now": True}},
    ]
    two_ways = {"query": document, "variables": {"id": "x", "ID": "y"}}
    assert operations("/graphql", two_ways) == "malformed_request"
    many_uses = "query($v: String) { f(a: [%s]) }" % ("$v " * 999)
    bomb = {"query": many_uses, "variables": {"v": "x" * 9999}}
    assert operations("/graphql", bomb) == "body_too_large"

    client = websocket.Client(lab, "/ws")
    message = {"type": "subscribe", "id": "1", "payload": {"query": "subscription { on(n: 1) }"}}
    client.send(websocket.frame(websocket.TEXT, json.dumps(message)))
    assert json.loads(client.receive().payload) == message
    assert asked.inputs[-1]["operations"][0]["fields"] == [{"name": "on", "arguments": {"n": 1}}]


def test_a_push_has_all_of_its_refs(lab, serve, asked):
    bare = GitOrigin(lab).create()
    serve(everything(), config={"authorizers": asked.key})
    work = clone(lab, bare.url)
    old, new = work.must("rev-parse", "HEAD"), work.commit()
    asked.decide = lambda one: all(ref["action"] == "create" for ref in one["operations"])
    refused = work.run("push", "origin", "main")
    assert refused.returncode != 0 and "authorizer" in refused.stderr
    assert asked.inputs[-1]["operations"] == [
        {"ref": "refs/heads/main", "action": "update", "old": old, "new": new}
    ]
    work.must("push", "origin", *(f"HEAD:refs/heads/topic-{n}" for n in range(100)))
    assert len(asked.inputs[-1]["operations"]) == 100 == len(bare.refs()) - 1


def test_a_model_call_has_its_route_and_tools_but_no_prompt(lab, serve, asked):
    Backend(lab)
    lab.name("inference.local")
    # By the backend's host, which the workload never names.
    config = {"authorizers": {**asked.key, "hosts": ["192.88.99.10"]}}
    model_calls.start_with_routes(lab, serve, route(model="large"), config=config)
    tools = [{"type": "function", "function": {"name": "weather"}}]
    messages = [{"role": "user", "content": "my diary"}]
    assert model_calls.post(lab, max_tokens=9, tools=tools, messages=messages).status == 200
    assert asked.inputs[0]["operations"] == [
        {
            **{"api": "openai_chat_completions", "route": "main", "model": "large"},
            **{"requested_model": "small", "parameters": {"max_tokens": 9}, "tools": ["weather"]},
        }
    ]
    assert "diary" not in json.dumps(asked.inputs)


def test_a_logins_token_request_is_shown_without_its_body(lab, serve, asked):
    Origin(lab)
    login = {"from": {"login": {"token_url": f"{URL}/token"}}, "endpoints": [{"host": HOST}]}
    config = {"authorizers": {**asked.key, "body": "1KiB"}, "credentials": {"LOGIN": login}}
    serve(everything(), config=config)
    for path in ("/token", "/other"):
        curl(lab, "-d", "grant_type=authorization_code&code=once", URL + path)
    assert ["code=once" in one["request"]["body"] for one in asked.inputs] == [False, True]


def test_a_compressed_push_is_read_and_an_unreadable_one_refused(lab, serve, asked):
    origin = Origin(lab)
    serve(everything(), config={"authorizers": asked.key})
    url = f"{URL}/app.git/git-receive-pack"
    refs = [f"refs/heads/{number}" for number in range(2000)]
    push = gzip.compress(commands(*refs) + b"PACK" + os.urandom(200_000))
    assert post(lab, push, headers={"Content-Encoding": "gzip"}, url=url).status == 200
    assert [one["ref"] for one in asked.inputs[0]["operations"]] == refs
    assert post(lab, commands(*refs)[:-10], url=url).reason == "malformed_request"
    assert [one.body for one in origin.requests] == [push]
