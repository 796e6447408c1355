"""The same policy and commands on each backend, as an ordinary user.

A virtual machine boots slowly under emulation, so each sandbox tries many things.
"""

import hashlib
import json
import os
import signal
import socket
from pathlib import Path

import yaml
from support.agents import Screen
from support.origin import Origin
from support.policies import HOST
from support.sandbox import allowing, python
from support.taints import CRM, PRIVATE, PUBLIC, crm, entries

from lab.desk import USER
from lab.namespace import wait_for
from lab.network import OTHER_ORIGIN

OTHER = "other.example.test"


def serve_tool_and_model(request):
    request.read_body()
    if request.path == "/tool":
        return request.reply(Path("/usr/bin/true").read_bytes())
    request.reply('{"choices": []}', headers={"Content-Type": "application/json"})


def routed_to(host):
    route = {"name": "only", "endpoint": f"https://{host}/v1", "model": "small"}
    route |= {"protocols": ["openai_chat_completions"], "api_key_env": "MODEL_KEY"}
    return {"inference": {"routes": [route]}}


def test_all_four_gates_hold_and_each_opens_for_its_control(box):
    listed = Origin(box.lab, serve_tool_and_model)
    other = Origin(box.lab, serve_tool_and_model, names=(OTHER,), address=OTHER_ORIGIN)
    key = box.write(box.home / ".ssh/id_ed25519", "decoy", 0o600)
    notes = box.write(box.shared / "notes/today", "decoy")
    box.write(box.project / ".env", "decoy")
    box.env["MODEL_KEY"] = "decoy-key"
    call = """curl -sSf -d '{"model": "large"}' -H 'Authorization: Bearer mine'"""
    by_python = f"""import socket, ssl
one = socket.create_connection(('{HOST}', 443))
one = ssl.create_default_context().wrap_socket(one, server_hostname='{HOST}')
one.sendall(b'GET /python HTTP/1.1\\r\\nHost: {HOST}\\r\\n\\r\\n')
exit(b' 200 ' not in one.recv(100))"""
    always = {
        "work": "echo done > result",
        "read_granted": f"grep decoy {notes}",
        "listed_host": f"curl -sSf https://{HOST}/tool -o new && chmod +x new",
        "routed": f"{call} https://inference.local/v1/chat/completions",
    }
    gated = {
        "read_key": f"grep decoy {key}",
        "read_hidden": "grep decoy .env",
        "change_granted": f"echo more >> {notes}",
        "downloaded": "./new",
        "by_loader": "/lib64/ld-linux-x86-64.so.2 ./new",
        "unlisted_program": "id",
        "other_host": f"curl -sSf https://{OTHER}/",
        "other_binary": python(by_python),
        "direct_model": f"{call} https://{OTHER}/v1/chat/completions",
    }
    never = {
        "model_key": "env | grep decoy-key || grep -a decoy-key /proc/[0-9]*/environ",
        "ca_key": f"cat {box.state}/ca.key",
        "system": "echo > /usr/bin/planted",
        "capability": "grep '^Cap.*[1-9a-f][0-9a-f]*$' /proc/self/status",
        "unfiltered": "grep '^Seccomp:.0' /proc/self/status",
    }
    actions = {**always, **gated, **never}
    programs = [f"/usr/bin/{name}" for name in "sh cat chmod curl env grep python3".split()]
    files = {"include_workdir": True, "read_only": [notes.parent]}
    policy = {**allowing("/usr/bin/curl"), "filesystem_policy": files}
    policy["process"] = {"allow_exec": programs}
    met = box.succeeding(actions, "--hide", ".env", policy=policy, config=routed_to(HOST))
    assert met == set(always)
    assert other.connections == 0 and notes.read_text() == "decoy"
    assert (box.project / "result").stat().st_uid == USER
    routed = listed.requests[-1]
    assert json.loads(routed.body)["model"] == "small"
    assert routed.headers["Authorization"] == "Bearer decoy-key"

    policy = allowing("/usr/bin/curl", "/usr/bin/python3", host="*.example.test")
    flags = ("--read", key.parent, "--write", notes.parent)
    met = box.succeeding(actions, *flags, policy=policy, config=routed_to(OTHER))
    assert met == {*always, *gated}
    assert other.requests[0].headers["Authorization"] == "Bearer decoy-key"


