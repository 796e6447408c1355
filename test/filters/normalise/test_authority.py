"""The host and path that were judged are the ones that are reached."""

import socket

import pytest
from support.clients import PROXY, curl, outcome
from support.origin import Origin, forget_names
from support.policies import HOST, allow, endpoint, everything, policy
from support.resolver import Resolver
from support.wire import H1, H2, Http1, Listener, connect, dial

from lab.network import GATEWAY, ORIGIN, OTHER_ORIGIN, PRIVATE_ORIGIN
from lab.postern import EXPLICIT_PORT

OTHER = "other.example.test"
MISMATCH = (403, "authority_mismatch")
UPGRADE = ["-H", "Connection: Upgrade", "-H", "Upgrade: websocket"]


@pytest.mark.parametrize("rules", [{"rules": [allow()]}, {}], ids=["inspected", "uninspected"])
def test_names_that_disagree_are_refused_though_both_are_allowed(lab, serve, rules):
    origins = [Origin(lab, names=(HOST, OTHER), port=port, tls=port == 443) for port in (80, 443)]
    serve(policy(endpoint("*.example.test", 80, **rules), endpoint("*.example.test", **rules)))
    for version, target, authority in [
        (H1, "/", OTHER),
        (H2, "/", OTHER),
        (H2, "/", f"{HOST}:80"),
        (H1, f"https://{OTHER}/", HOST),
        (H1, f"https://{HOST}/", OTHER),
    ]:
        client = connect(lab, version)
        client.request("GET", target, {":authority": authority})
        assert client.read_reply()[:2] == MISMATCH

    lab.host.must("iptables", "-t", "nat", "-F")
    assert outcome(lab, f"http://{HOST}/", "-H", f"Host: {OTHER}") == MISMATCH
    assert outcome(lab, f"http://{HOST}/", "-p", "-H", f"Host: {OTHER}") == MISMATCH
    assert outcome(lab, f"https://{HOST}/", "--connect-to", f"::{OTHER}:") == MISMATCH
    assert [origin.requests for origin in origins] == [[], []]


def test_the_name_is_dialled_and_never_the_address_that_the_client_chose(lab, serve):
    for port in (80, 443):
        Origin(lab, port=port, tls=port == 443)
    others = [Listener(lab, names=(OTHER,), port=port, address=OTHER_ORIGIN) for port in (80, 443)]
    serve(everything())
    for scheme in ("http", "https"):
        assert curl(lab, "--connect-to", f"::{OTHER_ORIGIN}:", f"{scheme}://{HOST}/").body == "ok"
    assert not any(other.has_caller() for other in others)


def test_a_name_is_read_once_and_only_an_allowed_one_is_resolved(lab, serve):
    origin = Origin(lab, port=80, tls=False)
    forget_names()
    resolver = Resolver(lab, {HOST: [ORIGIN]})
    config = {"upstream": {"resolvers": [resolver.address]}}
    serve(everything("*.example.test"), config=config, redirect=False)

    def get(host):
        client = Http1(dial(lab, GATEWAY, EXPLICIT_PORT), host)
        client.request("GET", f"http://{host}/")
        return client.read_reply()[:2]

    for trick in ["\0", "%00", "%2e", "\\", "#", "/", "@", ":80", " ", "。", "."]:
        assert get(f"bad.test{trick}.example.test")[0] in (400, 403), trick
    for host in ("3227018506", "0xc0.88.99.10", "0300.88.99.10"):
        assert get(host) == (400, "malformed_request")
    assert get("marker.denied.test") == (403, "host_not_allowed")
    assert (resolver.asked, origin.connections) == ([], 0)

    assert get("API.Example.TEST.") == (200, None)
    assert origin.requests[0].headers["Host"] == HOST
    assert {name for name, _ in resolver.asked} == {HOST}


