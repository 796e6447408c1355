"""serve --take-over, and a start beside a server that is stopping."""

import fcntl
import itertools
import json
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from dnslib import DNSRecord
from hyperframe.frame import GoAwayFrame
from support import need_root
from support import postern as command
from support.clients import curl
from support.faults import NEIGHBOUR, Neighbour
from support.origin import Origin
from support.policies import HOST, allow, endpoint, everything, policy
from support.streams import StreamingOrigin
from support.wire import H1, H2, Listener, connect, dial

from lab.cgroup import Cgroup
from lab.dns import DNS_FLAGS, DNS_PORT, redirect_dns
from lab.namespace import wait_for
from lab.network import GATEWAY, OTHER_ORIGIN, WORKLOAD
from lab.postern import BINARY

URL = f"https://{HOST}/"
DATABASE = "db.example.test"
QUICK = {"identity": "off", "watch": False}


def reload(postern):
    return command("reload", "--config", postern.config)


def allowing(*names):
    return policy(endpoint(rules=[allow("GET", f"/stream/{name}") for name in names]))


def ask_over_tcp(connection, name):
    query = DNSRecord.question(name).pack()
    connection.sendall(len(query).to_bytes(2) + query)
    return str(DNSRecord.parse(connection.recv(512)[2:]).a.rdata)


def look_up(lab, name):
    with lab.workload.entered():
        reply = DNSRecord.question(name).send(GATEWAY, DNS_PORT, timeout=30)
    return str(DNSRecord.parse(reply).a.rdata)


def requests_on_one_connection(lab, version, paths):
    """Until postern asks for another connection. Nothing is ever sent twice."""
    client, goaways = connect(lab, version), []
    if version == H2:
        client.h2._frame_dispatch_table[GoAwayFrame] = lambda one: goaways.append(one) or ([], [])
    with client.socket:
        for path in paths:
            client.request("POST", path, body=b"data")
            head = client.read_head()
            assert (head[":status"], client.read_body()) == ("200", b"ok")
            yield path
            if goaways or head.get("connection") == "close":
                return


def test_under_load_twenty_take_overs_fail_no_request_cut_no_stream_and_lose_no_record(lab, serve):
    origin = StreamingOrigin(lab)
    postern = serve(everything(), *DNS_FLAGS, config={**QUICK, "workers": 2})
    paths, answered, done = map("/{}".format, itertools.count()), [], threading.Event()
    redirect_dns(lab)
    address = look_up(lab, HOST)

    def post(version, count):
        for path in requests_on_one_connection(lab, version, itertools.islice(paths, count)):
            answered.append(path)
            if done.wait(0.005):
                return

    def probe():
        with dial(lab, GATEWAY, 53) as resolver:
            assert look_up(lab, HOST) == ask_over_tcp(resolver, HOST) == address
        with dial(lab, "127.0.0.1", 9901, where=lab.host) as admin:
            admin.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
            assert admin.recv(100).startswith(b"HTTP/1.1 200")

    def repeat(action, *arguments):
        while not done.wait(0.005):
            action(*arguments)

    streams, old = [], []
    with ThreadPoolExecutor(5) as pool:
        kinds = itertools.product([H1, H2], [1, None])
        loads = [pool.submit(repeat, post, *kind) for kind in kinds]
        loads.append(pool.submit(repeat, probe))
        try:
            for number in range(20):
                streams.append(origin.download(number, ("--http1.1", "--http2")[number % 2]))
                old.append(postern.start_another("--take-over"))
        finally:
            done.set()
        for load in loads:
            load.result()
    assert postern.metric("postern_predecessors") == 20
    origin.release(*streams)
    assert [process.wait(60) for process in old] == [0] * 20
    sent = sorted(answered + [f"/stream/{number}" for number in range(20)])
    assert len(sent) > 100 and sorted(seen.target for seen in origin.requests) == sent
    assert postern.stop() == 0
    assert sorted(one["path"] for one in postern.records()) == sent
    assert {(one["status"], one.get("reason")) for one in postern.records()} == {(200, None)}
    assert " error: " not in postern.stderr()


