"""`publish` and `host_ports` join the host's loopback to the sandbox's."""

import json
import os
import socket
import socketserver
import threading
from pathlib import Path

import pytest
from support.sandbox import guards_files, python

from lab.namespace import wait_for


def echo_on_host(box, port):
    def echo(client, *_):
        while data := client.recv(65536):
            client.sendall(data)

    with box.lab.host.entered():
        server = socketserver.ThreadingTCPServer(("127.0.0.1", port), echo)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    box.lab.on_close(server.server_close)
    box.lab.on_close(server.shutdown)


def asking(port, host="127.0.0.1"):
    return python(f"""import socket
client = socket.create_connection(('{host}', {port})); client.send(b'hello'); client.shutdown(1)
exit(client.makefile().read() != 'hello')""")


def dial(box, port, host="127.0.0.1"):
    with box.lab.host.entered():
        return socket.create_connection((host, port), 30)


def records(log):
    return [one for one in map(json.loads, log.read_text().splitlines()) if "decision" in one]


def test_host_ports_lead_to_the_hosts_loopback_and_are_logged(both_classes):
    box = both_classes
    for port in (80, 5432, 6379):
        echo_on_host(box, port)
    actions = {"low": asking(80), "database": asking(5432), "other": asking(6379)}
    box.must("sh", "-ec", "\n".join(actions.values()))
    actions |= {"over_v6": asking(5432, "::1"), "nobody": asking(7000)}
    log = box.shared / "audit"
    flags = ("--host-port", "80", "--audit-log", log)
    config = {"sandbox": {"host_ports": [5432, 7000]}}
    assert box.succeeding(actions, *flags, config=config) == {"low", "database", "over_v6"}
    seen = sorted((one["port"], one["bytes_sent"], one["bytes_received"]) for one in records(log))
    assert seen == [(80, 5, 5), (5432, 5, 5), (5432, 5, 5), (7000, 0, 0)]
    assert {one["policy"] for one in records(log)} == {"sandbox.host_ports"}
    for one in records(log):
        assert one["source"] in ("127.0.0.1", "::1")
        assert (one["run"], len(one["policy_version"])) == ("1", 16)
    assert "localhost:5432" in box.must("postern", "log", log)

    hints = box.sh(f"{asking(6379)}; {asking(7001)}; {asking(80)}", "--host-port", "80").stderr
    assert "add 6379 to sandbox.host_ports" in hints and hints.count("hint: ") == 1


# It sends back all that it got, and ends at once.
SERVER = """import socket, sys
server = socket.create_server((sys.argv[1], 3000), family=socket.getaddrinfo(sys.argv[1], 1)[0][0])
print('ready', flush=True)
client = server.accept()[0]
client.sendall(client.makefile('rb').read())"""


def test_a_published_port_leads_into_the_sandbox(both_classes):
    box = both_classes
    log = box.shared / "audit"
    body = os.urandom(8 << 20)
    for inside, outside in (("127.0.0.1", "::1"), ("::1", "127.0.0.1")):
        process = box.begin(f"{python(SERVER)} {inside}", "--publish", "3000", "--audit-log", log)
        with pytest.raises(ConnectionRefusedError):
            dial(box, 3000, "10.77.0.1")
        with dial(box, 3000, outside) as client:
            client.sendall(body)
            client.shutdown(socket.SHUT_WR)
            assert client.makefile("rb").read() == body
        assert process.wait(60) == 0
    expected = [("sandbox.publish", len(body))] * 2
    assert [(one["policy"], one["bytes_sent"]) for one in records(log)] == expected


def test_a_port_in_use_is_refused_before_the_command_starts(box):
    echo_on_host(box, 3000)
    for flag, port, why in (("--publish", 3000, "in use"), ("--host-port", 53, "postern uses")):
        result = box.sh("echo ran", flag, port)
        assert (result.returncode, result.stdout) == (125, "")
        assert f"localhost:{port}" in result.stderr and why in result.stderr


@guards_files
def test_ports_follow_a_reload_whole_or_not_at_all(box):
    for port in (5432, 4000):
        echo_on_host(box, port)
    script = 'echo ready; while read line; do eval "$line" > /dev/null 2>&1; echo $?; done'
    process = box.begin(script, "--name", "one", config={"sandbox": {}})

    def works(command):
        print(command, file=process.stdin)
        return process.stdout.readline() == "0\n"

    def reload(**ports):
        box.write(box.shared / "config.yaml", json.dumps({"sandbox": ports}))
        return box.run("postern", "reload", "--name", "one")

    box.write(box.project / "ask", asking(5432))
    assert works("python3 -m http.server 3000 & true")
    wait_for(lambda: works("curl -s localhost:3000"), "the server")
    assert not works("sh ask")
    assert reload(host_ports=[5432], publish=[3000]).returncode == 0
    assert works("sh ask") and box.must("curl", "-sS", "localhost:3000/ask") == asking(5432)

    refused = reload(publish=[3001, 4000])
    assert refused.returncode != 0 and "in use" in refused.stdout + refused.stderr
    assert works("sh ask")
    with pytest.raises(ConnectionRefusedError):
        dial(box, 3001)

    with dial(box, 3000) as held:
        assert box.must("curl", "-sS", "localhost:3000/ask")
        assert reload().returncode == 0
        assert held.recv(1) == b"" and not works("sh ask")
    with pytest.raises(ConnectionRefusedError):
        dial(box, 3000)


def test_a_server_that_was_not_published_gets_a_hint(box):
    process = box.begin(f"{python(SERVER)} 127.0.0.1")
    with pytest.raises(ConnectionRefusedError):
        dial(box, 3000)

    def bytes_read():
        return int(Path(f"/proc/{process.pid}/io").read_text().split()[1])

    # While idle, postern reads nothing but the sandbox's table of sockets.
    for _ in range(3):
        before = bytes_read()
        wait_for(lambda: bytes_read() > before + 300, "postern to look")
    process.terminate()
    assert "add 3000 to sandbox.publish" in process.communicate(timeout=60)[1]