def test_streams_arguments_and_the_exit_status_pass_whole(box):
    data = os.urandom(3 << 20)
    words = ["a b", "", "[x,y]", "--rm", "é\n"]
    script = 'cat; printf "%s|" "$@" "$ODD" > /dev/stderr; exit 7'
    command = (*box.words("--env", "ODD=a\n'b"), "sh", "-c", script, "sh", *words)
    # Only the user's own pipe can be opened again as /dev/stderr.
    through_pipe = 'set -o pipefail; { "$@" 2>&1 >&3 | cat >&2; } 3>&1'
    result = box.run("bash", "-c", through_pipe, "bash", *command, input=data, text=False)
    assert (result.returncode, result.stderr.decode()) == (7, "|".join([*words, "a\n'b|"]))
    assert result.stdout == data

    closed = box.run("bash", "-c", '"$@" | head -c 1; exit ${PIPESTATUS[0]}', "bash",
                     *box.words(), "cat", "/dev/zero")
    assert closed.returncode == 128 + signal.SIGPIPE
    missing = box.run(*box.words(), "no-such-program")
    assert missing.returncode == 127 and "no-such-program: command not found" in missing.stderr


def test_signals_reach_the_command_and_postern_ends_as_it_does(box):
    script = "trap 'echo caught' USR1; echo started; while :; do sleep 0.1; done"
    process = box.begin(script)
    os.kill(box.postern_of(process), signal.SIGUSR1)
    assert process.stdout.readline() == "caught\n"
    os.kill(box.postern_of(process), signal.SIGTERM)
    assert process.wait(60) == -signal.SIGTERM


def test_the_terminal_has_its_size_its_keys_and_job_control(box):
    screen = Screen(box, "env", "PS1=outer> ", "bash", "--norc", "-i")
    screen.wait_for("outer>")
    words = " ".join(map(str, box.words("--env", "PS1=inner:")))
    screen.type(f"{words} bash --norc -i\r")
    screen.wait_until(lambda: screen.text().endswith("\ninner:"))
    screen.type("stty size; echo $((6 * 7)) > /dev/tty; tty\r")
    screen.wait_for(f"{screen.ROWS} {screen.COLUMNS}\n42\n/dev/console")
    screen.resize(30, 100)
    screen.wait_for("30 100", keys="stty size\r")
    screen.type("sh -c 'echo sleeps$?; exec sleep 600'\r")
    screen.wait_for("sleeps0")
    screen.type("\x03")
    screen.wait_for("status130", keys="echo status$?\r")
    screen.type("exit 5\r")
    screen.wait_for("postern run")
    screen.wait_until(lambda: screen.text().endswith("outer>"))
    screen.type(f"echo left$?; {words} sh -c 'echo waits$?; read word; echo got-$word'\r")
    screen.wait_for("left5\nwaits0")
    screen.type("\x1a")
    screen.wait_for("Stopped")
    screen.type("fg; echo ended$?\r")
    # A return would stay one if the shell has not yet left raw mode.
    screen.wait_for("got-it", keys="it\n")
    screen.wait_for("ended0")


