"""HTTP/1 on the wire: connection reuse, framing, and what is refused as ambiguous."""

import socket

import pytest
from support.origin import Origin
from support.policies import HOST, allow, endpoint, everything, policy
from support.wire import H2, Http1, Listener, connect, dial, read_to_end, reset

from lab.namespace import wait_for
from lab.network import GATEWAY
from lab.postern import EXPLICIT_PORT


def head(*fields, first="POST / HTTP/1.1"):
    return "\r\n".join([first, f"Host: {HOST}", *fields, "", ""])


CHUNKED = head("Transfer-Encoding: chunked")
AMBIGUOUS = {
    "two lengths": head("Content-Length: 0", "Content-Length: 30"),
    "one length twice": head("Content-Length: 1", "Content-Length: 1") + "x",
    "a list of lengths": head("Content-Length: 1, 1") + "x",
    "a signed length": head("Content-Length: +1") + "x",
    "an empty length": head("Content-Length: "),
    "a huge length": head("Content-Length: " + "9" * 20),
    "length and chunks": head("Content-Length: 5", "Transfer-Encoding: chunked") + "0\r\n\r\n",
    "chunks and length": head("Transfer-Encoding: chunked", "Content-Length: 5") + "0\r\n\r\n",
    "another coding": head("Transfer-Encoding: gzip, chunked") + "0\r\n\r\n",
    "an unknown coding": head("Transfer-Encoding: xchunked") + "0\r\n\r\n",
    "chunks in HTTP/1.0": head("Transfer-Encoding: chunked", first="POST / HTTP/1.0") + "0\r\n\r\n",
    "a space before the colon": head("Content-Length : 1") + "x",
    "a folded field": head("X: a", " Content-Length: 1") + "x",
    "a bare line feed": head("X: a\nContent-Length: 1") + "x",
    "a bare carriage return": head("X: a\rContent-Length: 1") + "x",
    "a NUL in a value": head("X: a\0b"),
    "two hosts": head(f"Host: {HOST}"),
    "no host": "GET / HTTP/1.1\r\n\r\n",
    "another version": head(first="GET / HTTP/1.2"),
    "a space in the target": head(first="GET /a b HTTP/1.1"),
    "a chunk size that is no number": CHUNKED + "0x1\r\nx\r\n0\r\n\r\n",
    "a chunk size that overflows": CHUNKED + "1" + "0" * 16 + "\r\n\r\n",
    "a chunk that runs over": CHUNKED + "1\r\nxyz\r\n0\r\n\r\n",
    "a chunk that ends in other bytes": CHUNKED + "1\r\nxyz0\r\n\r\n",
    "a line feed in a chunk's extension": CHUNKED + "1;a\nb\r\nx\r\n0\r\n\r\n",
    "a line feed in a quoted extension": CHUNKED + '1;a="\nb"\r\nx\r\n0\r\n\r\n',
    "a folded trailer": CHUNKED + "0\r\nX: a\r\n b\r\n\r\n",
}


@pytest.mark.parametrize("way", ["tls", "plain", "absolute"])
def test_ambiguous_framing_gets_400_and_a_close(lab, serve, way):
    port = 443 if way == "tls" else 80
    origin = Listener(lab, port=port, tls=False)
    serve(everything(), redirect=way != "absolute")
    for fault, text in AMBIGUOUS.items():
        if way == "absolute":
            client = Http1(dial(lab, GATEWAY, EXPLICIT_PORT))
            text = text.replace(" /", f" http://{HOST}/", 1)
        else:
            client = connect(lab, port=port, tls=way == "tls")
        client.socket.sendall((text + head(first="GET /smuggled HTTP/1.1")).encode())
        assert client.read_reply()[:2] == (400, "malformed_request"), fault
        client.await_end()
        assert not origin.has_caller(), fault


