"""The DNS server gives connections their names, and lets nothing out."""

import ipaddress
import socket
import socketserver
import struct
import threading
from pathlib import Path

import pytest
from dnslib import EDNS0, QTYPE, RCODE, RR, A, DNSQuestion, DNSRecord
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, endpoint, policy

from lab.dns import DNS_FLAGS, DNS_PORT, NAMESERVER, redirect_dns
from lab.namespace import wait_for
from lab.network import GATEWAY, GATEWAY6, ORIGIN, OTHER_ORIGIN, WORKLOAD

DATABASES = {"one.example.test": ORIGIN, "two.example.test": OTHER_ORIGIN}
OPEN = policy(endpoint(), *(endpoint(name, 5432, protocol="tcp") for name in DATABASES))


def serve_outside(lab, kind, address, handle):
    with lab.outside.entered():
        server = kind(address, lambda request, peer, _: handle(request, peer))
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    lab.on_close(server.server_close)
    lab.on_close(server.shutdown)


@pytest.fixture
def asked(lab):
    """The names that postern's own resolver was asked for."""
    names = []

    def answer(request, peer):
        query = DNSRecord.parse(request[0])
        names.append(str(query.q.qname).rstrip("."))
        reply = query.reply()
        if query.q.qtype == QTYPE.A:
            reply.add_answer(RR(query.q.qname, rdata=A(DATABASES.get(names[-1], ORIGIN))))
        request[1].sendto(reply.pack(), peer)

    serve_outside(lab, socketserver.UDPServer, (ORIGIN, 53), answer)
    return names


@pytest.fixture
def start(lab, serve, asked):
    """Starts postern with DNS, beside databases that greet a client with their name."""
    for name, address in DATABASES.items():

        def greet(client, _, name=name):
            client.sendall(name.encode())

        serve_outside(lab, socketserver.TCPServer, (address, 5432), greet)
    lab.redirect()
    redirect_dns(lab)

    def started(rules=OPEN, search="", **config):
        Path("/etc/resolv.conf").write_text(f"nameserver {NAMESERVER}\n{search}")
        config["upstream"] = {"resolvers": ORIGIN}
        return serve(rules, *DNS_FLAGS, redirect=False, config=config)

    return started


def connect(lab, address, port, kind=socket.SOCK_STREAM, source=None):
    with lab.workload.entered():
        made = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
    made.settimeout(30)
    if source:
        made.bind((source, 0))
    made.connect((address, port))
    return made


def ask(lab, query, kind="A", server=NAMESERVER, port=53, source=None):
    """The socket is connected, so it takes a reply only from the address that it asked."""
    query = DNSRecord.question(query, kind).pack() if isinstance(query, str) else query
    with connect(lab, server, port, socket.SOCK_DGRAM, source) as client:
        client.send(query)
        return DNSRecord.parse(client.recv(4096))


def address_of(lab, name, kind="A", **options):
    (record,) = ask(lab, name, kind, **options).rr
    return str(record.rdata)


def greeting(lab, address, source=None):
    """Who answers a database's client at this address. Nothing if it is refused."""
    with connect(lab, address, 5432, source=source) as client:
        client.sendall(b"\0\0\0\x08")
        answer = client.recv(4096).decode()
    return "" if answer.startswith("HTTP/1.1 403") else answer


