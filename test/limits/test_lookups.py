"""Each source's share of the names that the resolver is asked."""

import socket

import dnslib
import pytest
from support.limits import limit
from support.origin import Origin
from support.policies import HOST, everything
from support.wire import PATIENCE, Http2

from lab.network import ORIGIN, WORKLOAD

OK = (200, None, b"ok")
NEIGHBOUR = "10.77.0.3"


class SilentResolver:
    """It answers only when it is told to."""

    def __init__(self, lab):
        with lab.outside.entered():
            self.socket = socket.socket(type=socket.SOCK_DGRAM)
        lab.on_close(self.socket.close)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        self.socket.bind((ORIGIN, 53))
        self.socket.settimeout(PATIENCE)
        self.asked = {}

    def await_name(self, name):
        while len(self.asked.get(name, ())) < 2:  # A and AAAA.
            data, sender = self.socket.recvfrom(512)
            query = dnslib.DNSRecord.parse(data)
            self.asked.setdefault(str(query.q.qname).rstrip("."), []).append((query, sender))

    def answer(self, name):
        self.await_name(name)
        for query, sender in self.asked[name]:
            reply = query.reply()
            if query.q.qtype == dnslib.QTYPE.A:
                reply.add_answer(*dnslib.RR.fromZone(f"{name}. 300 A {ORIGIN}"))
            self.socket.sendto(reply.pack(), sender)


@pytest.fixture
def resolver(lab):
    Origin(lab, port=80, tls=False)
    lab.workload.ip(f"address add {NEIGHBOUR}/24 dev eth0")
    return SilentResolver(lab)


def start(serve, **limits):
    config = {"upstream": {"resolvers": ORIGIN}}
    serve(everything("*.example.test"), config=config, limits={"dns_timeout": "1h", **limits})


def ask_for(lab, *names, source=WORKLOAD):
    """Returns once postern has handed them all to its resolver. The first is the current stream."""
    with lab.workload.entered():
        made = socket.create_connection((ORIGIN, 80), PATIENCE, (source, 0))
    lab.on_close(made.close)
    client = Http2(made, HOST)
    for name in (*names, "denied.test"):
        client.request(headers={":authority": name})
    assert client.read_reply()[1] == "host_not_allowed"
    client.stream = 1
    return client


def numbered(count):
    return [f"n{number}.example.test" for number in range(count)]


def await_neighbours_lookup(lab, resolver, name):
    """The resolver has then seen every name that was sent before."""
    ask_for(lab, name, source=NEIGHBOUR)
    resolver.await_name(name)
    del resolver.asked[name]


@limit("max_lookups_per_source")
def test_a_source_whose_names_never_resolve_keeps_only_itself_waiting(lab, serve, resolver, most):
    start(serve)
    names = numbered(most + 20)
    ask_for(lab, *names).socket.close()
    patient = ask_for(lab, "patient.example.test")
    await_neighbours_lookup(lab, resolver, "first.example.test")
    assert set(resolver.asked) == set(names[:most])
    assert ask_for(lab, HOST).read_reply() == OK  # From the hosts file.

    # The names whose client has left are never sent.
    resolver.answer(names[0])
    resolver.await_name("patient.example.test")
    assert set(resolver.asked) == {*names[:most], "patient.example.test"}
    resolver.answer("patient.example.test")
    assert patient.read_reply() == OK


@limit("unanswered names that the resolver is asked for all")
def test_a_source_leaves_as_many_lookups_as_it_takes(lab, serve, resolver, most):
    start(serve, max_lookups_per_source=most)
    names = numbered(most // 2 + 10)
    for first in range(0, most // 2, 64):
        ask_for(lab, *names[first : first + 64]).socket.close()
        resolver.await_name(names[first + 63])
    ask_for(lab, *names[most // 2 :])
    await_neighbours_lookup(lab, resolver, "other.example.test")
    assert set(resolver.asked) == set(names[: most // 2])
