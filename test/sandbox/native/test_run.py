"""`postern run` feels like running the command, and refuses what it cannot do."""

import fcntl
import json
import os
import re
import select
import signal
import termios
import time
from pathlib import Path

import pytest
from support.origin import Origin
from support.policies import HOST
from support.sandbox import allowing, guards_files, python

from lab.desk import USER
from lab.namespace import wait_for

SYSTEM = ["/usr", "/lib", "/etc"]


def test_arguments_streams_and_status_pass_through(box):
    words = ["[a,b]", "", "--help", "--", "x y"]
    result = box.run(*box.words(), "printf", "%s|", *words)
    assert (result.stdout, result.stderr) == ("|".join(words) + "|", "")
    as_root = {"user": 0, "group": 0, "env": {"HOME": str(box.lab.folder)}}
    result = box.sh("tr a-z A-Z; echo err > /dev/stderr; exit 7", input="in", **as_root)
    assert (result.stdout, result.returncode) == ("IN", 7) and result.stderr.endswith("err\n")
    assert "started by root" in result.stderr


def test_signals_and_ends_of_pipes_pass_through(box):
    assert box.sh("kill -SEGV $$").returncode == -signal.SIGSEGV
    piped = box.run("bash", "-c", "postern run -- yes | head -1; echo ${PIPESTATUS[0]}")
    assert (piped.stdout, piped.stderr) == ("y\n141\n", "")
    box.output("echo > /dev/null", "--audit-log", "/dev/null")
    box.must("sh", "-c", "postern run -- sh -c 'echo saved > /dev/stdout' > ../out <&-")
    assert (box.home / "out").read_text() == "saved\n"

    process = box.begin("trap 'exit 3' TERM; echo ready; exec >&-; sleep 60 & wait")
    assert process.stdout.read() == "" and process.poll() is None
    process.terminate()
    assert process.wait(60) == 3


def test_nothing_outlives_it(box):
    lock = box.write(box.project / "lock", "")

    def is_free():
        return box.run("flock", "-n", lock, "true").returncode == 0

    script = "exec 9< lock; flock 9; setsid sleep 600 & echo locked; read line"
    for end in (lambda process: process.stdin.close(), lambda process: process.kill()):
        process = box.begin(script)
        assert not is_free()
        end(process)
        process.wait(60)
        wait_for(is_free, "the sandbox's processes to end")


def test_the_environment_and_descriptors_are_not_inherited(box):
    box.env |= {"DECOY": "a", "WANTED": "b", "LC_TIME": "C", "SOURCE": "decoy-token"}
    config = {"credentials": {"TOKEN": {"from": {"env": "SOURCE"}, "endpoints": [{"host": HOST}]}}}
    lines = box.output("env", "--env", "WANTED", "--env", "SET=c=d", config=config).splitlines()
    assert {"WANTED=b", "SET=c=d", "LC_TIME=C", "TOKEN=postern-secret-TOKEN"} <= set(lines)
    assert not [line for line in lines if line.startswith(("DECOY", "SOURCE"))]
    refused = box.sh("env", "--env", "SOURCE", config=config)
    assert refused.returncode == 125 and "credential's secret" in refused.stderr
    with open(box.origin_ca) as file:
        assert box.output("ls /proc/$$/fd", pass_fds=[file.fileno()]).split() == ["0", "1", "2"]


def test_the_private_home_lasts_and_starts_with_gits_name(each_box):
    box = each_box
    box.write(box.home / ".gitconfig", '[user]\nname = A \\"B\\"\nemail = a@example.test\n[x]\ny=z')
    listed = box.output("echo kept > ~/note; touch /tmp/gone; git config --global --list")
    assert listed.splitlines() == ['user.name=A "B"', "user.email=a@example.test"]
    assert box.output("cat ~/note; ls /tmp") == "kept"
    elsewhere = box.succeeding(
        {"note": "cat ~/note", "users_home": f"test -e {box.home}"}, cwd=box.shared
    )
    assert elsewhere == ({"users_home"} if box.containment == "scoped" else set())


def test_a_filesystem_policy_replaces_the_defaults(each_box):
    box = each_box
    box.write(box.project / "file", "x")
    box.write(box.home / "data/fixed/file", "x")
    files = {"read_only": [*SYSTEM, "/absent", "~/data/fixed"], "read_write": ["~/data"]}
    actions = {
        "project": "cat file",
        "data": "touch ~/data/new",
        "read_fixed": "cat ~/data/fixed/file",
        "write_fixed": "touch ~/data/fixed/file",
        "system": "ls /sys/kernel",
    }
    assert box.succeeding(actions, policy={"filesystem_policy": files}) == {"data", "read_fixed"}
    result = box.sh("cat file", policy={"filesystem_policy": {**files, "include_workdir": True}})
    warning = "postern: warning: /absent is skipped: it does not exist, or cannot be reached\n"
    assert (result.stdout, result.stderr) == ("x", warning)