def test_the_new_policy_and_later_reloads_revoke_what_earlier_servers_carry(lab, serve):
    origin = StreamingOrigin(lab)
    postern = serve(allowing("a", "b", "kept"), "--take-over", config=QUICK)
    follower = lab.host.start(BINARY, "log", "-f", "--json", "--config", postern.config, stdout=-1)
    first, second, kept = map(origin.download, ("a", "b", "kept"))
    assert curl(lab, URL + "early").status == 403
    assert b"/early" in follower.stdout.readline()

    # A pipe, so the old server cannot read this policy for itself.
    pipe = lab.folder / "pipe.yaml"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=(allowing("b", "kept"),), daemon=True).start()
    oldest = postern.start_another("--take-over", "--policy", pipe)
    assert first.wait(30) != 0
    assert postern.record(path="/stream/a")["reason"] == "no_rule_matched"
    assert postern.start_another("--take-over").wait(30) == 0

    postern.policy.write_text(allowing("kept"))
    assert reload(postern).returncode == 0
    assert second.wait(30) != 0
    postern.record(path="/stream/b")
    postern.audit_log.rename(lab.folder / "rotated.jsonl")
    postern.process.send_signal(signal.SIGHUP)
    wait_for(lambda: postern.metric("postern_reloads_total", result="success") == 2, "the reload")
    origin.release(kept)
    assert oldest.wait(30) == 0
    assert postern.record(path="/stream/kept")["status"] == 200
    followed = []
    while "/stream/kept" not in followed:
        if "decision" in (record := json.loads(follower.stdout.readline())):
            followed.append(record["path"])
    assert followed == ["/stream/a", "/stream/b", "/stream/kept"]


def test_a_successor_that_fails_leaves_the_old_server_as_it_was(lab, serve):
    Origin(lab)
    postern = serve(everything(), config=QUICK)
    with lab.host.entered():
        taken = socket.create_server(("127.0.0.1", 7777))
    for flags, why in [
        (["--take-over", "--policy", "missing.yaml"], "missing.yaml"),
        (["--take-over", "--admin", "7777"], "cannot listen on 127.0.0.1:7777"),
        ([], "cannot listen on"),
    ]:
        with pytest.raises(RuntimeError, match=why):
            postern.start_another(*flags)
        assert curl(lab, URL).status == 200 and reload(postern).returncode == 0
    elsewhere = lab.outside.run(BINARY, "serve", "--config", postern.config, "--take-over")
    assert elsewhere.returncode == 2 and "another network namespace" in elsewhere.stderr

    taken.close()
    assert postern.start_another("--take-over", "--admin", "7777").wait(30) == 0
    assert curl(lab, "http://127.0.0.1:7777/readyz", where=lab.host).status == 200
    assert curl(lab, "http://127.0.0.1:9901/readyz", where=lab.host).exit == 7
    assert curl(lab, "-x", "127.0.0.1:3128", "-k", URL, where=lab.host).status == 200


def test_idle_connections_get_one_more_answer_and_addresses_keep_their_names(lab, serve):
    Origin(lab)
    database = Listener(lab, names=(DATABASE,), port=5432, tls=False, address=OTHER_ORIGIN)
    rules = policy(endpoint(access="full"), endpoint("*.example.test", 5432, protocol="tcp"))
    lab.name("late.example.test", address=OTHER_ORIGIN)
    postern = serve(rules, *DNS_FLAGS, config=QUICK)
    redirect_dns(lab)
    idle, silent, resolver = connect(lab), connect(lab), dial(lab, GATEWAY, 53)
    idle.request()
    assert idle.read_reply()[0] == 200
    addresses = [look_up(lab, DATABASE)]
    oldest = postern.start_another("--take-over")
    postern.start_another("--take-over")

    # The oldest server gives this answer, after the others have started.
    addresses.append(ask_over_tcp(resolver, "late.example.test"))
    for address in addresses:
        dial(lab, address, 5432).sendall(b"hello")
        assert database.accept_socket().recv(5) == b"hello"
    for client in (idle, silent):
        client.request("POST", body=b"data")
        assert (client.read_head()["connection"], client.read_body()) == ("close", b"ok")
        client.socket.close()
    resolver.close()
    assert oldest.wait(30) == 0


def test_a_network_stays_shut_in_and_its_callers_known(lab, serve):
    need_root("eBPF")
    origin = StreamingOrigin(lab)
    flags = (*Cgroup(lab).flags, "--network", "interface:br0", "--runtime-dir", lab.folder / "run")
    rules = policy(endpoint(access="full"), binaries=["/usr/bin/curl"])
    config = {"listen": {"transparent": "off", "explicit": "off"}}
    postern = serve(rules, *flags, config=config, redirect=False)
    stream, before = origin.download("one"), lab.host.must("nft", "list", "ruleset")
    fetch = ("curl", "-sS", "-HConnection:close", "--http1.1", "--rate", "50/s", URL + "[1-100000]")
    load = lab.workload.start(*fetch, stdout=-3, stderr=-1)
    old = [postern.start_another("--take-over") for _ in range(3)]
    load.terminate()
    assert load.stderr.read() == b""
    assert {one["decision"] for one in postern.records()} == {"allow"}
    assert lab.host.must("nft", "list", "ruleset") == before
    with pytest.raises(RuntimeError, match="another postern serves network"):
        serve(rules, *flags, "--admin", "off", config=config, redirect=False)

    lab.host.must("nft", "flush", "ruleset")
    wait_for(lambda: lab.host.must("nft", "list", "ruleset") == before, "the rules")
    assert curl(lab, URL + "after").status == 200
    assert postern.record(path="/after")["binary"] == "/usr/bin/curl"
    assert stream.poll() is None
    stream.kill()
    old[0].terminate()
    assert [process.wait(60) for process in old[1:]] == [0, 0]


