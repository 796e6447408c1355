"""Commands find the project of the working folder, its logs and its running sandboxes."""

import json
import signal
import subprocess

import pytest
from support import need_root
from support.backends import answer
from support.origin import Origin
from support.policies import HOST
from support.sandbox import Box, python

from lab.namespace import wait_for

POLICY = "# mine\nquiet: [{host: noise.example.test}]\nlandlock: {compatibility: strict}\n"
# Fetches each URL that it is given, and prints the status.
FETCHER = 'echo up; while read u; do curl -so /dev/null -w "%{http_code}\\n" $u; done'


@pytest.fixture
def box(lab):
    need_root("becoming an ordinary user")
    made = Box(lab)
    made.files = made.home / ".config/postern/projects/srv+home+app"
    made.write(made.files / "postern.yaml", "policy: policy.yaml\n")
    made.write(made.files / "policy.yaml", POLICY)
    made.below = made.folder(made.project / "src/deep")
    return made


def ask(box, *words):
    return box.must("postern", *words, cwd=box.below)


def fetch(sandbox, path, host=HOST):
    print(f"https://{host}{path}", file=sandbox.stdin, flush=True)
    return int(sandbox.stdout.readline())


def test_from_refusals_to_rules_in_every_running_sandbox(box):
    Origin(box.lab)
    assert ask(box, "log") == "0 shown, 0 refused or audited\n"
    assert "no sandbox is running" in box.run("postern", "reload").stderr
    box.sh(f"curl https://{HOST}/past")
    other = box.folder(box.home / "other")
    box.sh(f"curl https://{HOST}/elsewhere", cwd=other)
    stranger = box.begin(FETCHER, cwd=other)
    one, two = box.begin(FETCHER), box.begin(FETCHER, "--name", "two", cwd=box.below)
    assert [fetch(one, "/a"), fetch(two, "/b"), fetch(one, "/", "noise.example.test")] == [403] * 3
    wait_for(lambda: "4 shown, 3 refused or audited, and 1 quiet" in ask(box, "log"), "the records")
    paths = [json.loads(line)["path"] for line in ask(box, "log", "--json").splitlines()]
    assert sorted(paths) == ["/", "/a", "/b", "/past"]
    assert "/elsewhere" in box.must("postern", "log", cwd=box.folder(other / "below"))

    suggested = ask(box, "suggest")
    assert suggested.startswith(POLICY) and suggested.count("noise") == 1
    assert ask(box, "suggest", "--apply").count("reloaded\n") == 2
    assert (box.files / "policy.yaml").read_text() == suggested
    assert [fetch(one, "/b"), fetch(two, "/past"), fetch(stranger, "/a")] == [200, 200, 403]
    assert ask(box, "suggest", "--apply") == ""

    checked = box.run("postern", "check", cwd=box.below)
    assert (checked.stdout, checked.stderr) == ("ok: 1 entry, 1 endpoint\n", "")
    case = {"id": "a", "binary": "/usr/bin/curl", "url": f"https://{HOST}/a", "expect": "allow"}
    assert ask(box, "explain", "--binary", case["binary"], case["url"]).startswith("allow")
    cases = box.write(box.project / "cases.jsonl", json.dumps({**case, "method": "GET"}))
    assert ask(box, "test", cases) == "1 passed, 0 failed\n"

    box.write(box.files / "postern.yaml", "policy: [")
    refused = box.run("postern", "reload")
    assert (refused.returncode, refused.stderr.count("not reloaded")) == (1, 2)
    box.write(box.files / "postern.yaml", "policy: policy.yaml\n")
    box.write(box.files / "policy.yaml", POLICY)
    two.kill()
    two.wait()
    one.send_signal(signal.SIGSTOP)
    wait_for(lambda: ask(box, "reload").startswith("the sandbox is suspended"), "one sandbox")
    assert "/past" in ask(box, "log")
    one.send_signal(signal.SIGCONT)
    wait_for(lambda: fetch(one, "/a") == 403, "the reload")


def test_follow_goes_on_into_later_runs(box):
    box.sh(f"curl https://{HOST}/first")
    follower = box.start("postern", "log", "-f", "--json", stdout=subprocess.PIPE, cwd=box.below)
    assert json.loads(follower.stdout.readline())["path"] == "/first"
    sandbox = box.begin(FETCHER)
    for path in ("/second", "/third"):
        fetch(sandbox, path)
        assert json.loads(follower.stdout.readline())["path"] == path


def test_a_sandbox_reaches_no_control_socket(box):
    box.begin(FETCHER)
    (path,) = wait_for(lambda: list(box.state.glob("index/**/control.sock")), "the socket")
    connect = f"import os, socket; os.chdir('{path.parent}'); "
    connect = python(connect + "socket.socket(socket.AF_UNIX).connect('control.sock')")
    box.must("sh", "-c", connect)
    actions = {"connect": connect, "list": f"ls {box.state}/index", "run": "true"}
    for containment in ("scoped", "sealed"):
        assert box.succeeding(actions, "--write", box.home, "--containment", containment) == {"run"}
    assert len(list(path.parents[1].iterdir())) == 1  # Runs that logged nothing leave nothing.


def test_a_model_call_is_cured_in_the_configuration(box):
    Origin(box.lab, answer)
    route = {"name": "a", "endpoint": f"https://{HOST}/v1", "protocols": ["anthropic_messages"]}
    config = f"policy: policy.yaml\ninference:\n  hosts: [{HOST}]\n"
    config += f"  binaries: [/opt/agent]  # old\n  routes: [{json.dumps(route)}]\n"
    box.write(box.files / "postern.yaml", config)
    body = json.dumps({"model": "m", "max_tokens": 9, "messages": []})
    call = f"curl -so /dev/null -w %{{http_code}} --json '{body}' https://{HOST}/v1/messages"
    assert box.output(call) == "403"
    printed = box.run("postern", "suggest")
    assert printed.stdout == POLICY and "/usr/bin/curl to inference.binaries" in printed.stderr
    assert "next `postern run`" in ask(box, "suggest", "--apply")
    assert (box.files / "postern.yaml").read_text() == config.replace("[/o", "[/usr/bin/curl, /o")
    assert box.output(call) == "200"
    assert ask(box, "suggest", "--apply") == ""
