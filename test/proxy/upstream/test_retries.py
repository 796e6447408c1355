"""Connections to origins are used again, and a request is repeated only when that is safe."""

import struct

import pytest
from h2.errors import ErrorCodes
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, everything
from support.wire import H1, H2, Listener, connect

GOAWAY = 7
OK = (200, None, b"ok")
LOST = (502, "upstream_reset")


@pytest.fixture
def used(lab, serve):
    """A client, a listener, and the origin's end of a connection that has served one request."""

    def start(version):
        listener = Listener(lab, version)
        serve(everything(), config={"workers": 1})
        client = connect(lab)
        client.request()
        origin = listener.accept()
        origin.answer()
        assert client.read_reply() == OK
        return client, listener, origin

    return start


def test_clients_that_come_one_after_another_share_a_connection(lab, serve):
    origin = Origin(lab)
    serve(everything(), config={"workers": 1})
    for version in ("--http1.1", "--http2", "--http1.0"):
        assert curl(lab, version, "-d", "x", f"https://{HOST}/").body == "ok"
    assert origin.connections == 1


@pytest.mark.parametrize("version", [H1, H2])
def test_a_connection_that_the_origin_has_closed_is_not_used(used, version):
    client, listener, origin = used(version)
    origin.socket.close()
    client.request("POST", body=b"once")
    assert listener.accept().answer()[1] == b"once"
    assert client.read_reply() == OK


@pytest.mark.parametrize("version", [H1, H2])
def test_a_close_at_reuse_repeats_an_idempotent_request_once(used, version):
    client, listener, origin = used(version)
    client.request("PUT", "/same", body=b"whole")
    assert (origin.read_head()[":path"], origin.read_body()) == ("/same", b"whole")
    origin.socket.close()
    origin = listener.accept()
    assert origin.answer()[1] == b"whole"
    assert client.read_reply() == OK

    client.request()
    origin.read_head()
    origin.socket.close()
    origin = listener.accept()
    origin.read_head()
    origin.socket.close()
    assert client.read_reply()[:2] == LOST
    assert not listener.has_caller()


@pytest.mark.parametrize(
    "version, method, size, answered",
    [(H1, "POST", 4, b""), (H2, "POST", 4, b""), (H1, "PUT", 300_000, b""), (H1, "GET", 0, b"HT")],
    ids=["a POST", "a POST on HTTP/2", "a body that was not kept", "a reply that had begun"],
)
def test_what_may_have_had_an_effect_is_not_repeated(used, version, method, size, answered):
    client, listener, origin = used(version)
    client.request(method, body=b"x" * size)
    assert (origin.read_head()[":method"], len(origin.read_body())) == (method, size)
    origin.socket.sendall(answered)
    origin.socket.close()
    assert client.read_reply()[:2] == LOST
    assert not listener.has_caller()


def go_away(origin, last_stream):
    origin.send_frame(GOAWAY, 0, 0, struct.pack(">II", last_stream, ErrorCodes.NO_ERROR))


@pytest.mark.parametrize("proof", ["GOAWAY", "REFUSED_STREAM"])
def test_a_post_is_repeated_when_the_origin_says_that_it_did_nothing(used, proof):
    client, listener, origin = used(H2)
    client.request("POST", body=b"once")
    assert (origin.read_head()[":method"], origin.read_body()) == ("POST", b"once")
    go_away(origin, 1) if proof == "GOAWAY" else origin.cut(ErrorCodes.REFUSED_STREAM)
    assert listener.accept().answer()[1] == b"once"
    assert client.read_reply() == OK


def test_a_stream_from_before_a_goaway_finishes_and_later_ones_go_elsewhere(lab, used):
    client, listener, origin = used(H2)
    client.request("POST")
    origin.read_head()
    go_away(origin, origin.stream)
    origin.respond(body=None)
    assert client.read_head()[":status"] == "200"

    later = connect(lab)
    later.request("POST")
    listener.accept().answer()
    assert later.read_reply() == OK
    origin.write(b"the rest")
    origin.finish()
    assert client.read_body() == b"the rest"


def test_a_request_that_the_origin_resets_on_purpose_is_not_repeated(used):
    client, listener, origin = used(H2)
    client.request()
    origin.read_head()
    origin.cut(ErrorCodes.INTERNAL_ERROR)
    assert client.read_reply()[:2] == LOST
    assert not listener.has_caller()
