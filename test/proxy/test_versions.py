"""What must hold for every pair of HTTP versions, the client's and the origin's."""

import hashlib
import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.policies import HOST, everything
from support.wire import H1, H2, Http1, Listener, connect

from lab.namespace import wait_for


class Pair:
    def __init__(self, lab, serve, client_version, origin_version):
        self.lab, self.version = lab, client_version
        self.listener = Listener(lab, origin_version)
        self.postern = serve(everything(), config={"workers": 1})

    def open(self, *request, **options):
        """A new client whose request has reached the origin, and the origin's end."""
        client = connect(self.lab, self.version)
        client.request(*request, **options)
        origin = self.listener.accept()
        origin.read_head()
        return client, origin


@pytest.fixture(params=itertools.product([H1, H2], repeat=2), ids=lambda both: " to ".join(both))
def pair(request, lab, serve):
    return Pair(lab, serve, *request.param)


def test_messages_of_every_shape_share_one_connection_on_each_side(pair):
    client = connect(pair.lab, pair.version)
    client.request("POST", "/a%20b?x=%2F&y", {"x-mine": "1", "content-encoding": "gzip"}, b"\0\xff")
    origin = pair.listener.accept()
    head = origin.read_head()
    head.pop(":scheme", None)
    assert head == {
        ":method": "POST",
        ":authority": HOST,
        ":path": "/a%20b?x=%2F&y",
        "x-mine": "1",
        "content-encoding": "gzip",
        "content-length": "2",
    }
    assert origin.read_body() == b"\0\xff"
    origin.respond(201, {"x-theirs": "2"}, b"made")
    assert client.read_head() == {":status": "201", "x-theirs": "2", "content-length": "4"}
    assert client.read_body() == b"made"

    for method, status, length in [("HEAD", 200, "9"), ("GET", 304, None), ("GET", 204, None)]:
        client.request(method)
        assert (origin.read_head()[":method"], origin.read_body()) == (method, b"")
        origin.respond(status, {"content-length": length} if length else {})
        head = client.read_head()
        assert (head[":status"], head.get("content-length")) == (str(status), length)
        assert "transfer-encoding" not in head
        assert client.read_body() == b""

    client.request("PUT", body=None)
    client.finish()
    assert origin.answer(b"")[1] == b""
    assert client.read_reply() == (200, None, b"")
    assert not pair.listener.has_caller()


def test_interim_replies_and_trailers_are_passed_on(pair):
    client, origin = pair.open("PUT", "/", {"expect": "100-continue", "te": "trailers"}, None)
    # For an HTTP/2 origin, postern sends the 100 itself.
    if isinstance(origin, Http1):
        origin.respond(100)
    assert client.read_head() == {":status": "100"}
    origin.respond(103, {"link": "</style.css>"})
    assert client.read_head() == {":status": "103", "link": "</style.css>"}

    client.write(b"up")
    client.finish({"x-sum": "1", "authorization": "late"})
    assert (origin.read_body(), origin.trailers) == (b"up", {"x-sum": "1"})
    origin.respond(body=None)
    origin.write(b"down")
    origin.finish({"grpc-status": "0"})
    assert (client.read_reply(), client.trailers) == ((200, None, b"down"), {"grpc-status": "0"})


def test_each_piece_is_passed_on_as_it_arrives_in_both_directions(pair):
    client, origin = pair.open("POST", body=None)
    origin.respond(200, {"content-type": "text/event-stream"}, None)
    assert client.read_head()[":status"] == "200"
    for number in range(5):
        event = b"data: %d\n\n" % number
        client.write(event)
        assert origin.read_exactly(len(event)) == event
        origin.write(event)
        assert client.read_exactly(len(event)) == event
    client.finish()
    assert origin.read_body() == b""
    origin.finish()
    assert client.read_body() == b""
    record = pair.postern.record(method="POST")
    assert (record["bytes_sent"], record["bytes_received"], record.get("reason")) == (45, 45, None)


def flood(sender, receiver):
    """Writes to an end whose peer reads nothing until the writer has stalled, and then all."""
    block, blocks, sent = os.urandom(1 << 16), 768, []

    def send():
        for _ in range(blocks):
            sender.write(block)
            sent.append(len(block))
        sender.finish()

    def has_stalled():
        counts.append(len(sent))
        return len(counts) > 15 and counts[-15] == counts[-1]

    with ThreadPoolExecutor() as pool:
        sending, counts = pool.submit(send), []
        wait_for(has_stalled, "the writer to stall")
        assert len(sent) < blocks / 2
        digest = hashlib.sha1()
        for piece in iter(receiver.read, b""):
            digest.update(piece)
        sending.result()
    assert digest.digest() == hashlib.sha1(block * blocks).digest()


def test_a_reader_that_stops_holds_the_writer_back_and_loses_nothing(pair):
    client, origin = pair.open("POST", body=None)
    flood(client, origin)
    origin.respond(body=None)
    assert client.read_head()[":status"] == "200"
    flood(origin, client)


def test_an_early_reply_reaches_a_client_that_is_still_uploading(pair):
    client, origin = pair.open("PUT", "/", {"content-length": 1 << 30}, None)
    client.write(b"x" * 60_000)
    origin.respond(413, body=b"too large")
    assert client.read_reply() == (413, None, b"too large")
    with pytest.raises(ConnectionError):
        origin.read_body()


@pytest.mark.parametrize("length", [{}, {"content-length": 100}], ids=["open-ended", "declared"])
def test_a_cut_reply_never_looks_complete(pair, length):
    client, origin = pair.open()
    origin.respond(200, length, None)
    origin.write(b"start")
    assert (client.read_head()[":status"], client.read_exactly(5)) == ("200", b"start")
    origin.socket.close() if length else origin.cut()
    with pytest.raises(ConnectionError):
        client.read_body()
    assert pair.postern.record(reason="upstream_reset")["decision"] == "allow"


@pytest.mark.parametrize("moment", ["in the upload", "before the head", "in the download"])
def test_the_origin_is_let_go_when_the_client_leaves(pair, moment):
    client, origin = pair.open("POST", body=None)
    client.write(b"prompt")
    assert origin.read_exactly(6) == b"prompt"
    if moment != "in the upload":
        client.finish()
        assert origin.read_body() == b""
    if moment == "in the download":
        origin.respond(body=None)
        origin.write(b"token")
        assert (client.read_head()[":status"], client.read_exactly(5)) == ("200", b"token")
    client.socket.close()
    origin.await_end()
    pair.postern.record(reason="client_closed")
