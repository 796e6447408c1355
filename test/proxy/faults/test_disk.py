"""A disk that is full, and a postern that is killed as it writes.

test/proxy/telemetry/test_audit_log.py shows what is counted and refused while the log cannot be
written.
"""

import contextlib
import fcntl
import json
import os
import signal
import subprocess

import pytest
from support import postern as command
from support.backends import Backend, route
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, everything

from lab.namespace import wait_for
from lab.postern import BINARY

URL = f"https://{HOST}/"
PAGE = os.sysconf("SC_PAGESIZE")
CHAT = ("-d", '{"model": "small"}', "https://inference.local/v1/chat/completions")


class Disk:
    def __init__(self, lab):
        self.path = lab.folder / "disk"
        self.path.mkdir()
        lab.host.must("mount", "-t", "tmpfs", "-o", f"size={32 * PAGE}", "tmpfs", self.path)
        lab.on_close(lambda: subprocess.run(["umount", "--lazy", self.path], check=True))

    def fill(self, pages_left=0):
        filler = self.path / "filler"
        with contextlib.suppress(OSError):
            filler.write_bytes(bytes(64 * PAGE))
        os.truncate(filler, filler.stat().st_size - pages_left * PAGE)

    def free(self):
        (self.path / "filler").unlink()


def killed_at(call, count=1):
    """A prefix under which a thread's `count`th such system call brings SIGKILL instead."""
    calls = "?rename,?renameat,?renameat2" if call == "rename" else call
    injection = f"inject={calls}:signal=KILL:when={count}"
    return ("strace", "-fqq", "-o/dev/null", f"-etrace={calls}", "-e", injection)


def files_in(folder):
    return {file.name for file in folder.iterdir()}


def whole_records(log):
    """The paths in them, and the number of lines that are torn."""
    lines = log.read_text().splitlines()
    whole = [json.loads(line)["path"] for line in lines if line.endswith("}")]
    return whole, len(lines) - len(whole)


def budget_of(calls, state):
    inference = {"routes": [route()], "budget": {"calls": calls, "per": "24h"}}
    return {"state_dir": str(state), "inference": inference}


def saved_calls(state):
    with contextlib.suppress(FileNotFoundError):
        return json.loads((state / "budgets.json").read_text())["workloads"]["default"]["calls"]


def chat(lab, state):
    return curl(lab, "--cacert", state / "ca.crt", *CHAT)


def test_a_ca_that_is_killed_at_any_step_of_its_making_is_whole_at_the_next_start(lab, serve):
    Origin(lab)
    steps = [("fchmod", 1), ("rename", 1), ("fsync", 2), ("fchmod", 2), ("rename", 2)]
    for call, count in steps:
        state = lab.folder / f"{call}-{count}"
        killed = lab.host.run(*killed_at(call, count), BINARY, "ca", "--state-dir", state)
        assert (killed.returncode, killed.stdout) == (-signal.SIGKILL, "")
        postern = serve(everything(), "--state-dir", state)
        assert curl(lab, "--cacert", state / "ca.crt", URL).body == "ok"
        assert postern.stop() == 0
        assert files_in(state) - {"control.sock", "taints"} == {"ca.crt", "ca.key"}


@pytest.mark.parametrize("pages_left, file", [(0, "ca.key"), (1, "ca.crt")])
def test_a_ca_that_does_not_fit_is_reported_and_made_once_there_is_room(lab, pages_left, file):
    disk = Disk(lab)
    disk.fill(pages_left)
    state = disk.path / "state"
    refused = command("ca", "--state-dir", state)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert f"{file}: No space left" in refused.stderr
    disk.free()
    assert command("ca", "--state-dir", state).stdout == (state / "ca.crt").read_text()
    assert files_in(state) == {"ca.crt", "ca.key"}


