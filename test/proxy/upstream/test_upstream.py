"""Finding an origin, verifying it, and saying why when that fails."""

import base64
import socket
import subprocess
import threading

import pytest
from support.clients import curl, outcome
from support.origin import Origin, forget_names, say_ok
from support.policies import HOST, endpoint, everything, policy
from support.resolver import Resolver
from support.wire import connect

from lab.namespace import wait_for
from lab.network import ORIGIN, ORIGIN6, OTHER_ORIGIN, PRIVATE_ORIGIN
from lab.pki import Authority

URL = f"https://{HOST}/"
OK = (200, None)
NOBODY = "192.88.99.99"


def named(name):
    """A script that says who answered, and keeps no connection."""
    return lambda request: request.reply(name, headers={"Connection": "close"})


@pytest.fixture
def resolving(lab, serve):
    """Starts a postern that has only this Resolver to ask."""

    def start(resolver, **limits):
        forget_names()
        config = {"workers": 1, "upstream": {"resolvers": [resolver.address]}, "limits": limits}
        return serve(policy(endpoint(), endpoint("*.example.test")), config=config, redirect=False)

    return start


def test_an_answer_is_kept_for_as_long_as_its_ttl(lab, resolving):
    brief = "brief.example.test"
    Origin(lab, named("old"), (HOST, brief))
    moved = Origin(lab, named("new"), (HOST, brief), address=OTHER_ORIGIN)
    resolver = Resolver(lab, {HOST: [ORIGIN], brief: [ORIGIN]})
    resolving(resolver)
    assert outcome(lab, URL) == OK
    resolver.ttl = 1
    assert outcome(lab, f"https://{brief}/") == OK

    resolver.names = {HOST: [OTHER_ORIGIN], brief: [OTHER_ORIGIN]}
    wait_for(lambda: outcome(lab, f"https://{brief}/") == OK and moved.requests, "the new address")
    assert outcome(lab, URL) == OK
    assert len(moved.requests) == 1
    assert resolver.asked.count((HOST, "A")) == 1


def test_the_hosts_file_comes_first_and_a_wildcards_name_is_never_completed(lab, resolving):
    Origin(lab)
    with open("/etc/resolv.conf", "a") as file:
        file.write("search corp.test\noptions ndots:5\n")
    resolver = Resolver(lab, {HOST: [NOBODY], f"{HOST}.corp.test": [ORIGIN]})
    resolving(resolver)
    assert outcome(lab, "https://absent.example.test/") == (502, "upstream_dns")
    lab.name(HOST)
    assert outcome(lab, URL) == OK
    assert {name for name, _ in resolver.asked} == {"absent.example.test"}


@pytest.mark.parametrize(
    "addresses",
    [[OTHER_ORIGIN, ORIGIN], [NOBODY, ORIGIN], [OTHER_ORIGIN, NOBODY, ORIGIN6], [ORIGIN6]],
    ids=["refused", "silent", "other family", "only IPv6"],
)
def test_another_address_is_tried_when_one_fails(lab, resolving, addresses):
    Origin(lab, address=addresses[-1])
    lab.host.ip(f"neighbour add {NOBODY} lladdr 02:00:00:00:00:99 dev up0")
    resolving(Resolver(lab, {HOST: addresses}))
    assert outcome(lab, URL) == OK


def test_a_resolver_that_is_silent_about_one_family_costs_only_time(lab, resolving):
    Origin(lab)
    resolver = Resolver(lab, {HOST: [ORIGIN]}, ignored=["AAAA"])
    resolving(resolver, dns_timeout="2s")
    assert outcome(lab, URL) == OK
    resolver.ignored = ["A", "AAAA"]
    assert outcome(lab, "https://other.example.test/") == (502, "upstream_dns")


def test_a_pinned_host_is_reached_where_the_operator_says_and_verified_by_its_name(lab, serve):
    origin = Origin(lab, port=8443, address="127.0.0.1", where=lab.host)
    forget_names()
    hosts = dict.fromkeys([HOST, "other.example.test"], "127.0.0.1:8443")
    serve(everything("*.example.test"), config={"upstream": {"hosts": hosts}}, redirect=False)
    assert outcome(lab, URL) == OK
    assert outcome(lab, "https://other.example.test/") == (502, "upstream_tls")
    assert [seen.headers["Host"] for seen in origin.requests] == [HOST]


def expired(authority):
    """A certificate for HOST whose last second has come, and its key."""
    certificate, key = authority.issue(HOST)
    request = certificate.with_suffix(".csr")
    copying = ["openssl", "x509", "-copy_extensions", "copy"]
    signing = ["-CA", authority.certificate, "-CAkey", authority.key, "-days", "0"]
    for words in (
        ["-x509toreq", "-in", certificate, "-key", key, "-out", request],
        ["-req", "-in", request, *signing, "-out", certificate],
    ):
        subprocess.run([*copying, *words], check=True)
    return certificate, key


