"""What one source makes postern hold or compute is charged to it, and harms no other."""

import fcntl
import gzip
import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import brotli
import pytest
from support import websocket as ws
from support.backends import Backend, fail, route
from support.clients import curl
from support.credentials import PLACEHOLDER, SECRET, URL, credential, rest, serve_token
from support.floods import (
    MIB,
    NEIGHBOUR,
    add_neighbour,
    brotli_with_full_window,
    client_at,
    dial_from,
    zeros_in,
    zstd,
)
from support.limits import lasts, limit
from support.model_calls import CHAT
from support.origin import Origin, say_ok
from support.policies import HOST, allow, endpoint, everything, policy
from support.rpc import call, post, rule, tool_call
from support.wire import Http1, Listener, connect, start_tls

from lab.namespace import wait_for
from lab.network import WORKLOAD
from lab.postern import is_sanitized

MODELS = "inference.local"
THIRD = "10.77.0.4"
JSON = {"content-type": "application/json"}
ZSTD = {**JSON, "content-encoding": "zstd"}
RPC = policy(endpoint(port=80, protocol="json-rpc", rules=[rule("a")]))
HELD, DROPPED = "postern_buffered_bytes", "postern_audit_dropped_total"


@pytest.fixture(autouse=True)
def neighbours(lab):
    add_neighbour(lab)
    lab.workload.ip(f"address add {THIRD}/24 dev eth0")


def serve_models(serve, *routes, rules="version: 1", config=None, **options):
    config = {"inference": {"routes": routes or [route()]}, **(config or {})}
    return serve(rules, config=config, memory="1GiB", **options)


def caller(lab, source=WORKLOAD):
    return Http1(start_tls(lab, dial_from(lab, source, 443), MODELS), MODELS)


def prompt(size):
    return b'{"model":"small","user":"%s"}' % (b"x" * (size - 27))


def status_of(client, *request):
    client.request(*request)
    return client.read_reply()[0]


def test_a_flood_of_bodies_that_inflate_holds_up_no_other_source(lab, serve):
    backend = Backend(lab, say_ok)
    postern = serve_models(serve)
    bomb = zstd(zeros_in('{"model":"flood","n":[]}', 4 * MIB))
    flood = [caller(lab) for _ in range(40)]
    small, large = caller(lab, NEIGHBOUR), caller(lab, NEIGHBOUR)
    for client in flood:
        client.request("POST", CHAT, ZSTD, bomb)
    wait_for(lambda: postern.metric(HELD) >= 32 * MIB, "what may inflate to be charged")

    assert status_of(small, "POST", CHAT, JSON, prompt(100)) == 200
    assert status_of(large, "POST", CHAT, ZSTD, zstd(prompt(MIB))) == 200
    assert len(backend.requests) < len(flood) / 2, "the neighbour has queued behind the flood"
    assert postern.metric(HELD) <= 2 * 128 * MIB
    for client in flood:
        client.cut()
    wait_for(lambda: postern.metric(HELD) == 0, "all to be given back", 120)


def test_a_long_body_is_read_as_a_short_one_is(lab, serve):
    backend = Backend(lab, say_ok)
    inference = {"routes": [route(model="big")], "other_tools": "remove"}
    serve("version: 1", config={"inference": inference}, memory="1GiB")
    own = {"type": "function", "function": {"name": "é\n\ud83d"}}
    for filler in "", "x" * 3 * MIB:
        asked = {"user": filler, "tools": [{"type": "web_search"}, own], "model": "small"}
        body = json.dumps(asked).replace('"type": "web', '"typ\\u0065": "web').encode()
        assert status_of(caller(lab), "POST", CHAT, ZSTD, zstd(body)) == 200
        assert json.loads(backend.requests[-1].body) == {**asked, "tools": [own], "model": "big"}
        for wrong in body[:-1], body + b"}", body.replace(b'"small"', b'"a", "Model": "b"'):
            assert status_of(caller(lab), "POST", CHAT, JSON, wrong) == 400


