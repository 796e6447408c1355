"""Quotas hold exactly, in the state folder and in a store alike."""

import contextlib
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import postern as command
from support import websocket
from support.backends import Backend, route
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, everything, policy
from support.quotas import OTHER, Replica, Sink
from support.store import Store

from lab.namespace import wait_for
from lab.postern import BINARY

KIB, MIB = 1 << 10, 1 << 20
OWN_PORTS = ("--listen", "127.0.0.1:4000", "--admin", "off", "--identity", "off")


@pytest.fixture
def origin(lab):
    return Origin(lab, names=(HOST, OTHER), port=80, tls=False)


@pytest.fixture(params=["state folder", "store"])
def pair(request, lab, serve):
    """Starts two processes that share their counts."""
    if request.param == "store":
        shared = {"store": Store(lab).url}
    else:
        shared = {"state_dir": lab.folder / "state"}
    return lambda **config: [Replica(lab, serve, n, **shared, **config) for n in range(2)]


def reload(postern, config):
    postern.configure(config)
    assert command("reload", "--config", postern.config).returncode == 0


def test_two_processes_hold_a_quota_and_a_budget_across_a_kill(lab, origin, pair):
    backend = Backend(lab)
    inference = {
        "routes": [route()],
        "budget": {"calls": 7, "per": "1h"},
    }
    replicas = pair(quotas=[{"requests": 25, "per": "1h", "hosts": [HOST]}], inference=inference)

    def at_once(action, count):
        with ThreadPoolExecutor(8) as pool:
            return Counter(pool.map(lambda n: action(replicas[n % 2]).status, range(count)))

    assert at_once(Replica.send, 10) == {200: 10}
    assert at_once(Replica.call_model, 4) == {200: 4}
    replicas[0].kill()
    replicas[0].start()
    assert at_once(Replica.send, 40) == {200: 15, 429: 25}
    assert at_once(Replica.call_model, 10) == {200: 3, 429: 7}
    assert (len(origin.requests), len(backend.requests)) == (25, 7)

    refused = replicas[0].send()
    assert refused.headers["x-postern-reason"] == "rate_limited"
    assert 3000 < int(refused.headers["retry-after"]) <= 3600
    assert f"has spent its quota of 25 requests per 1h to {HOST}" in refused.text
    assert replicas[1].call_model().headers["x-postern-reason"] == "budget_exceeded"
    assert replicas[0].status(url=f"http://{OTHER}/") == 200


def test_uploads_fill_a_quota_to_the_byte(lab, origin, pair):
    sink = Sink(lab)
    first, second = pair(quotas=[{"upload": 1_000_000, "per": "1h"}])
    assert first.status(b"x" * 10, "http://denied.example.test/") == 403
    # Its lease goes back though it stays open.
    idle = second.tunnel()
    idle.sendall(b"x" * 100_000)
    wait_for(lambda: sink.total == 100_000, "the tunnel's bytes")
    assert first.status([b"x" * 50_000] * 8) == 200
    assert second.status(b"x" * 499_000) == 200
    refused = first.send(b"x" * 1001)
    assert refused.status == 429 and "no room for 1001 more bytes" in refused.text
    assert first.status([b"x" * 1000]) == 200
    assert [second.status(b"x"), second.status([b"x"]), second.status()] == [429, 429, 200]
    assert [len(one.body) for one in origin.requests] == [400_000, 499_000, 1000, 0]

    idle.sendall(b"x")
    assert second.postern.record(protocol="tcp")["reason"] == "rate_limited"
    late = first.tunnel()
    late.sendall(b"hello\0")
    assert b"429 Refused by postern (rate_limited)" in late.recv(4096)
    assert sink.counts == [100_000]


def test_concurrent_streams_never_overshoot(lab, pair):
    sink = Sink(lab)
    replicas = pair(quotas=[{"upload": "4MiB", "per": "1h"}])

    def flood(number):
        with contextlib.suppress(OSError):
            replicas[number % 2].tunnel().sendall(bytes(8 * MIB))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(flood, range(6)))

    def ended():
        return [one for replica in replicas for one in replica.postern.records(protocol="tcp")]

    wait_for(lambda: len(ended()) == 6 and not sink.open, "the cuts")
    assert {one["reason"] for one in ended()} == {"rate_limited"}
    assert 3 * MIB < sum(one["bytes_sent"] for one in ended()) <= 4 * MIB
    assert sink.total <= 4 * MIB


def test_a_quota_renews_and_each_source_has_its_own(lab, origin, pair):
    lab.workload.ip("address add 10.77.0.3/24 dev eth0")
    quotas = [
        {"requests": 1, "per": "1h", "each": "source", "hosts": HOST.upper()},
        {"requests": 1, "per": "300ms", "hosts": [OTHER]},
    ]
    first, second = pair(quotas=quotas)
    sources = ["10.77.0.2", "10.77.0.3"]
    assert [first.status(source=one) for one in sources] == [200, 200]
    assert [second.status(source=one) for one in sources] == [429, 429]
    for status in (429, 200):
        wait_for(lambda: first.status(url=f"http://{OTHER}/") == status, f"a {status}")


