"""`postern runs`, `postern diff` and the exit summary say what a run did."""

import os
import re
import subprocess
import time

from support.backends import Backend, route
from support.git import GitOrigin
from support.policies import HOST
from support.sandbox import allowing
from support.worktree import REPOSITORY, contents, host, listed

from lab.network import OTHER_ORIGIN

DAY = 24 * 3600


def on_terminal(box, script, **options):
    """What postern prints on standard error, when that is a terminal."""
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen:
        box.start(*box.words(**options), "sh", "-c", script, stderr=theirs).wait(120)
        os.write(theirs, b"THE END")
        text = b""
        while not text.endswith(b"THE END"):
            text += screen.read(65536)
    os.close(theirs)
    return text.decode().replace("\r\n", "\n")


def test_the_summary_and_the_list_give_files_pushes_hosts_tokens_and_refusals(box):
    Backend(box.lab)
    GitOrigin(box.lab, address=OTHER_ORIGIN).create("acme/app.git")
    host(box, REPOSITORY)
    script = f"""exec 2> /dev/null; echo x > b; touch c; git commit -qam Change
        git push -q https://{HOST}/acme/app.git HEAD:refs/heads/work
        curl -s https://no.example.test
        curl -s -d '{{"model": "m"}}' https://inference.local/v1/chat/completions; exit 3"""
    options = {"policy": allowing("/**"), "config": {"inference": {"routes": [route()]}}}
    summary = on_terminal(box, script, **options)
    assert re.match(r"postern run 1: sh -c 'exec .* \([-\d]+ [:\d]+, \d+ s, exit 3\)", summary)
    (run,) = listed(box, "runs")
    ((model, tokens),) = run["tokens"].items()
    assert tokens["input"] + tokens["output"] == 18
    for text in (summary, box.must("postern", "runs")):
        assert "changed   2 files; refs/heads/main\n" in text
        assert f"pushed    refs/heads/work to {HOST}/acme/app\n" in text
        assert f"{model} ({tokens['input']} in, {tokens['output']} out)" in text
        assert f"{HOST} (2)" in text and "no.example.test/ by curl (host_not_allowed)" in text
    assert (run["files_changed"], run["refused"], run["exit_status"]) == (2, 1, 3)
    assert run["pushes"][0]["ref"] == "refs/heads/work" and run["hosts"][HOST] == 2
    os.remove(run["audit_log"])
    assert listed(box, "runs") == [run | {"audit_log": None}]
    assert box.sh("echo y > b; git commit -qam Quiet").stderr == ""


def test_diff_shows_changes_as_text(box):
    host(box, REPOSITORY + "printf '\\0' > data; echo same > mode; touch -d 2020-01-01 b")
    script = r"""echo TWO > b; touch -d 2020-01-01 b; rm -r src; chmod 755 mode; ln -s /etc link
        printf '\0\1' > data; mkdir empty; git checkout -qb work
        printf '\033]0;title\007\tx\n' > "$(printf 'odd\033[2J\nname')" """
    box.output(script)
    host(box, "echo later > b")
    text = box.must("postern", "diff", "1")
    assert text.replace("\n", "").replace("\t", "").isprintable()
    for part in (
        "--- a/b\n+++ b/b\n@@ -1 +1 @@\n-two\n+TWO\n",
        "--- a/src/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n",
        "+++ b/data\nBinary files differ\n",
        "mode  (was file, mode 644; now file, mode 755)",
        "link  (link to /etc)",
        "added     empty/\n",
        "HEAD  (ref: refs/heads/main -> ref: refs/heads/work)",
        "+\\x1b]0;title\\x07\tx\n",
    ):
        assert part in text
    assert "later" not in text and "@@" not in box.must("postern", "diff", "--stat")
    changes = {one["path"]: one["change"] for one in listed(box, "diff") if "path" in one}
    assert changes["odd\\x1b[2J\\x0aname"] == "added" and len(changes) == 7


