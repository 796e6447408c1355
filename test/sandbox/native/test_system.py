"""The sandbox is an ordinary system to the programs in it."""

import contextlib
import hashlib
import json
import socket
import subprocess
import threading
from pathlib import Path

import paramiko
import pytest
from support.faults import takes_every_descriptor
from support.origin import Origin
from support.policies import HOST
from support.sandbox import allowing, python

from lab.desk import USER
from lab.network import ORIGIN


@pytest.fixture
def etc(box):
    """A copy of /etc for the test to change, in its place."""
    top = box.lab.folder / "etc"
    top.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "etc", top], check=True)
    box.lab.on_close(lambda: subprocess.run(["umount", "--lazy", top], check=True))
    subprocess.run(["cp", "-a", "/etc/.", top], check=True)
    subprocess.run(["mount", "--bind", top, "/etc"], check=True)
    box.lab.on_close(lambda: subprocess.run(["umount", "--lazy", "/etc"], check=True))
    return Path("/etc")


class Sshd(paramiko.ServerInterface):
    """Lets anybody in, and answers a command with its text."""

    def __init__(self, lab):
        with lab.outside.entered():
            self.listener = socket.create_server((ORIGIN, 22))
        lab.on_close(self.listener.close)
        lab.on_close(lambda: self.listener.shutdown(socket.SHUT_RDWR))
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        key, sessions = paramiko.ECDSAKey.generate(), []
        with contextlib.suppress(OSError):
            while True:
                sessions.append(paramiko.Transport(self.listener.accept()[0]))
                sessions[-1].add_server_key(key)
                sessions[-1].start_server(threading.Event(), self)

    def check_auth_none(self, username):
        return paramiko.AUTH_SUCCESSFUL

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        def answer():
            channel.recv(1)  # The end of its input, which follows our reply to this request.
            channel.sendall(command)
            channel.send_exit_status(0)
            channel.close()

        threading.Thread(target=answer, daemon=True).start()
        return True


def test_ssh_reaches_a_host_of_the_hosts_file_as_the_users_account(both_classes, etc):
    box = both_classes
    Sshd(box.lab)
    box.lab.name("git.example.test")
    box.lab.name("own.example.test", address="127.0.0.1")
    with open(etc / "passwd", "a") as accounts:
        accounts.write(f"ada:x:{USER}:{USER}::{box.home}:/bin/sh\n")
    (etc / "ssh/ssh_config.d/site.conf").write_text("Include /etc/ssh/more.conf\n")
    (etc / "ssh/more.conf").write_text("Host git\n HostName git.example.test\n")
    actions = {
        "ssh": "ssh -n -o StrictHostKeyChecking=accept-new git hello | grep hello",
        "known": "grep . ~/.ssh/known_hosts",
        "account": 'test "$(id -un) $(getent passwd ada | cut -d: -f6)" = "ada $HOME"',
        "loopback": "getent hosts own.example.test | grep 127.0.0.1",
    }
    box.must("sh", "-ec", "\n".join(actions.values()))
    endpoint = {"host": "git.example.test", "port": 22, "protocol": "tcp"}
    policy = {"network_policies": {"git": {"endpoints": [endpoint], "binaries": ["/usr/bin/ssh"]}}}
    assert box.succeeding(actions, policy=policy) == set(actions)
    assert "ssh" not in box.succeeding(actions)


def test_the_resolvers_file_may_be_a_link_and_its_answers_look_public(both_classes, etc):
    box = both_classes
    guard = f"""import ipaddress, socket
socket.create_server((socket.gethostname(), 0))
exit(not ipaddress.ip_address(socket.gethostbyname('{HOST}')).is_global)"""
    actions = {"read": "grep 127.0.0.1 /etc/resolv.conf", "guard": python(guard), "name": "id -un"}
    elsewhere = box.write(box.shared / "resolv.conf", "nameserver 10.0.0.1\n")
    for target in ("../run/systemd/resolve/stub-resolv.conf", elsewhere):
        (etc / "resolv.conf").unlink()
        (etc / "resolv.conf").symlink_to(target)
        assert box.succeeding(actions) == set(actions)


