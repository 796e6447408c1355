"""Crowds that dawdle. test/limits/test_timeouts.py shows that each wait has an end."""

import subprocess

import pytest
from support.faults import Neighbour, descriptors, shrink_socket_buffers
from support.origin import Origin
from support.policies import HOST, everything
from support.wire import H1, H2, Listener, connect, dial

from lab.namespace import wait_for
from lab.network import OTHER_ORIGIN
from lab.nginx import Nginx, tls_settings

HEADERS = 1
DEAF = "deaf.example.test"
WAITS = ("handshake", "request_head", "client_idle")
ONE_PATIENT_WORKER = {"workers": 1, "limits": {f"{wait}_timeout": "10m" for wait in WAITS}}
MIB = 1 << 20


def test_slow_handshakes_heads_and_bodies_hold_up_nobody(lab, serve):
    origin = Origin(lab)
    neighbour = Neighbour(lab)
    postern = serve(everything(), config=ONE_PATIENT_WORKER)
    neighbour.assert_served()
    wait_for(lambda: postern.metric("postern_connections") == 0, "the neighbour to go")
    at_rest = descriptors(postern)

    hellos = [dial(lab) for _ in range(50)]
    for hello in hellos:
        hello.sendall(b"\x16\x03\x01\x02\x00\x01")
    heads = {version: [connect(lab, version) for _ in range(20)] for version in (H1, H2)}
    for first, second in zip(heads[H1], heads[H2]):
        first.socket.sendall(b"GET /slow HTTP/1.1\r\nHo")
        second.send_frame(HEADERS, 0, 1, b"\x82")
    uploads = [connect(lab, version) for version in (H1, H2) * 10]
    for upload in uploads:
        upload.request("POST", "/slow", body=None)
    for byte in (b"a", b"b", b"c"):
        for upload in uploads:
            upload.write(byte)
        neighbour.assert_served()

    for upload in uploads:
        upload.finish()
        assert upload.read_reply() == (200, None, b"ok")
    assert [seen.body for seen in origin.requests if seen.target == "/slow"] == [b"abc"] * 20
    for connection in [*hellos, *(one.socket for one in [*heads[H1], *heads[H2], *uploads])]:
        connection.close()
    wait_for(lambda: postern.metric("postern_connections") == 0, "the crowd to go")
    assert descriptors(postern) <= at_rest + len(uploads) + 1  # Those that the pool keeps.


@pytest.mark.parametrize("origin_version", ["", "http2"], ids=[H1, H2])
def test_readers_that_stall_hold_up_nobody_who_shares_their_origin(lab, serve, origin_version):
    shrink_socket_buffers(lab.workload, lab.host)
    (lab.folder / "large").write_text("x" * MIB)
    with open(lab.folder / "huge", "wb") as huge:
        huge.truncate(1024 * MIB)
    lab.name(HOST)
    listen = f"listen 443 ssl {origin_version}; {tls_settings(lab, HOST)}"
    Nginx(lab, f"access_log off; send_timeout 10m; server {{ {listen} root {lab.folder}; }}")
    neighbour = Neighbour(lab)
    postern = serve(everything(), config=ONE_PATIENT_WORKER)

    # One leaves its socket unread. The other reads it, and opens no window. With the neighbour's,
    # their streams just fit on one connection to an HTTP/2 origin.
    stalled = [connect(lab, H1) for _ in range(7)] + [connect(lab, H2)] * 90
    for client in stalled:
        client.request("GET", "/huge")
        assert client.read_head()[":status"] == "200"
    neighbour.assert_served(url=f"https://{HOST}/large", body="x" * MIB)

    for client in (stalled[0], stalled[-1]):
        assert set(client.read_exactly(MIB)) == {0}
    for client in stalled:
        client.socket.close()
    wait_for(lambda: len(postern.records(reason="client_closed")) == len(stalled), "the records")
    assert max(one["bytes_received"] for one in postern.records(path="/huge")) < 3 * MIB
    neighbour.assert_served(url=f"https://{HOST}/large", body="x" * MIB)


@pytest.mark.parametrize("origin_version", [H1, H2])
@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_an_upload_that_its_origin_does_not_read_is_held_back_and_ended(
    lab, serve, version, origin_version
):
    shrink_socket_buffers(lab.workload, lab.host, lab.outside)
    with open(lab.folder / "huge", "wb") as huge:
        huge.truncate(1024 * MIB)
    Origin(lab)
    deaf = Listener(lab, origin_version, names=[DEAF], address=OTHER_ORIGIN)
    neighbour = Neighbour(lab)
    config = {"workers": 1, "limits": {"stream_idle_timeout": "2s"}}
    postern = serve(everything("*.example.test"), config=config)

    words = ["curl", "-s", version, "-HExpect:", "-T", lab.folder / "huge", f"https://{DEAF}/"]
    lab.workload.start(*words, stdout=subprocess.DEVNULL)
    origin = deaf.accept()
    assert origin.read_head()[":method"] == "PUT"
    neighbour.assert_served()

    record = postern.record(host=DEAF)
    assert (record["reason"], record["status"]) == ("upstream_timeout", 504)
    assert 0 < record["bytes_sent"] < 3 * MIB
    neighbour.assert_served()
