"""What one HTTP/2 peer can have postern hold."""

import struct
from pathlib import Path

import pytest
from support.limits import limit
from support.policies import everything
from support.wire import H2, Listener, connect, read_to_end

HEADERS = 1
END_STREAM, END_HEADERS = 1, 4
OK = (200, None, b"ok")


@limit("http2_streams")
def test_streams_from_a_client_and_to_an_origin(lab, serve, most):
    listener = Listener(lab, H2)
    serve(everything())
    client = connect(lab, H2)
    for _ in range(most + 1):  # It has not read the server's settings yet.
        client.request()
    with pytest.raises(ConnectionError, match="REFUSED_STREAM"):
        client.read_head()
    full = listener.accept()
    for _ in range(most):
        full.read_head()
    assert not listener.has_caller()

    other = connect(lab, H2)
    other.request()
    listener.accept().answer()
    assert other.read_reply() == OK


@limit("interim (1xx) responses")
def test_interim_responses_that_arrive_together(lab, serve, most):
    listener = Listener(lab, H2)
    serve(everything())
    client = connect(lab)
    client.request()
    origin = listener.accept()

    def statuses_after(count):
        origin.read_head()
        for _ in range(count):
            origin.h2.send_headers(origin.stream, [(":status", "103")])
        origin.respond(204)
        return [client.read_head()[":status"] for _ in range(most + 1)]

    assert statuses_after(most) == ["103"] * most + ["204"]
    client.request()
    assert statuses_after(most + 1) == ["103"] * most + ["502"]


@limit("HTTP/2 frames queued")
def test_answers_to_a_client_that_does_not_read(lab, serve, most):
    # The kernel and postern's own buffer take some 5,000 of these frames before any is queued.
    for where, buffer in (lab.host, "tcp_wmem"), (lab.workload, "tcp_rmem"):
        with where.entered():
            Path("/proc/sys/net/ipv4", buffer).write_text("4096 4096 4096")
    listener = Listener(lab)
    serve(everything(), limits={"http2_streams": 1})

    def provoke(count):
        """Each stream past the first is answered with a reset."""
        client = connect(lab, H2)
        client.request("POST", body=None)
        origin = listener.accept()
        origin.read_head()
        start = struct.pack(">IB", 1 << 8 | HEADERS, END_STREAM | END_HEADERS)
        streams = range(3, 3 + 2 * count, 2)
        client.socket.sendall(b"".join(start + one.to_bytes(4) + b"\x82" for one in streams))
        return client, origin

    client, origin = provoke(most - 1)
    client.write(b"still served")
    assert origin.read() == b"still served"
    assert read_to_end(provoke(most + 6000)[1].socket) == b""