def test_a_command_under_the_home_brings_its_installation(each_box):
    box = each_box
    prefix = box.home / ".tools"
    box.write(prefix / "bin/own-sh", Path("/usr/bin/dash").read_bytes(), 0o755)
    box.write(prefix / "credentials", "decoy")
    package = prefix / "lib/node_modules/tool"
    box.write(package / "data", "found")
    script = f"#!/usr/bin/env own-sh\ncat {package}/data {prefix}/credentials"
    (box.folder(box.home / "bin") / "tool").symlink_to(box.write(package / "cli", script, 0o755))
    result = box.run(*box.words(), "tool", env={"PATH": f"{box.env['PATH']}:{prefix}/bin"})
    assert result.stdout == "found", result.stderr


def test_run_as_user_names_the_user_and_root_really_becomes_it(box):
    policy = {"process": {"run_as_user": 1234, "run_as_group": 567}}
    assert box.output("id -u; id -g; touch mine", policy=policy).split() == ["1234", "567"]
    assert (box.project / "mine").stat().st_uid == USER
    assert box.output("id -u") == str(USER)

    Origin(box.lab)
    box.shared.chmod(0o777)
    as_root = {"user": 0, "group": 0, "cwd": box.shared, "env": {"HOME": str(box.lab.folder)}}
    script = f"touch theirs ~/kept; id -G; curl -sS https://{HOST}/"
    assert box.output(script, policy=policy | allowing("/usr/bin/curl"), **as_root) == "567\nok"
    assert (box.shared / "theirs").stat().st_uid == 1234


def test_bad_input_is_refused_before_anything_runs(box):
    def refusal(*flags, **options):
        result = box.sh(f"touch {box.project}/ran", *flags, **options)
        assert result.returncode == 125 and not (box.project / "ran").exists()
        return result.stderr

    assert "never runs as root" in refusal(policy={"process": {"run_as_user": "root"}})
    assert "never runs as root" in refusal(policy={"process": {"run_as_group": 0}})
    assert "did you mean 'process'" in refusal(policy={"proces": {}})
    assert "no less than" in refusal("--containment", "scoped", policy={"containment": "sealed"})
    assert "scoped or sealed" in refusal("--containment", "loose")
    assert "--name" in refusal("--name", "../x")
    assert "cannot be writable" in refusal("--write", "/")
    assert "your whole home" in refusal(cwd=box.home)
    (box.project / "data").symlink_to(box.folder(box.home / ".ssh"))
    assert "a link that the sandbox can change" in refusal("--read", "data")
    assert "a link that the sandbox can change" in refusal("--write", "data")

    assert box.run("postern", "run").returncode == 125
    assert box.run("postern", "run", "--no-such-flag", "--", "true").returncode == 125
    missing = box.run("postern", "run", "--", "no-such")
    assert (missing.returncode, missing.stderr) == (127, "postern: no-such: command not found\n")
    unlisted = box.sh("true", policy={"process": {"allow_exec": ["/usr/bin/id"]}})
    assert unlisted.returncode == 126 and "allow_exec" in unlisted.stderr


def test_a_host_that_lacks_something_is_refused_and_told_what(box):
    without = "echo 0 > /proc/sys/user/max_user_namespaces; postern run -- true"
    result = box.run("unshare", "--user", "--map-root-user", "sh", "-c", without)
    assert result.returncode == 125 and "user.max_user_namespaces=" in result.stderr

    box.env["POSTERN_MAX_LANDLOCK_ABI"] = "0"
    result = box.sh("true")
    assert result.returncode == 125 and "no Landlock" in result.stderr
    notes = box.write(box.shared / "notes", "decoy")
    result = box.sh(f"echo ran; cat {notes}", policy={"landlock": {"compatibility": "best_effort"}})
    assert result.stdout == "ran\n" and "no Landlock, so it is dropped" in result.stderr


def test_refusals_are_summed_up_at_the_end_and_the_advice_works(box):
    Origin(box.lab)
    script = f"curl -s https://{HOST}/a https://{HOST}/a -o /dev/null -o /dev/null -f"
    lines = box.sh(script, policy={"version": 1}).stderr.splitlines()
    assert lines[:2] == [
        "postern refused 2 requests:",
        f"    2  GET {HOST}/a by curl (host_not_allowed)",
    ]
    assert HOST in box.must("sh", "-c", lines[2].partition(": ")[2])
    suggested = box.write(box.home / "next.yaml", box.must("sh", "-c", lines[3].partition(": ")[2]))
    result = box.sh(script, "--policy", suggested)
    assert (result.returncode, result.stderr) == (0, "")


