"""One workload tries to use up what all of them share.

See also test/proxy/server/test_operation.py.
"""

import json

import pytest
from support.faults import Neighbour, descriptors, takes_every_descriptor
from support.limits import memory_cap
from support.origin import Origin, say_ok
from support.policies import HOST, endpoint, everything, policy
from support.rpc import call, post, rule
from support.wire import H1, H2, Listener, connect, dial, read_to_end

from lab.namespace import wait_for
from lab.network import OTHER_ORIGIN
from lab.postern import is_sanitized

FEW_DESCRIPTORS = ("prlimit", "--nofile=100:100")
SLOW = "slow.example.test"
PATIENT = {"handshake_timeout": "10m", "connect_timeout": "10m"}


def test_a_source_cannot_take_all_descriptors_by_connections_or_by_streams(lab, serve):
    Origin(lab)
    slow = Listener(lab, names=[SLOW], address=OTHER_ORIGIN)
    neighbour = Neighbour(lab)
    limits = {"max_connections_per_source": 10, "max_streams_per_source": 20, **PATIENT}
    config = {"workers": 2, "limits": limits}
    postern = serve(everything("*.example.test"), config=config, prefix=FEW_DESCRIPTORS)
    at_start = descriptors(postern)
    assert "one source may hold" not in postern.stderr()

    # Towards an HTTP/1 origin, every stream takes a connection.
    clients = [connect(lab, H2, SLOW) for _ in range(2)]
    for client in clients * 100:
        client.request()
    taken = [slow.accept() for _ in range(22)]
    crowd = [dial(lab) for _ in range(200)]
    assert read_to_end(crowd[-1]) == b""
    wait_for(lambda: len(postern.records(reason="overloaded", status=503)) == 178, "the refusals")
    assert "limits.max_streams_per_source" in postern.record(reason="overloaded")["message"]
    assert not slow.has_caller()

    neighbour.assert_served()
    assert (postern.admin("/readyz"), postern.metric("postern_accept_errors_total")) == ("ok\n", 0)

    for connection in [*crowd, *(one.socket for one in clients + taken)]:
        connection.close()
    wait_for(lambda: postern.metric("postern_connections") == 0, "the crowd to go")
    # Each worker may keep its connection to the neighbour's origin.
    wait_for(lambda: descriptors(postern) <= at_start + 2, "the descriptors to be given back")
    client = connect(lab, H2)
    for _ in range(21):
        client.request()
    for client.stream in range(1, 2 * 21, 2):
        assert client.read_reply() == (200, None, b"ok")


@takes_every_descriptor
def test_without_descriptors_what_is_open_goes_on_and_the_rest_is_told_why(lab, serve):
    listener = Listener(lab)
    Origin(lab, names=[SLOW], address=OTHER_ORIGIN)
    config = {"workers": 1, "limits": PATIENT, "watch": False, "identity": "off"}
    postern = serve(everything("*.example.test"), config=config, prefix=FEW_DESCRIPTORS)
    assert "may hold 20480 descriptors, and postern can open only 100" in postern.stderr()
    running, waiting = connect(lab), connect(lab, name=SLOW)
    running.request()
    origin = listener.accept()
    origin.read_head()

    crowd = [dial(lab) for _ in range(150)]
    wait_for(lambda: descriptors(postern) == 100, "the descriptors to run out")
    origin.respond(body=b"still")
    assert running.read_reply() == (200, None, b"still")

    def reason_given():
        waiting.request()
        return waiting.read_reply()[1]

    assert reason_given() in ("upstream_dns", "upstream_connect")
    postern.record(host=SLOW, status=502)
    for connection in crowd:
        connection.close()
    wait_for(lambda: reason_given() is None, "the origin to be reached again")


def test_with_the_shared_budget_for_bodies_spent_other_requests_are_served(lab, serve):
    Origin(lab, say_ok, [HOST, SLOW])
    neighbour = Neighbour(lab)
    rules = policy(endpoint(), endpoint(SLOW, protocol="json-rpc", rules=[rule("ping")]))
    limits = {"max_buffered_bytes": 120_000, "buffer_wait_timeout": "50ms"}
    postern = serve(rules, config={"limits": limits})
    body = json.dumps(call("ping", ["x" * 50_000]))

    def ping():
        return neighbour.fetch(f"https://{SLOW}/", "--json", body)

    holders = [connect(lab, version, SLOW) for version in (H1, H2)]
    for holder in holders:
        holder.request("POST", "/", {"content-length": len(body)}, None)
        holder.write(body[:-1].encode())
    held = 2 * (len(body) - 1)
    wait_for(lambda: postern.metric("postern_buffered_bytes") == held, "the bodies to be held")

    assert ping().reason == "overloaded"
    neighbour.assert_served("--data-binary", body)
    assert postern.metric("postern_buffered_bytes") == held

    holders[0].write(b"}")
    assert holders[0].read_reply() == (200, None, b"ok")
    holders[1].cut()
    wait_for(lambda: postern.metric("postern_buffered_bytes") == 0, "the budget to come back")
    assert ping().body == "ok"


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer cannot start under a cap on memory")
@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_a_request_for_which_memory_runs_out_fails_alone_and_says_so(lab, serve, version):
    origin = Origin(lab, say_ok, [HOST, SLOW])
    neighbour = Neighbour(lab)
    graphql = endpoint(SLOW, protocol="graphql", access="full", graphql_max_body_bytes=128 << 20)
    config = {"workers": 1}
    postern = serve(policy(endpoint(), graphql), config=config, prefix=memory_cap("128MiB"))

    reply = post(lab, bytes(128 << 20), version, url=f"https://{SLOW}/")
    assert (reply.status, reply.reason, origin.requests) == (500, "internal_error", [])
    record = postern.record(reason="internal_error", status=500)
    assert f"request {record['id']} has failed: std::bad_alloc" in postern.stderr()
    assert postern.metric("postern_buffered_bytes") == 0
    neighbour.assert_served()