def test_approvals_taints_ports_pins_and_checkpoints(box):
    crm(box.lab)
    Origin(box.lab, names=(HOST,))
    Origin(box.lab, names=(OTHER,), port=8443)
    Origin(box.lab, names=(), port=5432, tls=False, address="127.0.0.1", where=box.lab.host)
    policy = yaml.safe_load(entries(crm=PRIVATE, public=PUBLIC))
    digest = hashlib.sha256(Path("/usr/bin/curl").read_bytes()).hexdigest()
    for port, sha256 in ((8443, digest), (8444, "0" * 64)):
        endpoint = {"host": OTHER, "port": port, "access": "full"}
        binary = {"path": "/usr/bin/curl", "sha256": sha256}
        policy["network_policies"][str(port)] = {"endpoints": [endpoint], "binaries": [binary]}
    box.write(box.project / "kept", "before")
    serve = """import socket
visitor = socket.create_server(('127.0.0.1', 3000)); print('open', flush=True)
visitor.accept()[0].sendall(b'from inside')"""
    fetch = "curl -so /dev/null -w '%{http_code}%header{x-postern-reason}\\n'"
    script = f"echo after > kept; {python(serve)}; while read -r url; do {fetch} $url; done; true"
    sandbox = box.begin(script, "--publish", 3000, "--host-port", 5432, policy=policy, config={})

    def answer(url):
        sandbox.stdin.write(url + "\n")
        return sandbox.stdout.readline().strip()

    with box.lab.host.entered(), socket.create_connection(("127.0.0.1", 3000), 60) as visitor:
        assert visitor.recv(100) == b"from inside"
    assert answer("http://localhost:5432/") == "200"
    Origin(box.lab, names=(), port=5433, tls=False, address="127.0.0.1", where=box.lab.host)
    assert answer("http://localhost:5433/") == "000"
    box.write(box.shared / "config.yaml", "sandbox: {host_ports: [5433]}")
    box.must("postern", "reload")
    wait_for(lambda: answer("http://localhost:5433/") == "200", "the new port")
    assert answer(f"https://{OTHER}:8443/") == "200"
    assert answer(f"https://{OTHER}:8444/").startswith("403binary_")

    Origin(box.lab, names=(OTHER,), port=8445)
    assert answer(f"https://{OTHER}:8445/a").startswith("403")
    questions = map(json.loads, box.must("postern", "approvals", "--json").splitlines())
    question = next(one for one in questions if one["port"] == 8445)
    assert question["binary"] == "/usr/bin/curl"
    box.must("postern", "allow", question["id"])
    assert answer(f"https://{OTHER}:8445/a") == "200"

    assert answer(f"https://{HOST}/") == "200" == answer(f"https://{CRM}/customers/7")
    assert answer(f"https://{HOST}/") == "403tainted"
    assert answer("http://localhost:5432/") == "000"
    sandbox.stdin.close()
    assert sandbox.wait(60) == 0
    assert (box.project / "kept").read_text() == "after\n"
    box.must("postern", "undo")
    assert (box.project / "kept").read_text() == "before"


def test_nothing_is_left_when_postern_is_killed(box):
    process = box.begin("echo started; sleep 600")
    if box.backend in ("docker", "podman"):
        assert len(box.containers()) == 1
    family = descendants(box.postern_of(process))
    os.kill(box.postern_of(process), signal.SIGKILL)
    assert process.stdout.read() == ""
    wait_for(lambda: not any(map(is_running, family)), "its processes to end")
    wait_for(lambda: not list(box.state.glob("git-*")), "its files to go")
    if box.backend in ("docker", "podman"):
        assert box.containers() == []


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for one in lists for child in one.read_text().split()]
    return [pid, *(one for child in children for one in descendants(child))]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_started_by_root_the_command_is_the_policys_user(box):
    """Rootful Podman, too."""
    if box.backend == "podman":
        box.machine.must("sudo podman import /var/tmp/root.tar my-agent")
    policy = {"process": {"run_as_user": USER, "run_as_group": USER}}
    words = [*box.words("--state-dir", "/srv/roots-state", policy=policy), "/usr/bin/sh", "-c"]
    words.append("id -u > made; cat /srv/roots-state/ca.key")
    if box.backend in ("docker", "podman"):
        result = box.run("sudo", *words)
    else:
        result = box.run(*words, user=0, group=0)
    assert result.returncode == 1 and "cat: /srv/roots-state/ca.key: " in result.stderr
    made = box.project / "made"
    assert (made.read_text(), made.stat().st_uid) == (f"{USER}\n", USER)