@pytest.mark.parametrize("call", ["fchmod", "rename"])
def test_a_kill_while_a_budget_is_saved_loses_only_what_was_not_yet_saved(lab, serve, call):
    Backend(lab)
    lab.name("inference.local")
    state = lab.folder / "state"
    config = budget_of(3, state)
    first = serve("version: 1", config=config)
    assert [chat(lab, state).status for _ in range(2)] == [200, 200]
    assert (first.stop(), saved_calls(state)) == (0, 2)

    killed = serve("version: 1", config=config, prefix=killed_at(call))
    chat(lab, state)
    assert (killed.process.wait(60), saved_calls(state)) == (-signal.SIGKILL, 2)

    last = serve("version: 1", config=config)
    assert [chat(lab, state).reason for _ in range(2)] == [None, "budget_exceeded"]
    assert (last.stop(), saved_calls(state)) == (0, 3)
    assert {name for name in files_in(state) if "json" in name} == {"budgets.json"}


def test_on_a_full_disk_a_budget_holds_and_is_saved_once_there_is_room(lab, serve):
    Backend(lab)
    lab.name("inference.local")
    disk = Disk(lab)
    state = disk.path / "state"
    postern = serve("version: 1", config=budget_of(2, state))
    disk.fill()
    assert [chat(lab, state).reason for _ in range(3)] == [None, None, "budget_exceeded"]
    wait_for(lambda: "would not survive a restart" in postern.stderr(), "the warning")
    disk.free()
    wait_for(lambda: saved_calls(state) == 2, "the budget to be saved")


def test_on_a_full_disk_a_budget_that_another_process_shares_is_not_spent(lab, serve):
    backend = Backend(lab)
    lab.name("inference.local")
    disk = Disk(lab)
    state = disk.path / "state"
    serve("version: 1", config=budget_of(2, state))
    with (state / "budgets.lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1, 12345)
        disk.fill()
        assert (chat(lab, state).reason, backend.connections) == ("overloaded", 0)
        disk.free()
        assert [chat(lab, state).reason for _ in range(3)] == [None, None, "budget_exceeded"]


@pytest.mark.parametrize("restarts", [False, True], ids=["running on", "after a restart"])
def test_a_record_that_a_full_disk_tears_spoils_no_other(lab, serve, restarts):
    Origin(lab)
    disk = Disk(lab)
    log = disk.path / "audit.jsonl"
    postern = serve(everything(), "--audit-log", log)
    disk.fill(pages_left=1)
    sent = PAGE // 1000 + 2
    assert lab.workload.must("curl", "-s", f"{URL}{'x' * 1000}[1-{sent}]") == "ok" * sent

    def accounted_for():
        return len(whole_records(log)[0]) + postern.metric("postern_audit_dropped_total")

    wait_for(lambda: accounted_for() == sent, "each record to be written or counted")
    if restarts:
        assert postern.stop() == 0
        postern = serve(everything(), "--audit-log", log)
    disk.free()
    assert curl(lab, URL + "after").body == "ok"
    assert postern.stop() == 0
    paths, torn = whole_records(log)
    assert (paths[-1], torn) == ("/after", 1)
    assert "/after" in command("log", log).stdout


def test_a_limit_on_the_size_of_files_does_not_end_postern(lab, serve):
    Origin(lab)
    postern = serve(everything(), prefix=("prlimit", "--fsize=4000"))
    assert curl(lab, URL + "x" * 4000).body == "ok"
    wait_for(lambda: "File too large" in postern.stderr(), "the report")
    assert curl(lab, URL).body == "ok"


def test_a_blocked_pipe_that_takes_the_diagnostics_too_stalls_no_traffic(lab, serve):
    """As under `postern serve 2>&1 | reader`, or under a service manager."""
    Origin(lab)
    pipe = lab.folder / "pipe"
    os.mkfifo(pipe)
    postern = serve(everything(), config={"workers": 1, "limits": {"audit_queue_bytes": 1 << 17}})
    assert postern.stop() == 0
    with open(pipe, "r+b", buffering=0) as ends:
        fcntl.fcntl(ends, fcntl.F_SETPIPE_SZ, PAGE)
        again = ("serve", "--config", postern.config, "--audit-log", "-")
        process = lab.host.start(BINARY, *again, stdout=ends, stderr=ends)
        while b"ready:" not in ends.readline():
            pass
        many = ("curl", "-s", "-m20", "--fail-early", f"{URL}{'x' * 4000}[1-80]")
        assert lab.workload.must(*many) == "ok" * 80
        wait_for(lambda: postern.metric("postern_audit_dropped_total"), "the count")
        assert curl(lab, URL).body == "ok"
        process.terminate()
        assert process.wait(60) == 0
