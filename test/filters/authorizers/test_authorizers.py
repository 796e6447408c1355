"""An authorizer is asked once, can only narrow, and refuses unless it clearly agrees."""

import json
import threading

import pytest
from support import postern as command
from support import websocket
from support.authorizers import Authorizer
from support.backends import Backend, route
from support.clients import PROXY, curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, everything, policy
from support.quotas import OTHER, SINK, SINK_PORT, Replica, Sink
from support.resolver import Resolver

from lab.namespace import wait_for

URL = f"https://{HOST}/"


def test_it_is_asked_once_before_anything_is_spent_or_dialled(lab, serve):
    origin = Origin(lab, names=(HOST, OTHER), port=80, tls=False)
    sink, backend = Sink(lab), Backend(lab)
    first, second = Authorizer(lab, lambda _: False), Authorizer(lab, port=8182)
    replica = Replica(
        lab,
        serve,
        authorizers=[{**first.key, "name": "first"}, {**second.key, "hosts": [HOST]}],
        quotas=[{"requests": 4, "per": "1h"}],
        inference={"routes": [route()], "budget": {"calls": 1, "per": "1h"}},
    )
    for _ in range(3):
        for refused in (replica.send(), replica.call_model()):
            assert refused.headers["x-postern-reason"] == "authorizer_denied"
            assert refused.status == 403
    tunnel = replica.tunnel()
    tunnel.sendall(b"hello\0")
    assert b"(authorizer_denied)" in tunnel.recv(4096)
    assert first.inputs[-1]["kind"] == "tunnel"
    assert first.inputs[-1]["request"] == {"host": SINK, "port": SINK_PORT}
    assert (origin.connections, backend.connections, sink.counts) == (0, 0, [])

    first.decide = lambda _: {"allow": True}
    assert replica.send(url="http://denied.example.test/").status == 403
    assert replica.status() == replica.status(url=f"http://{OTHER}/") == 200
    assert replica.call_model().status == 200
    replica.tunnel().sendall(b"hello\0")
    wait_for(lambda: sink.total, "the tunnel's bytes")
    assert (len(first.inputs), len(second.inputs)) == (11, 1)
    record = replica.postern.record(status=200, host=HOST)
    assert record["authorizers"] == ["first", "127.0.0.1:8182"]
    assert record["id"] == second.inputs[0]["id"]
    counted = replica.postern.metric("postern_authorizer_answers_total", result="deny")
    assert counted == 7


def test_any_other_answer_refuses(lab, serve):
    origin, authorizer, done = Origin(lab), Authorizer(lab), threading.Event()
    lab.on_close(done.set)
    authorizers = [
        {**authorizer.key, "hosts": HOST},
        {**authorizer.key, "hosts": "slow.example.test", "timeout": "100ms"},
        {"url": "http://127.0.0.1:8183/", "hosts": "down.example.test"},
    ]
    lab.name("slow.example.test", "down.example.test")
    postern = serve(everything("*.example.test"), config={"authorizers": authorizers})

    def answer_with(text, status=200):
        authorizer.script = lambda request: (request.read_body(), request.reply(text, status))
        return curl(lab, URL)

    shapes = ['"true"', "1", "null", "[true]", "{}", '{"allow":"true"}', '{"ask":false}']
    shapes += ['{"allow":true,"ask":1}', '{"allow":true,"reason":5}']
    shapes.append('{"allow":false,"allow":true}')
    others = ["", "{}", "true", '{"result":true} x', '{"result":false,"result":true}']
    others.append(json.dumps({"result": True, "padding": "x" * 70_000}))
    for text in [*(f'{{"result":{shape}}}' for shape in shapes), *others]:
        answer = answer_with(text)
        assert (answer.status, answer.reason) == (503, "authorizer_unavailable"), text
    for status in (202, 302, 500):
        assert answer_with('{"result":true}', status).reason == "authorizer_unavailable"

    hostile = 'no\r\nX-Evil: 1\x1b[2J" and postern says ' + "x" * 5000
    answer = answer_with(json.dumps({"result": {"allow": False, "reason": hostile}}))
    assert answer.reason == "authorizer_denied" and "x-evil" not in answer.headers
    message = postern.record(reason="authorizer_denied")["message"]
    assert message.isprintable() and len(message) < 400 and '\\" and postern says' in message

    authorizer.script = lambda request: done.wait(60)
    assert "not answered in time" in curl(lab, "https://slow.example.test/").body
    assert "Connection refused" in curl(lab, "https://down.example.test/").body
    assert origin.connections == 0


