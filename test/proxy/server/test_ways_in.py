"""Every way in leads to the same decisions."""

import shutil

import pytest
from support.clients import PROXY, curl, outcome
from support.origin import Origin
from support.policies import HOST, allow, endpoint, everything, policy
from support.wire import Http1, Listener, dial, start_tls

from lab.network import GATEWAY, GATEWAY6, ORIGIN, ORIGIN6, TRANSPARENT_PORT
from lab.postern import EXPLICIT_PORT

WAYS = {
    "redirect": ["--connect-to", f"::{ORIGIN}:"],
    "redirect6": ["--connect-to", f"::[{ORIGIN6}]:"],
    "proxy": ["-x", PROXY],
    "connect": ["-x", PROXY, "-p"],
}


@pytest.mark.parametrize("scheme, port", [("https", 443), ("http", 80)])
@pytest.mark.parametrize("way", WAYS)
def test_each_refusal_has_its_reason_and_the_rest_passes(lab, serve, tmp_path, way, scheme, port):
    origin = Origin(lab, names=(HOST, "other.example.test"), port=port, tls=scheme == "https")
    rules = policy(endpoint(port=port, rules=[allow("GET", "/things")]), binaries=["/usr/bin/curl"])
    postern = serve(rules, redirect=way.startswith("redirect"))
    stranger = shutil.copy("/usr/bin/curl", tmp_path / "stranger")
    url = f"{scheme}://{HOST}/things?key=value"
    versions = ["--http1.1", "--http2"]

    for version in versions:
        for reason, program, words in [
            ("no_rule_matched", "curl", ["-d", "x=1", url]),
            ("no_rule_matched", "curl", [url.replace("things", "other")]),
            ("host_not_allowed", "curl", [url.replace("api", "other")]),
            ("host_not_allowed", "curl", [f"{scheme}://{HOST}:8000/things"]),
            ("binary_not_allowed", stranger, [url]),
        ]:
            refused = curl(lab, version, *WAYS[way], *words, program=program)
            assert (refused.status, refused.reason) == (403, reason)
            body = refused.json()
            assert (body["reason"], body["error"]) == (reason, body["message"])
            record = postern.record(id=body["id"])
            assert (record["decision"], record["reason"]) == ("deny", reason)
            assert record["path"] in ("/things", "/other")
    assert origin.connections == 0

    for version in versions:
        allowed = curl(lab, version, *WAYS[way], url)
        assert (allowed.status, allowed.body) == (200, "ok")
    assert allowed.version == ("2" if scheme == "https" else "1.1")
    assert [seen.target for seen in origin.requests] == ["/things?key=value"] * 2
    assert postern.record(decision="allow", binary="/usr/bin/curl")["path"] == "/things"


def test_an_address_is_a_host_like_any_other(lab, serve):
    for address in (ORIGIN, ORIGIN6):
        Origin(lab, address=address)
    serve(policy(*(endpoint(address, rules=[allow("GET")]) for address in (ORIGIN, ORIGIN6))))
    for url in (f"https://{ORIGIN}/", f"https://[{ORIGIN6}]/"):
        assert curl(lab, url).body == "ok"
        assert curl(lab, "-XPUT", url).reason == "no_rule_matched"
    assert curl(lab, f"https://{HOST}/").reason == "host_not_allowed"


def test_one_proxy_connection_serves_several_hosts_and_then_a_tunnel(lab, serve):
    plain = Origin(lab, names=(HOST, "other.example.test"), port=80, tls=False)
    secure = Origin(lab)
    serve(everything(), redirect=False)
    client = Http1(dial(lab, GATEWAY, EXPLICIT_PORT))
    for scheme, host, status in [
        ("http", HOST, 200),
        ("http", "other.example.test", 403),
        ("https", HOST, 200),
    ]:
        client.request("GET", f"{scheme}://{host}/{scheme}", {":authority": host})
        assert client.read_reply()[0] == status

    # As Node sends it.
    client.request("CONNECT", f"{HOST}:443", {":authority": HOST, "connection": "close"})
    assert client.read_head()[":status"] == "200"
    inside = Http1(start_tls(lab, client.socket), HOST)
    inside.request("GET", "/inside")
    assert inside.read_reply() == (200, None, b"ok")
    assert [seen.target for seen in plain.requests] == ["/http"]
    assert [seen.target for seen in secure.requests] == ["/https", "/inside"]


def test_the_explicit_listener_refuses_what_names_no_destination(lab, serve):
    origin = Listener(lab, port=80, tls=False)
    serve(everything(), redirect=False)
    for method, target in [
        ("GET", "/"),
        ("GET", f"ftp://{HOST}/"),
        ("GET", f"http://user@{HOST}/"),
        ("CONNECT", HOST),
        ("CONNECT", f"{HOST}:0"),
        ("CONNECT", f"{HOST}:65616"),
        ("CONNECT", f"{HOST}:80/"),
    ]:
        client = Http1(dial(lab, GATEWAY, EXPLICIT_PORT), HOST)
        client.request(method, target)
        assert client.read_reply()[:2] == (400, "malformed_request"), target
    assert not origin.has_caller()


def test_posterns_own_listeners_are_refused_and_its_neighbours_are_not(lab, serve):
    own = [EXPLICIT_PORT, TRANSPARENT_PORT, 9901]
    rules = policy(*(endpoint(host, port) for host in (HOST, GATEWAY) for port in [*own, 8000]))
    lab.name(HOST, address=GATEWAY)
    postern = serve(rules, config={"listen": {"admin": "0.0.0.0:9901"}}, redirect=False)
    refused = (403, "address_not_allowed")
    for port in own:
        assert outcome(lab, f"http://{HOST}:{port}/metrics") == refused
        assert outcome(lab, f"http://{GATEWAY}:{port}/metrics", "-p") == refused
    for address in (GATEWAY, f"[{GATEWAY6}]"):
        assert curl(lab, f"http://{address}:{TRANSPARENT_PORT}/").reason == refused[1]
    lab.redirect()
    for port in own:
        assert curl(lab, f"http://{GATEWAY}:{port}/metrics").reason == refused[1]
    assert postern.metric("postern_connections_total") == 11

    Origin(lab, port=8000, tls=False, address=GATEWAY, where=lab.host)
    assert curl(lab, f"http://{HOST}:8000/").body == "ok"
