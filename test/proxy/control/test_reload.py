"""A reload is whole or not at all, and disturbs only what it no longer allows."""

import os
import signal
import socket
import ssl
import stat
import threading

import pytest
from support import postern as command
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.websocket import accept

from lab.namespace import wait_for
from lab.network import ORIGIN

OTHER = "other.example.test"
URL = f"https://{HOST}/"
OPEN, SHUT = policy(endpoint(access="full")), "version: 1\n"


def reload(postern, text=None):
    if text is not None:
        postern.policy.write_text(text)
    return command("reload", "--config", postern.config)


def reloads(postern, result="success"):
    return postern.metric("postern_reloads_total", result=result)


def connect(lab, postern, host=HOST):
    with lab.workload.entered():
        plain = socket.create_connection((host, 443), timeout=30)
    return ssl.create_default_context(cafile=postern.ca).wrap_socket(plain, server_hostname=host)


def read_until(connection, ending):
    data = b""
    while ending not in data:
        piece = connection.recv(65536)
        assert piece, data
        data += piece
    return data


def test_reload_says_what_changed_and_names_keys_that_need_a_restart(lab, serve):
    Origin(lab)
    postern = serve(SHUT, config={"watch": False})
    assert stat.S_IMODE((postern.ca.parent / "control.sock").stat().st_mode) == 0o600
    assert reload(postern, OPEN).stdout == "added the entry test\nreloaded\n"
    assert curl(lab, URL).status == 200
    assert reload(postern, "# only a comment is new\n" + OPEN).stdout == "reloaded\n"

    postern.configure({"watch": False, "upstream": {"hosts": {HOST: "127.0.0.1:9"}}})
    result = reload(postern, policy(endpoint(access="read-only")))
    assert result.returncode == 0
    assert "changed the entry test\n" in result.stdout
    assert "the key upstream.hosts needs a restart" in result.stdout
    assert (curl(lab, URL).status, curl(lab, "-dx", URL).status) == (200, 403)
    assert "removed the entry test" in reload(postern, SHUT).stdout
    assert curl(lab, URL).reason == "host_not_allowed"


def test_reload_names_a_change_that_the_watcher_has_already_applied(serve):
    postern = serve(SHUT)
    postern.policy.write_text(OPEN)
    wait_for(lambda: reloads(postern), "the watcher")
    assert reload(postern).stdout == "added the entry test\nreloaded\n"
    assert reload(postern).stdout == "reloaded\n"


def test_a_file_that_does_not_validate_changes_nothing(lab, serve):
    Origin(lab)
    postern = serve(OPEN, config={"watch": False})
    for text, cause in [("", "no YAML document"), ("netwrk_policies: {}", "policy.yaml:1:1")]:
        result = reload(postern, text)
        assert (result.returncode, result.stdout) == (1, "")
        assert cause in result.stderr
        assert curl(lab, URL).status == 200
    assert (reloads(postern), reloads(postern, "failure")) == (0, 2)
    assert postern.metric("postern_last_reload_successful") == 0


def test_reload_without_a_server_says_where_it_looked(tmp_path):
    result = command("reload", "--state-dir", tmp_path)
    assert result.returncode == 2
    assert f"{tmp_path}/control.sock" in result.stderr


def test_a_stale_control_socket_is_replaced(lab, serve):
    state = lab.folder / ("long" * 40)
    first = serve(SHUT, "--state-dir", state)
    first.process.kill()
    first.process.wait()
    serve(SHUT, "--state-dir", state)
    assert command("reload", "--state-dir", state).stdout == "reloaded\n"


def test_sighup_reloads_and_reopens_the_audit_log(lab, serve):
    Origin(lab)
    postern = serve(SHUT, config={"watch": False})
    curl(lab, URL + "before")
    postern.record(path="/before")
    rotated = postern.audit_log.rename(lab.folder / "rotated.jsonl")
    postern.policy.write_text(OPEN)
    postern.process.send_signal(signal.SIGHUP)
    wait_for(lambda: reloads(postern) and postern.audit_log.exists(), "the reload")
    curl(lab, URL + "after")
    assert postern.record()["decision"] == "allow"
    assert "/after" not in rotated.read_text()


def test_a_watched_file_is_followed_through_writes_renames_and_swapped_links(lab, serve):
    Origin(lab)
    mount = lab.folder / "mount"
    for version, text in [("one", SHUT), ("two", OPEN)]:
        (mount / version).mkdir(parents=True)
        (mount / version / "policy.yaml").write_text(text)
    (mount / "..data").symlink_to("one")
    (mount / "policy.yaml").symlink_to("..data/policy.yaml")
    serve(SHUT, "--policy", mount)

    def becomes(status):
        wait_for(lambda: curl(lab, URL).status == status, f"status {status}")

    (mount / "..new").symlink_to("two")
    os.rename(mount / "..new", mount / "..data")
    becomes(200)
    (mount / "two" / "policy.yaml").write_text(SHUT)
    becomes(403)
    (mount / "second.tmp").write_text(OPEN)
    os.rename(mount / "second.tmp", mount / "second.yaml")
    becomes(200)
    (mount / "second.yaml").unlink()
    becomes(403)