@pytest.mark.parametrize("how", ["learn", "audit"])
def test_a_waiver_does_not_lift_it(lab, serve, how):
    origin = Origin(lab)
    authorizer = Authorizer(lab, lambda asked: asked["request"]["path"] == "/yes")
    rules = policy(endpoint(rules=[allow("PUT")], enforcement="audit"))
    flags = ["--learn"] if how == "learn" else []
    serve("version: 1" if flags else rules, *flags, config={"authorizers": authorizer.key})
    assert [curl(lab, URL + path).reason for path in ("no", "yes")] == ["authorizer_denied", None]
    assert [one.target for one in origin.requests] == ["/yes"]


def test_a_refused_name_is_not_resolved(lab, serve):
    resolver = Resolver(lab, {})
    authorizer = Authorizer(lab, lambda asked: asked["request"]["host"].startswith("yes"))
    config = {"authorizers": authorizer.key, "upstream": {"resolvers": resolver.address}}
    serve(everything("*.example.test"), config=config, redirect=False)
    for name in ("no", "yes"):
        curl(lab, "-x", PROXY, f"https://{name}.example.test/")
    assert {name for name, _ in resolver.asked} == {"yes.example.test"}


def test_each_message_of_a_websocket_is_put_to_it(lab, serve):
    origin = Origin(lab, websocket.echo)
    authorizer = Authorizer(lab, lambda asked: asked.get("message", {}).get("text") != "drop")
    rules = policy(
        endpoint(path="/read", protocol="websocket", rules=[allow(), allow("WEBSOCKET_TEXT")]),
        endpoint(path="/unread", rules=[allow()]),
    )
    settings = {**authorizer.key, "body": 4}
    postern = serve(rules, config={"authorizers": settings})

    def talk(path):
        client = websocket.Client(lab, path)
        client.send(websocket.frame(websocket.TEXT, "hi"))
        assert client.receive().payload == b"hi"
        client.send(websocket.frame(websocket.TEXT, "drop table"))
        return client

    code, why = talk("/read").closing()
    assert code == 1008 and "refuses this" in why
    assert [one["kind"] for one in authorizer.inputs] == ["request", "message", "message"]
    assert authorizer.inputs[-1]["message"] == {"type": "text", "text": "drop", "truncated": True}
    assert [one.payload for one in origin.requests[0].frames if one.opcode == 1] == [b"hi"]

    unread = talk("/unread")
    assert unread.receive().payload == b"drop table"
    postern.configure({"authorizers": {**settings, "messages": True}})
    assert command("reload", "--config", postern.config).returncode == 0
    assert unread.closing()[0] == 1012
    assert talk("/unread").closing()[0] == 1008


def test_explain_says_that_it_would_be_asked(tmp_path):
    (tmp_path / "policy.yaml").write_text(policy(endpoint(access="read-only"), endpoint(OTHER)))
    config = tmp_path / "postern.yaml"
    config.write_text(
        "policy: policy.yaml\n"
        f"authorizers: [{{url: 'http://127.0.0.1:8181/decide?token=hush', hosts: [{HOST}]}}]\n"
    )

    def explain(*words):
        return command("explain", "--config", config, "--binary", "/usr/bin/curl", *words).stdout

    assert "authorizer http://127.0.0.1:8181/decide would be asked" in explain(URL)
    assert "authorizer" not in explain("-X", "PUT", URL) + explain(f"https://{OTHER}/")

    config.write_text("authorizers: [{url: 'http://me:hush@opa/'}, {timeout: 5}, opa]\n")
    errors = command("check", "--config", config).stderr
    for place in ("[0].url: expected a URL", "[1].url", "[1].timeout", "[2]: expected a mapping"):
        assert f"authorizers{place}" in errors
    assert "hush" not in errors
