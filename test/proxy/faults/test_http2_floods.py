"""HTTP/2 peers that make work without making progress. Each sends a bounded amount."""

import contextlib
import socket
import struct
import threading

import hpack
import pytest
from h2.errors import ErrorCodes
from support.faults import Neighbour, shrink_socket_buffers
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.wire import H2, Listener, connect, read_to_end

from lab.namespace import wait_for

DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, PING, GOAWAY = 0, 1, 2, 3, 4, 6, 7
WINDOW_UPDATE, CONTINUATION, UNKNOWN = 8, 9, 0xEE
END_STREAM, END_HEADERS = 1, 4
RULES = policy(*(endpoint(port=port, rules=[allow("GET"), allow("PUT")]) for port in (80, 443)))


def frame(kind, flags=0, stream=0, payload=b""):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def literally(*fields):
    """A block that leaves the decoder's table as it is."""
    return hpack.Encoder().encode([(*field, True) for field in fields], huffman=False)


def head(method):
    return literally((":method", method), (":scheme", "http"), (":authority", HOST), (":path", "/"))


def requests(method, count, then=lambda stream: b""):
    block = head(method)
    return b"".join(
        frame(HEADERS, END_STREAM | END_HEADERS, stream, block) + then(stream)
        for stream in range(3, 3 + 2 * count, 2)
    )


# Stream 1 is open in both directions when these are sent.
FROM_EITHER_SIDE = {
    "PING, with the answers unread": lambda: frame(PING, payload=bytes(8)) * 50_000,
    "SETTINGS, with the answers unread": lambda: frame(SETTINGS) * 100_000,
    "SETTINGS with many entries": lambda: frame(SETTINGS, payload=struct.pack(">HI", 4, 9) * 33),
    "empty DATA": lambda: frame(DATA, 0, 1) * 2000,
    "PRIORITY": lambda: frame(PRIORITY, 0, 1, bytes(5)) * 2000,
    "CONTINUATION": lambda: frame(HEADERS, END_STREAM, 1) + frame(CONTINUATION, 0, 1) * 100,
    "a window past its largest size": lambda: frame(WINDOW_UPDATE, 0, 0, b"\x7f\xff\xff\xff"),
    "a frame past its largest size": lambda: frame(DATA, 0, 1, bytes(20_000)),
}
FROM_A_CLIENT = {
    **FROM_EITHER_SIDE,
    "streams past the limit, with the refusals unread": lambda: requests("DELETE", 50_000),
}


@contextlib.contextmanager
def flooding(peer, frames):
    """Sends them from a thread, since postern may stop reading."""

    def send():
        with contextlib.suppress(OSError):
            peer.socket.sendall(frames)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            peer.socket.shutdown(socket.SHUT_RDWR)
        sender.join()
        peer.socket.close()


@pytest.fixture
def scene(lab, serve):
    """postern with one worker, an origin of the test's on port 80, and a neighbour."""
    shrink_socket_buffers(lab.workload, lab.host, lab.outside)
    Origin(lab)
    listener = Listener(lab, H2, port=80, tls=False)
    return serve(RULES, config={"workers": 1}), listener, Neighbour(lab)


def plain_client(lab):
    return connect(lab, H2, port=80, tls=False)


def test_a_client_that_floods_is_cut_off_and_the_record_says_so(lab, scene):
    postern, listener, neighbour = scene
    origin = None
    for number, (name, frames) in enumerate(FROM_A_CLIENT.items()):
        client = plain_client(lab)
        client.request("PUT", f"/{number}", body=None)
        origin = origin or listener.accept()
        origin.read_head()
        with flooding(client, frames()):
            neighbour.assert_served()
            assert postern.record(path=f"/{number}")["reason"] == "malformed_request", name
            origin.await_end()


def test_an_origin_that_floods_is_cut_off_and_the_client_is_told(lab, scene):
    postern, listener, neighbour = scene
    client = plain_client(lab)
    for number, (name, frames) in enumerate(FROM_EITHER_SIDE.items()):
        client.request("GET", f"/{number}")
        origin = listener.accept()
        origin.read_head()
        origin.respond(body=None)
        assert client.read_head()[":status"] == "200"
        with flooding(origin, frames()):
            neighbour.assert_served()
            assert postern.record(path=f"/{number}")["reason"] == "upstream_protocol", name
            with pytest.raises(ConnectionError):
                client.read_body()


def goaways_to(client):
    """The last stream and the code of each GOAWAY, until the connection ends."""
    client.socket.shutdown(socket.SHUT_WR)
    data, found = memoryview(read_to_end(client.socket)), []
    while data:
        size = int.from_bytes(data[:3])
        if data[3] == GOAWAY:
            found.append(struct.unpack(">II", data[9:17]))
        data = data[9 + size :]
    return found


def test_a_client_that_resets_its_streams_at_once_gets_no_more_of_them(lab, scene):
    _, _, neighbour = scene
    client = plain_client(lab)
    cancel = struct.pack(">I", ErrorCodes.CANCEL)
    client.socket.sendall(requests("DELETE", 5000, lambda one: frame(RST_STREAM, 0, one, cancel)))
    neighbour.assert_served()
    assert goaways_to(client)[0][0] < 2 * 5000


def test_streams_that_postern_is_made_to_reset_leave_nothing_running(lab, scene):
    postern, listener, neighbour = scene
    client, origin = plain_client(lab), None
    for _ in range(150):
        client.request("PUT", body=None)
        origin = origin or listener.accept()
        origin.read_head()
        client.send_frame(WINDOW_UPDATE, 0, client.stream, b"\x7f\xff\xff\xff")
        origin.await_end()
        client.await_end()
    neighbour.assert_served()
    wait_for(lambda: len(postern.records(reason="malformed_request")) == 150, "a record of each")


def test_frames_that_mean_nothing_and_heads_that_unpack_large_cost_only_their_sender(lab, scene):
    _, listener, neighbour = scene
    client = plain_client(lab)
    client.socket.sendall((frame(UNKNOWN) + frame(WINDOW_UPDATE, 0, 0, b"\0\0\0\1")) * 20_000)
    # A field of 4,000 bytes enters the table, and each further byte stands for it again.
    large = hpack.Encoder().encode([("x", "y" * 4000)], huffman=False) + b"\xbe" * 12_000
    client.request()
    origin = listener.accept()
    origin.answer()
    assert client.read_reply() == (200, None, b"ok")
    client.h2.encoder.encode = lambda _: head("GET") + large
    client.request()
    neighbour.assert_served()
    assert client.read_reply()[:2] == (400, "malformed_request")
