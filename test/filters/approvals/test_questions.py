"""A refusal becomes a question, and an answer becomes a grant."""

import json
import os
import pwd

from support.approvals import Person, meanwhile
from support.clients import curl, outcome
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.wire import H2, connect

from lab.namespace import wait_for
from lab.postern import Postern

DOCS = "docs.example.test"
READING = endpoint(rules=[allow("GET", "/open/**")], deny_rules=[{"path": "/admin/**"}])


def test_like_refusals_are_one_question_and_its_grant_opens_no_more(lab, serve):
    origin = Origin(lab, names=(DOCS,))
    postern = serve("version: 1")
    person = Person(lab, postern)
    answers = [curl(lab, f"https://{DOCS}/guide") for _ in range(3)]
    [name] = {answer.json()["approval"] for answer in answers}
    assert answers[0].reason == "host_not_allowed" and origin.connections == 0
    assert f"`postern allow {name}`" in answers[0].json()["message"]
    assert postern.record(approval=name)["decision"] == "deny"
    question = person.question(id=name, host=DOCS, port=443, method="GET", path="/guide", count=3)
    assert question["binary"] == "/usr/bin/curl" and question["ancestors"]
    assert "{method: GET, path: /guide}" in question["rule"].replace('"', "")
    assert f"GET {DOCS}/guide   3 times" in person.must("approvals")

    assert "allowed for 1h" in person.must("allow", name)
    assert curl(lab, f"https://{DOCS}/guide?page=2").body == "ok"
    assert postern.record(grant=name)["decision"] == "allow"
    event = postern.record(event="approval", approval=name, answer="allow", life="for")
    assert event["user"] == pwd.getpwuid(os.getuid()).pw_name
    for words in (["-XPOST"], ["-HX-HTTP-Method-Override: DELETE"], ["--request-target", "/b"]):
        assert curl(lab, *words, f"https://{DOCS}/guide").status == 403
    other_program = connect(lab, name=DOCS)
    other_program.request("GET", "/guide")
    assert other_program.read_reply()[0] == 403
    for stale in (name, "0000", "nothing"):
        assert person.run("allow", stale, "--for", "2h").returncode == 2
    assert len(person.listed("granted")) == 1

    assert "revoked" in person.must("deny", name)
    again = curl(lab, f"https://{DOCS}/guide").json()["approval"]
    person.must("deny", again, "--reason", "use the mirror")
    denied = curl(lab, f"https://{DOCS}/guide")
    assert denied.reason == "approval_denied" and "use the mirror" in denied.json()["message"]
    assert postern.metric("postern_approval_answers_total") == 3


def test_once_is_for_that_target_and_body_and_for_one_of_many_requests(lab, serve):
    origin = Origin(lab)
    person = Person(lab, serve(policy(READING)))
    url = f"https://{HOST}/mail?to=a"
    name = curl(lab, "-d", "hello", url).json()["approval"]
    question = person.question(id=name)
    assert (question["query"], question["arguments"]) == ("to=a", "hello")
    assert curl(lab, "-d", "other", url).json()["approval"] != name
    assert person.question(id=name) == question
    person.must("allow", name, "--once")
    assert curl(lab, "-d", "other", url).status == 403
    assert curl(lab, "-d", "hello", url + "b").status == 403
    racing = [meanwhile(curl, lab, "-d", "hello", url) for _ in range(6)]
    assert sorted(one.result().status for one in racing) == [200] + [403] * 5
    assert [seen.body for seen in origin.requests] == [b"hello"]


def test_what_no_grant_lifts_is_never_asked_about(lab, serve):
    origin = Origin(lab, names=(HOST, DOCS))
    lab.name("inner.example.test", address="10.9.9.9")
    key = {"from": {"env": "KEY"}, "endpoints": [{"host": HOST}]}
    postern = serve(
        policy(READING, quiet=[{"host": "noise.example.test"}]),
        config={"credentials": {"KEY": key}},
        env={"KEY": "made-up-secret-0123456789"},
    )
    person = Person(lab, postern)
    misuse = "-HAuthorization: Bearer postern-secret-KEY"
    assert outcome(lab, f"https://{HOST}/admin/x") == (403, "deny_rule_matched")
    assert outcome(lab, f"https://{DOCS}/", misuse) == (403, "host_not_allowed")
    assert outcome(lab, "http://10.9.9.9/") == (403, "host_not_allowed")
    assert outcome(lab, "https://noise.example.test/") == (403, "host_not_allowed")
    assert not person.listed("pending")
    assert outcome(lab, f"https://{HOST}/closed", misuse) == (403, "no_rule_matched")
    assert person.question()["credentials"] == ["KEY"]

    for host in (HOST, DOCS, "inner.example.test"):
        person.must("allow", host)
    assert not person.listed("pending")
    assert outcome(lab, f"https://{HOST}/admin/x") == (403, "deny_rule_matched")
    assert outcome(lab, f"https://{DOCS}/", misuse) == (403, "credential_misuse")
    assert outcome(lab, "https://inner.example.test/") == (403, "address_not_allowed")
    assert not origin.requests
    assert outcome(lab, f"https://{DOCS}/a/@b%2Fc") == (200, None)
    assert outcome(lab, f"https://{DOCS}/a", "-dx") == (403, "host_not_allowed")


