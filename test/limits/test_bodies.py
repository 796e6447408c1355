"""Bodies and messages that are held, to be judged or changed."""

import gzip
import json
import re

import pytest
from support import websocket as ws
from support.backends import fail, route
from support.clients import curl
from support.credentials import AWS_ENV, AWS_SOURCE, SECRET, URL, credential, rest, serve_token
from support.git import commands
from support.limits import limit
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.rpc import call, post, rule, tool_call
from support.wire import H2, Listener, connect

CHAT = "https://inference.local/v1/chat/completions"
CHUNKED, ZIPPED = {"Transfer-Encoding": "chunked"}, {"Content-Encoding": "gzip"}


def filled(value):
    """Makes that JSON at any size, by the length of its one empty text."""
    text = json.dumps(value)
    return lambda size: text.replace('""', '"%s"' % ("x" * (size - len(text)))).encode()


def ref_commands(size):
    refs = ["refs/heads/".ljust(914, "a")] * (size // 1000 - 1)
    last = "refs/heads/"
    return commands(*refs, last.ljust(size - len(commands(*refs, last)) + len(last), "a"))


def audited(protocol, **keys):
    """A body that cannot be read is refused even so."""
    return policy(endpoint(protocol=protocol, enforcement="audit", **keys))


STAGE = {"middleware": "openshell/regex", "endpoints": {"include": [HOST]}}
ANY_TEXT = filled([""])
BODIES = [
    pytest.param(
        audited("graphql", access="read-only"),
        {},
        filled({"query": "{ a }", "variables": {"text": ""}}),
        "graphql_max_body_bytes",
        marks=limit("graphql_max_body_bytes"),
    ),
    pytest.param(
        audited("json-rpc", rules=[rule("ping")]),
        {},
        filled(call("ping", [""])),
        "json_rpc.max_body_bytes",
        marks=limit("json_rpc.max_body_bytes"),
    ),
    pytest.param(
        audited("mcp", rules=[rule("tools/call")]),
        {},
        filled(tool_call("read", text="")),
        "mcp.max_body_bytes",
        marks=limit("mcp.max_body_bytes"),
    ),
    pytest.param(
        policy(rest(), network_middlewares={"keys": STAGE}),
        {},
        ANY_TEXT,
        "max_body_bytes",
        marks=limit("config.max_body_bytes"),
    ),
    pytest.param(
        policy(rest(request_body_credential_rewrite=True)),
        {"credentials": {"TOKEN": credential()}},
        ANY_TEXT,
        "request_body_credential_rewrite",
        marks=limit("a body in which placeholders are replaced"),
    ),
    pytest.param(
        policy(rest(credential_signing="sigv4:body", signing_service="s3", signing_region="eu")),
        {"credentials": {"AWS": credential(AWS_SOURCE)}},
        ANY_TEXT,
        "credential_signing",
        marks=limit("a body that is hashed for an AWS signature"),
    ),
    pytest.param(
        audited("rest", access="full", git={"push": {"refs": ["refs/heads/*"]}}),
        {},
        ref_commands,
        "git.push",
        marks=limit("the ref commands of a push"),
    ),
]


def assert_holds_exactly(lab, origin, most, make, cause, url, is_inflated=True):
    def ways(body):
        yield body, "--http2", {}
        yield body, "--http1.1", CHUNKED
        if is_inflated:
            yield gzip.compress(body, 1), "--http1.1", ZIPPED

    for body, version, headers in ways(make(most + 1)):
        refused = post(lab, body, version, headers=headers, url=url)
        assert (refused.status, refused.reason) == (413, "body_too_large"), headers
        assert cause in refused.body and f"{most} bytes" in refused.body
    assert origin.connections == 0

    fitting = make(most)
    assert len(fitting) == most
    for body, version, headers in ways(fitting):
        assert post(lab, body, version, headers=headers, url=url).body == "ok", headers
        assert origin.requests.pop().body in (body, fitting)


@pytest.mark.parametrize("rules, config, make, cause", BODIES, ids=[one[0][3] for one in BODIES])
def test_a_body_before_and_after_inflating(lab, serve, most, rules, config, make, cause):
    origin = Origin(lab)
    serve(rules, config=config, env={"TOKEN": SECRET, **AWS_ENV})
    url, is_inflated = f"{URL}/app.git/git-receive-pack", cause != "credential_signing"
    assert_holds_exactly(lab, origin, most, make, cause, url, is_inflated)


@pytest.fixture
def backend(lab, serve):
    """The backend of a postern's one route, which answers "ok"."""
    lab.name("inference.local")
    # simdjson sets aside 14 times a text's size, and touches only what the text's shape needs.
    serve("version: 1", config={"inference": {"routes": [route()]}}, memory="768MiB")
    return Origin(lab, names=(), port=8000, tls=False)


@limit("inference.max_body_bytes")
def test_a_model_call(lab, backend, most):
    make = filled({"model": "small", "user": ""})
    assert_holds_exactly(lab, backend, most, make, "inference.max_body_bytes", CHAT)


@limit("bytes in a model's name")
def test_a_models_name(lab, backend, most):
    assert post(lab, {"model": "a" * most}, url=CHAT).body == "ok"
    refused = post(lab, {"model": "a" * (most + 1)}, url=CHAT)
    assert (refused.status, len(backend.requests)) == (400, 1) and f"{most} bytes" in refused.body


@limit("a backend's list of models")
def test_a_list_of_models(lab, backend, most):
    def listed(size):
        backend.script = lambda request: request.reply('{"data": [{"id": "a"}]}'.ljust(size))
        return curl(lab, "https://inference.local/v1/models")

    assert listed(most).json()["data"] == [{"id": "a"}]
    assert listed(most + 1).exit != 0


@limit("the cooldown that a backend's Retry-After")
def test_a_backends_rest(lab, backend, most):
    for asked, granted in (most - 600, most - 600), (100 * most, most):
        backend.script = fail(429, {"Retry-After": asked})
        post(lab, {"model": str(asked)}, url=CHAT)
        resting = post(lab, {"model": str(asked)}, url=CHAT)
        assert granted - 300 < int(resting.headers["retry-after"]) <= granted


@limit("a WebSocket text message")
def test_a_websocket_message(lab, serve, most):
    Origin(lab, ws.echo)
    serve(policy(endpoint(protocol="websocket", rules=[allow("GET"), allow("WEBSOCKET_TEXT")])))
    client = ws.Client(lab)
    client.send(ws.frame(ws.TEXT, "x" * most))
    assert client.receive() == ws.Frame(ws.TEXT, b"x" * most)
    client.send(ws.frame(ws.TEXT, "x" * most, False), ws.frame(ws.CONTINUATION, "x"))
    assert client.closing()[0] == 1009

    still_sending = ws.Client(lab)
    still_sending.send(ws.frame(ws.TEXT, "x" * (most + 1)))
    assert still_sending.closing()[0] == 1009


@limit("an MCP message in which tools are hidden")
@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
def test_a_list_of_tools(lab, serve, most, kind):
    origin = Origin(lab)
    rules = [rule("tools/list"), rule("tools/call", tool="read")]
    serve(policy(endpoint(protocol="mcp", rules=rules)))
    listing = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "wipe"}]}})
    start, end = ("", "") if kind == "application/json" else ("data: ", "\n\n")

    def shown(size):
        text = (start + listing).ljust(size - len(end)) + end
        origin.script = lambda got: (got.read_body(), got.reply(text, 200, {"Content-Type": kind}))
        return re.findall(r'"tools": ?\[(.*)\]', post(lab, call("tools/list")).body)

    assert (shown(most), shown(most + 1)) == ([""], ['{"name": "wipe"}'])