def test_workloads_have_their_own_quotas_and_budgets(lab, serve, origin):
    lab.workload.ip("address add 10.77.0.3/24 dev eth0")
    Backend(lab)
    routes = [route(name="main")]
    own = {
        "quotas": {"requests": 1, "per": "1h", "hosts": HOST},
        "budget": {"calls": 3, "per": "1h"},
    }
    replica = Replica(
        lab,
        serve,
        quotas=[{"requests": 5, "per": "1h"}],
        inference={"routes": routes, "budget": {"calls": 1, "per": "1h"}},
        workloads={
            "one": {"sources": "10.77.0.2", "routes": "main", **own},
            "two": {"sources": "10.77.0.3", "routes": "main"},
        },
    )
    model = {"body": "{}", "url": "http://inference.local/v1/chat/completions"}
    assert [replica.status() for _ in range(2)] == [200, 429]
    assert [replica.status(**model) for _ in range(5)] == [200, 200, 200, 429, 429]
    # What was refused, for whichever reason, has cost nothing.
    assert [replica.status(url=f"http://{OTHER}/") for _ in range(2)] == [200, 429]
    assert [replica.status(**model, source="10.77.0.3") for _ in range(2)] == [200, 429]
    assert [replica.status(source="10.77.0.3") for _ in range(5)] == [200] * 4 + [429]
    over = replica.send(**model)
    assert json.loads(over.text)["error"]["code"] == "rate_limited"
    assert len(over.headers.get_all("retry-after")) == 1
    wait_for(lambda: len(replica.postern.records()) == 17, "the records")
    assert replica.postern.metric("postern_quota_requests_total", workload="two") == 5
    assert replica.postern.metric("postern_quota_refusals_total", quota="requests") == 4


def test_a_reload_keeps_counts_and_cuts_what_a_new_quota_would_miss(lab, serve, origin):
    sink = Sink(lab)
    replica = Replica(lab, serve, quotas=[{"requests": 2, "per": "1h"}])
    tunnel = replica.tunnel()
    tunnel.sendall(b"hello\0")
    wait_for(lambda: sink.total, "the tunnel's bytes")
    assert [replica.status(), replica.status()] == [200, 429]
    quotas = [{"upload": "1MiB", "per": "1h"}, {"requests": 3, "per": "60m"}]
    reload(replica.postern, {**replica.config, "quotas": quotas})
    assert "a new quota of 1MiB uploaded" in replica.postern.record(protocol="tcp")["message"]
    assert [replica.status(), replica.status()] == [200, 429]


@pytest.mark.parametrize("keys", [{}, {"protocol": "websocket"}])
def test_a_websocket_is_cut_at_its_quota(lab, serve, keys):
    origin = Origin(lab, websocket.echo)
    rules = policy(endpoint(rules=[allow(), allow("WEBSOCKET_TEXT")], **keys))
    postern = serve(rules, config={"quotas": [{"upload": 2500, "per": "1h"}]})
    client = websocket.Client(lab)
    for _ in range(2):
        client.send(websocket.frame(websocket.TEXT, "x" * 1000))
        assert client.receive().payload == b"x" * 1000
    client.send(websocket.frame(websocket.TEXT, "x" * 1000))
    assert postern.record(status=101)["reason"] == "rate_limited"
    assert len(origin.requests[0].frames) == 2


def test_http2_uploads_and_what_a_failed_one_gives_back(lab, serve):
    origin = Origin(lab)
    postern = serve(everything(), config={"quotas": [{"upload": "3MiB", "per": "1h"}]})
    (lab.folder / "two").write_bytes(bytes(range(256)) * (8 * KIB))
    (lab.folder / "four").write_bytes(bytes(4 * MIB))
    whole = curl(lab, "-T", lab.folder / "four", f"https://{HOST}/")
    assert whole.status == 429 and "larger than the whole quota" in whole.body
    assert curl(lab, "-T", lab.folder / "two", f"http://{HOST}/").reason == "upstream_connect"
    assert not origin.requests
    for status in (200, 429):
        with open(lab.folder / "two") as stream:
            answer = curl(lab, "--http2", "-T-", f"https://{HOST}/", stdin=stream)
        assert (answer.status, answer.version) == (status, "2")
    assert origin.requests[0].body == (lab.folder / "two").read_bytes()
    assert postern.record(status=429, method="PUT", reason="rate_limited")
    wait_for(lambda: len(postern.records()) == 4, "the records")
    assert 2 * MIB < postern.metric("postern_quota_upload_bytes_total") <= 3 * MIB


def test_counts_that_cannot_be_read_refuse(lab, serve, origin):
    state = lab.folder / "state"
    replica = Replica(lab, serve, state_dir=state, quotas=[{"requests": 2, "per": "1h"}])
    assert replica.status() == 200
    saved = (state / "quotas.json").read_text()
    (state / "quotas.json").write_text(saved[:-5])
    assert replica.send().headers["x-postern-reason"] == "store_unavailable"
    assert "quotas.json" in replica.admin("/readyz")
    broken = lab.host.run(BINARY, "serve", "--state-dir", state, *OWN_PORTS)
    assert broken.returncode != 0 and "starts every quota afresh" in broken.stderr
    (state / "quotas.json").write_text(saved)
    replica.wait_until_ready()
    assert [replica.status(), replica.status()] == [200, 429]


def test_mistakes_are_named(tmp_path):
    (tmp_path / "postern.yaml").write_text(
        "quotas:\n"
        "  - {requests: 5}\n"
        "  - {per: 1m}\n"
        "  - {upload: 5MB, per: 1m, each: pod}\n"
        "  - {request: 1, requests: 0, per: 1m, hosts: []}\n"
        "  - {requests: 1, per: 1m, hosts: ['https://a.example.test/']}\n"
    )
    result = command("check", "--config", tmp_path / "postern.yaml")
    assert result.returncode != 0
    for part in (
        "quotas[0]: it needs `per`",
        "quotas[1]: it needs `requests`, `upload` or both",
        "quotas[2].upload: expected a size",
        "quotas[2].each",
        "did you mean 'requests'",
        "quotas[3].requests",
        "quotas[3].hosts: name at least one host",
        "quotas[4].hosts[0]",
    ):
        assert part in result.stderr