def test_a_denied_name_gets_a_refusal_and_is_never_sent_upstream(lab, start, asked):
    origin = Origin(lab)
    Path("/etc/hosts").write_text("")
    postern = start(policy(endpoint(), binaries=["/usr/bin/curl"]))

    refused = curl(lab, "https://marker.denied.test/")
    assert (refused.status, refused.reason) == (403, "host_not_allowed")
    for kind in ("AAAA", "TXT", "MX", "NS", "SRV", "CNAME", "HTTPS", "SOA", "ANY", "AXFR"):
        for name in ("marker.denied.test", HOST):
            reply = ask(lab, name, kind)
            assert (reply.header.rcode, reply.rr, reply.auth) == (RCODE.NOERROR, [], [])
    assert ask(lab, "10.99.88.192.in-addr.arpa", "PTR").header.rcode == RCODE.NXDOMAIN
    # The host is listed, but not for this binary.
    with connect(lab, address_of(lab, HOST), 443) as client:
        client.sendall(f"GET / HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
        assert postern.record(reason="binary_not_allowed")["host"] == HOST
    assert asked == []

    assert curl(lab, f"https://{HOST}/").status == 200
    assert set(asked) == {HOST} and len(origin.requests) == 1


def test_an_opaque_endpoint_is_reached_by_name_in_both_families(lab, start):
    postern = start()
    for name in DATABASES:
        assert greeting(lab, address_of(lab, name.upper())) == name
        over_v6 = address_of(lab, name, "AAAA", server="2001:db8::53")
        assert greeting(lab, over_v6) == name
        # Asked for over one family, and used over the other.
        assert greeting(lab, address_of(lab, name, server="2001:db8::53")) == name
    assert postern.record(decision="allow", host="two.example.test")["port"] == 5432

    assert greeting(lab, address_of(lab, "three.example.test")) == ""
    assert postern.record(host="three.example.test")["reason"] == "host_not_allowed"
    elsewhere = f"{HOST}:443:{address_of(lab, 'three.example.test')}"
    assert curl(lab, "--resolve", elsewhere, f"https://{HOST}/").reason == "authority_mismatch"


def test_a_forgotten_address_never_leads_to_another_host(lab, start):
    Origin(lab)
    config = {"limits": {"max_dns_names": 2}, "state_dir": lab.folder / "state"}
    postern = start(**config)
    evicted = address_of(lab, "one.example.test")
    given = [evicted, *(address_of(lab, name) for name in (HOST, "two.example.test"))]
    assert [greeting(lab, evicted), greeting(lab, given[2])] == ["", "two.example.test"]
    assert postern.metric("postern_dns_names") == 2

    postern.process.kill()
    postern.process.wait()
    start(**config)
    fresh = [address_of(lab, name) for name in DATABASES]
    step = int(ipaddress.ip_address(fresh[0])) - int(ipaddress.ip_address(given[-1]))
    assert 0 < step <= 3, "the count goes on where it stopped"
    assert [greeting(lab, address) for address in given] == ["", "", ""]
    assert [greeting(lab, address) for address in fresh] == list(DATABASES)
    # A client that says which host it wants loses nothing.
    stale = ("--resolve", f"{HOST}:443:{given[1]}", "--cacert", lab.folder / "state" / "ca.crt")
    assert curl(lab, *stale, f"https://{HOST}/").status == 200


def test_answers_look_public_and_real_addresses_in_their_range_stay_real(lab, start):
    state = lab.folder / "state"
    state.mkdir()
    (state / "dns.counter").write_bytes(struct.pack("=I", 0xF0000005))  # As 0.1.0 wrote it.
    real = ("28.0.0.5", "28.0.0.6")
    lab.host.ip(f"route add 28.0.0.0/24 via {ORIGIN}")
    for address in real:
        lab.outside.ip(f"address add {address}/32 dev eth0")
        serve_outside(lab, socketserver.TCPServer, (address, 5432), lambda to, _: to.send(b"real"))
    by_range = {"port": 5433, "allowed_ips": ["28.0.0.6/31"], "tls": "skip"}
    rules = policy({"host": real[0], "port": 5432, "tls": "skip"}, by_range)
    postern = start(rules, state_dir=state)
    assert address_of(lab, "one.example.test") == "28.0.0.8"
    assert ipaddress.ip_address(address_of(lab, HOST, "AAAA", server="2001:db8::53")).is_global
    assert [greeting(lab, address) for address in real] == ["real", ""]
    assert postern.record(decision="deny")["host"] == real[1]


def test_a_source_that_floods_names_harms_only_itself(lab, start):
    Origin(lab)
    lab.workload.ip("address add 10.77.0.3/24 dev eth0")
    postern = start(limits={"max_dns_names": 20, "max_dns_names_per_source": 30})
    kept = address_of(lab, "one.example.test", source="10.77.0.3")
    flood = [address_of(lab, f"n{count}.denied.test") for count in range(40)]
    assert len(set(flood[:30])) == 30 and set(flood[30:]) == {"240.0.0.1"}
    assert postern.metric("postern_dns_queries_total", result="nameless") == 10
    assert postern.metric("postern_dns_names") == 20
    assert greeting(lab, kept, "10.77.0.3") == "one.example.test"
    assert address_of(lab, "two.example.test", source="10.77.0.3") not in flood
    assert curl(lab, "--resolve", f"{HOST}:443:240.0.0.1", f"https://{HOST}/").status == 200


def test_an_address_means_nothing_to_another_workload(lab, start):
    lab.workload.ip("address add 10.77.0.3/24 dev eth0")
    postern = start(workloads={"a": {"sources": WORKLOAD}, "b": {"sources": "10.77.0.3"}})
    address = address_of(lab, "one.example.test")
    assert greeting(lab, address, "10.77.0.3") == ""
    assert postern.record(workload="b")["host"] == address
    assert greeting(lab, address) == "one.example.test"


def test_a_pods_resolver_gets_past_its_search_suffixes(lab, start):
    origin = Origin(lab)
    Path("/etc/hosts").write_text("")
    suffixes = "team.svc.cluster.local svc.cluster.local local internal"
    rules = policy(endpoint(), endpoint("db.team.svc.cluster.local"), endpoint("**.cluster.local"))
    start(rules, search=f"search {suffixes}\noptions ndots:5\n")
    assert curl(lab, f"https://{HOST}/").status == 200 and len(origin.requests) == 1

    for name in (f"{HOST}.team.svc.cluster.local", "denied.test.internal"):
        for kind in ("A", "AAAA"):
            assert ask(lab, name, kind).header.rcode == RCODE.NXDOMAIN
    known = ("inference.local", "host.docker.internal", "host.containers.internal")
    for name in (*known, "db.team.svc.cluster.local", "web.team.svc.cluster.local", "notlocal"):
        assert ipaddress.ip_address(address_of(lab, name)).is_global
    assert address_of(lab, "app.localhost") == "127.0.0.1"


@pytest.mark.parametrize("listed", ["web.tools.svc.cluster.local", "**.svc.cluster.local"])
def test_a_services_short_names_are_judged_by_its_full_name(lab, serve, listed):
    full = "web.tools.svc.cluster.local"
    origin = Origin(lab, names=(full,))
    Path("/etc/hosts").write_text("")
    search = "search team.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\n"
    Path("/etc/resolv.conf").write_text(f"nameserver {NAMESERVER}\n{search}")
    redirect_dns(lab)
    rules = policy(endpoint(listed, access="full", deny_rules=[{"method": "*", "path": "/closed"}]))
    postern = serve(rules, *DNS_FLAGS, "--host", f"{full}={ORIGIN}")
    names = ["web.tools", "web.tools.svc", full]
    for name in names:
        assert curl(lab, f"https://{name}/").status == 200
        assert curl(lab, f"https://{name}/closed").status == 403
    assert [seen.headers["Host"] for seen in origin.requests] == names
    wait_for(lambda: len(postern.records()) == 6, "the records")
    assert {record["host"] for record in postern.records()} == {full}
    for other in ("web", "web.other", "web.tools.svc.cluster"):
        answer = curl(lab, "-H", f"Host: {other}", "https://web.tools/")
        assert answer.reason == "authority_mismatch"


def test_the_configuration_can_name_the_search_suffixes(lab, start):
    start(search="search system.test\n", dns={"search": ["Corp.Test."]})
    assert ask(lab, "a.corp.test").header.rcode == RCODE.NXDOMAIN
    assert ask(lab, "a.system.test").rr


def test_a_reply_leaves_from_the_address_that_was_asked(lab, start):
    lab.host.ip("address add 10.77.0.9/24 dev br0", "address add fd77::9/64 dev br0")
    start()
    for server in (GATEWAY, "10.77.0.9", GATEWAY6, "fd77::9"):
        assert ask(lab, HOST, server=server, port=DNS_PORT).rr
        assert ask(lab, HOST, server=server).rr


def test_dig_is_content_over_udp_and_tcp(lab, start):
    start()
    outputs = [lab.workload.must("dig", way, "Api.Example.Test") for way in ("+notcp", "+tcp")]
    for output in outputs:
        assert "status: NOERROR" in output and "WARNING" not in output and "EDNS" in output
        assert f"Api.Example.Test.\t30\tIN\tA\t{address_of(lab, HOST)}" in output
    assert "BADVERS" in lab.workload.must("dig", "+edns=1", "+noednsnegotiation", HOST)
    assert "REFUSED" in lab.workload.must("dig", "version.bind", "TXT", "CH")


def test_queries_over_tcp_may_be_split_and_pipelined(lab, start):
    start()
    queries = [DNSRecord.question(f"n{count}.example.test") for count in range(200)]
    sent = b"".join(struct.pack("!H", len(one.pack())) + one.pack() for one in queries)
    with connect(lab, NAMESERVER, 53) as client, client.makefile("rb") as replies:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in (sent[:1], sent[1:20], sent[20:]):
            client.sendall(piece)
        client.shutdown(socket.SHUT_WR)
        for query in queries:
            reply = DNSRecord.parse(replies.read(*struct.unpack("!H", replies.read(2))))
            assert (reply.header.id, reply.a.rname) == (query.header.id, query.q.qname)
        assert replies.read() == b""


def test_a_malformed_message_is_dropped_or_answered_formerr_and_counted(lab, start):
    postern = start()
    sound = bytes(DNSRecord.question(HOST).pack())
    header = sound[:12]
    two = DNSRecord(questions=[DNSQuestion(HOST), DNSQuestion(HOST)]).pack()
    looping_name = header + b"\xc0\x0c\0\1\0\1"
    answered = [header, sound[:-3], looping_name, header + b"\x7f" * 300, two, sound + b"\0" * 5000]
    for message in answered:
        reply = ask(lab, message)
        assert (reply.header.rcode, reply.header.id) == (RCODE.FORMERR, int(message[:2].hex(), 16))

    dropped = [b"", b"\1\2\3", DNSRecord.question("reply.test").reply().pack()]
    with connect(lab, NAMESERVER, 53, socket.SOCK_DGRAM) as client:
        for message in (*dropped, sound):
            client.send(message)
        assert DNSRecord.parse(client.recv(4096)).a.rname == HOST
    with connect(lab, NAMESERVER, 53) as client:
        client.sendall(b"\0\3abc")
        assert client.recv(100) == b""
    counted = postern.metric("postern_dns_queries_total", result="malformed")
    assert counted == len(answered) + len(dropped) + 1

    for labels in (b"\x0bapi.example\4test", b"\3a\0b\4test", b"\0011\0012\0013\0014", b""):
        assert ask(lab, header + labels + b"\0\0\1\0\1").header.rcode == RCODE.NXDOMAIN
    assert ask(lab, sound[:2] + b"\x28" + sound[3:]).header.rcode == RCODE.NOTIMP
    longest = DNSRecord.question(".".join(["a" * 63] * 3 + ["a" * 61]))
    longest.add_ar(EDNS0(udp_len=512))
    with connect(lab, NAMESERVER, 53, socket.SOCK_DGRAM) as client:
        client.send(longest.pack())
        assert len(reply := client.recv(4096)) <= 512 and DNSRecord.parse(reply).rr
