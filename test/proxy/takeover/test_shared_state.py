"""What the old and the new server hold together, while both serve."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import postern as command
from support import wire
from support.backends import Backend, route
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, everything, policy
from support.quotas import Replica, Sink
from support.streams import StreamingOrigin
from support.taints import CRM, PRIVATE, crm, entries, entry, taints

from lab.namespace import wait_for
from lab.network import OTHER_ORIGIN, WORKLOAD

URL = f"https://{HOST}/"
TYPO = "netwrk_policies: {}"


def test_quotas_and_a_budget_are_not_overshot_while_both_count(lab, serve):
    origin, backend, sink = Origin(lab, port=80, tls=False), Backend(lab), Sink(lab)
    quotas = [
        {"requests": 6, "per": "1h", "hosts": [HOST]},
        {"upload": "1MiB", "per": "1h", "hosts": ["sink.example.test"]},
    ]
    inference = {"routes": [route()], "budget": {"calls": 5, "per": "1h"}}
    replica = Replica(lab, serve, quotas=quotas, inference=inference)
    assert (replica.status(), replica.call_model().status) == (200, 200)
    clients = [replica.connect() for _ in range(10)]
    tunnels = [replica.tunnel()]
    replica.postern.start_another("--take-over")
    clients += [replica.connect() for _ in range(10)]
    tunnels.append(replica.tunnel())

    def post(number):
        host, path = [(HOST, "/"), ("inference.local", "/v1/chat/completions")][number % 2]
        head = f"POST http://{host}{path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: 2\r\n\r\n"
        with clients[number] as client, client.makefile("rb") as reply:
            client.sendall(head.encode() + b"{}")
            return int(reply.readline().split()[1])

    def flood(tunnel):
        with contextlib.suppress(OSError):
            tunnel.sendall(bytes(2 << 20))

    with ThreadPoolExecutor(20) as pool:
        assert sorted(pool.map(post, range(20))) == [200] * 9 + [429] * 11
        list(pool.map(flood, tunnels))
    assert (len(origin.requests), len(backend.requests)) == (6, 5)
    wait_for(lambda: len(replica.postern.records(protocol="tcp")) == 2 and not sink.open, "cuts")
    assert sink.total <= 1 << 20


def test_a_taint_in_either_server_cuts_the_others_upload(lab, serve):
    crm(lab)
    plain = wire.Listener(lab, port=80, tls=False)
    postern = serve(entries(crm=PRIVATE, public=entry(endpoint(port=80, access="full"))))

    def begin_upload():
        client = wire.connect(lab, port=80, tls=False)
        client.request("POST", body=None)
        origin = plain.accept()
        origin.read_head()
        return client, origin

    upload, _kept_open = begin_upload()
    reader = wire.connect(lab, name=CRM, address=OTHER_ORIGIN)
    postern.start_another("--take-over")
    assert curl(lab, f"https://{CRM}/").status == 200
    assert upload.read_reply()[:2] == (403, "tainted")

    assert taints(lab, postern, "--clear", "private").returncode == 0
    upload, _kept_open = begin_upload()
    reader.request()
    assert reader.read_reply()[0] == 200
    assert upload.read_reply()[:2] == (403, "tainted")


def test_the_old_servers_flows_and_denials_reach_the_metrics_once(lab, serve):
    origin = StreamingOrigin(lab)
    pod = {"POSTERN_POD": "agent-0", "POSTERN_NAMESPACE": "team"}
    postern = serve(policy(endpoint(access="read-only")), env=pod)
    stream, late = origin.download("one"), wire.connect(lab)
    for scraped in (True, False):
        assert curl(lab, "-XPUT", f"{URL}{scraped}").status == 403
        postern.record(path=f"/{scraped}")
        if scraped:
            assert postern.metric("postern_denials_total") == 1
    old = postern.start_another("--take-over")
    late.request("PUT")
    assert late.read_reply()[0] == 403
    late.socket.close()
    wait_for(lambda: postern.metric("postern_denials_total", host=HOST) == 2, "the denials")
    origin.release(stream)
    assert old.wait(30) == 0
    wait_for(lambda: postern.metric("postern_requests_total", decision="allow") == 1, "the stream")
    assert postern.metric("postern_denials_total", workload="team") == 2
    assert {(one["pod"], one["namespace"]) for one in postern.records()} == {("agent-0", "team")}


def test_a_teams_refused_files_hold_up_no_take_over(lab, serve):
    origin = StreamingOrigin(lab)
    own, ceiling = lab.folder / "red.yaml", lab.folder / "ceiling.yaml"
    own.write_text(policy(endpoint(access="read-only")))
    ceiling.write_text(policy(endpoint(rules=[allow("*", "/stream/*"), allow("*", "/low")])))
    red = {"sources": WORKLOAD, "policy": own, "ceiling": ceiling}
    config = {"watch": False, "workloads": {"red": red}}
    postern = serve(everything(), config=config)
    stream = origin.download("one")
    own.write_text(TYPO)
    ceiling.write_text(TYPO)
    for _ in range(2):
        postern.start_another("--take-over")
        assert curl(lab, URL + "low").status == 200
        assert curl(lab, "-XPUT", URL + "low").reason == "no_rule_matched"
        assert curl(lab, URL + "high").reason == "above_ceiling"
        assert postern.metric("postern_workload_stale", workload="red") == 1
        assert postern.metric("postern_last_reload_successful") == 0
    assert "the workload red keeps its last good files" in postern.stderr()

    # With no last good text to go on with, the team is better served by the old server.
    postern.configure({**config, "workloads": {"red": {**red, "policy": lab.folder / "absent"}}})
    with pytest.raises(RuntimeError, match="red would be denied everything"):
        postern.start_another("--take-over")
    postern.configure(config)
    for file in (own, ceiling):
        file.write_text(everything())
    assert command("reload", "--config", postern.config).returncode == 0
    assert curl(lab, URL + "high").status == 200
    origin.release(stream)