def test_a_file_is_not_read_until_its_writer_has_closed_it(lab, serve):
    Origin(lab)
    postern = serve(SHUT)
    whole = policy(endpoint(access="full", deny_rules=[{"method": "POST"}]))
    with open(postern.policy, "w") as file:
        file.write(OPEN)
        file.flush()
        result = reload(postern)
        assert (result.returncode, "still being written" in result.stderr) == (1, True)
        assert curl(lab, URL).reason == "host_not_allowed"
        file.seek(0)
        file.write(whole)
    wait_for(lambda: curl(lab, "-dx", URL).reason == "deny_rule_matched", "the whole file")


def test_a_hundred_reloads_under_load_fail_no_request(lab, serve):
    Origin(lab)
    postern = serve(OPEN, "--workers", 2, config={"watch": False})
    clients = [connect(lab, postern) for _ in range(3)]
    answers, done = [], threading.Event()

    def keep_asking(client):
        while not done.is_set():
            client.sendall(f"GET / HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
            answers.append(read_until(client, b"\r\n\r\nok")[:12])

    threads = [threading.Thread(target=keep_asking, args=(client,)) for client in clients]
    for thread in threads:
        thread.start()
    for number in range(100):
        text = policy(endpoint(access="full"), endpoint(f"host{number}.example.test"))
        assert reload(postern, text).stdout == "changed the entry test\nreloaded\n"
    assert all(thread.is_alive() for thread in threads)
    done.set()
    for thread in threads:
        thread.join()
    assert len(answers) > 10 and set(answers) == {b"HTTP/1.1 200"}


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_a_revoked_download_is_cut_and_its_neighbour_goes_on(lab, serve, version):
    release = threading.Event()
    lab.on_close(release.set)

    def stream(request):
        request.begin()
        request.chunk("first\n")
        release.wait()
        request.chunk("last\n")
        request.chunk("")

    Origin(lab, stream, names=(HOST, OTHER))
    postern = serve(policy(endpoint(access="full"), endpoint(OTHER, access="full")))
    urls = [f"https://{HOST}/kept", f"https://{HOST}/revoked", f"https://{OTHER}/"]
    kept, *revoked = [lab.workload.start("curl", "-sN", version, url, stdout=-1) for url in urls]
    assert [one.stdout.readline() for one in (kept, *revoked)] == [b"first\n"] * 3

    assert reload(postern, policy(endpoint(rules=[allow("GET", "/kept")]))).returncode == 0
    assert all(one.wait(30) != 0 for one in revoked)
    assert postern.record(path="/revoked")["reason"] == "no_rule_matched"
    assert postern.record(host=OTHER)["reason"] == "host_not_allowed"
    release.set()
    assert (kept.stdout.read(), kept.wait(30)) == (b"last\n", 0)


def test_a_revoked_tunnel_is_cut_and_its_neighbour_goes_on(lab, serve):
    postern = serve(policy(*(endpoint(ORIGIN, port, tls="skip") for port in (7001, 7002))))
    pairs = []
    for port in (7001, 7002):
        with lab.outside.entered():
            listener = socket.create_server((ORIGIN, port))
        with lab.workload.entered():
            client = socket.create_connection((ORIGIN, port), timeout=30)
        pairs.append((client, listener.accept()[0]))

    assert reload(postern, policy(endpoint(ORIGIN, 7001, tls="skip"))).returncode == 0
    for end in pairs[1]:
        with pytest.raises(ConnectionResetError):
            end.recv(1)
    assert postern.record(port=7002)["reason"] == "host_not_allowed"
    pairs[0][0].sendall(b"still here")
    assert pairs[0][1].recv(100) == b"still here"


def test_an_open_websocket_follows_the_new_rules_and_closes_when_revoked(lab, serve):
    def echo(request):
        accept(request)
        while (frame := request.rfile.read(8))[:1] == b"\x81":
            text = bytes(byte ^ mask for byte, mask in zip(frame[6:], frame[2:6]))
            request.wfile.write(b"\x81\x02" + text)

    def sockets(narrowed, revoked):
        places = {"/kept": "full", "/narrowed": narrowed, "/revoked": revoked}
        return policy(
            *(
                endpoint(protocol="websocket", path=path, access=access)
                for path, access in places.items()
                if access
            )
        )

    Origin(lab, echo)
    postern = serve(sockets("full", "full"))
    kept, narrowed, revoked = clients = [connect(lab, postern) for _ in range(3)]
    hello = b"\x81\x82\0\0\0\0hi"
    for client, path in zip(clients, ["/kept", "/narrowed", "/revoked"]):
        client.sendall(
            f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            f"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {'A' * 22}==\r\n\r\n".encode()
        )
        assert b" 101 " in read_until(client, b"\r\n\r\n")
        client.sendall(hello)
        read_until(client, b"hi")

    assert reload(postern, sockets("read-only", None)).returncode == 0
    assert int.from_bytes(revoked.recv(200)[2:4]) == 1012
    narrowed.sendall(hello)
    assert int.from_bytes(narrowed.recv(200)[2:4]) == 1008
    kept.sendall(hello)
    assert kept.recv(200) == b"\x81\x02hi"