@limit("a compressed gRPC message")
def test_a_grpc_message_that_is_masked(lab, serve, most):
    listener = Listener(lab, H2)
    postern = serve_token(serve)
    client = connect(lab, H2)
    grpc = {"content-type": "application/grpc", "api-key": "postern-secret-TOKEN"}
    client.request("POST", headers=grpc)
    origin = listener.accept()
    origin.read_head()
    origin.respond(headers={"content-type": "application/grpc", "grpc-encoding": "gzip"}, body=None)
    client.read_head()

    def send(size):
        message = gzip.compress(SECRET.encode().rjust(size))
        origin.write(b"\1" + len(message).to_bytes(4) + message)

    send(most)
    assert client.read_exactly(5 + most).endswith(b"*" * len(SECRET))
    send(most + 1)
    with pytest.raises(ConnectionError):
        client.read()
    assert "over 4 MiB" in postern.record()["message"]


@limit("a JSON body whose protocol --learn recognises")
def test_a_body_that_is_learned_from(lab, serve, most):
    origin = Origin(lab)
    postern = serve("version: 1", "--learn")
    for size, protocol in (most, "json-rpc"), (most + 1, "rest"):
        body = filled(call("eth_call", [""]))(size)
        for path, headers in (f"/{size}", {}), (f"/{size}/chunked", CHUNKED):
            answer = post(lab, body, "--http1.1", headers=headers, url=URL + path)
            assert (answer.body, origin.requests.pop().body) == ("ok", body)
            assert postern.record(path=path)["protocol"] == protocol
