"""Connections that are relayed unread: opaque endpoints, and WebSockets after their upgrade."""

import os
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.clients import PROXY, curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, everything, policy
from support.wire import H2, Http1, Listener, connect, dial, read_to_end, reset, start_tls

from lab.network import GATEWAY, ORIGIN
from lab.postern import EXPLICIT_PORT

OTHER = "other.example.test"
UPGRADE = {"connection": "Upgrade", "upgrade": "websocket"}


def tunnel(lab, target, early=b""):
    client = dial(lab, GATEWAY, EXPLICIT_PORT)
    client.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode() + early)
    answer = b""
    while not answer.endswith(b"\r\n\r\n"):
        answer += client.recv(1)
    assert answer.startswith(b"HTTP/1.1 200 ")
    return client


@pytest.mark.parametrize(
    "host, keys",
    [(HOST, {"protocol": "tcp"}), (HOST, {}), (ORIGIN, {"tls": "skip"}), (ORIGIN, {})],
    ids=["tcp by CONNECT", "no protocol by CONNECT", "skip by address", "no protocol by address"],
)
def test_a_server_may_speak_first_and_either_side_may_finish_first(lab, serve, host, keys):
    listener = Listener(lab, port=22, tls=False)
    postern = serve(policy(endpoint(host, 22, **keys)), redirect=host == ORIGIN)
    data = os.urandom(3_000_000)
    for client_is_first in (True, False):
        client = dial(lab, port=22) if host == ORIGIN else tunnel(lab, f"{HOST}:22")
        origin = listener.accept_socket()
        origin.sendall(b"hello")
        assert client.recv(5) == b"hello"
        for sender, receiver in [(client, origin), (origin, client)][:: client_is_first or -1]:
            with ThreadPoolExecutor() as pool:
                received = pool.submit(read_to_end, receiver)
                sender.sendall(data)
                sender.shutdown(socket.SHUT_WR)
                assert received.result() == data
    record = postern.record(protocol="tcp", decision="allow", host=host, port=22)
    assert (record["bytes_sent"], record["bytes_received"]) == (len(data), len(data) + 5)
    assert "reason" not in record


def test_bytes_sent_with_the_connect_arrive_and_a_reset_stays_a_reset(lab, serve):
    listener = Listener(lab, port=5432, tls=False)
    serve(policy(endpoint(port=5432, protocol="tcp")), redirect=False)
    for client_resets in (True, False):
        client = tunnel(lab, f"{HOST}:5432", b"\0early")
        origin = listener.accept_socket()
        assert origin.recv(6) == b"\0early"
        reset(client if client_resets else origin)
        with pytest.raises(ConnectionResetError):
            (origin if client_resets else client).recv(1)


@pytest.mark.parametrize("way", [[], ["-x", PROXY]], ids=["redirect", "connect"])
def test_tls_that_is_skipped_runs_from_end_to_end(lab, serve, way):
    origin = Origin(lab, names=(HOST, OTHER))
    postern = serve(policy(endpoint(tls="skip"), binaries=["/usr/bin/curl"]), redirect=not way)
    assert curl(lab, *way, f"https://{OTHER}/").reason == "host_not_allowed"
    assert origin.connections == 0
    pinned = curl(lab, *way, "--cacert", lab.origin_ca.certificate, f"https://{HOST}/private")
    assert pinned.body == "ok"
    assert "path" not in postern.record(decision="allow", protocol="tcp", host=HOST)


def test_a_tunnel_to_one_name_cannot_ask_for_another(lab, serve):
    listener = Listener(lab, tls=False)
    postern = serve(policy(endpoint(tls="skip")), redirect=False)
    with pytest.raises((ConnectionError, ssl.SSLError)):
        start_tls(lab, tunnel(lab, f"{HOST}:443"), OTHER)
    assert read_to_end(listener.accept_socket()) == b""
    assert postern.record(reason="authority_mismatch")["decision"] == "deny"


def test_other_protocols_pass_only_where_nothing_is_inspected(lab, serve):
    inspected, uninspected = Listener(lab), Listener(lab, port=993)
    postern = serve(policy(endpoint(rules=[allow()]), endpoint(port=993)), redirect=False)
    for port, tls, reason in [
        (443, False, "malformed_request"),
        (443, True, "malformed_request"),
        (22, False, "host_not_allowed"),
    ]:
        client = tunnel(lab, f"{HOST}:{port}")
        client = start_tls(lab, client) if tls else client
        client.sendall(b"SSH-2.0-client\r\n")
        assert Http1(client).read_reply()[1] == reason
        postern.record(decision="deny", reason=reason, port=port)
    assert not inspected.has_caller()

    client = start_tls(lab, tunnel(lab, f"{HOST}:993"))
    origin = uninspected.accept_socket()
    origin.sendall(b"* OK\r\n")
    assert client.recv(99) == b"* OK\r\n"
    client.sendall(b"a LOGOUT\r\n")
    assert origin.recv(99) == b"a LOGOUT\r\n"


def test_an_upgraded_connection_outlives_the_limits_of_http(lab, serve):
    listener = Listener(lab, H2)
    limits = dict.fromkeys(["stream_idle_timeout", "client_idle_timeout"], "3s")
    postern = serve(everything(), config={"limits": limits})
    client = connect(lab)
    client.request("GET", "/socket", UPGRADE)
    origin = listener.accept()
    assert UPGRADE.items() <= origin.read_head().items()
    origin.socket.sendall(b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: WebSocket\r\n\r\nhi")
    assert (client.read_head()[":status"], client.take(2)) == ("101", b"hi")

    # A connection that is younger has been closed for being idle.
    connect(lab).await_end()
    client.socket.sendall(b"\x89\x80mask")
    assert origin.take(6) == b"\x89\x80mask"
    origin.socket.sendall(b"\x8a\x00")
    assert client.take(2) == b"\x8a\x00"
    origin.socket.close()
    client.await_end()
    client.socket.close()
    assert postern.record(path="/socket")["status"] == 101
