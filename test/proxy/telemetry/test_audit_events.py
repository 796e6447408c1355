"""The log shows flows that still run, and reloads, and says what each flow was judged under."""

import datetime
import fcntl
import os
import re

import pytest
from support import postern as command
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, endpoint, everything, policy
from support.wire import Listener, connect, dial

from lab.network import GATEWAY, ORIGIN, WORKLOAD
from lab.postern import EXPLICIT_PORT

URL = f"https://{HOST}/"
REQUIRED = {"audit_required": True}


def reload(postern):
    return command("reload", "--config", postern.config)


def start_download(lab, listener):
    client = connect(lab)
    client.request(target="/large")
    origin = listener.accept()
    origin.read_head()
    origin.respond(body=None)
    origin.write(b"some")
    assert (client.read_head()[":status"], client.read_exactly(4)) == ("200", b"some")
    return client, origin


def test_a_flow_that_lasts_is_in_the_log_while_it_runs(lab, serve):
    listener = Listener(lab)
    Listener(lab, port=5432, tls=False)
    postern = serve(policy(endpoint(access="full"), endpoint(ORIGIN, 5432, tls="skip")))
    _, origin = start_download(lab, listener)
    dial(lab, port=5432).sendall(b"hello")

    opened = postern.record(event="open", port=443)
    assert "decision" not in opened and opened["duration_ms"] >= 1000
    known = {"host": HOST, "path": "/large", "status": 200, "bytes_received": 4, "policy": "test"}
    assert known.items() <= opened.items()
    assert postern.record(event="open", port=5432)["protocol"] == "tcp"
    assert postern.metric("postern_requests_total") == 0

    origin.finish()
    assert postern.record(path="/large")["id"] == opened["id"]
    assert len(postern.records(event="open")) == 2


def test_a_kill_loses_only_the_last_moments(lab, serve):
    """Nothing but time moves these lines to the file: no later record, and no stop."""
    Origin(lab)
    postern = serve(everything())
    client = connect(lab)
    for number in range(300):
        client.request(target=f"/{number}")
        assert client.read_reply()[0] == 200
    postern.record(path="/299")
    postern.process.kill()
    assert [one["path"] for one in postern.records()] == [f"/{number}" for number in range(300)]


@pytest.mark.parametrize("keys", [{"access": "full"}, {"tls": "skip"}], ids=["request", "tunnel"])
def test_under_audit_required_the_record_comes_before_the_connection(lab, serve, keys):
    listener = Listener(lab, port=80, tls=False)
    postern = serve(policy(endpoint(port=80, **keys)), config=REQUIRED, redirect=False)
    for count in range(1, 21):
        client = dial(lab, GATEWAY, EXPLICIT_PORT)
        head = f"HTTP/1.1\r\nHost: {HOST}\r\n\r\n"
        client.sendall(f"CONNECT {HOST}:80 {head}POST / {head}".encode())
        listener.accept_socket()
        assert len(postern.records(event="open", host=HOST)) == count


def test_under_audit_required_a_silent_client_is_recorded_before_the_origin_may_greet_it(
    lab, serve
):
    listener = Listener(lab, port=25, tls=False)
    postern = serve(policy(endpoint(port=25)), config=REQUIRED, redirect=False)
    client = dial(lab, GATEWAY, EXPLICIT_PORT)
    client.sendall(f"CONNECT {HOST}:25 HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
    listener.accept_socket()
    assert postern.records(event="open", port=25)


def test_under_audit_required_a_blocked_pipe_lets_nothing_out(lab, serve):
    origin = Origin(lab)
    pipe = lab.folder / "pipe"
    os.mkfifo(pipe)
    with open(pipe, "r+b", buffering=0) as never_read:
        never_read.write(bytes(fcntl.fcntl(never_read, fcntl.F_SETPIPE_SZ, 4096)))
        serve(everything(), "--audit-log", pipe, config=REQUIRED)
        assert (curl(lab, URL).reason, origin.connections) == ("audit_unavailable", 0)


def test_a_request_is_recorded_under_the_workload_that_it_was_judged_for(lab, serve):
    listener = Listener(lab)
    postern = serve(everything(), config={"workloads": {"old": {"sources": [WORKLOAD]}}})
    _, origin = start_download(lab, listener)
    postern.configure({"workloads": {"new": {"sources": [WORKLOAD]}}})
    assert reload(postern).returncode == 0
    origin.finish()
    assert postern.record(path="/large")["workload"] == "old"


def test_reloads_are_recorded_and_each_record_names_the_policys_version(lab, serve):
    Origin(lab)
    postern = serve(everything(), config={"watch": False})

    def version_after(text, path):
        postern.policy.write_text(text)
        reload(postern)
        curl(lab, URL + path)
        return postern.record(path=f"/{path}")["policy_version"]

    first = version_after(everything(), "same")
    assert re.fullmatch("[0-9a-f]{16}", first)
    assert version_after("# a comment\r\n" + everything(), "comment") == first
    assert version_after("netwrk_policies: {}", "broken") == first
    second = version_after(policy(endpoint(access="read-only")), "changed")
    assert second != first

    reloads = postern.records(event="reload")
    assert [(one["result"], one["policy_version"]) for one in reloads] == [
        ("success", first),
        ("success", first),
        ("failure", first),
        ("success", second),
    ]
    assert reloads[-1]["details"] == ["changed the entry test"]
    assert "decision" not in reloads[-1] and datetime.datetime.fromisoformat(reloads[-1]["time"])

    assert postern.stop() == 0
    again = serve(everything(), config={"workers": 1})
    curl(lab, URL)
    assert again.record(path="/")["policy_version"] == first


def test_a_reload_says_that_changed_roots_for_origins_are_not_in_use(lab, serve):
    postern = serve(everything())
    lab.origin_ca.certificate.write_text(postern.ca.read_text())
    for _ in range(2):
        said = reload(postern).stdout
        notes = re.findall(r"not applied: (\S+) has changed.* until a restart", said)
        assert notes == [str(lab.origin_ca.certificate)]