def test_pipelined_requests_are_each_judged_and_answered_in_order(lab, serve):
    origin = Origin(lab, lambda request: request.reply(request.path.encode() + request.read_body()))
    serve(policy(endpoint(rules=[allow(path="/ok/*")])))
    hidden = head(first="GET /ok/hidden HTTP/1.1")
    client = connect(lab)
    client.socket.sendall(
        (
            head(first="GET /ok/1 HTTP/1.1")
            + (head(f"Content-Length: {len(hidden)}", first="POST /no HTTP/1.1") + hidden)
            + (head("Transfer-Encoding: chunked", first="POST /ok/2 HTTP/1.1") + "1\r\n+\r\n0\r\n")
            + ("\r\n\r\n" + head("Connection: close", first="GET /ok/3 HTTP/1.1"))
            + head(first="GET /ok/late HTTP/1.1")
        ).encode()
    )
    replies = [client.read_reply() for _ in range(4)]
    assert [reason or body for _, reason, body in replies] == [
        b"/ok/1",
        "no_rule_matched",
        b"/ok/2+",
        b"/ok/3",
    ]
    client.await_end()
    assert [seen.target for seen in origin.requests] == ["/ok/1", "/ok/2", "/ok/3"]
    assert origin.connections == 1


@pytest.fixture
def plain(lab, serve):
    """Opens a connection without TLS, sends the text, and returns both ends."""
    listener = Listener(lab, port=80, tls=False)
    serve(everything(), config={"workers": 1})

    def send(text):
        client = connect(lab, port=80, tls=False)
        client.socket.sendall(text.encode())
        return client, listener.accept()

    return send


def test_a_client_that_closes_its_half_still_gets_its_replies(plain):
    client, origin = plain(head(first="GET /1 HTTP/1.1") + head(first="GET /2 HTTP/1.1"))
    client.socket.shutdown(socket.SHUT_WR)
    origin.answer(b"first")
    origin.answer(b"second")
    assert [client.read_reply()[2], client.read_reply()[2]] == [b"first", b"second"]
    client.await_end()


def test_messages_may_arrive_one_byte_at_a_time(plain):
    def drip(end, text):
        for byte in text.encode():
            end.socket.sendall(bytes([byte]))

    client, origin = plain(head())
    origin.answer()
    client.read_reply()
    body = "2;a=b\r\nxy\r\n1\r\nz\r\n0\r\nX-Sum: 3\r\n\r\n"
    drip(client, CHUNKED + body)
    assert (origin.read_head()[":method"], origin.read_body()) == ("POST", b"xyz")
    drip(origin, "HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n" + body)
    assert client.read_reply() == (200, None, b"xyz")
    assert client.trailers == origin.trailers == {"x-sum": "3"}


def test_fields_for_one_hop_go_no_further(plain):
    for_postern = ["Connection: X-Hop, Upgrade", "X-Hop: 1", "Keep-Alive: 5", "Upgrade: h2c"]
    client, origin = plain(head(*for_postern, "Proxy-Authorization: Basic eDp5", "X-End: 1"))
    assert [name for name in origin.read_head() if name[0] != ":"] == ["x-end", "content-length"]
    origin.respond(200, {"connection": "x-hop", "x-hop": 1, "keep-alive": "timeout=5"})
    assert client.read_head() == {":status": "200", "content-length": "0"}


def test_a_reply_that_ends_with_its_connection_is_framed_for_each_client(plain):
    def closing_reply(version, ending):
        client, origin = plain(head(first=f"GET / HTTP/{version}"))
        origin.read_head()
        origin.socket.sendall(b"HTTP/1.0 200 OK\r\n\r\nall")
        assert client.read_head()[":status"] == "200"
        ending(origin.socket)
        return client

    assert closing_reply("1.1", socket.socket.close).read_body() == b"all"
    client = closing_reply("1.0", socket.socket.close)
    assert (client.take(10), client.socket.recv(1)) == (b"all", b"")

    with pytest.raises(ConnectionError):
        closing_reply("1.1", reset).read_body()
    client = closing_reply("1.0", reset)
    with pytest.raises(ConnectionResetError):
        while client.socket.recv(10):
            pass