def test_changes_to_what_the_host_runs_are_pointed_out(box):
    host(box, REPOSITORY + """
        mkdir checks; echo true > checks/pre-push; echo true > lint
        git config core.hooksPath checks; ln -s ../lint checks/pre-commit; git init -q nested
        git init -q mirrored; git init -q partial""")
    running = box.begin("echo; read go; mkdir src/.vscode; touch .envrc src/.vscode/tasks.json c")
    # Whatever the sandbox lets the command change, the report is of the files.
    host(box, """echo false | tee lint > checks/pre-push; git init -q plain
        touch nested/.git/hooks/post-merge; git -C nested config core.fsmonitor ./x
        git remote add origin https://example.test/a; git config branch.main.remote origin
        git -C mirrored config remote.origin.mirror true; git init -q --object-format=sha256 new
        git -C partial config extensions.partialClone origin; git config core.fileMode false
        git config rerere.enabled true; git config push.autoSetupRemote true""")
    errors = running.communicate("go\n", timeout=120)[1]
    expected = [".envrc", "checks/pre-push", "lint", "mirrored/.git/config", "nested/.git/config"]
    expected += ["nested/.git/hooks/post-merge", "partial/.git/config", "src/.vscode/tasks.json"]
    assert f"changed what the host may run by itself: {', '.join(expected)}\n" in errors
    assert listed(box, "runs")[0]["runs_on_host"] == expected
    assert ".envrc  (the host may run this by itself)" in box.must("postern", "diff")


def test_a_killed_run_and_two_at_once(box):
    box.write(box.project / "file", "x")
    before = contents(box.project)
    first = box.begin("rm file; touch .envrc; echo; read go")
    second = box.begin("touch second; echo; read go")
    assert [run["state"] for run in listed(box, "runs")] == ["running"] * 2
    assert "deleted   file" in box.must("postern", "diff", "1")
    refused = box.run("postern", "undo", "1")
    assert refused.returncode == 2 and "still at work" in refused.stderr
    second.communicate("go\n", timeout=120)
    first.kill()
    first.wait(60)
    assert "run 1 changed what the host may run by itself: .envrc" in box.sh("true").stderr
    states = [(run["state"], run["beside"]) for run in listed(box, "runs")]
    assert states == [("interrupted", [2]), ("finished", [1]), ("finished", [])]
    box.must("postern", "undo", "1")
    assert contents(box.project) == before


def test_bad_input(box):
    def refusal(*words):
        result = box.run("postern", *words)
        assert result.returncode == 2
        return result.stderr

    assert listed(box, "runs") == [] and "no run in this folder" in refusal("undo")
    box.write(box.project / "file", os.urandom(2_000_000))
    small = box.folder(box.shared / "small")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "small", small], check=True)
    result = box.sh("touch ran", "--state-dir", small / "state")
    assert result.returncode == 125 and not (box.project / "ran").exists()
    assert "cannot write the checkpoint" in result.stderr and "space" in result.stderr
    box.output("true", "--state-dir", small / "state", config={"sandbox": {"checkpoint": False}})
    assert "has no checkpoint" in refusal("undo", "--state-dir", small / "state")

    box.output("rm file")
    for word in ("7", "x", "../1", "99999999999999999999"):
        assert "there is no run" in refusal("diff", word)
    (history,) = (box.state / "runs").iterdir()
    host(box, f"rm -f {history}/blobs.git/objects/pack/*; echo mine > mine")
    assert "damaged" in refusal("undo") and (box.project / "mine").exists()
    (history / "checkpoints/1-before").write_text("postern checkpoint 1\n")
    assert "damaged" in refusal("diff")
    (history / "version").write_text("2\n")
    assert "another version" in refusal("runs") and box.sh("true").returncode == 125


def test_contents_are_stored_once_and_old_runs_and_logs_go(box):
    def stored():
        return sum(file.stat().st_size for file in history.rglob("*.pack")) // 1_000_000

    box.write(box.project / "first", os.urandom(1_000_000))
    box.output("cp first copy")
    (history,) = (box.state / "runs").iterdir()
    box.output("head -c 1000000 /dev/urandom > second; rm first copy")
    box.output("touch second")
    box.output("mv second third")
    assert stored() == 2

    for number in "12":
        record = history / "records" / number
        record.write_text(re.sub(r"started \d+", "started 1", record.read_text()))
    idle = box.folder(box.state / "runs/idle/records")
    logs = [box.state / "logs" / name for name in ("20200101T000000Z-0.jsonl", "mine.jsonl")]
    for path in (idle, *(box.write(log, "") for log in logs)):
        os.utime(path, (0, time.time() - 91 * DAY))
    box.output("rm third")
    assert [run["id"] for run in listed(box, "runs")] == [3, 4, 5] and stored() == 1
    assert [path.exists() for path in (idle, *logs)] == [False, False, True]

    last = (history / "records/3").read_text()
    for number in range(6, 60):
        box.write(history / f"records/{number}", last.replace("number 3", f"number {number}"))
    box.output("true")
    numbers = [run["id"] for run in listed(box, "runs")]
    assert len(numbers) == 50 and numbers[:2] == [4, 5] and numbers[-1] == 60
    box.must("postern", "undo", "4")
    assert (box.project / "second").stat().st_size == 1_000_000
