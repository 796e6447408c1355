"""Any text in RFC 8259's grammar passes unchanged, unless a rule reads that very value."""

import json

from support.backends import Backend, route
from support.origin import Origin
from support.policies import HOST, endpoint, policy
from support.rpc import post, rule

INEXACT = [
    "-9223372036854776000",
    "18446744073709551616",
    "9" * 5000,
    "1e999",
    "-1E+" + "9" * 40,
    r'"\ud83d"',
    r'"a\udc00\ud83d\ud83d\ude00\\ud83d\ud83d\n"',
]
ODD = [
    *INEXACT,
    "1e-999",
    "0e" + "0" * 40,
    "0." + "0" * 5000 + "1",
    "-0",
    r'"\u0000\uffff"',
    r'{"\udead": 1, "\u0000": 2, "": 3, "": 4}',
    "[" * 1000 + "]" * 1000,
]
ALL = "[%s]" % ", ".join(ODD)
RPC = '{"jsonrpc": "2.0", "id": %s, "method": "%s", "params": %s}'
CHAT = "https://inference.local/v1/chat/completions"
DENIED = {"arguments": {"to": "eve"}}
POLICY = policy(
    endpoint(
        path="/rpc", protocol="json-rpc", rules=[rule("*")], deny_rules=[{"method": "*", **DENIED}]
    ),
    endpoint(
        path="/mcp",
        protocol="mcp",
        rules=[rule("tools/call", tool="pay")],
        deny_rules=[{"method": "tools/call", **DENIED}],
    ),
    endpoint(
        path="/graphql",
        protocol="graphql",
        rules=[{"allow": {"operation_type": "query"}}],
        deny_rules=[{"operation_type": "query", "fields": ["pay"], **DENIED}],
    ),
)


def calls(arguments):
    query = json.dumps("query($to: T, $other: T) { pay(to: $to, other: $other, n: 1e999) }")
    return {
        "/rpc": RPC % ("1e999", "pay", arguments),
        "/mcp": RPC % (2**70, "tools/call", '{"name": "pay", "arguments": %s}' % arguments),
        "/graphql": '{"query": %s, "variables": %s}' % (query, arguments),
    }


def test_only_a_value_that_a_rule_reads_has_to_be_exact(lab, serve):
    origin = Origin(lab)
    serve(POLICY)

    def send(arguments):
        for path, body in calls(arguments).items():
            yield body.encode(), post(lab, body.encode(), url=f"https://{HOST}{path}")

    for body, answer in send('{"other": %s, "to": "bob"}' % ALL):
        assert (answer.body, origin.requests[-1].body) == ("ok", body)
    origin.requests.clear()
    for _, answer in send('{"other": %s, "to": "eve"}' % ALL):
        assert answer.reason == "deny_rule_matched"
    for value in (*INEXACT, r'["bob", "e\ud800ve"]'):
        for _, answer in send('{"to": %s}' % value):
            assert answer.reason == "malformed_request" and "a rule reads" in answer.body
    for key in (r"to\ud800", r"t\udc00o"):
        for _, answer in send('{"to": "bob", "%s": "eve"}' % key):
            assert answer.reason == "malformed_request"
    assert origin.requests == []


def test_a_model_call_passes_and_its_reply_is_counted(lab, serve):
    reply = '{"a": 1e999, "b": "\\ud83d", "c": %s, "usage": %s}'
    reply %= (ALL, '{"prompt_tokens": 11, "completion_tokens": 7, "cost": 1e999}')
    replies = {"application/json": reply, "text/event-stream": f"data: {reply}\n\ndata: [DONE]\n\n"}
    lab.name("inference.local")
    backend = Backend(lab)
    postern = serve("version: 1", config={"inference": {"routes": [route()]}})
    tool = '{"type": "function", "function": {"name": "f", "parameters": {"enum": %s}}}' % ALL
    message = r'{"role": "user", "content": "cut short \ud83d"}'
    for number, (kind, text) in enumerate(replies.items()):

        def answer(request):
            request.read_body()
            request.reply(text, headers={"Content-Type": kind})

        backend.script = answer
        body = '{"tools": [%s], "messages": [%s], "model": "m%d"}' % (tool, message, number)
        assert post(lab, body.encode(), url=CHAT).body == text
        assert backend.requests[-1].body == body.encode()
        record = postern.record(model=f"m{number}")
        assert (record["input_tokens"], record["output_tokens"]) == (11, 7)


def test_a_name_that_rules_read_may_not_have_a_lone_surrogate(lab, serve):
    origin = Origin(lab)
    lab.name("inference.local")
    serve(POLICY, config={"inference": {"routes": [route()]}})
    for url, body in (
        (f"https://{HOST}/rpc", RPC % (1, r"wi\ud800pe", "{}")),
        (f"https://{HOST}/mcp", RPC % (1, "prompts/get", r'{"name": "wi\ud800pe"}')),
        (f"https://{HOST}/graphql", r'{"query": "{ pay(to: \"e\ud800ve\") }"}'),
        (CHAT, r'{"model": "a\ud800"}'),
    ):
        assert "half a surrogate pair" in post(lab, body.encode(), url=url).body
    assert origin.requests == []
