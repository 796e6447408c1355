"""Identity from a hook in connect(), pins on a binary's content, and readiness."""

import contextlib
import json
import os
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from support import need_root
from support import postern as run
from support.callers import CONNECT, REQUEST, get, open_to, outcome, send, sha256, shell_named
from support.clients import PROXY, curl
from support.origin import Origin
from support.policies import HOST

from lab.cgroup import Cgroup
from lab.namespace import wait_for
from lab.network import ORIGIN, ORIGIN6, OTHER_ORIGIN, WORKLOAD

PYTHON = os.path.realpath("/usr/bin/python3")
NO_PRIVILEGE = ("setpriv", "--bounding-set=-all")


@pytest.fixture
def cgroup(lab):
    need_root("eBPF")
    return Cgroup(lab)


@pytest.fixture
def origin(lab):
    return Origin(lab, port=80, tls=False)


@pytest.fixture(params=["ebpf", "proc"])
def either_way(request):
    """The flags for each way of identifying."""
    return request.getfixturevalue("cgroup").flags if request.param == "ebpf" else ()


@contextlib.contextmanager
def paused(postern):
    """postern sees what is done in the block only afterwards."""
    postern.process.send_signal(signal.SIGSTOP)
    os.waitpid(postern.process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        postern.process.send_signal(signal.SIGCONT)


def test_the_caller_is_known_on_every_way_in(lab, serve, cgroup, origin):
    postern = serve(open_to("/usr/bin/curl"), *cgroup.flags, redirect=False)
    assert "identity=ebpf" in postern.stderr()
    assert curl(lab, "-x", PROXY, f"http://{HOST}/explicit").status == 200
    assert curl(lab, "-x", "127.0.0.1:3128", f"http://{HOST}/", where=lab.host).status == 200
    lab.redirect()
    for address in (ORIGIN, f"[{ORIGIN6}]", f"[::ffff:{ORIGIN}]"):
        assert curl(lab, "--resolve", f"{HOST}:80:{address}", f"http://{HOST}/").status == 200

    other = shell_named(lab, "other")
    shell = lab.workload.start(other, "-c", get("other"))
    record = postern.record(path="/other")
    assert (record["reason"], record["binary"]) == ("binary_not_allowed", other)
    assert (record["pid"], record["ancestors"][0]) == (shell.pid, PYTHON)
    assert "container" not in record

    with cgroup.outside():
        unseen = curl(lab, f"http://{HOST}/")
    assert unseen.reason == "identity_unknown" and str(cgroup.path) in unseen.body


def test_whoever_connected_owns_the_connection(lab, serve, cgroup, origin):
    allowed, other = shell_named(lab, "allowed"), shell_named(lab, "other")
    postern = serve(open_to(allowed), *cgroup.flags)

    def then(how, program, path):
        return f"{CONNECT}; {how} {program} -c {shlex.quote(f'{send(path)}; echo; cat <&3')}"

    scripts = [
        (other, then("exec", allowed, "became")),
        (other, then("", allowed, "handed") + " & exit"),
        (allowed, then("exec", other, "left")),
    ]
    with paused(postern):
        for program, script in scripts:
            lab.workload.start(program, "-c", script, stdout=subprocess.PIPE).stdout.readline()
        lab.workload.must(allowed, "-c", f"{CONNECT}; {send('ended')}")
    assert [outcome(postern, path) for path in ("became", "handed")] == ["binary_not_allowed"] * 2
    assert postern.record(path="/left", decision="allow")["binary"] == allowed
    assert postern.record(path="/ended")["binary"] == allowed
    assert {seen.target for seen in origin.requests} <= {"/left", "/ended"}


def test_a_syn_that_waits_for_the_first_write_has_no_owner(lab, serve, cgroup, origin):
    allowed = shell_named(lab, "allowed")
    postern = serve(open_to(allowed), *cgroup.flags)
    fast_open_connect, fast_open_no_cookie = 30, 34
    with lab.workload.entered(), socket.socket() as client:
        for option in (fast_open_connect, fast_open_no_cookie):
            client.setsockopt(socket.IPPROTO_TCP, option, 1)
        client.connect((ORIGIN, 80))
        subprocess.run([allowed, "-c", f"exec 3>&1; {send('late')}"], stdout=client, check=True)
        assert outcome(postern, "late") == "identity_unknown"


def test_a_rewritten_source_port_does_not_confuse_callers(lab, serve, cgroup, origin):
    postern = serve(open_to("/usr/bin/curl"), *cgroup.flags)
    clients = []
    with paused(postern), lab.workload.entered():
        # One port towards two addresses, which the redirect makes into one.
        for address in (ORIGIN, OTHER_ORIGIN):
            clients.append(socket.socket())
            clients[-1].setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            clients[-1].bind(("0.0.0.0", 40000))
            clients[-1].connect((address, 80))
            clients[-1].sendall((REQUEST % address).encode())
    for client, address in zip(clients, (ORIGIN, OTHER_ORIGIN)):
        with client:
            assert postern.record(path=f"/{address}")["binary"] == PYTHON


def test_the_same_addresses_in_another_namespace_do_not_confuse_callers(lab, serve, cgroup):
    postern = serve(open_to("/usr/bin/curl"), *cgroup.flags)
    twin = lab.namespace()
    twin.ip(*(f"address add {address} dev lo" for address in (WORKLOAD, ORIGIN)))
    same_ends = ("curl", "--interface", WORKLOAD, "--local-port", 40000, f"http://{ORIGIN}/")
    with paused(postern), lab.workload.entered():
        assert twin.run(*same_ends).returncode == 7
        client = socket.create_connection((ORIGIN, 80), source_address=(WORKLOAD, 40000))
        client.sendall((REQUEST % "real").encode())
        assert twin.run(*same_ends).returncode == 7
    with client:
        assert postern.record(path="/real")["binary"] == PYTHON


def test_connections_that_go_elsewhere_crowd_nobody_out(lab, serve, cgroup, origin):
    serve(open_to("/usr/bin/curl"), *cgroup.flags)
    with lab.workload.entered():
        for _ in range(30_000):
            with socket.socket() as client:
                client.connect_ex(("127.0.0.1", 9))
    assert curl(lab, f"http://{HOST}/").status == 200


def test_a_container_is_seen_from_within(lab, serve, cgroup, either_way, origin):
    tool = shell_named(lab, "image/opt/tool-1.2")
    (lab.folder / "image/opt/tool").symlink_to("/opt/tool-1.2")
    shell_named(lab, "volume/first")
    for name in ("image/volume", "image/usr", "changes", "root"):
        (lab.folder / name).mkdir()
    for name in ("lib", "lib64"):
        (lab.folder / "image" / name).symlink_to(f"usr/{name}")
    postern = serve(open_to({"path": "/opt/tool", "sha256": sha256(tool)}), *either_way)

    layers = "lowerdir=image,upperdir=changes/upper,workdir=changes/work"
    inside = f"unshare --pid --fork /opt/tool -c {shlex.quote(get('inside'))}; exit"
    engine = f"""
        mount -t tmpfs none changes; mkdir changes/upper changes/work
        mount -t overlay -o {layers} none root
        mount --bind volume root/volume; mount --bind /usr root/usr
        exec chroot root /volume/first -c {shlex.quote(inside)}"""
    container = "c0ffee" * 10 + "1234"
    with cgroup.inside(f"engine/docker-{container}.scope/{'f' * 64}"):
        lab.workload.must("unshare", "-mpf", "sh", "-ec", engine, cwd=lab.folder)
    record = postern.record(path="/inside")
    assert (record["decision"], record["binary"]) == ("allow", "/opt/tool-1.2")
    assert record["ancestors"] == ["/usr/bin/unshare", "/volume/first"]
    assert record["container"] == container[:12]


def test_a_pinned_binary_is_hashed_once_and_refused_when_it_changes(lab, serve, either_way, origin):
    tool = shell_named(lab, "tool")
    postern = serve(open_to({"path": tool, "sha256": sha256(tool).upper()}), *either_way)

    def status(script):
        return lab.workload.must(tool, "-c", script).split()[1]

    as_ancestor = f"curl -si http://{HOST}/; exit"
    assert [status(get("first")), status(get("again")), status(as_ancestor)] == ["200"] * 3
    assert postern.metric("postern_hashed_bytes_total") == os.path.getsize(tool)

    # The path, the inode, the size and the modification time all stay.
    before = os.stat(tool)
    with open(tool, "r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"\1")
    os.utime(tool, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [status(get("changed")), status(as_ancestor)] == ["403"] * 2
    assert outcome(postern, "changed") == "binary_changed"
    assert sha256(tool) in postern.record(path="/changed")["message"]


def test_a_pin_is_checked_against_the_file_that_connected(lab, serve, cgroup, origin):
    tool = shell_named(lab, "tool")
    postern = serve(open_to({"path": tool, "sha256": sha256(tool)}), *cgroup.flags)
    with open(tool, "ab") as file:
        file.write(b"changed")
    later = shlex.quote(f"{send('restored')}; echo; cat <&3")
    restore = f"{CONNECT}; cp /bin/bash {tool}.new; mv {tool}.new {tool}; exec {tool} -c {later}"
    with paused(postern):
        lab.workload.start(tool, "-c", restore, stdout=subprocess.PIPE).stdout.readline()
    assert outcome(postern, "restored") == "binary_changed"

    with paused(postern):
        lab.workload.must(tool, "-c", f"{CONNECT}; {send('ended')}")
    assert postern.record(path="/ended")["decision"] == "allow"


def test_others_are_served_while_a_large_binary_is_hashed(lab, serve, either_way, origin):
    large = shell_named(lab, "large")
    os.truncate(large, 1 << 40)
    pin = {"path": large, "sha256": "0" * 64}
    config = {"workers": 1, "limits": {"max_hashed_bytes": 1 << 40}}
    postern = serve(open_to("/usr/bin/curl", pin), *either_way, config=config)

    waiting = lab.workload.start(large, "-c", get("large"))
    descriptors = Path(f"/proc/{postern.process.pid}/fd")
    wait_for(lambda: large in map(os.path.realpath, descriptors.iterdir()), "hashing to begin")
    assert curl(lab, f"http://{HOST}/").status == 200
    assert waiting.poll() is None
    waiting.kill()
    postern.process.kill()


def test_explain_and_test_assume_a_pin_unless_given_a_digest(tmp_path):
    right, wrong, url = "ab" * 32, "cd" * 32, f"http://{HOST}/"
    (tmp_path / "policy.yaml").write_text(open_to({"path": "/opt/*", "sha256": right}))
    explain = ("explain", "--policy", "policy.yaml", "--binary", "/opt/tool", url)
    assert run(*explain, cwd=tmp_path).returncode == 0
    assert run(*explain, "--sha256", right.upper(), cwd=tmp_path).returncode == 0
    assert "deny (binary_changed)" in run(*explain, "--sha256", wrong, cwd=tmp_path).stdout
    assert "64 hexadecimal" in run(*explain, "--sha256", "abc", cwd=tmp_path).stderr

    cases = [{"expect": "allow"}, {"expect": "deny", "sha256": wrong}]
    lines = [json.dumps({"binary": "/opt/tool", "url": url, **case}) for case in cases]
    (tmp_path / "cases.jsonl").write_text("\n".join(lines))
    tested = run("test", "--policy", "policy.yaml", "cases.jsonl", cwd=tmp_path)
    assert tested.stdout == "2 passed, 0 failed\n"


def test_auto_says_which_way_it_took_and_ebpf_says_why_it_cannot(lab, serve, cgroup):
    rules, auto = open_to("/**"), ("--identity", "auto", "--cgroup", cgroup.path)
    able = serve(rules, *auto)
    assert "identity=ebpf" in able.stderr()
    able.stop()
    unable = serve(rules, *auto, prefix=NO_PRIVILEGE)
    assert "identity=proc" in unable.stderr() and "BPF, PERFMON and NET_ADMIN" in unable.stderr()
    unable.stop()
    with pytest.raises(RuntimeError, match="eBPF.*give it BPF, PERFMON and NET_ADMIN"):
        serve(rules, *cgroup.flags, prefix=NO_PRIVILEGE)
    with pytest.raises(RuntimeError, match="is not a cgroup of version 2"):
        serve(rules, "--identity", "auto", "--cgroup", lab.folder)


def test_three_capabilities_are_enough_and_the_hook_goes_with_postern(lab, serve, cgroup, origin):
    three = ("setpriv", "--bounding-set=-all,+bpf,+perfmon,+net_admin")
    postern = serve(open_to("/usr/bin/curl"), *cgroup.flags, prefix=three)
    assert curl(lab, f"http://{HOST}/").status == 200

    def hooks():
        return lab.host.must("bpftool", "cgroup", "show", cgroup.path).count("report_connect")

    assert hooks() == 1
    postern.process.kill()
    wait_for(lambda: hooks() == 0, "the hook to go")


def test_readiness_fails_when_the_hooked_cgroup_is_removed(lab, serve, cgroup):
    postern = serve(open_to("/usr/bin/curl"), *cgroup.flags)
    assert postern.admin("/readyz") == "ok\n"
    cgroup.remove()
    wait_for(lambda: "was removed" in postern.admin("/readyz"), "/readyz to fail")


def test_readiness_fails_where_proc_shows_too_little(lab, serve, origin):
    alone = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
    postern = serve(open_to("/usr/bin/curl"), prefix=alone)
    assert "shareProcessNamespace" in postern.admin("/readyz")
    postern.process.kill()
    wait_for(lambda: not lab.host.must("ss", "-Hltn"), "its listeners to close")

    postern = serve(open_to("/**"), prefix=NO_PRIVILEGE)
    assert postern.admin("/readyz") == "ok\n"
    postern.stop()

    postern = serve(open_to("/usr/bin/curl"), prefix=NO_PRIVILEGE)
    assert "SYS_PTRACE" in postern.admin("/readyz")
    lab.host.must(*NO_PRIVILEGE, "curl", "-f", "-x", "127.0.0.1:3128", f"http://{HOST}/")
    wait_for(lambda: postern.admin("/readyz") == "ok\n", "a known caller to settle it")
