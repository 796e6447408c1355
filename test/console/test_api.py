"""What the console finds, reads and does, without a browser."""

import json
import shutil
import signal

from support import need_root
from support import postern as command
from support.approvals import Person, meanwhile
from support.clients import PROXY, curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.projects import fake_tools, init
from support.sandbox import Box

from lab.namespace import wait_for
from lab.postern import Postern

READING = policy(endpoint(rules=[allow("GET", "/open/**")]))
CALL = {"allow": {"method": "tools/call", "tool": "read_file"}}


def paths(answer):
    return [row["record"].get("path") for row in answer["rows"]]


def row_for(page, path):
    return wait_for(lambda: page.get("traffic", q=HOST + path)["rows"], path)[0]


def explained(page, row):
    status, answer = page.call("explain", {**row["record"], "instance": row["instance"]})
    assert status == 200, answer
    return answer


def line(path, decision="allow", second=0):
    time = f"2026-01-01T00:00:{second:02}.000Z"
    return json.dumps({"time": time, "id": path, "decision": decision, "path": path}) + "\n"


def test_it_finds_servers_that_start_later_with_or_without_a_log_file(lab, serve, console):
    Origin(lab)
    page = console()
    assert page.get("traffic")["groups"] == page.get("authority")["subjects"] == []
    filed = serve(READING, redirect=False)
    listen = {"explicit": "0.0.0.0:3129", "transparent": "off", "admin": "off"}
    piped = Postern(lab, READING, config={"audit_log": "/dev/null", "listen": listen})
    curl(lab, "-x", PROXY, "--cacert", filed.ca, f"https://{HOST}/open/filed")
    curl(lab, "-x", "10.77.0.1:3129", f"https://{HOST}/open/piped")
    rows = [row_for(page, path) for path in ("/open/filed", "/open/piped")]
    for row, server in zip(rows, (filed, piped)):
        assert paths(page.get("traffic", group=row["group"])) == [row["record"]["path"]]
        assert explained(page, row)["rule"]["source"].startswith(f"{server.policy}:")
    assert sum(page.get("traffic")["chart"]["allowed"]) == 2
    assert paths(console("--config", filed.config).get("traffic")) == ["/open/filed"]

    piped.process.send_signal(signal.SIGSTOP)
    curl(lab, "-x", PROXY, "--cacert", filed.ca, f"https://{HOST}/asked")
    assert row_for(page, "/asked") and len(page.get("approvals")["questions"]) == 1


def test_requests_are_held_only_while_a_page_asks(lab, serve, console):
    Origin(lab)
    person = Person(lab, serve(READING))
    page = console()
    assert curl(lab, "-m20", f"https://{HOST}/unattended").status == 403

    def held():
        return [one for one in page.get("approvals")["questions"] if "held_until" in one]

    assert not held()
    waiting = meanwhile(curl, lab, f"https://{HOST}/attended")
    [question] = wait_for(held, "a held request")
    assert page.call("allow", {"key": question["key"], "life": "for"})[0] == 200
    assert waiting.result().body == "ok"

    # A late denial must not revoke the grant, which has the question's id.
    for path in ("allow", "deny"):
        status, answer = page.call(path, {"key": question["key"], "life": "for"})
        assert status == 410 and "answered elsewhere" in answer["error"]
    assert len(person.listed("granted")) == 1
    assert page.call("revoke", {"key": question["key"]})[0] == 200
    assert not person.listed("granted")
    wait_for(lambda: curl(lab, "-m1", f"https://{HOST}/left").status == 403, "a plain refusal")


def test_a_row_is_explained_and_allowed_no_wider_than_it_is(lab, serve, console):
    Origin(lab)
    tools = endpoint(path="/mcp", protocol="mcp", rules=[CALL])
    server = serve(policy(tools, endpoint(path="/open/**", access="read-only")))
    for tool in ("read_file", "read_files"):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}}
        curl(lab, "--json", json.dumps(call), f"https://{HOST}/mcp")
    for path in ("/open/one", "/open/**"):
        curl(lab, "-XPUT", f"https://{HOST}{path}")
    server.record(path="/open/**")
    page = console()
    refused, allowed = page.get("traffic", q="tools/call")["rows"]
    assert "read_file" in explained(page, allowed)["rule"]["what"]
    assert "the name differs" in explained(page, refused)["nearest"]
    assert "the method differs" in explained(page, row_for(page, "/open/one"))["nearest"]

    def grant(path):
        row = row_for(page, path)
        return page.call("allow-request", {**row["record"], **row, "life": "always"})[0]

    assert (grant("/open/**"), grant("/open/one")) == (422, 200)
    now = explained(page, row_for(page, "/open/one"))
    assert now["is_allowed_now"] and now["has_policy_changed"] and "nearest" not in now
    assert curl(lab, "-m20", "-XPUT", f"https://{HOST}/open/one").status == 200
    words = ("--binary", "/usr/bin/curl", "-XPUT", f"https://{HOST}/open/two")
    assert command("explain", "--config", server.config, *words).returncode == 1