@guards_files
def test_a_named_sandbox_reloads_only_when_asked_and_only_its_network(box):
    Origin(box.lab)
    notes = box.write(box.home / "notes", "decoy")
    rules = box.folder(box.project / "rules")
    box.write(rules / "first.yaml", "version: 1")
    script = 'echo ready; while read line; do eval "$line" > /dev/null 2>&1; echo $?; done'
    process = box.begin(script, "--name", "one", "--policy", rules)

    def works(command):
        print(command, file=process.stdin)
        return process.stdout.readline() == "0\n"

    assert "running already" in box.sh("true", "--name", "one").stderr
    assert not works("touch rules/mine.yaml")
    wider = {**allowing("/usr/bin/curl"), "filesystem_policy": {"read_only": [str(notes)]}}
    box.write(rules / "second.yaml", json.dumps(wider))
    for _ in range(3):
        assert not works(f"curl -sf https://{HOST}/")
    wait_for(lambda: HOST in box.must("postern", "log", "--name", "one"), "the record")
    assert HOST in box.must("postern", "suggest", "--name", "one")
    assert "does not enforce" not in box.must("postern", "reload", "--name", "one")
    assert works(f"curl -sf https://{HOST}/") and not works(f"cat {notes}")
    assert "reloaded" not in process.communicate(timeout=60)[1]


class Terminal:
    """An interactive shell of the user's."""

    def __init__(self, box):
        self.keys, inner = os.openpty()
        os.fchown(inner, USER, USER)
        termios.tcsetwinsize(self.keys, (30, 100))
        self.screen = ""
        box.start(
            *("bash", "--norc", "-i"),
            env={"PS1": "outer> ", "TERM": "dumb"},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **dict.fromkeys(("stdin", "stdout", "stderr"), inner),
        )
        os.close(inner)
        box.lab.on_close(lambda: os.close(self.keys))
        self.type("", "outer> ")

    def type(self, keys, expected):
        os.write(self.keys, keys.encode())
        deadline = time.monotonic() + 30
        while not (found := re.search(expected, self.screen, re.DOTALL)):
            if not select.select([self.keys], [], [], max(deadline - time.monotonic(), 0))[0]:
                pytest.fail(f"expected {expected!r} in {self.screen!r}")
            self.screen += os.read(self.keys, 4096).decode()
        self.screen = self.screen[found.end() :]


SLEEPER = "sh -c 'echo sleep$0; exec sleep 600' ing"
WAITER = python("print('wait' + 'ing', flush=True); print('got', input())")


def test_an_interactive_shell_has_its_terminal_and_job_control(each_box):
    terminal = Terminal(each_box)
    run = f"postern run --containment {each_box.containment}"
    terminal.type(f"{run} --env PS1=in'ner> ' -- bash --norc -i\n", "inner> ")
    terminal.type("stty size; tty\n", r"30 100\s+/dev/console.*inner> ")
    termios.tcsetwinsize(terminal.keys, (40, 120))
    terminal.type("stty size < /dev/tty\n", "40 120.*inner> ")
    terminal.type(f"{WAITER}\n", "waiting")
    terminal.type("\x1a", "Stopped.*inner> ")
    terminal.type("fg\n", "python3")
    terminal.type("hello\n", "got hello.*inner> ")
    terminal.type(f"{SLEEPER}\n", "sleeping")
    terminal.type("\x03", "inner> ")
    terminal.type("exit $?\n", "outer> ")
    terminal.type("echo status $?\n", "status 130")


def test_the_users_shell_controls_it_as_a_job(box):
    terminal = Terminal(box)
    terminal.type(f"postern run -- {WAITER}\n", "waiting")
    terminal.type("\x1a", "Stopped.*outer> ")
    terminal.type("fg\n", "python3")
    terminal.type("one\n", "got one.*outer> ")

    terminal.type(f"set -b; postern run -- {WAITER} &\n", "waiting.*Stopped")
    terminal.type("fg\n", "fg.*python3")
    terminal.type("two\n", "got two.*outer> ")

    terminal.type(f"postern run -- {WAITER} | cat\n", "waiting")
    terminal.type("three\n", "got three.*outer> ")

    for rest in ("", "< /dev/null"):
        terminal.type(f"postern run -- {SLEEPER} {rest}\n", "sleeping")
        terminal.type("\x03", "outer> ")
        terminal.type("echo status $?\n", "status 130.*outer> ")


def test_learn_forwards_and_logs_what_the_policy_would_refuse(box):
    Origin(box.lab)
    log = box.shared / "audit"
    assert box.output(f"curl -sSf https://{HOST}/", "--learn", "--audit-log", log) == "ok"
    assert HOST in box.must("postern", "suggest", log)


def test_a_relative_grant_in_the_projects_file_starts_at_the_project(box):
    box.write(box.home / "library/file", "found")
    folder = box.home / ".config/postern/projects/srv+home+app"
    box.write(folder / "postern.yaml", "sandbox: {read: [../library]}")
    inside = box.folder(box.project / "src")
    assert box.output("cat ../../library/file", cwd=inside) == "found"
