"""RFC 9110, 9112 and 9113."""

import contextlib
import shutil
import socket
import ssl
import struct

import pytest
from h2.errors import ErrorCodes
from support.faults import shrink_socket_buffers
from support.origin import Origin
from support.policies import HOST, endpoint, everything, policy
from support.wire import H1, H2, Listener, connect, dial, read_to_end

from lab.network import GATEWAY
from lab.postern import EXPLICIT_PORT, TRUST_VARIABLES

GOAWAY = 7
OK = (200, None, b"ok")
ONE_WORKER = {"workers": 1}


def heeding_alerts(context):
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    return context


def ends_with_alert(connection):
    connection.suppress_ragged_eofs = False
    try:
        assert connection.recv(1) == b""
    except ssl.SSLError as error:
        assert "EOF" in str(error)
        return False
    return True


@pytest.mark.parametrize("version", [H1, H2])
def test_a_reply_that_ends_with_its_connection_is_whole_unless_that_is_reset(lab, serve, version):
    listener = Listener(lab)
    heeding_alerts(listener.tls)
    postern = serve(everything())

    def begin():
        client = connect(lab, version)
        client.request()
        origin = listener.accept()
        origin.read_head()
        origin.socket.sendall(b"HTTP/1.0 200 OK\r\n\r\nsome")
        assert (client.read_head()[":status"], client.read_exactly(4)) == ("200", b"some")
        return client, origin

    client, origin = begin()
    origin.socket.unwrap()  # This also waits for postern's own alert.
    assert client.read_body() == b""

    client, origin = begin()
    origin.socket.shutdown(socket.SHUT_WR)
    assert client.read_body() == b""

    client, origin = begin()
    origin.cut()
    with pytest.raises(ConnectionError):
        client.read_body()
    assert postern.record(reason="upstream_reset")


