"""Who may share a connection to an origin."""

import base64
import socket
import struct

import pytest
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, everything
from support.wire import H1, H2, Http2, Listener, connect, read_to_end, reset, start_tls

from lab.network import ORIGIN

NEIGHBOUR = "10.77.0.3"
ONE_WORKER = {"workers": 1}


def ntlm_challenge():
    """MS-NLMP, section 2.2.1.2, with no target."""
    message = b"NTLMSSP\0" + struct.pack("<IHHII", 2, 0, 0, 48, 0x8201) + b"nonce..." + bytes(16)
    return "NTLM " + base64.b64encode(message).decode()


def remember_sign_in(request):
    """One handler serves one connection, as in IIS."""
    token = base64.b64decode(request.headers.get("Authorization", "NTLM ").split(" ")[1])
    step = token[8] if token else 0
    request.is_signed_in = vars(request).get("is_signed_in") or (
        step == 3 and vars(request).get("was_challenged")
    )
    request.was_challenged = step == 1
    if request.is_signed_in:
        return request.reply("private")
    request.reply("", 401, {"WWW-Authenticate": ntlm_challenge() if step == 1 else "NTLM"})


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_sign_in_to_a_connection_serves_only_the_client_connection_that_made_it(
    lab, serve, scheme
):
    tls = scheme == "https"
    Origin(lab, remember_sign_in, port=443 if tls else 80, tls=tls)
    lab.workload.ip(f"address add {NEIGHBOUR}/24 dev eth0")
    serve(everything(), config=ONE_WORKER)
    url = f"{scheme}://{HOST}/"
    assert lab.workload.must("curl", "-s", "--ntlm", "-ume:word", url, url) == "private" * 2
    assert curl(lab, "--interface", NEIGHBOUR, url).status == 401
    assert curl(lab, url).status == 401


@pytest.mark.parametrize("scheme", ["NTLM", "negotiate", "Kerberos"])
@pytest.mark.parametrize("version", [H1, H2])
def test_such_a_connection_is_http1_and_ends_with_its_client(lab, serve, version, scheme):
    listener = Listener(lab, H2)
    serve(everything(), config=ONE_WORKER)
    owner = connect(lab, version)
    owner.request(headers={"authorization": f"{scheme} dG9rZW4="})
    bound = listener.accept()
    assert bound.socket.selected_alpn_protocol() == H1
    bound.answer()
    assert owner.read_reply()[0] == 200

    other = connect(lab, version)
    other.request(target="/other")
    assert listener.accept().answer()[0][":path"] == "/other"
    owner.request(target="/again")
    assert bound.answer()[0][":path"] == "/again"
    assert owner.read_reply()[0] == 200
    owner.socket.close()
    bound.socket.settimeout(10)  # Well within limits.pool_idle_timeout.
    assert read_to_end(bound.socket) == b""


def test_an_origin_that_closes_one_addresses_connection_cuts_nothing_of_anothers(lab, serve):
    listener = Listener(lab, H2)
    lab.workload.ip(f"address add {NEIGHBOUR}/24 dev eth0")
    serve(everything(), config=ONE_WORKER)
    first = connect(lab, H2)
    first.request()
    download = listener.accept()
    download.read_head()
    download.respond(body=None)
    assert first.read_head()[":status"] == "200"

    with lab.workload.entered():
        plain = socket.create_connection((ORIGIN, 443), 30, (NEIGHBOUR, 0))
    second = Http2(start_tls(lab, plain, version=H2), HOST)
    second.request("POST")
    offended = listener.accept()
    offended.read_head()
    reset(offended.socket)
    assert second.read_reply()[:2] == (502, "upstream_reset")

    download.write(b"whole")
    download.finish()
    assert first.read_body() == b"whole"
