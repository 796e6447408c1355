"""SIGTERM with much going on. test/proxy/server/test_operation.py shows the drain step by step."""

import collections
import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from hyperframe.frame import GoAwayFrame
from support import websocket
from support.origin import Origin
from support.policies import HOST, allow, endpoint, everything, policy
from support.wire import H1, H2, Listener, connect, dial

from lab.namespace import wait_for
from lab.network import ORIGIN

BODY = b"x" * 30_000


def echo(request):
    request.reply(request.read_body())


def outlive_goaway(client):
    """The library takes any GOAWAY for the end, though streams that have begun may finish."""
    client.h2._frame_dispatch_table[GoAwayFrame] = lambda _: ([], [])


def test_under_load_whatever_reached_the_origin_is_answered_and_recorded(lab, serve):
    origin = Origin(lab, echo)
    postern = serve(everything(), config={"workers": 2, "limits": {"drain_timeout": "5m"}})
    numbers, answered = itertools.count(), []

    def keep_posting(version, requests_per_connection):
        with contextlib.suppress(OSError):
            while True:
                client = connect(lab, version)
                if version == H2:
                    outlive_goaway(client)
                with client.socket:
                    for path in (f"/{next(numbers)}" for _ in range(requests_per_connection)):
                        client.request("POST", path, body=BODY)
                        assert client.read_reply() == (200, None, BODY)
                        answered.append(path)

    with ThreadPoolExecutor(8) as pool:
        kinds = itertools.product([H1, H2], [1, 1, 50, 50])
        loads = [pool.submit(keep_posting, *kind) for kind in kinds]
        try:
            wait_for(lambda: len(answered) > 200, "the load to build up")
        finally:
            postern.process.terminate()
        for load in loads:
            load.result()
    assert postern.process.wait(60) == 0
    assert sorted(seen.target for seen in origin.requests) == sorted(answered)
    records = [one for one in postern.records() if "path" in one]
    assert sorted(one["path"] for one in records) == sorted(answered)
    assert {(one["status"], one.get("reason")) for one in records} == {(200, None)}

    serve(everything(), "--state-dir", postern.ca.parent)
    lab.workload.env["SSL_CERT_FILE"] = str(postern.ca)
    client = connect(lab)
    client.request("POST", body=BODY)
    assert client.read_reply() == (200, None, BODY)


def test_all_that_outlasts_the_drain_is_cut_and_blamed_on_the_stop(lab, serve):
    Origin(lab, websocket.echo)
    listener = Listener(lab, port=8443)
    raw = Listener(lab, port=22, tls=False)
    rules = policy(
        endpoint(protocol="websocket", access="full"),
        endpoint(port=8443, rules=[allow()]),
        endpoint(ORIGIN, 22, tls="skip"),
    )
    postern = serve(rules, config={"workers": 2, "limits": {"drain_timeout": "100ms"}})
    live = websocket.Client(lab, "/live")
    tunnel = dial(lab, port=22), raw.accept_socket()
    readers = []
    for version, stage in itertools.product([H1, H2], ["upload", "wait", "download"]):
        client = connect(lab, version, port=8443)
        client.request("POST", f"/{stage}", {":authority": f"{HOST}:8443"}, None)
        origin = listener.accept()
        origin.read_head()
        if stage != "upload":
            client.finish()
            origin.read_body()
        if stage == "download":
            origin.respond(body=None)
            assert client.read_head()[":status"] == "200"
        readers.append(client.read_body if stage == "download" else client.read_head)

    assert postern.stop() == 0
    for read_on in readers:
        with pytest.raises(OSError):
            read_on()
    for end in tunnel:
        with pytest.raises(ConnectionResetError):
            end.recv(1)
    assert live.status == 101
    reasons = collections.Counter(one.get("reason") for one in postern.records(decision="allow"))
    assert reasons == {"stopping": len(readers) + 2}
