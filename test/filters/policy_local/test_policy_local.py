"""What an agent can read and propose at policy.local, and that it can grant itself nothing."""

import json
import random

import pytest
import yaml
from support import postern as command
from support.approvals import Person, meanwhile
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.wire import connect

DOCS = "docs.example.test"
LOCAL = "http://policy.local"


@pytest.fixture(autouse=True)
def named(lab):
    lab.name("policy.local")


def proposal(*endpoints, intent="to read the guide", binaries=("/usr/bin/curl",)):
    rule = {"name": "a", "endpoints": endpoints, "binaries": [{"path": one} for one in binaries]}
    operations = [{"addRule": {"ruleName": "a", "rule": rule}}]
    return json.dumps({"intent_summary": intent, "operations": operations})


def propose(lab, *endpoints, **keys):
    return curl(lab, "--data-binary", proposal(*endpoints, **keys), f"{LOCAL}/v1/proposals")


def test_the_agent_reads_its_policy_and_its_denials(lab, serve, tmp_path):
    Origin(lab)
    keys = {"rules": [allow("GET", "/a/**", query={"x": "1"})], "ask_rules": [{"method": "PUT"}]}
    files = {"read_only": ["/home/somebody/private"]}
    postern = serve("# a comment\n" + policy(endpoint(**keys), filesystem_policy=files))
    answer = curl(lab, f"{LOCAL}/v1/policy/current").json()
    text = answer["policy_yaml"]
    [shown] = yaml.safe_load(text)["network_policies"]["test"]["endpoints"]
    assert answer["format"] == "yaml" and shown["rules"] == keys["rules"]
    assert not any(word in text for word in ("comment", "private", str(postern.folder)))
    (tmp_path / "shown.yaml").write_text(text)
    assert command("check", tmp_path / "shown.yaml").returncode == 0

    names = [curl(lab, f"https://{HOST}/{path}?key=hush").json()["approval"] for path in "xy"]
    lab.host.run("curl", "-x", "127.0.0.1:3128", f"http://{HOST}/from-another-address")
    denials = curl(lab, f"{LOCAL}/v1/denials").json()["denials"]
    assert [name in line for name, line in zip(names[::-1], denials, strict=True)] == [True] * 2
    assert "hush" not in str(denials)
    assert len(curl(lab, f"{LOCAL}/v1/denials?last=1").json()["denials"]) == 1
    assert curl(lab, f"{LOCAL}/v1/proposals/{names[0]}").status == 404

    postern.configure({"approvals": "off"})
    Person(lab, postern).must("reload")
    assert curl(lab, f"{LOCAL}/v1/policy/current").json()["error"] == "feature_disabled"


def test_a_proposal_waits_for_a_person(lab, serve):
    Origin(lab, names=(DOCS,))
    person = Person(lab, serve("version: 1"))
    names = {}
    for path in ("/a/**", "/b", "/c"):
        answer = propose(lab, endpoint(DOCS, protocol="rest", rules=[allow("GET", path)]))
        assert answer.status == 202
        [names[path]] = answer.json()["accepted_chunk_ids"]
    assert person.question(id=names["/b"])["proposal"] == "to read the guide"
    wait = {path: f"{LOCAL}/v1/proposals/{name}/wait" for path, name in names.items()}
    assert curl(lab, wait["/b"] + "?timeout=1").json()["timed_out"]
    waiting = {path: meanwhile(curl, lab, url) for path, url in wait.items()}
    person.must("allow", names["/a/**"])
    person.must("deny", names["/b"], "--reason", "too wide")
    person.must("allow", names["/c"], "--always")
    for path in ("/a/**", "/c"):
        assert waiting[path].result().json()["policy_reloaded"]
    assert waiting["/b"].result().json()["rejection_reason"] == "too wide"
    statuses = [curl(lab, f"https://{DOCS}{path}").status for path in ("/a/x", "/b", "/c")]
    assert statuses == [200, 403, 200]

    for keys in (
        {"tls": "skip"},
        {"protocol": "tcp"},
        {"host": "*.example.test"},
        {"host": "10.0.0.1"},
        {"allowed_ips": ["10.0.0.0/8"]},
        {"allow_uninspected_credentials": True},
        {"enforcement": "audit"},
    ):
        answer = propose(lab, {**endpoint(DOCS), **keys}).json()
        assert not answer["accepted_chunk_ids"] and answer["rejection_reasons"]
    assert curl(lab, "-d{", f"{LOCAL}/v1/proposals").status == 400
    assert propose(lab, endpoint(DOCS), intent="x" * 70_000).status == 413


def test_no_sequence_of_requests_grants_anything_or_changes_a_question(lab, serve):
    origin = Origin(lab, names=(HOST, DOCS))
    postern = serve(policy(endpoint(rules=[allow("GET", "/open")])))
    person, before = Person(lab, postern), postern.policy.read_text()
    choose = random.Random(18).choice
    local = connect(lab, name="policy.local", port=80, tls=False)
    hosts = [connect(lab, name=name) for name in (HOST, DOCS)]
    first_seen = {}

    def send(client, method, target, body=""):
        client.request(method, target, body=body.encode())
        return client.read_reply()[0]

    for step in range(240):
        method, path = choose(["GET", "POST", "PUT", "DELETE"]), choose(["/a", "/b?x=1", "/**"])
        name = choose([*first_seen, "0"])
        match step % 3:
            case 0:
                body = "" if method == "GET" else choose(["", "x", name])
                assert send(choose(hosts), method, path, body) == 403
            case 1:
                asked = endpoint(choose([HOST, DOCS]), rules=[allow(method, path.split("?")[0])])
                body = json.loads(proposal(asked, intent=f"step {step}"))
                body |= {"id": name, "chunk_id": name, "status": "approved"}
                assert send(local, "POST", "/v1/proposals", json.dumps(body)) == 202
            case 2:
                target = f"/v1/proposals/{name}" + choose(["", "/approve", "?status=approved"])
                assert send(local, method, target) in (200, 404)
        if step % 40 == 39:
            now = {one["id"]: one | {"count": 0, "last": 0} for one in person.listed("pending")}
            assert first_seen.items() <= now.items()
            first_seen = now
    assert len(first_seen) > 30 and not person.listed("granted") and not origin.requests
    assert postern.policy.read_text() == before and not postern.records(event="approval")