def test_two_servers_tear_no_record_on_one_pipe(lab, serve):
    pipe = lab.folder / "pipe"
    os.mkfifo(pipe)
    lab.name(HOST)
    with open(os.open(pipe, os.O_RDWR), "rb") as reader:
        fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
        postern = serve("version: 1\n", "--audit-log", pipe, config=QUICK)
        clients = [connect(lab, H2)]
        clients[0].h2._frame_dispatch_table[GoAwayFrame] = lambda _: ([], [])
        postern.start_another("--take-over")
        clients.append(connect(lab, H2))
        for client in clients:
            for _ in range(20):
                client.request(target="/" + "x" * 3000)
            client.read_reply()
        assert [json.loads(reader.readline())["status"] for _ in range(40)] == [403] * 40


def test_a_server_that_nobody_follows_does_not_outlast_the_drain(lab, serve):
    origin = StreamingOrigin(lab)
    postern = serve(everything(), config={**QUICK, "limits": {"drain_timeout": "200ms"}})
    stream = origin.download("one")
    old = postern.start_another("--take-over")
    assert (postern.stop(), old.wait(30)) == (0, 0)
    assert stream.wait(30) != 0 and postern.record()["reason"] == "stopping"


def test_what_another_release_says_is_refused_if_it_cannot_be_understood(lab, serve):
    origin = StreamingOrigin(lab)
    postern = serve(everything(), config=QUICK)
    stream = origin.download("one")
    old = postern.start_another("--take-over")
    postern.process.kill()
    postern.process.wait()

    with socket.socket(socket.AF_UNIX) as server:
        folder = os.open(postern.ca.parent, os.O_PATH)
        os.unlink("control.sock", dir_fd=folder)
        server.bind(f"/proc/self/fd/{folder}/control.sock")
        os.close(folder)
        server.listen()
        server.settimeout(30)
        rules = {"flags": {"--config": ["c"]}, "files": {"c": 0}, "texts": ["a_later_key: 1"]}
        with server.accept()[0] as follower:
            follower.sendall(f"ok\nrules 1 {json.dumps(rules)}\n".encode())
            assert (stream.wait(30) != 0, old.wait(30)) == (True, 0)
        assert "cannot read the successor's configuration" in postern.stderr()

        words = (BINARY, "serve", "--config", postern.config, "--take-over")
        new = lab.host.start(*words, stderr=-1)
        with server.accept()[0] as client:
            client.recv(200)
            client.sendall(b"no\nthis server does not know that command\n")
        assert b"a release that cannot hand over" in new.stderr.read() and new.wait(30) == 2


def test_after_sigterm_one_teams_stream_shuts_out_neither_another_nor_a_successor(lab, serve):
    origin, neighbour = StreamingOrigin(lab), Neighbour(lab)
    workloads = {"red": {"sources": WORKLOAD}, "blue": {"sources": NEIGHBOUR}}
    config = {**QUICK, "workloads": workloads, "limits": {"drain_timeout": "5m"}}
    postern = serve(everything(), *DNS_FLAGS, config=config)
    stream = origin.download("one")
    postern.process.terminate()
    wait_for(lambda: "stopping" in postern.admin("/readyz"), "/readyz to fail")
    neighbour.assert_served()
    assert look_up(lab, HOST)

    old = postern.start_another()
    assert postern.admin("/readyz") == "ok\n"
    neighbour.assert_served()
    origin.release(stream)
    assert old.wait(30) == 0

    # Requests that keep coming do not keep it from stopping.
    client = connect(lab)
    postern.process.terminate()
    with pytest.raises(OSError):
        for _ in range(2000):
            client.request()
            client.read_reply()
            client.socket.close()
            client = connect(lab)
    client.socket.close()
    assert postern.process.wait(60) == 0


def test_a_successor_starts_beside_a_stopping_server_of_one_workload(lab, serve):
    origin = StreamingOrigin(lab)
    postern = serve(everything(), config={**QUICK, "limits": {"drain_timeout": "5m"}})
    stream = origin.download("one")
    postern.process.terminate()
    wait_for(lambda: "stopping" in postern.admin("/readyz"), "/readyz to fail")
    old = postern.start_another()
    assert curl(lab, URL).status == 200 and postern.admin("/readyz") == "ok\n"
    assert "has not confirmed" not in postern.stderr()
    origin.release(stream)
    assert old.wait(30) == 0