def test_an_allowed_name_cannot_lead_to_a_forbidden_address(lab, serve):
    with lab.host.entered():
        inside = socket.create_server(("::", 8000), family=socket.AF_INET6, dualstack_ipv6=True)
    lab.on_close(inside.close)
    public = Listener(lab, names=(), port=8000)
    names = {
        "four.test": ["127.0.0.1"],
        "six.test": ["::1"],
        "mapped.test": ["::ffff:7f00:1"],
        "zero.test": ["0.0.0.0"],
        "mixed.test": [ORIGIN, "127.0.0.1"],
    }
    resolver = Resolver(lab, {**names, "raw.test": ["127.0.0.1"]})
    endpoints = [endpoint(name, 8000, rules=[allow()]) for name in names]
    rules = policy(*endpoints, endpoint("raw.test", 8000, tls="skip"))
    postern = serve(rules, config={"upstream": {"resolvers": [resolver.address]}}, redirect=False)

    for name in names:
        for scheme, words in [("http", []), ("https", []), ("http", UPGRADE)]:
            assert outcome(lab, f"{scheme}://{name}:8000/", *words) == (403, "address_not_allowed")
    assert curl(lab, "-x", PROXY, "https://raw.test:8000/").exit != 0
    assert postern.record(host="raw.test")["reason"] == "address_not_allowed"
    assert not public.has_caller()
    inside.setblocking(False)
    with pytest.raises(BlockingIOError):
        inside.accept()


def test_a_private_address_needs_an_exact_host_or_allowed_ips(lab, serve):
    names = ("a.wild.test", "a.listed.test", "a.unlisted.test", "exact.test")
    origin = Origin(lab, names=names, address=PRIVATE_ORIGIN)
    endpoints = [
        endpoint("*.wild.test"),
        endpoint("*.listed.test", allowed_ips=["10.99.0.0/24"]),
        endpoint("*.unlisted.test", allowed_ips=["10.98.0.0/24"]),
        endpoint("exact.test"),
    ]
    serve(policy(*endpoints))
    reasons = [curl(lab, f"https://{name}/").reason for name in names]
    assert reasons == ["address_not_allowed", None, "address_not_allowed", None]
    assert [seen.headers["Host"] for seen in origin.requests] == ["a.listed.test", "exact.test"]


@pytest.mark.parametrize("version", [H1, H2])
def test_a_path_cannot_climb_out_of_its_rule(lab, serve, version):
    origin = Origin(lab)
    serve(policy(endpoint(rules=[allow("GET", "/pub/**")])))
    client = connect(lab, version)

    def get(target):
        client.request("GET", target)
        return client.read_reply()[:2]

    for target in ("/pub/../x", "/pub/%2e%2e/x", "/pub/.%2E/x", "/pub/..;v=1/x", "/pub//../x"):
        assert get(target) == (403, "no_rule_matched"), target
    for target in ("/pub/..%2fx", "/pub/../../x", "/pub/%00", "/pub/%zz", "/pub/#/../../x"):
        assert get(target) == (400, "malformed_request"), target
    assert origin.connections == 0

    assert [get("/x/../pub/./a?up=../"), get("/pub/a%2bb")] == [(200, None)] * 2
    assert [seen.target for seen in origin.requests] == ["/pub/a?up=../", "/pub/a%2bb"]


def test_an_encoded_slash_goes_out_encoded_or_the_refusal_names_the_option(lab, serve):
    origin = Origin(lab, names=(HOST, OTHER))
    lenient = endpoint(rules=[allow()], allow_encoded_slash=True)
    serve(policy(lenient, endpoint(OTHER, rules=[allow()])))
    refused = curl(lab, f"https://{OTHER}/@acme%2fwidget")
    assert (refused.status, "allow_encoded_slash" in refused.json()["error"]) == (400, True)
    assert origin.connections == 0
    assert curl(lab, f"https://{HOST}/@acme%2fwidget").status == 200
    assert origin.requests[0].target == "/@acme%2fwidget"