def test_a_request_is_held_only_while_somebody_watches(lab, serve):
    Origin(lab, names=(DOCS,))
    postern = serve("version: 1")
    person = Person(lab, postern)
    watcher = person.watch()
    allowed = meanwhile(curl, lab, "-dx", f"https://{DOCS}/a")
    name = person.held(path="/a")["id"]
    assert json.loads(watcher.stdout.readline())["id"] == name
    person.must("reload")
    person.must("allow", name, "--once")
    assert allowed.result().body == "ok"

    denied = meanwhile(curl, lab, f"https://{DOCS}/b")
    person.must("deny", person.held(path="/b")["id"], "--reason", "not now")
    assert denied.result().reason == "approval_denied"

    left = meanwhile(curl, lab, f"https://{DOCS}/c")
    name = person.held(path="/c")["id"]
    watcher.kill()
    assert left.result(30).json()["approval"] == name

    postern.configure({"approvals": {"hold": "200ms"}})
    person.must("reload")
    person.watch()
    assert curl(lab, f"https://{DOCS}/c").json()["approval"] == name
    postern.configure({"approvals": "off"})
    person.must("reload")
    assert "approval" not in curl(lab, f"https://{DOCS}/c").json()


def test_a_grant_outlasts_a_restart_and_its_end_cuts_its_flows(lab, serve):
    def stream(request):
        request.begin()
        request.chunk("start")
        request.rfile.read(1)

    Origin(lab, stream)
    first = serve("version: 1")
    name = json.loads(Person(lab, first).must("allow", f"https://{HOST}/a/**", "--json"))["id"]
    first.stop()
    postern = Postern(lab, "version: 1", config={"state_dir": first.folder / "state"})
    lab.workload.env["SSL_CERT_FILE"] = str(first.ca)
    person = Person(lab, postern)

    def download(path):
        file = lab.folder / "download"
        file.write_text("")
        running = meanwhile(curl, lab, "-N", "-o", file, f"https://{HOST}{path}")
        wait_for(lambda: file.read_text() == "start", "the start of the download")
        return running

    running = download("/a/b")
    person.must("deny", name)
    assert running.result(30).exit != 0
    person.must("allow", f"https://{HOST}/c", "--for", "2s")
    assert download("/c").result(30).exit != 0
    assert not person.listed("granted")


def test_always_adds_the_narrowest_rule_and_keeps_comments(lab, serve):
    Origin(lab, names=(HOST, DOCS))
    postern = serve("# Mine.\n" + policy(READING) + "# The end.\n")
    person = Person(lab, postern)
    odd = f"https://{HOST}/a*b'%22:%20%23x"
    person.must("allow", curl(lab, "-XPUT", odd).json()["approval"], "--always")
    assert curl(lab, "-XPUT", odd).status == 200
    assert not person.listed("pending") and not person.listed("granted")
    assert curl(lab, "-XPUT", odd.replace("*", "x")).status == 403
    assert curl(lab, f"https://{DOCS}/x").status == 403
    person.must("allow", DOCS, "--always")
    assert not person.listed("pending", host=DOCS)
    assert curl(lab, f"https://{DOCS}/y").status == 200
    assert curl(lab, "-dx", f"https://{DOCS}/y").status == 403
    text = postern.policy.read_text()
    assert text.startswith("# Mine.\n") and "# The end.\n" in text
    assert postern.record(event="approval", life="always", host=DOCS)


def test_a_flood_of_questions_is_capped_and_its_words_stay_text(lab, serve):
    notices = lab.folder / "notices"
    notify = ["sh", "-c", f'printf "%s\\n" "$1" >> {notices}', "notify"]
    person = Person(lab, serve("version: 1", config={"approvals": {"notify": notify}}))
    curl(lab, "-d", "\x1b[2J\nffffffff  curl  GET fine", f"https://{HOST}/$(x)`y`%1b")
    shown = person.must("approvals")
    assert "\x1b" not in shown and "\nffffffff" not in shown
    flood = lab.workload.must("curl", "-s", f"https://{HOST}/[1-80]").splitlines()
    assert ["approval" in json.loads(line) for line in flood] == [True] * 63 + [False] * 17
    lines = wait_for(lambda: notices.exists() and notices.read_text().splitlines()[2:], "notices")
    assert len(lines) <= 3 and not set("$`\x1b") & set(notices.read_text())


def test_a_client_that_keeps_its_body_back_is_refused_all_the_same(lab, serve):
    person = Person(lab, serve("version: 1"))
    client = connect(lab, H2)
    client.request("POST", "/stream", body=None)
    assert client.read_head()[":status"] == "403"
    question = person.question(path="/stream")
    assert "once" not in question["answers"]
    assert "--for" in person.run("allow", question["id"], "--once").stderr


def test_a_grant_is_for_one_workload(lab, serve):
    Origin(lab)
    workloads = {"ours": {"sources": ["0.0.0.0/0"]}, "theirs": {"sources": ["192.0.2.0/24"]}}
    person = Person(lab, serve("version: 1", config={"workloads": workloads}))
    assert "--workload" in person.run("allow", HOST).stderr
    person.must("allow", HOST, "--workload", "theirs")
    assert curl(lab, f"https://{HOST}/").status == 403
    assert person.run("allow", person.question(workload="ours")["id"], "--always").returncode == 2
    for bad in (["--for", "soon"], ["--once", "--always"], ["-X", "G T"]):
        assert person.run("allow", HOST, "--workload", "ours", *bad).returncode == 2
    for bad in ("ftp://a.test/", "*.example.test", "tcp://a.test", "http://localhost:80"):
        assert person.run("allow", bad, "--workload", "ours").returncode == 2
    assert not person.listed("granted", workload="ours")
