"""An upgrade is a write, and one to another protocol passes only where nothing reads messages."""

import pytest
from support import postern as run
from support import websocket as ws
from support.credentials import PLACEHOLDER, SECRET, URL, rest, serve_token
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.wire import Listener, connect

SPDY = "SPDY/3.1"
# A SPDY control frame. As WebSocket frames, these bytes would be refused.
RAW = b"\x80\x03\x00\x06\xff\xff\x00\x04\x00\x00\x00\x01"


def offer(protocols):
    return {"connection": "Upgrade", "upgrade": protocols}


def ask(lab, protocols, method="POST", target="/exec", body=b"", **headers):
    client = connect(lab)
    client.request(method, target, offer(protocols) | headers, body)
    return client


def receive(end, count):
    data = b""
    while len(data) < count:
        data += end.take(count - len(data))
    return data


def explain(postern, protocols, method="POST", target="/exec"):
    headers = [f"-H{name}: {value}" for name, value in offer(protocols).items()]
    words = ("--config", postern.config, "--binary", "/a", "-X", method, *headers, URL + target)
    return run("explain", *words).stdout


@pytest.mark.parametrize("keys", [{}, {"rules": [allow("POST")]}], ids=["uninspected", "rest"])
@pytest.mark.parametrize(
    "offered, sent, chosen, body",
    [
        (SPDY, SPDY, SPDY, b""),
        (f"h2c, {SPDY}, TLS/1.2, x", f"{SPDY}, x", "spdy/3.1", b""),
        ("tcp", "tcp", "tcp", b'{"Tty": true}'),
    ],
)
def test_another_protocol_is_relayed(lab, serve, keys, offered, sent, chosen, body):
    listener = Listener(lab)
    postern = serve(policy(endpoint(**keys)))
    client = ask(lab, offered, body=body)
    origin = listener.accept()
    assert (origin.read_head().get("upgrade"), origin.read_body()) == (sent, body)
    origin.respond(101, offer(chosen))
    assert client.read_head()["upgrade"] == chosen
    for sender, receiver in (client, origin), (origin, client):
        sender.socket.sendall(RAW)
        assert receive(receiver, len(RAW)) == RAW
    assert explain(postern, offered).startswith("allow")


def test_http2_and_tls_are_declined_and_need_no_post(lab, serve):
    origin = Origin(lab)
    serve(policy(endpoint(access="read-only")))
    for offered in "h2c", "h2", "HTTP/2.0", "TLS/1.2, HTTP/1.1", "H2C-14":
        assert ask(lab, offered, "GET").read_reply() == (200, None, b"ok")
    assert not any("Upgrade" in seen.headers for seen in origin.requests)


@pytest.mark.parametrize("chosen", ["h2c", "websocket", f"{SPDY}, h2c", "SPDY/2"])
def test_the_origin_must_choose_what_was_offered(lab, serve, chosen):
    listener = Listener(lab)
    serve(policy(rest()))
    client = ask(lab, f"{SPDY}, h2c")
    origin = listener.accept()
    assert origin.read_head().get("upgrade") == SPDY
    origin.respond(101, offer(chosen))
    assert client.read_reply()[:2] == (502, "upstream_protocol")


def test_an_upgrade_needs_post_and_suggest_adds_it(lab, serve):
    origin = Origin(lab, ws.echo)
    rules = [allow("GET"), allow("POST", "/open/**")]
    denied = [{"method": "POST", "path": "/open/not"}]
    postern = serve(policy(endpoint(rules=rules, deny_rules=denied)))
    assert [ws.Client(lab, path).status for path in ("/feed", "/open/not")] == [403, 403]
    status, reason, text = ask(lab, SPDY, "GET", "/feed").read_reply()
    assert (status, reason) == (403, "no_rule_matched") and b"method: POST" in text
    assert origin.requests == []
    assert ws.Client(lab, "/open/a").status == 101
    assert "the method differs" in explain(postern, "websocket", "GET", "/feed")

    postern.record(path="/feed")
    postern.policy.write_text(run("suggest", "--policy", postern.policy, postern.audit_log).stdout)
    binary = postern.record(path="/feed")["binary"]
    words = ("--policy", postern.policy, "--binary", binary, "-X", "WEBSOCKET_TEXT")
    assert run("explain", *words, f"{URL}/feed").returncode == 0
    assert run("explain", *words, f"{URL}/open/not").returncode == 1


def test_binary_messages_need_what_text_needs(lab, serve):
    origin = Origin(lab, ws.echo)
    postern = serve(policy(endpoint(protocol="websocket", access="read-only")))
    client = ws.Client(lab)
    client.send(ws.frame(ws.BINARY, "do it"))
    assert client.receive().opcode == ws.CLOSE
    assert "WEBSOCKET_TEXT" in postern.record(method="WEBSOCKET_BINARY")["message"]
    assert ws.BINARY not in [one.opcode for one in origin.requests[0].frames]
    words = ("--policy", postern.policy, "--binary", "/a", "-X", "WEBSOCKET_BINARY", URL)
    assert "a binary message" in run("explain", *words).stdout


STAGE = {"keys": {"middleware": "openshell/regex", "endpoints": {"include": [HOST]}}}
READERS = {
    "endpoints.exclude": policy(rest(), network_middlewares=STAGE),
    "websocket_credential_rewrite": policy(rest(websocket_credential_rewrite=True)),
    "not a WebSocket upgrade": policy(endpoint(protocol="websocket", access="full")),
    "another protocol": policy(endpoint(protocol="graphql", access="full")),
    "upgrade is refused": policy(endpoint(protocol="mcp", rules=[{"allow": {"method": "ping"}}])),
}


@pytest.mark.parametrize("words", READERS)
def test_another_protocol_is_refused_where_messages_are_read(lab, serve, words):
    origin = Origin(lab)
    postern = serve(READERS[words])
    status, reason, text = ask(lab, SPDY).read_reply()
    assert (status, reason, origin.requests) == (400, "malformed_request", [])
    assert words in text.decode() and words in explain(postern, SPDY)


def test_where_messages_are_read_only_websocket_is_offered(lab, serve):
    origin = Origin(lab, ws.echo)
    serve(READERS["endpoints.exclude"])
    assert ws.Client(lab, headers={"Upgrade": f"{SPDY}, websocket"}).status == 101
    assert origin.requests[0].headers["Upgrade"] == "websocket"


def test_a_credentials_host_must_allow_what_is_not_inspected(lab, serve):
    Origin(lab)
    postern = serve_token(serve)
    assert ask(lab, SPDY).read_reply()[:2] == (403, "credential_misuse")
    assert "allow_uninspected_credentials" in explain(postern, SPDY)


def test_a_secret_is_masked_in_another_protocol(lab, serve):
    listener = Listener(lab)
    serve_token(serve, rest(allow_uninspected_credentials=True))
    client = ask(lab, SPDY, authorization=f"Bearer {PLACEHOLDER}")
    origin = listener.accept()
    assert origin.read_head().get("upgrade") == SPDY
    origin.respond(101, offer(SPDY))
    assert client.read_head()[":status"] == "101"
    origin.socket.sendall(RAW + SECRET[:9].encode())
    assert receive(client, len(RAW)) == RAW
    origin.socket.sendall(SECRET[9:].encode() + RAW)
    assert receive(client, len(SECRET) + len(RAW)) == b"*" * len(SECRET) + RAW