def test_an_origin_that_cannot_be_verified_is_sent_nothing(lab, serve, tmp_path):
    stranger = Authority(tmp_path / "stranger")
    origin = Origin(lab)
    postern = serve(everything())
    for chain, why in [
        (stranger.issue(HOST), "unable to get local issuer"),
        (lab.origin_ca.issue("other.example.test", ORIGIN), "hostname mismatch"),
        (expired(lab.origin_ca), "expired"),
        ((stranger.certificate, stranger.key), "self-signed"),
    ]:
        origin.tls.load_cert_chain(*chain)
        answer = curl(lab, URL)
        assert (answer.status, answer.reason) == (502, "upstream_tls")
        assert why in answer.json()["error"]
    assert origin.requests == []
    assert postern.metric("postern_upstream_errors_total", reason="upstream_tls", host=HOST) == 4
    assert postern.metric("postern_denials_total") == 0

    origin.tls.load_cert_chain(*stranger.issue(HOST))
    postern.stop()
    serve(everything(), "--upstream-ca", stranger.certificate, redirect=False)
    assert curl(lab, URL).body == "ok"


def test_an_origin_that_is_not_there_or_hangs_up_is_told_from_a_denial(lab, serve):
    Origin(lab, lambda request: request.connection.shutdown(socket.SHUT_RDWR), port=80, tls=False)
    postern = serve(everything())
    for url, reason in [(URL, "upstream_connect"), (f"http://{HOST}/", "upstream_reset")]:
        answer = curl(lab, url)
        assert (answer.status, answer.reason) == (502, reason)
        assert postern.record(id=answer.json()["id"], reason=reason)["decision"] == "allow"


def corporate_proxy(lab, password):
    """Like Squid, it allows CONNECT only to port 443. Every tunnel leads to PRIVATE_ORIGIN."""

    def copy(source, sink):
        try:
            while piece := source.recv(1 << 16):
                sink.sendall(piece)
        except OSError:
            pass

    def script(request):
        expected = "Basic " + base64.b64encode(f"me:{password}".encode()).decode()
        if request.headers["Proxy-Authorization"] != expected:
            return request.reply("who?", 407)
        if request.command != "CONNECT":
            return say_ok(request)
        if not request.path.endswith(":443"):
            return request.reply("not that port", 403)
        with lab.outside.entered():
            inner = socket.create_connection((PRIVATE_ORIGIN, 443))
        request.wfile.write(b"HTTP/1.0 200 Connected\r\n\r\n")
        threading.Thread(target=copy, args=(inner, request.connection), daemon=True).start()
        copy(request.connection, inner)
        inner.close()

    return Origin(lab, script, ("proxy.corp.test",), port=3128, tls=False)


def test_an_upstream_proxy_carries_all_but_what_is_exempt(lab, serve, tmp_path):
    corporate = Authority(tmp_path / "corporate")
    behind = Origin(lab, names=(), address=PRIVATE_ORIGIN)
    behind.tls.load_cert_chain(*corporate.issue(HOST))
    Origin(lab, names=("near.example.test",))
    proxy = corporate_proxy(lab, "p@ss")
    upstream = {
        "proxy": "http://me:p%40ss@proxy.corp.test:3128",
        "resolvers": [Resolver(lab, {}).address],
        "no_proxy": ["near.example.test"],
        "ca": [corporate.certificate, lab.origin_ca.certificate],
    }
    rules = everything("*.example.test", (80, 443, 8443))
    serve(rules, config={"upstream": upstream, "workers": 1}, redirect=False)

    assert outcome(lab, "https://near.example.test/") == OK
    assert outcome(lab, "https://denied.test/") == (403, "host_not_allowed")
    assert proxy.connections == 0
    assert outcome(lab, URL) == OK
    assert "Proxy-Authorization" not in behind.requests[0].headers
    assert outcome(lab, "https://other.example.test/") == (502, "upstream_tls")
    assert outcome(lab, f"https://{HOST}:8443/") == (502, "upstream_proxy")
    for _ in range(2):
        assert outcome(lab, f"http://{HOST}/plain?a=b") == OK
    assert [seen.target for seen in proxy.requests[-2:]] == [f"http://{HOST}/plain?a=b"] * 2
    assert proxy.connections == 4


def test_an_upstream_proxy_that_wants_another_password_is_blamed(lab, serve):
    corporate_proxy(lab, "right")
    resolver = Resolver(lab, {})
    upstream = {"proxy": "http://me:wrong@proxy.corp.test:3128", "resolvers": [resolver.address]}
    postern = serve(everything(), config={"upstream": upstream}, redirect=False)
    for scheme in ("http", "https"):
        assert outcome(lab, f"{scheme}://{HOST}/") == (502, "upstream_proxy")
    assert "407" in postern.record(port=443)["message"]
    assert "wrong" not in postern.audit_log.read_text() + postern.stderr()


def test_a_connection_that_one_rule_allowed_is_not_lent_to_another(lab, serve):
    origin = Origin(lab, address=PRIVATE_ORIGIN)
    entries = {
        "exact": {"endpoints": [endpoint()], "binaries": ["/usr/bin/curl"]},
        "wild": {"endpoints": [endpoint("*.example.test")], "binaries": ["/**"]},
    }
    serve(policy(network_policies=entries), config={"workers": 1})
    assert curl(lab, URL).body == "ok"
    client = connect(lab)
    client.request()
    assert client.read_reply()[:2] == (403, "address_not_allowed")
    assert len(origin.requests) == 1