def test_real_clients_take_a_reply_without_close_notify_as_they_do_directly(lab, serve):
    def close_without_alert(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nwhole")
        request.close_connection = True

    Origin(lab, close_without_alert)
    serve(everything())
    url = f"https://{HOST}/"
    direct = dict.fromkeys(TRUST_VARIABLES, str(lab.origin_ca.certificate))
    python = f"import urllib.request as r; print(r.urlopen('{url}').read().decode(), end='')"
    node = f"fetch('{url}').then((r) => r.text()).then((text) => process.stdout.write(text))"
    for client in (
        ("curl", "-sS", url),
        ("curl", "-sS", "--http1.1", url),
        ("python3", "-c", python),
        (shutil.which("node"), "-e", node),
    ):
        assert lab.workload.must(*client) == lab.host.must(*client, env=direct) == "whole"


@pytest.mark.parametrize("has_alert", [False, True])
def test_an_http10_client_gets_close_notify_only_if_the_origin_sent_it(lab, serve, has_alert):
    listener = Listener(lab)
    heeding_alerts(listener.tls)
    serve(everything())
    trust = heeding_alerts(ssl.create_default_context(cafile=lab.workload.env["SSL_CERT_FILE"]))
    with trust.wrap_socket(dial(lab), server_hostname=HOST) as client:
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        origin = listener.accept()
        origin.read_head()
        origin.socket.sendall(b"HTTP/1.0 200 OK\r\n\r\nsome")
        received = b""
        while not received.endswith(b"some"):
            received += client.recv(4096)
        origin.socket.unwrap() if has_alert else origin.socket.shutdown(socket.SHUT_WR)
        assert ends_with_alert(client) == has_alert


def test_a_fatal_alert_is_no_close_notify(lab, serve):
    listener = Listener(lab)
    postern = serve(everything())
    client = connect(lab)
    client.request()
    origin, _ = listener.socket.accept()
    lab.on_close(origin.close)
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = listener.tls.wrap_bio(incoming, outgoing, server_side=True)
    while True:
        incoming.write(origin.recv(65536))
        with contextlib.suppress(ssl.SSLWantReadError):
            assert tls.read().startswith(b"GET")
            break
        origin.sendall(outgoing.read())

    # The reply, the alert for a record that does not decrypt, and a byte more arrive together.
    tls.write(b"HTTP/1.0 200 OK\r\n\r\nsome")
    incoming.write(b"\x17\x03\x03\x00\x20" + bytes(32))
    with pytest.raises(ssl.SSLError):
        tls.read()
    origin.sendall(outgoing.read() + b"x")
    with pytest.raises(ConnectionError):
        client.read_reply()
    assert postern.record(reason="upstream_reset")


def test_a_tunnel_that_ends_with_bytes_unsent_is_reset(lab, serve):
    shrink_socket_buffers(lab.host, lab.outside, size=4096)
    listener = Listener(lab, port=80, tls=False)
    config = {"limits": {"tunnel_idle_timeout": "1s"}}
    postern = serve(policy(endpoint(port=80, tls="skip")), config=config, redirect=False)
    client = dial(lab, GATEWAY, EXPLICIT_PORT)
    # More than the kernel holds, and too little to hold postern's reading up.
    client.sendall(f"CONNECT {HOST}:80 HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode() + bytes(40_000))
    client.shutdown(socket.SHUT_WR)
    with listener.accept_socket() as origin:
        assert postern.record(protocol="tcp")["bytes_sent"] == 40_000
        with pytest.raises(ConnectionResetError):
            while origin.recv(65536):
                pass


def test_an_idle_connection_to_an_origin_is_closed_with_an_alert(lab, serve):
    listener = Listener(lab)
    heeding_alerts(listener.tls)
    serve(everything(), config={"limits": {"pool_idle_timeout": "100ms"}})
    connect(lab).request()
    origin = listener.accept()
    origin.answer()
    assert ends_with_alert(origin.socket)


def test_relayed_bytes_end_with_an_alert_only_if_their_sender_gave_one(lab, serve):
    listener = Listener(lab, port=993)
    heeding_alerts(listener.tls)
    serve(policy(endpoint(port=993)))
    trust = heeding_alerts(ssl.create_default_context(cafile=lab.workload.env["SSL_CERT_FILE"]))
    for ending in "the client's", "the origin's", "an alert":
        client = trust.wrap_socket(dial(lab, port=993), server_hostname=HOST)
        lab.on_close(client.close)
        client.sendall(b"a LOGIN\r\n")
        origin = listener.accept_socket()
        # postern may have dialled once before, for a greeting.
        while not read_some(origin):
            origin = listener.accept_socket()
        sender, receiver = (origin, client) if ending == "the origin's" else (client, origin)
        sender.sendall(b"last")
        if ending == "an alert":
            sender.setblocking(False)
            with pytest.raises(ssl.SSLWantReadError):
                sender.unwrap()
        else:
            sender.shutdown(socket.SHUT_WR)
        assert receiver.recv(4) == b"last"
        assert ends_with_alert(receiver) == (ending == "an alert")


def read_some(connection):
    try:
        return connection.recv(99)
    except OSError:
        return b""


def test_a_stop_resets_a_reply_that_would_end_with_its_connection(lab, serve):
    listener = Listener(lab, port=80, tls=False)
    postern = serve(everything(), config={"limits": {"drain_timeout": "100ms"}})
    client = connect(lab, port=80, tls=False)
    client.socket.sendall(f"GET / HTTP/1.0\r\nHost: {HOST}\r\n\r\n".encode())
    origin = listener.accept()
    origin.read_head()
    origin.respond(body=None)
    origin.write(b"some")
    assert (client.read_head()[":status"], client.take(4)) == ("200", b"some")
    assert postern.stop() == 0
    with pytest.raises(ConnectionResetError):
        client.socket.recv(1)


def test_a_client_that_closes_its_half_during_a_reply_sees_that_it_is_cut(lab, serve):
    listener = Listener(lab, port=80, tls=False)
    serve(everything())
    client = connect(lab, port=80, tls=False)
    client.request()
    origin = listener.accept()
    origin.read_head()
    origin.respond(body=None)
    assert client.read_head()[":status"] == "200"
    client.socket.shutdown(socket.SHUT_WR)
    origin.await_end()
    with pytest.raises(ConnectionResetError):
        client.socket.recv(1)


@pytest.mark.parametrize("version", [H1, H2])
def test_a_body_that_the_origin_does_not_read_is_not_its_next_request(lab, serve, version):
    origin = Origin(lab, lambda request: request.reply("ok"))
    serve(policy(endpoint(access="read-only")), config=ONE_WORKER)
    hidden = f"DELETE /hidden HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()
    for method in "GET", "OPTIONS", "get":
        client = connect(lab, version)
        client.request(method, "/first", body=hidden)
        assert client.read_reply() == OK
        client = connect(lab, version)
        client.request("GET", "/second")
        assert client.read_reply() == OK
    assert [seen.target for seen in origin.requests] == ["/first", "/second"] * 3


def test_a_connection_that_carried_a_get_with_a_body_is_not_used_again(lab, serve):
    listener = Listener(lab)
    serve(everything(), config=ONE_WORKER)
    client = connect(lab)
    client.request("GET", headers={"te": "trailers", "connection": "te"}, body=b"query")
    origin = listener.accept()
    head, body = origin.answer()
    assert (head["connection"], body, client.read_reply()) == ("TE, close", b"query", OK)
    client.request()
    origin.await_end()
    assert "connection" not in listener.accept().answer()[0]


def test_a_trailer_that_connection_names_goes_no_further(lab, serve):
    listener = Listener(lab)
    serve(everything())
    client = connect(lab)
    trailers = {"x-hop": "1", "x-end": "2"}
    client.request("POST", headers={"connection": "X-Hop"}, body=None)
    client.finish(trailers)
    origin = listener.accept()
    origin.read_head(), origin.read_body()
    origin.respond(headers={"connection": "X-Hop"}, body=None)
    origin.finish(trailers)
    client.read_reply()
    assert origin.trailers == client.trailers == {"x-end": "2"}


@pytest.mark.parametrize("frame", ["RST_STREAM", "GOAWAY"])
def test_a_request_is_repeated_on_http1_when_the_origin_requires_that(lab, serve, frame):
    listener = Listener(lab, H2)
    serve(everything(), config=ONE_WORKER)
    client = connect(lab, H2)
    client.request("POST", "/old", body=b"form")
    origin = listener.accept()
    origin.read_head(), origin.read_body()
    if frame == "GOAWAY":
        origin.send_frame(GOAWAY, 0, 0, struct.pack(">II", 0, ErrorCodes.HTTP_1_1_REQUIRED))
    else:
        origin.cut(ErrorCodes.HTTP_1_1_REQUIRED)
    again = listener.accept()
    assert again.socket.selected_alpn_protocol() == H1
    assert (again.answer()[1], client.read_reply()) == (b"form", OK)

    # The origin's other resources, such as gRPC's, may need HTTP/2.
    client.request("GET", "/new")
    origin = listener.accept() if frame == "GOAWAY" else origin
    assert origin.socket.selected_alpn_protocol() == H2
    assert (origin.answer()[0][":path"], client.read_reply()) == ("/new", OK)


def test_an_http2_origins_padded_value_is_trimmed_and_its_impossible_status_refused(lab, serve):
    listener = Listener(lab, H2)
    serve(everything(), config=ONE_WORKER)
    client = connect(lab, H2)
    client.request()
    origin = listener.accept()
    origin.read_head()
    origin.respond(headers={"x-padded": " a b\t"})
    assert (client.read_head()["x-padded"], client.read_body()) == ("a b", b"")

    client.request()
    origin.read_head()
    origin.send_head({":status": "099"}, False)
    assert client.read_reply()[:2] == (502, "upstream_protocol")


def test_plain_http_is_relayed_unread_where_tls_is_skipped(lab, serve):
    listener = Listener(lab, port=80, tls=False)
    postern = serve(policy(endpoint(port=80, tls="skip")), redirect=False)
    client = dial(lab, GATEWAY, EXPLICIT_PORT)
    inside = b"DELETE /a HTTP/1.1\r\nHost: other.example.test\r\n\r\n"
    client.sendall(f"CONNECT {HOST}:80 HTTP/1.1\r\nHost: {HOST}:80\r\n\r\n".encode() + inside)
    client.shutdown(socket.SHUT_WR)
    with listener.accept_socket() as origin:
        assert read_to_end(origin) == inside
    assert postern.record(protocol="tcp", decision="allow")
