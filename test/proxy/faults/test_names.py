"""Resolvers that fail, and more host names than any cache holds."""

import collections

import dnslib
import pytest
from support.faults import Neighbour, descriptors
from support.origin import Origin, forget_names
from support.policies import HOST, everything
from support.resolver import Resolver
from support.wire import connect

from lab.dns import DNS_FLAGS, DNS_PORT
from lab.namespace import wait_for
from lab.network import GATEWAY, ORIGIN

OTHER = "other.example.test"


@pytest.fixture
def resolving(lab, serve):
    """Starts a postern with one worker, and gives it with its resolver. Origins keep no connection,
    so that each request needs its name."""

    def start(names, *flags, **limits):
        for port in (80, 443):
            Origin(lab, hang_up, ["*.example.test"], port, tls=port == 443)
        forget_names()
        resolver = Resolver(lab, {name: [ORIGIN] for name in names})
        config = {"workers": 1, "upstream": {"resolvers": [resolver.address]}, "limits": limits}
        return serve(everything("*.example.test"), *flags, config=config), resolver

    return start


def hang_up(request):
    request.reply("ok", headers={"Connection": "close"})


def ask(client, name):
    client.request(headers={":authority": name})
    return client.read_reply()[:2]


def assert_served(neighbour, name):
    neighbour.assert_served("--resolve", f"{name}:443:{ORIGIN}", url=f"https://{name}/")


def test_a_silent_resolver_holds_up_only_the_names_that_need_it(lab, resolving):
    postern, resolver = resolving([HOST, OTHER], dns_timeout="1h")
    neighbour = Neighbour(lab)
    assert_served(neighbour, HOST)
    resolver.ignored = ["A", "AAAA"]
    waiting = [connect(lab, name=OTHER) for _ in range(5)]
    for client in waiting:
        client.request()
    wait_for(lambda: (OTHER, "A") in resolver.asked, "the question")
    assert_served(neighbour, HOST)
    assert resolver.asked.count((OTHER, "A")) == 1
    assert postern.records(host=OTHER) == []


@pytest.mark.parametrize("ignored", [[], ["A", "AAAA"]], ids=["no such name", "silence"])
def test_a_failed_lookup_is_not_repeated_at_once_and_is_then_forgotten(lab, resolving, ignored):
    _, resolver = resolving([], **({"dns_timeout": "1s"} if ignored else {}))
    resolver.ignored = ignored
    client = connect(lab, port=80, tls=False)

    def fails_without_asking():
        before = len(resolver.asked)
        assert ask(client, HOST) == (502, "upstream_dns")
        return len(resolver.asked) == before

    assert ask(client, HOST) == (502, "upstream_dns")
    wait_for(lambda: resolver.asked, "the question")
    wait_for(fails_without_asking, "the failure to be remembered")
    resolver.ignored, resolver.names = [], {HOST: [ORIGIN]}
    wait_for(lambda: ask(client, HOST) == (200, None), "the name to be asked for again")


def test_many_names_fill_no_table_and_leave_each_cache_useful(lab, resolving):
    many = [f"n{number}.example.test" for number in range(60)]
    sizes = dict.fromkeys(["certificate_cache_entries", "dns_cache_entries", "max_dns_names"], 8)
    postern, resolver = resolving([HOST, OTHER, *many], *DNS_FLAGS, **sizes)
    at_start = descriptors(postern)

    def visit(name):
        """The certificate that it gets."""
        with lab.workload.entered():
            dnslib.DNSRecord.question(name).send(GATEWAY, DNS_PORT, timeout=30)
        client = connect(lab, name=name)
        with client.socket:
            assert ask(client, name) == (200, None)
            return client.socket.getpeercert(True)

    certificates = collections.defaultdict(set)
    for name in [*many, many[0], *[HOST, OTHER] * 5]:
        certificates[name].add(visit(name))
    for name, times in {many[0]: 2, HOST: 1, OTHER: 1}.items():
        assert (len(certificates[name]), resolver.asked.count((name, "A"))) == (times, times), name
    assert postern.metric("postern_dns_names") == 8
    wait_for(lambda: descriptors(postern) <= at_start, "every connection to be closed")


def test_names_that_fail_cannot_grow_the_metrics_without_end(lab, resolving):
    postern, _ = resolving([HOST])
    client = connect(lab, port=80, tls=False)
    for number in range(520):
        assert ask(client, f"n{number}.example.test") == (502, "upstream_dns")
    assert ask(client, HOST) == (200, None)
    assert postern.admin("/metrics").count("postern_upstream_errors_total{") == 501
    assert postern.metric("postern_upstream_errors_total", host="other") == 20
