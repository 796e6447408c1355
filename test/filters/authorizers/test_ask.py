"""`ask: true` puts one request before a person."""

from support.approvals import Person, meanwhile
from support.authorizers import Authorizer
from support.origin import Origin
from support.policies import HOST
from support.quotas import SINK, Replica, Sink

from lab.namespace import wait_for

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