def test_a_costly_call_is_refused_in_its_protocols_own_form(lab, serve):
    origin = Origin(lab)
    serve(policy(endpoint(protocol="mcp", rules=[rule("tools/call", tool="read")])))
    for name in "wipe", "read":
        body = gzip.compress(json.dumps(tool_call(name, id="mine", text="x" * MIB)).encode())
        answer = post(lab, body, headers={"Content-Encoding": "gzip"})
        assert answer.body == "ok" if name == "read" else answer.json()["id"] == "mine"
    assert len(origin.requests) == 1


def test_a_long_body_and_a_long_message_get_their_secret(lab, serve):
    origin = Origin(lab)
    rules = [allow("GET"), allow("WEBSOCKET_TEXT")]
    chat = endpoint(path="/chat", protocol="websocket", rules=rules)
    chat["websocket_credential_rewrite"] = True
    serve_token(serve, rest(request_body_credential_rewrite=True), chat, mask=False)
    text = json.dumps(["x" * 100_000, PLACEHOLDER])
    filled = text.replace(PLACEHOLDER, SECRET).encode()
    assert post(lab, zstd(text.encode()), headers={"Content-Encoding": "zstd"}).body == "ok"
    assert origin.requests[0].body == filled

    origin.script = ws.echo
    client = ws.Client(lab, "/chat")
    client.send(ws.frame(ws.TEXT, text), ws.frame(ws.TEXT, "next"))
    assert [client.receive().payload for _ in range(2)] == [filled, b"next"]
    client.send(ws.frame(ws.TEXT, text.replace("TOKEN", "OTHER")))
    assert client.closing()[0] == 1008


def test_a_reload_judges_a_costly_call_again(lab, serve):
    listener = Listener(lab, port=80, tls=False)

    def allowing(*methods):
        return policy(endpoint(port=80, protocol="json-rpc", rules=list(map(rule, methods))))

    postern = serve(allowing("kept", "revoked"), config={"watch": False})
    ends = []
    for method in "kept", "revoked":
        client = client_at(lab)
        client.request("POST", "/", ZSTD, zstd(json.dumps(call(method, ["x" * MIB])).encode()))
        origin = listener.accept()
        origin.read_head(), origin.read_body()
        ends.append((client, origin))
    postern.policy.write_text(allowing("kept"))
    postern.process.send_signal(signal.SIGHUP)
    (kept, its_origin), (revoked, _) = ends
    _, reason, body = revoked.read_reply()
    assert (reason, json.loads(body)["id"]) == ("no_rule_matched", 1)
    its_origin.respond(body=b"ok")
    assert kept.read_reply() == (200, None, b"ok")


