"""A question shows the ways out that its answer would open."""

import json

from support import postern as command
from support.approvals import Person
from support.backends import Backend, route
from support.clients import curl
from support.model_calls import MESSAGES, post, start_with_routes
from support.policies import HOST, endpoint, policy

DOCS = "docs.example.test"


def test_they_are_those_that_authority_lists_once_the_rule_is_added(lab, serve):
    lab.name(HOST, DOCS)
    asks = [{"method": "DELETE"}]
    postern = serve(
        policy(endpoint(access="read-only", ask_rules=asks)), config={"one_party_hosts": [HOST]}
    )
    person = Person(lab, postern)
    older = lab.folder / "older.yaml"
    for host, kind in ((DOCS, "anyone"), (HOST, "write")):
        older.write_text(postern.policy.read_text())
        question = person.question(id=curl(lab, "-dx", f"https://{host}/a").json()["approval"])
        [way] = question["ways"]
        assert (way["host"], way["kind"]) == (host, kind)
        person.must("allow", question["id"], "--always")
        listed = command("authority", "--config", postern.config, "--since", older, "--json")
        assert way.items() <= json.loads(listed.stdout).items()

    curl(lab, "-XDELETE", f"https://{HOST}/a")
    assert f"way out     to one party, as a write: {HOST}" in person.must("approvals")


def test_a_providers_tool_is_a_way_to_anyone(lab, serve):
    Backend(lab)
    lab.name("inference.local")
    person = Person(lab, start_with_routes(lab, serve, route()))
    post(lab, path=MESSAGES, tools=[{"type": "web_search_20250305", "name": "t"}])
    assert [(way["kind"], way["cause"]) for way in person.question()["ways"]] == [
        ("anyone", "provider_tools")
    ]