def test_a_long_damaged_or_rotated_log(tmp_path, console):
    log, config = tmp_path / "audit.jsonl", tmp_path / "postern.yaml"
    config.write_text(json.dumps({"state_dir": "state", "audit_log": log.name}))
    filler = line("/" + "x" * 4000, second=1) * 1300
    damage = '{"time": "cut\n\0\0\n[]\n' + "y" * 1_500_000 + "\n"
    log.write_text(line("/Oldest", "deny") + filler + damage + line("/newest", second=2) + "{")
    page = console("--config", config)
    answer = page.get("traffic", limit=1)
    assert paths(answer) == ["/newest"] and not answer["has_all"]
    assert answer["damaged"] == [{"log": str(log), "lines": 4}]
    assert paths(page.get("traffic", q="oldest")) == []
    for query in ({"q": "oldEST"}, {"outcome": "refused"}, {"q": "-xxx -newest"}):
        assert paths(page.get("search", **query)) == ["/Oldest"]

    shutil.move(log, tmp_path / "audit.jsonl.1")
    for second, path in enumerate(("/after-a-rename", "/truncated"), 3):
        log.write_text(line(path, second=second))
        wait_for(lambda: paths(page.get("traffic", limit=1)) == [path], path)


def test_a_project_is_known_before_its_first_run_and_after_its_last(lab, console):
    need_root("becoming an ordinary user")
    box = Box(lab)
    box.project = box.folder(box.home / ("a+b%" + "c" * 200))
    fake_tools(box, "claude")
    box.env["ANTHROPIC_API_KEY"] = "made-up-0123456789"
    policy_file, _ = init(box, "--agent", "claude")
    page = console(desk=box, prefix=("env", "--chdir=/"))
    before = page.get("authority")
    assert before["subject"]["place"] == str(box.project) and before["report"]["ways"]

    words = box.words("--env", "PASSWORD=kept-off-the-disk")
    box.must(*words, "curl", "-so/dev/null", "-m20", f"https://{HOST}/guide")
    row = row_for(page, "/guide")
    [flags] = box.state.glob("index/**/flags.json")
    assert "PASSWORD" in flags.read_text() and "kept-off" not in flags.read_text()
    assert explained(page, row)["is_reproduced"]
    [question] = page.get("approvals")["questions"]
    [way] = page.get("preview", key=question["key"])["ways"]
    assert (way["kind"], way["host"]) == ("anyone", HOST)
    assert page.call("allow", {"key": question["key"], "life": "always", "widen": True})[0] == 200
    assert HOST in policy_file.read_text()
    assert HOST in [way["host"] for way in page.get("authority")["report"]["ways"]]

    policy_file.write_text("network_policies: [")
    [problem] = page.get("authority")["problems"]
    assert problem.startswith(f"{policy_file}:")


def test_a_killed_run_with_more_changes_than_are_listed(lab, console):
    need_root("becoming an ordinary user")
    box = Box(lab)
    changes = "touch $(seq 600); mkdir z; echo true > z/.envrc; truncate -s 3M 0; echo; read stop"
    sandbox = box.begin(changes)
    page = console(desk=box)
    [project] = page.get("runs")["projects"]
    assert [run["state"] for run in project["runs"]] == ["running"]
    status, answer = page.call("undo", {"project": project["id"], "run": 1})
    assert status == 422 and "still at work" in answer["error"]

    sandbox.kill()
    wait_for(lambda: page.get("runs")["projects"][0]["runs"][0]["state"] == "interrupted", "an end")
    diff = page.get("diff", project=project["id"], run=1)
    assert (len(diff["files"]), diff["file_count"]) == (500, 602)
    trigger, large = diff["files"][:2]
    assert trigger["path"] == "z/.envrc" and trigger["runs_on_host"] and "+true" in trigger["hunks"]
    assert (large["path"], large["is_cut"]) == ("0", True)