def test_calls_that_a_reload_finds_off_the_worker_end_and_give_all_back(lab, serve):
    origin = Origin(lab, port=80, tls=False)
    postern = serve(RPC, config={"watch": False})
    # Under a sanitizer, an eighth of the size still takes longer to parse.
    bomb = zstd(zeros_in(json.dumps(call("a", [])), MIB // 2 if is_sanitized() else 4 * MIB))
    clients = [client_at(lab) for _ in range(4)]
    for client in clients:
        client.request("POST", "/", ZSTD, bomb)
    postern.policy.write_text(policy(endpoint("other.test")))
    postern.process.send_signal(signal.SIGHUP)
    reasons = [client.read_reply()[1] for client in clients]
    assert set(reasons) <= {None, "host_not_allowed"}
    assert reasons.count(None) <= len(origin.requests)
    wait_for(lambda: postern.metric(HELD) == 0, "all to be given back")


def test_decoders_are_charged_and_wait_for_room(lab, serve):
    size = 32 * MIB
    reply = brotli_with_full_window(size)
    Origin(lab, lambda request: request.reply(reply, 200, {"Content-Encoding": "br"}))
    config = {"credentials": {"TOKEN": credential()}}
    limits = {"max_buffered_bytes_per_source": "40MiB"}
    postern = serve(policy(rest()), config=config, limits=limits, env={"TOKEN": SECRET})

    def download(source):
        client = Http1(start_tls(lab, dial_from(lab, source, 443)), HOST)
        client.request(headers={"accept-encoding": "br"})
        client.read_head()
        return client

    stalled = [download(WORKLOAD) for _ in range(20)]
    wait_for(lambda: postern.metric(HELD) >= 32 * MIB, "two windows to be charged")
    assert download(NEIGHBOUR).read_exactly(1).startswith(b"\0")
    assert postern.metric(HELD) <= (40 + 19) * MIB
    for client in stalled[:-1]:
        client.cut()
    assert stalled[-1].read_exactly(1).startswith(b"\0")


@pytest.mark.parametrize("window", [22, 24], ids=["on the worker", "off it"])
def test_a_reply_that_is_decoded_in_slices_arrives_whole(lab, serve, window):
    text = os.urandom(100_000).hex() * 5 + SECRET
    reply = brotli.compress(text.encode(), quality=1, lgwin=window)
    Origin(lab, lambda request: request.reply(reply, 200, {"Content-Encoding": "br"}))
    serve_token(serve)
    assert curl(lab, "--compressed", URL).body == text.replace(SECRET, "*" * len(SECRET))
    assert curl(lab, "-o", lab.folder / "out", URL).exit != 0, "undecoded, it is cut at the secret"


@pytest.mark.parametrize("chunked", [False, True], ids=["with a length", "chunked"])
def test_ten_large_prompts_at_once_all_succeed(lab, serve, chunked):
    body = prompt(20_000_000)
    enough = threading.Event()

    def answer_late(request):
        size = len(request.read_body())
        request.seen.body = None
        enough.wait(120)
        request.reply(str(size))

    def send(client):
        client.socket.settimeout(120)
        client.request("POST", CHAT, JSON if chunked else {"content-length": len(body)}, None)
        client.write(body)
        client.finish()
        return client.read_reply()

    backend = Backend(lab, answer_late)
    postern = serve_models(serve)
    with ThreadPoolExecutor(10) as threads:
        replies = threads.map(send, [caller(lab) for _ in range(10)])
        try:
            wait_for(lambda: len(backend.requests) >= 4, "the share to be used", 120)
            assert postern.metric(HELD) <= 2 * 128 * MIB
        finally:
            enough.set()
        assert list(replies) == [(200, None, b"%d" % len(body))] * 10


def test_two_sources_at_their_share_leave_room_for_a_third(lab, serve):
    Origin(lab, port=80, tls=False)
    limits = {"max_buffered_bytes": "32MiB", "max_buffered_bytes_per_source": "16MiB"}
    postern = serve(RPC, limits=limits)
    for source, held in (WORKLOAD, 13 * MIB), (NEIGHBOUR, 21 * MIB):
        for _ in range(20):
            client_at(lab, source).request("POST", "/", {"content-length": MIB}, None)
        wait_for(lambda: postern.metric(HELD) == held, "all that the source may hold")
    largest = json.dumps(call("a")).ljust(4 * MIB).encode()
    assert status_of(client_at(lab, THIRD), "POST", "/", JSON, largest) == 200


@limit("buffer_wait_timeout")
def test_a_body_waits_for_memory_only_so_long(lab, serve):
    postern = serve(RPC, limits={"max_buffered_bytes": "1MiB", "buffer_wait_timeout": "300ms"})
    holder, late = client_at(lab), client_at(lab)
    holder.request("POST", "/", {"content-length": MIB}, None)
    wait_for(lambda: postern.metric(HELD) == MIB, "the memory to be taken")
    with lasts(0.3):
        late.request("POST", "/", JSON, json.dumps(call("a")).encode())
        _, reason, body = late.read_reply()
    assert reason == "overloaded" and b"limits.buffer_wait_timeout" in body


def flood_path(number):
    return f"/{number}/".ljust(4000, "x")


@limit("refusal_log_bytes_per_source")
def test_refusals_that_flood_the_log_are_slowed_and_all_recorded(lab, serve):
    postern = serve(everything(), limits={"refusal_log_bytes_per_source": 100_000})
    flooder = client_at(lab, name="denied.test")
    with lasts(0.5):
        assert {status_of(flooder, "GET", flood_path(number)) for number in range(115)} == {403}
    assert status_of(client_at(lab, NEIGHBOUR, "denied.test"), "GET", "/neighbour") == 403
    postern.record(path="/neighbour")
    assert (len(postern.records()), postern.metric(DROPPED)) == (116, 0)


def test_refusals_that_nobody_waits_for_cannot_fill_the_disk(lab, serve):
    postern = serve(everything(), limits={"refusal_log_bytes_per_source": 4096})
    flooder = connect(lab, "h2", "denied.test")
    for number in range(60):
        flooder.request(target=flood_path(number))
    wait_for(lambda: postern.metric("postern_requests_total") >= 4, "the first refusals")
    flooder.socket.close()
    wait_for(lambda: postern.metric(DROPPED), "the count")
    assert status_of(client_at(lab, NEIGHBOUR, "denied.test"), "GET", "/neighbour") == 403
    postern.record(path="/neighbour")
    assert f"records of {WORKLOAD} are lost" in postern.stderr()
    assert "limits.refusal_log_bytes_per_source" in postern.stderr()


@pytest.mark.parametrize("required", [False, True], ids=["by default", "under audit_required"])
def test_a_source_that_fills_the_logs_queue_loses_only_its_own(lab, serve, required):
    Origin(lab, port=80, tls=False)
    os.mkfifo(pipe := lab.folder / "pipe")
    with open(os.open(pipe, os.O_RDWR)) as reader:
        fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
        config, limits = {"audit_required": required}, {"audit_queue_bytes": "512KiB"}
        postern = serve(everything(), "--audit-log", pipe, config=config, limits=limits)
        flooder, neighbour = client_at(lab, name="denied.test"), client_at(lab, NEIGHBOUR)
        assert status_of(neighbour, "GET", "/", {":authority": "denied.test"}) == 403
        statuses = [status_of(flooder, "GET", flood_path(number)) for number in range(150)]
        assert statuses[-1] == (503 if required else 403)
        assert required or wait_for(lambda: postern.metric(DROPPED), "the count")

        neighbour.request(target=flood_path("neighbour"))
        # The one worker has read that request once it has answered a later one.
        status_of(flooder)
        wait_for(lambda: required or postern.metric("postern_requests_total") == 153, "its record")
        ahead = 0
        while "/neighbour/" not in reader.readline():
            ahead += 1
        assert ahead < 50, "its record has queued behind the flood"
        fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, MIB)
        assert neighbour.read_reply()[0] == 200


@pytest.mark.parametrize("named", [False, True], ids=["sources of the default", "workloads"])
def test_a_cooldown_is_only_for_whoever_met_the_failure(lab, serve, named):
    first, fallback = Backend(lab, fail(429, {"Retry-After": 600})), Backend(lab, say_ok, 8001)
    routes = {"routes": ["first", "fallback"]}
    workloads = {"a": {"sources": [WORKLOAD], **routes}, "b": {"sources": [NEIGHBOUR], **routes}}
    config = {"workloads": workloads} if named else {}
    serve_models(serve, route("first"), route("fallback", 8001), config=config)
    assert status_of(caller(lab), "POST", CHAT, JSON, prompt(100)) == 200
    first.script = say_ok
    for source, counts in (WORKLOAD, (1, 2)), (NEIGHBOUR, (2, 2)):
        assert status_of(caller(lab, source), "POST", CHAT, JSON, prompt(100)) == 200
        assert (len(first.requests), len(fallback.requests)) == counts
