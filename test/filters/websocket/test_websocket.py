"""What passes on a WebSocket, and how it is closed."""

from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.websocket import (
    BINARY,
    CLOSE,
    CONTINUATION,
    MASK,
    PING,
    TEXT,
    Client,
    Frame,
    accept,
    echo,
    frame,
    read_frame,
)

from lab.namespace import wait_for

CHAT = [allow("GET"), allow("WEBSOCKET_TEXT", "/chat")]
GOING_AWAY = Frame(CLOSE, (1001).to_bytes(2))


def websocket_policy(**keys):
    return policy(endpoint(protocol="websocket", rules=CHAT, **keys))


def test_text_is_joined_and_binary_is_streamed(lab, serve):
    origin = Origin(lab, echo)
    serve(websocket_policy())
    client = Client(lab, "/chat")
    assert client.status == 101
    assert "Sec-WebSocket-Extensions" not in origin.requests[0].headers

    word = "größe".encode()
    fragments = frame(TEXT, word[:3], False) + frame(PING, "?") + frame(CONTINUATION, word[3:])
    for byte in fragments:
        client.send(bytes([byte]))
    assert [client.receive(), client.receive()] == [Frame(PING, b"?"), Frame(TEXT, word)]

    for size in (0, 125, 126, 65535, 65536, 4 << 20):
        client.send(frame(TEXT, "x" * size))
        assert client.receive() == Frame(TEXT, b"x" * size)

    for part in Frame(BINARY, b"\xff" * (5 << 20), False), Frame(CONTINUATION, b"\xfe"):
        client.send(frame(*part))
        assert client.receive() == part

    client.send(frame(CLOSE, b"\x03\xe8bye"))
    assert client.receive() == Frame(CLOSE, b"\x03\xe8bye")


def test_refused_text_closes_both_sides_and_has_its_own_record(lab, serve):
    origin = Origin(lab, echo)
    postern = serve(websocket_policy())
    client = Client(lab, "/feed")
    client.send(frame(TEXT, "hello"), frame(BINARY, "after"))
    code, reason = client.closing()
    assert code == 1008
    assert reason.startswith(f"postern: a text message to /feed on {HOST} is not allowed")
    assert wait_for(lambda: origin.requests[0].frames, "the close") == [GOING_AWAY]
    refused = postern.record(decision="deny", method="WEBSOCKET_TEXT", path="/feed")
    assert (refused["reason"], refused["protocol"]) == ("no_rule_matched", "websocket")
    assert postern.record(decision="allow", method="GET")["status"] == 101
    assert postern.metric("postern_denials_total", reason="no_rule_matched") == 1

    code, reason = closed_after(Client(lab, "/" + "long" * 100), frame(TEXT, "hello"))
    assert (code, len(reason)) == (1008, 123)


def closed_after(client, sent):
    client.send(sent)
    return client.closing()


def test_audit_mode_forwards_refused_text_and_still_closes_on_bad_input(lab, serve):
    origin = Origin(lab, echo)
    postern = serve(websocket_policy(enforcement="audit", graphql_max_body_bytes=1000))
    for sent, code, cause in [
        (frame(TEXT, "hi", mask=None), 1002, "no mask"),
        (frame(TEXT, "hi", reserved=4), 1002, "extension"),
        (frame(3, "hi"), 1002, "opcode"),
        (frame(CONTINUATION, "hi"), 1002, "continues no message"),
        (frame(TEXT, "a", False) + frame(BINARY, "b"), 1002, "inside another"),
        (frame(PING, "a", False), 1002, "fragmented"),
        (frame(PING, "a" * 126), 1002, "125 bytes"),
        (frame(CLOSE, "a"), 1002, "half a code"),
        (b"\x81\xfe\x00\x01" + MASK + b"a", 1002, "length"),
        (b"\x82" + b"\xff" * 9 + MASK, 1002, "length"),
        (frame(TEXT, b"\xed\xa0\x80"), 1007, "UTF-8"),
        (frame(CLOSE, b"\x03\xe8\xff"), 1007, "UTF-8"),
        (frame(TEXT, "x" * 1001)[:8], 1009, "graphql_max_body_bytes"),
        (frame(TEXT, "x" * 600, False) + frame(CONTINUATION, "x" * 401), 1009, "1000 bytes"),
    ]:
        got, reason = closed_after(Client(lab, "/chat"), sent)
        assert got == code and cause in reason
        assert wait_for(lambda: origin.requests[-1].frames, "the close") == [GOING_AWAY]

    client = Client(lab, "/feed")
    client.send(frame(TEXT, "x" * 1000))
    assert client.receive() == Frame(TEXT, b"x" * 1000)
    assert postern.record(decision="audit")["method"] == "WEBSOCKET_TEXT"


def test_unfinished_messages_count_against_the_buffer_limit(lab, serve):
    Origin(lab, echo)
    serve(websocket_policy(), config={"limits": {"max_buffered_bytes": 100_000}})
    client = Client(lab, "/chat")
    for _ in range(3):
        client.send(frame(TEXT, "x" * 90_000))
        assert client.receive().opcode == TEXT
    code, reason = closed_after(client, frame(TEXT, "x" * 100_001, False))
    assert code == 1013 and "limits.max_buffered_bytes" in reason


def test_a_close_waits_for_the_end_of_the_origins_frame(lab, serve):
    whole = frame(TEXT, "first half, second half", mask=None)

    def stall_in_a_frame(request):
        accept(request)
        request.wfile.write(whole[:12])
        read_frame(request.rfile)
        request.wfile.write(whole[12:] + frame(TEXT, "too late", mask=None))

    Origin(lab, stall_in_a_frame)
    serve(websocket_policy())
    client = Client(lab, "/feed")
    assert client.stream.read(12) == whole[:12]
    client.send(frame(TEXT, "hello"))
    assert client.stream.read(len(whole) - 12) == whole[12:]
    assert client.closing()[0] == 1008


def test_only_a_valid_handshake_without_compression_opens(lab, serve):
    origin = Origin(lab, lambda request: accept(request, {"Sec-WebSocket-Extensions": "x"}))
    postern = serve(websocket_policy(enforcement="audit"))
    assert curl(lab, f"https://{HOST}/chat").reason == "malformed_request"
    assert Client(lab, headers={"Sec-WebSocket-Version": "8"}).status == 400
    assert Client(lab, headers={"Sec-WebSocket-Key": "short"}).status == 400
    assert origin.connections == 0
    assert Client(lab).status == 502
    assert postern.record(reason="upstream_protocol")


def test_nothing_is_read_after_an_upgrade_on_a_rest_endpoint(lab, serve):
    origin = Origin(lab, echo)
    serve(policy(endpoint(protocol="rest", rules=[allow("GET"), allow("POST")])))
    client = Client(lab)
    client.send(frame(TEXT, b"\xff", False, reserved=4))
    assert client.receive() == Frame(TEXT, b"\xff", False)
    assert origin.requests[0].headers["Sec-WebSocket-Extensions"] == "permessage-deflate"
