"""Questions under `postern run`, answered from the project's folder."""

import json

from support.origin import Origin
from support.policies import HOST
from support.projects import fake_tools, init

from lab.namespace import wait_for

FETCH = f"curl -s -o /dev/null -w '%{{http_code}}\\n' https://{HOST}"
# Fetches each path that it is given.
FETCHER = f"echo ready; while read -r path; do {FETCH}$path; done"


def fetch(sandbox, path):
    sandbox.stdin.write(path + "\n")
    return int(sandbox.stdout.readline())


def listed(box, **options):
    lines = box.must("postern", "approvals", "--json", **options).splitlines()
    return [json.loads(line) for line in lines]


def test_runs_of_one_project_share_their_questions_and_grants(box):
    Origin(box.lab)
    fake_tools(box, "claude")
    notices = box.shared / "notices"
    box.write(box.home / "bin/notify-send", f'#!/bin/sh\necho "$@" >> {notices}', 0o755)
    policy, config = init(box, "--agent", "claude")
    assert "notify: [notify-send]" in config.read_text()
    planted = box.write(box.project / "bin/notify-send", "#!/bin/sh\ntouch /srv/shared/ran", 0o755)
    box.env["PATH"] = f"{planted.parent}:{box.env['PATH']}"

    # A question outlasts its run, and is answered while none is running.
    assert "postern allow ID" in box.sh(f"{FETCH}/a").stderr
    [question] = listed(box)
    wait_for(lambda: notices.exists() and question["id"] in notices.read_text(), "the notice")
    assert not (box.shared / "ran").exists()
    box.must("postern", "allow", question["id"])
    box.must("postern", "allow", f"https://{HOST}/once", "--once")

    first, second = box.begin(FETCHER), box.begin(FETCHER)
    assert [fetch(one, "/a") for one in (first, second)] == [200, 200]
    assert [fetch(one, "/once") for one in (first, second)] == [200, 403]
    assert {one["state"] for one in listed(box, cwd=box.home)} == {"pending", "granted"}
    box.must("postern", "deny", question["id"])
    assert [fetch(one, "/a") for one in (first, second)] == [403, 403]
    box.must("postern", "allow", f"https://{HOST}/b", "--always")
    assert [fetch(one, "/b") for one in (first, second)] == [200, 200]
    assert HOST in policy.read_text()

    def answers():
        logs = "".join(log.read_text() for log in (box.state / "logs").rglob("*.jsonl"))
        return logs.count('"event":"approval"')

    wait_for(lambda: answers() == 4, "each answer's record")

    other = box.folder(box.home / "other")
    assert box.output(f"{FETCH}/b", cwd=other) == "403"


def test_a_sandbox_finds_neither_the_grants_nor_a_socket_to_answer_at(both_classes):
    box = both_classes
    Origin(box.lab)
    box.output(f"{FETCH}/a")
    [question] = listed(box)
    [saved] = (box.state / "approvals").rglob("*.question")
    actions = {
        "read": f"cat {saved}",
        "write": f"echo > {saved.with_suffix('.answer')}",
        "socket": f"find {box.state} -name control.sock | grep .",
        "allow": f"{box.postern} allow {question['id']} --state-dir {box.state}",
        "start": f"{box.postern} --version",
    }
    for grants in (), ("--write", box.state.parent):
        assert box.succeeding(actions, "--read", box.postern, *grants) == {"start"}
    assert [one["state"] for one in listed(box)] == ["pending"]
