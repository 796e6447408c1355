"""HTTP/2 flow-control windows follow their reader, and are charged to its source."""

import h2.events
import pytest
from support.faults import shrink_socket_buffers
from support.limits import limit
from support.policies import everything
from support.wire import H1, H2, Listener, connect

from lab.link import move_origin_away
from lab.namespace import wait_for

DATA = 0
KIB, MIB = 1 << 10, 1 << 20
SETTINGS_ACK = bytes([0, 0, 0, 4, 1, 0, 0, 0, 0])


def seem_far(end):
    """It never acknowledges postern's settings, so the first round trip lasts however long the
    test does."""
    end.flush = lambda: end.socket.sendall(end.h2.data_to_send().replace(SETTINGS_ACK, b""))
    return end


def credit(end):
    """What it may send, once postern has answered all that it has sent."""
    for _ in range(3):  # An answer to PING overtakes the frames that were queued with it.
        end.h2.ping(bytes(8))
        events = []
        while not any(isinstance(event, h2.events.PingAckReceived) for event in events):
            end.flush()
            events = end.h2.receive_data(end.socket.recv(1 << 16))
    return end.h2.local_flow_control_window(end.stream)


def download(lab):
    listener = Listener(lab, H2)
    client = connect(lab)
    client.request()
    origin = seem_far(listener.accept())
    origin.read_head()
    origin.respond(body=None)
    client.read_head()
    return origin, client


def upload(lab):
    listener = Listener(lab)
    client = seem_far(connect(lab, H2))
    client.request("PUT", body=None)
    origin = listener.accept()
    origin.read_head()
    return client, origin


def keep_up(sender, reader, size):
    for _ in range(size // (64 * KIB)):
        sender.write(bytes(64 * KIB))
        assert reader.read_exactly(64 * KIB) == bytes(64 * KIB)


@limit("http2_stream_window")
def test_what_a_stream_may_send_while_nothing_is_passed_on(lab, serve, most):
    listener = Listener(lab)
    serve(everything(), limits={"connect_timeout": "1h"})
    client = connect(lab, H2)
    client.request("POST", body=None)
    wait_for(listener.has_caller, "postern to wait for the origin's handshake")
    assert credit(client) == most
    client.write(b"x" * most)
    assert credit(client) == 0
    client.send_frame(DATA, 0, client.stream, b"x")
    with pytest.raises(ConnectionError):
        client.read_head()


@limit("http2_max_stream_window")
@pytest.mark.parametrize("transfer", [download, upload])
def test_a_window_grows_for_a_reader_that_keeps_up(lab, serve, transfer):
    postern = serve(everything(), limits={"http2_max_stream_window": 8 * MIB})
    sender, reader = transfer(lab)
    assert credit(sender) == 256 * KIB
    keep_up(sender, reader, MIB)
    assert 3 * MIB <= credit(sender) <= 4 * MIB
    keep_up(sender, reader, 3 * MIB)
    assert 7 * MIB < credit(sender) <= 8 * MIB
    assert 7 * MIB < postern.metric("postern_buffered_bytes") < 9 * MIB
    sender.cut()
    wait_for(lambda: postern.metric("postern_buffered_bytes") == 0, "the charge to end")


@pytest.mark.parametrize("transfer", [download, upload])
def test_a_window_stays_small_for_a_reader_that_stalls(lab, serve, transfer):
    shrink_socket_buffers(lab.workload, lab.host, lab.outside)
    serve(everything())
    sender, reader = transfer(lab)
    sent = 0
    while room := credit(sender):
        sender.write(bytes(room))
        sent += room
        assert sent < 3 * MIB
    assert reader.read_exactly(sent) == bytes(sent)


def test_a_window_stops_growing_within_its_sources_share(lab, serve):
    postern = serve(everything(), limits={"max_buffered_bytes_per_source": 4 * MIB})
    sender, reader = download(lab)
    keep_up(sender, reader, 4 * MIB)
    assert MIB < credit(sender) <= 2 * MIB
    assert MIB < postern.metric("postern_buffered_bytes") <= 2 * MIB


def test_only_the_client_that_kept_up_starts_its_next_response_with_a_large_window(lab, serve):
    serve(everything())
    origin, client = download(lab)
    keep_up(origin, client, MIB)
    origin.finish()
    assert client.read_body() == b""
    connect(lab).request()
    origin.read_head()
    assert credit(origin) == 256 * KIB
    client.request()
    origin.read_head()
    assert credit(origin) >= 3 * MIB


def test_padding_does_not_use_a_window_up(lab, serve):
    serve(everything(), limits={"max_buffered_bytes_per_source": 1})
    origin, client = download(lab)
    for _ in range(1000):
        while origin.h2.local_flow_control_window(origin.stream) < 257:
            credit(origin)
        origin.h2.send_data(origin.stream, b"x", pad_length=255)
    origin.finish()
    assert client.read_body() == b"x" * 1000


def test_a_far_origin_that_refuses_http1_still_gets_a_bulk_upload(lab, serve):
    move_origin_away(lab, 0.01)
    listener = Listener(lab, H2)
    serve(everything())
    connect(lab).request("PUT", headers={"content-length": MIB}, body=None)
    listener.socket.accept()[0].close()
    origin = listener.accept()
    assert origin.read_head()[":method"] == "PUT" and origin.socket.selected_alpn_protocol() == H2


def test_an_http1_clients_bulk_upload_is_not_held_to_a_far_origins_window(lab, serve):
    move_origin_away(lab, 0.01)
    listener = Listener(lab, H2)
    serve(everything())
    client = connect(lab)
    client.request()
    shared = listener.accept()
    shared.answer()
    client.read_reply()
    client.request("PUT", headers={"content-length": MIB}, body=None)
    own = listener.accept()
    assert own.read_head()[":method"] == "PUT"
    assert [end.socket.selected_alpn_protocol() for end in (shared, own)] == [H2, H1]