def test_granting_what_is_there_anyway_breaks_nothing(both_classes):
    box = both_classes
    actions = {
        "shared_memory": python("import multiprocessing; multiprocessing.Lock()"),
        "temporary": "rm $(mktemp)",
        "terminal": python("import os; os.openpty()"),
        "devices": "echo > /dev/null && head -c1 /dev/urandom | wc -c && ls /dev/fd/ /proc/self",
        "baseline": "cat /etc/passwd /usr/bin/env > /dev/null && ls /var/log",
    }
    box.must("sh", "-ec", "\n".join(actions.values()))
    usual = "/dev /dev/shm /dev/ptmx /dev/pts /dev/null /dev/fd /dev/stderr /proc /run /tmp".split()
    for files in ({"include_workdir": True}, {"read_only": usual}, {"read_write": usual}):
        assert box.succeeding(actions, policy={"filesystem_policy": files}) == set(actions)


CRASH = """#include <stdlib.h>
int twice(int number) { return 2 * number; }
int main(int count, char** words) { while (--count) words[0] = malloc(twice(21)); words[0] = 0; }
"""


def test_debuggers_work_unless_the_policy_relies_on_programs(both_classes):
    box = both_classes
    box.write(box.project / "a.c", CRASH)
    box.must("clang-19", "-g", "-fsanitize=leak", "a.c")
    actions = {
        "gdb": "gdb -batch -ex 'break twice' -ex 'run x' ./a.out > out 2>&1; cat out; "
        "grep -q number=21 out && ! grep -i 'warning: .*/proc' out",
        "strace": "strace -f -e trace=execve sh -c /bin/true 2>&1 | grep 'execve(./bin/true'",
        "leaks": "./a.out x 2>&1 | grep -c '42 byte.*leaked'",
    }
    box.must("sh", "-ec", "\n".join(actions.values()))
    assert box.succeeding(actions) == set(actions)
    digest = hashlib.sha256(Path("/usr/bin/curl").read_bytes()).hexdigest()
    pinned = allowing({"path": "/usr/bin/curl", "sha256": digest})
    for policy in (pinned, {"process": {"allow_exec": ["/usr/bin", box.project]}}):
        assert box.succeeding(actions, policy=policy) == set()

    as_root = {"user": 0, "group": 0, "env": {"HOME": str(box.lab.folder)}}
    assert box.succeeding({"writable": "test -w /proc/sys/vm/swappiness"}, **as_root) == set()

    box.begin("echo ready; read line", "--name", "one", policy={"version": 1})
    box.write(box.shared / "policy.yaml", json.dumps(pinned))
    refused = box.run("postern", "reload", "--name", "one")
    assert refused.returncode != 0 and "start it again" in refused.stdout + refused.stderr


def test_a_path_that_was_missed_gets_a_hint(box):
    data = box.write(box.home / "data/set", "")
    key = box.write(box.home / ".ssh/id_ed25519", "decoy")
    library = box.folder(box.home / "library")
    box.write(box.project / "Cargo.toml", 'library = { path = "../library" }')
    (box.project / "models").symlink_to(box.folder(box.shared / "models"))
    (box.project / "key").symlink_to(key)
    script = f"cat {data} {key} {box.state}/ca.key /etc/passwd"
    hints = [line for line in box.sh(script).stderr.splitlines() if "hint: " in line]
    assert len(hints) == 3 and all("sandbox.read" in line for line in hints)
    for line, path in zip(hints, (data, library, box.shared / "models")):
        assert f"refers to {path}," in line
    granted = ("--read", data, "--read", library, "--read", box.shared)
    assert "hint" not in box.sh(script, *granted).stderr
    assert box.sh("true").stderr == ""


def with_fault(box, fault, script):
    call = fault.partition(":")[0]
    strace = f"strace -f -b execve -o {box.shared}/trace -e trace={call} -e inject={fault}"
    words = box.words("--checkpoint", "false", policy=allowing("/usr/bin/curl"))
    return box.run(*strace.split(), *words, "sh", "-c", script)


def test_it_runs_without_inotify(box):
    Origin(box.lab)
    result = with_fault(box, "inotify_init1:error=EMFILE", f"curl -sS https://{HOST}/")
    assert (result.returncode, result.stdout) == (0, "ok"), result.stderr


@takes_every_descriptor
def test_a_proxy_that_fails_ends_the_run_with_a_message(box):
    box.output("true")  # After the first run, only the serving thread makes a pipe.
    result = with_fault(box, "?pipe,pipe2:error=ENFILE", "sleep 30")
    assert result.returncode == 125 and "the proxy has failed" in result.stderr
    assert "Too many open files" in result.stderr and "terminate" not in result.stderr
