"""Taints and the machine's ceiling, under `postern run`."""

import json
import shutil
import socket
import subprocess

import yaml
from support.origin import Origin
from support.policies import HOST, endpoint
from support.sandbox import python
from support.taints import CRM, PRIVATE, PUBLIC, RECORD, crm, entries, entry
from support.wire import PATIENCE, read_to_end

from lab.namespace import wait_for

POLICY = yaml.safe_load(entries(crm=PRIVATE, public=PUBLIC))
READ = f"curl -s https://{CRM}/customers/7"
REASON = f"curl -so /dev/null -w '%header{{x-postern-reason}}' https://{HOST}/"
HOLD_AND_SEND = """
import socket, sys
one = socket.create_connection(("localhost", 5432))
print("open", flush=True)
for line in sys.stdin:
    try:
        socket.create_connection(("localhost", 5432)).sendall(line.encode())
    except OSError:
        pass
    print("sent", flush=True)
"""


def test_a_taint_binds_the_projects_other_runs_and_closes_their_ports(box):
    crm(box.lab)
    Origin(box.lab)
    with box.lab.host.entered():
        database = socket.create_server(("127.0.0.1", 5432))
    box.lab.on_close(database.close)
    database.settimeout(PATIENCE)
    other = box.begin(python(HOLD_AND_SEND), "--host-port", "5432", "--name", "db", policy={})
    idle, _ = database.accept()
    idle.settimeout(PATIENCE)

    def send(text):
        other.stdin.write(text + "\n")
        assert other.stdout.readline() == "sent\n"

    reading = box.sh(READ, policy=POLICY)
    assert reading.stdout == RECORD and "this project has the taint 'private'" in reading.stderr
    assert read_to_end(idle) == b""
    send(RECORD)
    logs = box.state / "logs"
    wait_for(lambda: sum(closed_ports(log) for log in logs.rglob("*.jsonl")) == 2, "two refusals")
    assert "is open again" in box.must("postern", "taints", "--open-port", "5432")
    send("allowed")
    assert database.accept()[0].recv(100) == b"allowed\n"
    assert json.loads(box.must("postern", "taints", "--name", "db", "--json"))["host"] == CRM

    actions = {
        "sees": f"ls {box.state}/taints/*.json",
        "clears": f"{box.postern} taints --clear private",
        "is_refused": f'test "$({REASON})" = tainted',
    }
    grants = ("--write", box.home / ".local", "--read", box.postern)
    assert box.succeeding(actions, *grants, policy=POLICY) == {"is_refused"}
    box.must("postern", "taints", "--clear", "private")
    assert box.output(REASON, policy=POLICY) == ""


def closed_ports(log):
    return log.read_text().count('"reason":"tainted"')


def test_run_obeys_the_ceiling_of_the_machine(box, tmp_path):
    Origin(box.lab)
    above = tmp_path / "etc"
    (above / "postern").mkdir(parents=True)
    (above / "postern/ceiling.yaml").write_text(entries(a=entry(endpoint(access="read-only"))))
    for name in ("hosts", "resolv.conf"):
        shutil.copy(f"/etc/{name}", above)
    # Only the lab sees this mount.
    options = f"lowerdir={above}:/etc"
    subprocess.run(["mount", "-t", "overlay", "-o", options, "etc", "/etc"], check=True)
    try:
        script = f"{REASON}; echo ,; {REASON} -XPUT"
        assert box.output(script, "--learn", policy=POLICY) == ",\nabove_ceiling"
    finally:
        subprocess.run(["umount", "--lazy", "/etc"], check=True)