def test_a_reply_that_cannot_be_trusted_becomes_a_502(plain):
    for text in [
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nxy",
        "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
        "HTTP/1.1 200 OK\r\nX: " + "y" * 70_000 + "\r\n\r\n",
        "SSH-2.0-server\r\n",
    ]:
        client, origin = plain(head())
        origin.read_head()
        origin.socket.sendall(text.encode())
        assert client.read_reply()[:2] == (502, "upstream_protocol"), text[:60]
        origin.await_end()


def test_bytes_after_a_reply_never_answer_the_next_request(lab, serve):
    listener = Listener(lab)
    serve(everything())
    client = connect(lab, H2)
    # A 204 has no body, whatever it declares, and HTTP/2 clients refuse one that declares any.
    client.request()
    origin = listener.accept()
    origin.read_head()
    extra = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
    origin.socket.sendall(b"HTTP/1.1 204 None\r\nContent-Length: %d\r\n\r\n" % len(extra) + extra)
    assert client.read_head() == {":status": "204"}

    client.request()
    listener.accept().answer(b"fresh")
    assert client.read_reply() == (200, None, b"fresh")


def test_a_body_whose_framing_breaks_later_is_cut_for_the_origin(plain):
    client, origin = plain(CHUNKED + "2\r\nok\r\n")
    assert (origin.read_head()[":method"], origin.read()) == ("POST", b"ok")
    client.socket.sendall(b"no\r\n0\r\n\r\n")
    assert client.read_reply()[:2] == (400, "malformed_request")
    origin.await_end()


def test_a_413_gets_through_from_an_origin_that_resets_the_upload(plain):
    client, origin = plain(head("Content-Length: 8000000") + "x" * 100_000)
    origin.read_head()
    origin.respond(413, body=b"too large")
    origin.cut()
    client.socket.sendall(b"x" * 7_900_000)
    assert client.read_reply() == (413, None, b"too large")


def test_a_client_that_gives_up_on_a_stalled_upload_is_noticed(lab, serve):
    listener = Listener(lab, port=80, tls=False)
    postern = serve(everything())
    client = connect(lab, port=80, tls=False)
    client.request("PUT", body=None)
    wait_for(listener.has_caller, "the origin to be dialled")
    client.socket.settimeout(0.3)
    with pytest.raises(TimeoutError):
        for _ in range(1000):
            client.write(b"x" * 100_000)
    client.cut()
    postern.record(reason="client_closed")


def test_an_origin_may_decline_an_upload_before_it_begins(plain):
    client, origin = plain(head("Expect: 100-continue", "Content-Length: 2000000"))
    assert origin.read_head()["expect"] == "100-continue"
    origin.respond(401)
    assert client.read_head() == {":status": "401", "content-length": "0", "connection": "close"}
    origin.await_end()


def test_a_refused_upload_is_never_asked_for(lab, serve):
    origin = Listener(lab)
    serve(policy(endpoint(rules=[allow("GET")])))
    client = connect(lab)
    client.request("PUT", "/", {"expect": "100-continue", "content-length": 2 << 20}, None)
    assert client.read_reply()[:2] == (403, "no_rule_matched")
    assert read_to_end(client.socket) == b""
    assert not origin.has_caller()


def test_requests_after_a_declined_upgrade_are_still_judged(lab, serve):
    origin = Origin(lab)
    serve(policy(endpoint(rules=[allow("GET", "/socket"), allow("POST", "/socket")])))
    client = connect(lab)
    client.request("GET", "/socket", {"connection": "upgrade", "upgrade": "websocket"})
    client.request("DELETE", "/things")
    assert [client.read_reply()[:2] for _ in range(2)] == [(200, None), (403, "no_rule_matched")]
    assert [seen.method for seen in origin.requests] == ["GET"]
