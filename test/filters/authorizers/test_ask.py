"""`ask: true` puts one request before a person."""

from support import websocket
from support.approvals import Person, meanwhile
from support.authorizers import Authorizer
from support.origin import Origin
from support.policies import HOST, endpoint, policy
from support.quotas import SINK, SINK_PORT, Replica, Sink
from support.wire import dial

from lab.namespace import wait_for
from lab.network import ORIGIN

ASK = {"ask": True, "reason": "it looks risky"}


def test_a_person_allows_it_once_and_lifts_no_refusal(lab, serve):
    origin = Origin(lab, port=80, tls=False)
    asking, other = Authorizer(lab, lambda _: ASK), Authorizer(lab, lambda _: False, port=8182)
    quotas = [{"requests": 1, "per": "1h"}]
    replica = Replica(lab, serve, authorizers=[asking.key, other.key], quotas=quotas)
    person = Person(lab, replica.postern)

    def reason(body=b"one"):
        return replica.send(body).headers["x-postern-reason"]

    assert reason() == "authorizer_denied" and not person.listed("pending")
    other.decide = lambda _: True
    person.must("allow", f"http://{HOST}/", "-X", "POST")
    assert reason() == "approval_required"
    question = person.question(host=HOST)
    assert "it looks risky" in question["message"] and question["answers"] == ["once"]
    assert origin.connections == 0

    person.must("allow", question["id"], "--once")
    assert reason(b"two") == "approval_required"
    asking.decide = lambda _: False
    assert reason() == "authorizer_denied"
    asking.decide = lambda _: ASK
    assert [reason(), reason()] == [None, "approval_required"]
    assert [one.body for one in origin.requests] == [b"one"]


def test_a_held_request_and_a_held_tunnel_go_on_without_asking_again(lab, serve):
    Origin(lab, port=80, tls=False)
    sink, authorizer = Sink(lab), Authorizer(lab, lambda _: ASK)
    replica = Replica(lab, serve, authorizers=authorizer.key)
    person = Person(lab, replica.postern)
    person.watch()
    status = meanwhile(replica.status)
    person.must("allow", person.held(host=HOST)["id"], "--once")
    assert status.result() == 200

    replica.tunnel().sendall(b"hello\0")
    question = person.held(host=SINK)
    assert not sink.counts
    person.must("allow", question["id"], "--once")
    wait_for(lambda: sink.total, "the tunnel's bytes")
    assert [one["kind"] for one in authorizer.inputs] == ["request", "tunnel"]


def test_a_message_waits_for_a_person_too(lab, serve):
    Origin(lab, websocket.echo)
    authorizer = Authorizer(lab, lambda asked: ASK if asked["kind"] == "message" else True)
    rules = policy(endpoint(protocol="websocket", access="full"))
    postern = serve(rules, config={"authorizers": authorizer.key})
    person = Person(lab, postern)
    person.watch()
    client, large = websocket.Client(lab), "x" * 100_000
    client.send(*[websocket.frame(websocket.TEXT, large)] * 2)
    name = person.held()["id"]
    person.must("allow", name)
    assert client.receive().payload == large.encode()
    assert postern.record(grant=name, method="WEBSOCKET_TEXT")["decision"] == "allow"
    person.must("deny", person.held()["id"])
    assert "a person has refused" in client.closing()[1] and len(authorizer.inputs) == 3


def test_a_client_that_is_silent_at_first_is_asked_about_once(lab, serve):
    sink, authorizer = Sink(lab), Authorizer(lab, lambda _: ASK)
    rules = policy(endpoint(ORIGIN, SINK_PORT))
    person = Person(lab, serve(rules, config={"authorizers": authorizer.key}))
    person.watch()
    for speaks_while_held in (False, True):
        client, before = dial(lab, port=SINK_PORT), sink.total
        name = person.held()["id"]
        if speaks_while_held:
            client.sendall(b"\0hello")
        person.must("allow", name)
        if not speaks_while_held:
            wait_for(lambda: sink.counts, "the connection")
            client.sendall(b"\0hello")
        wait_for(lambda: sink.total == before + 6, "the tunnel's bytes")
    assert len(authorizer.inputs) == len(sink.counts) == 2
