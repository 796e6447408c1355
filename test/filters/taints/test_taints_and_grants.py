"""What a person can lift of a taint, and of a ceiling."""

from support.approvals import Person, meanwhile
from support.backends import answer
from support.clients import curl
from support.model_calls import post, start_with_routes
from support.origin import Origin
from support.policies import HOST, endpoint
from support.taints import CRM, PRIVATE, PUBLIC, RECORD, crm, entries, entry


def test_a_person_can_allow_a_tainted_request_once_and_only_once(lab, serve):
    crm(lab)
    sink = Origin(lab, names=(HOST, "granted.test"))
    person = Person(lab, serve(entries(crm=PRIVATE, public=PUBLIC)))
    person.must("allow", "granted.test", "--for", "1h")
    assert curl(lab, "https://granted.test/").status == 200
    curl(lab, f"https://{CRM}/")
    assert curl(lab, "https://granted.test/").reason == "tainted"

    def send(text):
        return curl(lab, "-d", text, f"https://{HOST}/note")

    question = send(RECORD).json()["approval"]
    assert person.run("allow", question, "--for", "1h").returncode != 0
    person.must("allow", question, "--once")
    assert [send(text).status for text in ("other", RECORD, RECORD)] == [403, 200, 403]
    assert [seen.body for seen in sink.requests] == [b"", RECORD.encode()]


def test_a_request_that_was_held_before_the_taint_is_judged_again(lab, serve):
    crm(lab)
    sink = Origin(lab)
    person = Person(lab, serve(entries(crm=PRIVATE)))
    person.watch()
    waiting = meanwhile(curl, lab, f"https://{HOST}/")
    person.held(host=HOST)
    curl(lab, f"https://{CRM}/")
    person.must("allow", HOST, "--for", "1h")
    person.must("deny", person.held(host=HOST, answers=["once"])["id"])
    assert waiting.result().status == 403 and not sink.connections


def test_a_model_call_can_be_allowed_once_and_a_granted_tool_stays_closed(lab, serve):
    crm(lab)
    lab.name("inference.local")
    cloud = Origin(lab, answer)
    route = {"name": "cloud", "endpoint": f"https://{HOST}/v1", "models": ["small"]}
    route["protocols"] = ["openai_chat_completions"]
    local = {**route, "name": "local", "models": ["own"], "tolerates": ["private"]}
    person = Person(lab, start_with_routes(lab, serve, route, local, rules=entries(crm=PRIVATE)))
    search = {"model": "own", "web_search_options": {}}
    assert post(lab, **search).reason == "inference_not_allowed"
    person.must("allow", person.question()["id"], "--for", "1h")
    assert post(lab, **search).status == 200
    curl(lab, f"https://{CRM}/")
    assert post(lab).reason == "tainted"
    person.must("allow", person.question()["id"], "--once")
    assert [post(lab).reason, post(lab).reason] == [None, "tainted"]
    assert post(lab, **search).reason == "tainted" and len(cloud.requests) == 2


def test_nothing_above_the_ceiling_is_asked_about_or_granted(lab, serve):
    crm(lab)
    sink = Origin(lab, names=(HOST, "other.test"))
    risky = [{"method": "GET", "path": "/risky"}]
    reads = entry(endpoint(access="read-only", ask_rules=risky))
    (lab.folder / "ceiling.yaml").write_text(entries(crm=PRIVATE, reads=reads))
    server = serve(entries(crm=PRIVATE), config={"ceiling": lab.folder / "ceiling.yaml"})
    person = Person(lab, server)
    assert curl(lab, "https://other.test/").reason == "above_ceiling"
    assert curl(lab, "-XPUT", f"https://{HOST}/").status == 403
    assert not person.listed("pending")

    for url in ("https://other.test/", f"https://{HOST}/"):
        person.must("allow", url, "-X", "GET", "-X", "PUT")
    assert curl(lab, "https://other.test/").reason == "above_ceiling"
    assert curl(lab, "-XPUT", f"https://{HOST}/").reason == "above_ceiling"
    assert curl(lab, f"https://{HOST}/").status == 200
    person.must("allow", HOST)
    person.must("allow", curl(lab, f"https://{HOST}/risky").json()["approval"], "--once")
    assert [curl(lab, f"https://{HOST}/risky").status for _ in range(2)] == [200, 403]

    curl(lab, f"https://{CRM}/")
    closed = curl(lab, f"https://{HOST}/").json()
    assert closed["reason"] == "tainted" and "approval" not in closed
    assert [seen.target for seen in sink.requests] == ["/", "/risky"]
