"""RFC 6455, where postern reads the messages and so is the origin's client."""

import json
import queue

import pytest
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.websocket import (
    BINARY,
    CLOSE,
    MASK,
    PING,
    TEXT,
    Client,
    Frame,
    accept,
    echo,
    frame,
    masked,
    read_frame,
)

OPEN = policy(endpoint(protocol="websocket", access="full"))


def test_the_workload_does_not_choose_the_bytes_on_the_wire(lab, serve):
    seen = queue.Queue()

    def note_masks(request):
        accept(request)
        while head := request.rfile.read(2):
            mask, payload = request.rfile.read(4), b""
            for _ in range(head[1] & 0x7F):
                payload += request.rfile.read(1)
                request.wfile.write(frame(PING, mask=None))
            seen.put((mask, masked(payload, mask)))

    Origin(lab, note_masks)
    serve(OPEN)
    client = Client(lab)
    text = b"GET /smuggled HTTP/1.1\r\n"
    # A binary frame is streamed, so each piece continues the mask where the last one left it.
    whole = frame(BINARY, text)
    client.send(whole[:6])
    for start, end in (6, 7), (7, 10), (10, 15), (15, len(whole)):
        client.send(whole[start:end])
        assert [client.receive() for _ in range(start, end)] == [Frame(PING, b"")] * (end - start)
    client.send(frame(BINARY, text), frame(TEXT, text), frame(TEXT, text), frame(PING, text))
    masks, payloads = zip(*(seen.get(timeout=60) for _ in range(5)))
    assert payloads == (text,) * 5
    assert len({MASK, *masks}) == 6


def test_an_upgrade_needs_the_origins_proof(lab, serve):
    Origin(lab, lambda request: accept(request, {"Sec-WebSocket-Accept": "A" * 27 + "="}))
    postern = serve(OPEN)
    assert Client(lab).status == 502
    assert postern.record(reason="upstream_protocol")


def test_a_client_of_another_version_is_told_which_to_use(lab, serve):
    lab.name(HOST)
    serve(OPEN)
    upgrade = ("-HConnection: Upgrade", "-HUpgrade: websocket", "-HSec-WebSocket-Version: 25")
    answer = curl(lab, "--http1.1", *upgrade, f"https://{HOST}/")
    assert (answer.status, answer.reason) == (400, "malformed_request")
    assert answer.headers["sec-websocket-version"] == "13"


def test_a_close_has_a_code_that_may_be_sent_and_no_message_after_it(lab, serve):
    seen = queue.Queue()

    def listen(request):
        accept(request)
        seen.put(list(iter(lambda: read_frame(request.rfile), None)))

    Origin(lab, listen)
    serve(OPEN)
    for code in 999, 1004, 1005, 1006, 1015, 5000:
        client = Client(lab)
        client.send(frame(CLOSE, code.to_bytes(2)))
        assert client.closing()[0] == 1002
        assert seen.get(timeout=60) == [Frame(CLOSE, (1001).to_bytes(2))]
    for payload in b"", (1000).to_bytes(2), (4999).to_bytes(2):
        client = Client(lab)
        client.send(frame(CLOSE, payload), frame(TEXT, "late"))
        assert client.closing() == (1002, "postern: a message follows the close frame")
        assert seen.get(timeout=60) == [Frame(CLOSE, payload)]


@pytest.mark.parametrize("enforcement", ["enforce", "audit"])
def test_a_handshake_carries_no_graphql_request_for_a_server_that_does_not_upgrade(
    lab, serve, enforcement
):
    origin = Origin(lab, echo)
    rules = [allow("GET"), {"allow": {"operation_type": "subscription"}}]
    serve(policy(endpoint(protocol="websocket", rules=rules, enforcement=enforcement)))
    for query in "query=%7Bsecrets%7D", "documentId=saved", "a=b;query=%7Bsecrets%7D":
        assert Client(lab, f"/graphql?{query}").status == 400
    assert origin.connections == 0
    client = Client(lab, "/graphql?room=a")
    client.send(frame(TEXT, json.dumps({"type": "ping"})))
    assert json.loads(client.receive().payload) == {"type": "ping"}
