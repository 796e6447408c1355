"""What all workloads draw on, and each source's share of it."""

import json

import pytest
from support.clients import curl
from support.limits import limit
from support.origin import Origin
from support.policies import HOST, endpoint, everything, policy
from support.rpc import call, rule
from support.wire import H2, Http1, Listener, connect, dial, read_to_end

from lab.dns import DNS_FLAGS, DNS_PORT
from lab.namespace import wait_for
from lab.network import GATEWAY, ORIGIN, ORIGIN6, WORKLOAD

NEIGHBOUR = "10.77.0.3"
NAMELESS = "240.0.0.1"


@pytest.fixture(autouse=True)
def neighbour(lab):
    lab.workload.ip(f"address add {NEIGHBOUR}/24 dev eth0")


@limit("max_connections")
@limit("max_connections_per_source")
def test_connections_are_capped_for_each_source_and_in_all(lab, serve):
    Origin(lab)
    limits = {"max_connections": 3, "max_connections_per_source": 2}
    postern = serve(everything(), config={"workers": 2}, limits=limits)
    held = [connect(lab), connect(lab)]
    assert read_to_end(dial(lab)) == b""
    held.append(connect(lab, address=ORIGIN6))
    assert read_to_end(dial(lab, ORIGIN6)) == b""
    assert postern.metric("postern_connections_total", result="rejected") == 2

    for client in held:
        client.request()
        assert client.read_reply()[0] == 200
    held[0].socket.close()
    wait_for(lambda: curl(lab, f"https://{HOST}/").body == "ok", "the place to be free again")


@limit("max_streams_per_source")
def test_streams_that_run_beside_another(lab, serve):
    listener = Listener(lab, H2)
    serve(everything(), limits={"max_streams_per_source": 2})
    first, second = connect(lab, H2), connect(lab, H2)
    first.request()
    origin = listener.accept()
    origin.read_head()
    for client in first, second, second:
        client.request()
        origin.read_head()
    second.request()
    status, reason, body = second.read_reply()
    assert (status, reason) == (503, "overloaded") and b"limits.max_streams_per_source" in body


@limit("max_buffered_bytes")
@limit("max_buffered_bytes_per_source")
def test_a_source_that_holds_its_share_of_bytes_harms_only_itself(lab, serve):
    Origin(lab, port=80, tls=False)
    limits = {"max_buffered_bytes": 150_000, "max_buffered_bytes_per_source": 100_000}
    limits["buffer_wait_timeout"] = "50ms"
    rules = policy(endpoint(port=80, protocol="json-rpc", rules=[rule("a")]))
    postern = serve(rules, limits=limits)

    def holds(size):
        wait_for(lambda: postern.metric("postern_buffered_bytes") == size, f"{size} bytes held")

    def post(size, source, held=60_000):
        holds(held)
        body = json.dumps(call("a")).ljust(size)
        return curl(lab, "--interface", source, "--json", body, f"http://{HOST}/")

    unfinished = Http1(dial(lab, port=80), HOST)
    unfinished.request("POST", body=None)
    unfinished.write(b" " * 60_000)
    # The neighbour must leave a quarter of the total.
    for source, room in (WORKLOAD, 40_000), (NEIGHBOUR, 52_500):
        assert post(room, source).body == "ok"
        refused = post(room + 1, source)
        assert refused.reason == "overloaded" and "limits.max_buffered_bytes" in refused.body
    unfinished.cut()
    assert post(100_000, WORKLOAD, held=0).body == "ok"


@limit("max_certificates_per_source")
def test_a_source_that_asks_for_too_many_certificates_harms_only_itself(lab, serve):
    Origin(lab)
    postern = serve(policy(endpoint()), limits={"max_certificates_per_source": 3})

    def fetch(name, source=WORKLOAD):
        place = f"{name}:443:{ORIGIN}"
        return curl(lab, "--interface", source, "--resolve", place, f"https://{name}/").status

    assert [fetch(name) for name in (HOST, "a.test", "b.test", "c.test")] == [200, 403, 403, 0]
    assert "max_certificates_per_source" in postern.record(reason="overloaded")["message"]
    assert (fetch(HOST), fetch("d.test", NEIGHBOUR)) == (200, 403)


def addresses_of(lab, names, source=WORKLOAD):
    words = ["+short", "+timeout=30", "-b", source, "-p", DNS_PORT, f"@{GATEWAY}"]
    return lab.workload.must("dig", *words, *(f"{name}.test" for name in names)).split()


@limit("max_dns_names")
def test_the_dns_server_forgets_the_name_used_longest_ago(lab, serve):
    serve(everything(), *DNS_FLAGS, redirect=False, limits={"max_dns_names": 3})
    a, b, c = addresses_of(lab, "abc")
    assert addresses_of(lab, "abc") == [a, b, c]
    _, *kept, again = addresses_of(lab, "dbca")
    assert kept == [b, c] and again not in (a, NAMELESS)


@limit("max_dns_names_per_source")
def test_a_source_gets_so_many_new_names(lab, serve):
    serve(everything(), *DNS_FLAGS, redirect=False, limits={"max_dns_names_per_source": 3})
    *given, over, first_again = addresses_of(lab, "abcda")
    assert len({*given, NAMELESS}) == 4 and (over, first_again) == (NAMELESS, given[0])
    assert addresses_of(lab, "d", NEIGHBOUR) != [NAMELESS]


@limit("connections to the admin listener")
def test_admin_connections(lab, serve, most):
    serve(everything(), redirect=False, limits={"client_idle_timeout": "1h"})
    for _ in range(most):
        scraper = Http1(dial(lab, "127.0.0.1", 9901, lab.host), "localhost")
        scraper.request(target="/healthz")
        assert scraper.read_reply()[0] == 200
    assert read_to_end(dial(lab, "127.0.0.1", 9901, lab.host)) == b""
