"""Which program opened a connection, as /proc tells it."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.wire import Http1, connect

from lab.network import ORIGIN, OTHER_ORIGIN, TRANSPARENT_PORT
from lab.postern import EXPLICIT_PORT

URL = f"http://{HOST}/"
REFUSED = "binary_not_allowed"
# With nothing but the shell's own commands, so that it is the caller.
SHELL_GET = rf"""exec 3<>/dev/tcp/{ORIGIN}/80; printf 'GET / HTTP/1.0\r\nHost: {HOST}\r\n\r\n' >&3
read -r version status phrase <&3; echo $status"""


@pytest.fixture
def origin(lab):
    return Origin(lab, port=80, tls=False)


@pytest.fixture
def only(serve):
    """Starts a postern that lets only these binaries reach the origin."""

    def start(*binaries, **options):
        rules = policy(endpoint(port=80, rules=[allow()]), binaries=map(str, binaries))
        return serve(rules, **options)

    return start


@pytest.fixture
def copy(tmp_path):
    return lambda program, name: Path(shutil.copy(f"/usr/bin/{program}", tmp_path / name))


def test_a_caller_is_found_in_posterns_namespace_and_in_another(lab, origin, only, copy):
    postern = only("/usr/bin/curl")
    rule = f"-t nat -A OUTPUT -d {OTHER_ORIGIN} -p tcp -j REDIRECT --to-ports {TRANSPARENT_PORT}"
    lab.host.must("iptables", *rule.split())
    stranger = copy("curl", "curl")
    ways = [
        (lab.workload, []),
        (lab.host, ["-x", f"127.0.0.1:{EXPLICIT_PORT}"]),
        (lab.host, ["--connect-to", f"::{OTHER_ORIGIN}:"]),
    ]
    for where, words in ways:
        assert curl(lab, *words, URL, where=where, program=stranger).reason == REFUSED
    assert origin.connections == 0
    for where, words in ways:
        assert curl(lab, *words, URL, where=where).body == "ok"
    postern.record(binary=str(stranger), reason=REFUSED)


def test_a_source_port_that_the_redirect_rewrote_still_leads_to_its_owner(lab, origin, only):
    only(sys.executable)
    with lab.workload.entered():
        Path("/proc/sys/net/ipv4/ip_local_port_range").write_text("40000 40000")
    # The same port towards two addresses becomes one pair of ends, unless the kernel changes it.
    clients = [connect(lab, address=one, port=80, tls=False) for one in (ORIGIN, OTHER_ORIGIN)]
    for client in clients:
        client.request()
        assert client.read_reply()[:2] == (200, None)
    peers = lab.host.must("ss", "-Htn", f"sport = {TRANSPARENT_PORT}")
    assert (len(peers.splitlines()), peers.count(":40000")) == (2, 1)


def test_a_neighbour_on_the_same_source_port_lends_nothing(lab, origin, only, copy):
    holder = copy("bash", "holder")
    postern = only(holder)
    with lab.workload.entered():
        Path("/proc/sys/net/ipv4/ip_local_port_range").write_text("40000 40000")
    lab.workload.start(holder, "-c", SHELL_GET + "; read", stdin=subprocess.PIPE)
    postern.record(binary=str(holder), status=200)
    assert curl(lab, "--connect-to", f"::{OTHER_ORIGIN}:", URL).reason == REFUSED
    assert len(origin.requests) == 1


def test_the_same_two_ends_on_a_containers_loopback_are_another_connection(lab, origin, only):
    only("/usr/bin/curl")
    proxy = ("127.0.0.1", EXPLICIT_PORT)
    with lab.workload.entered(), socket.create_server(proxy):
        with socket.create_connection(proxy, source_address=("127.0.0.1", 20000)):
            words = ("--local-port", 20000, "-x", f"127.0.0.1:{EXPLICIT_PORT}", URL)
            assert curl(lab, *words, where=lab.host).body == "ok"


def test_a_listed_ancestor_vouches_for_what_it_starts(lab, origin, only, copy):
    agent = copy("bash", "agent")
    postern = only(agent)
    assert curl(lab, URL).reason == REFUSED
    assert REFUSED in lab.workload.must("bash", "-c", f"exec -a {agent} curl -s {URL}")
    assert origin.connections == 0
    assert lab.workload.must(agent, "-c", f"timeout 60 curl -s {URL}; true") == "ok"
    record = postern.record(decision="allow", binary="/usr/bin/curl")
    assert record["ancestors"][:2] == ["/usr/bin/timeout", str(agent)]


def test_a_link_in_the_policy_is_followed_in_the_callers_root(lab, origin, only, copy, tmp_path):
    ours, theirs = copy("curl", "ours"), copy("curl", "theirs")
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "tool").symlink_to(ours)
    postern = only(folder / "tool", "/no/such/program")
    own_view = f'mount -t tmpfs none {folder} && ln -s {theirs} {folder}/tool && exec "$@"'

    def in_own_view(program):
        command = ["unshare", "--mount", "sh", "-c", own_view, "sh", program, "-s", URL]
        return lab.workload.must(*command)

    assert curl(lab, URL, program=theirs).reason == REFUSED
    assert REFUSED in in_own_view(ours)
    assert origin.connections == 0
    assert (curl(lab, URL, program=ours).body, in_own_view(theirs)) == ("ok", "ok")
    assert postern.stderr().count("/no/such/program") <= 1


def test_a_replaced_program_is_still_known_and_its_name_cannot_be_faked(lab, origin, only, copy):
    tool = copy("bash", "tool")
    postern = only(tool)
    assert curl(lab, URL, program=copy("curl", "tool (deleted)")).reason == REFUSED
    assert origin.connections == 0
    script = f"rm {tool}; cp /usr/bin/true {tool}; curl -s {URL}; {SHELL_GET}"
    assert lab.workload.must(tool, "-c", script) == "ok200\n"
    postern.record(decision="allow", binary=str(tool))


def test_a_socket_that_two_programs_hold_belongs_to_neither(lab, origin, only):
    postern = only(sys.executable)
    with lab.workload.entered():
        shared = socket.socket()
    lab.on_close(shared.close)
    lab.workload.start("sleep", "infinity", pass_fds=[shared.fileno()])
    shared.connect((ORIGIN, 80))
    client = Http1(shared, HOST)
    client.request()
    assert client.read_reply()[:2] == (403, "identity_unknown")
    assert "/usr/bin/sleep" in postern.record(reason="identity_unknown")["message"]
    assert origin.connections == 0


def test_with_identity_off_only_the_list_of_binaries_is_ignored(lab, origin, only):
    postern = only("/usr/bin/other", config={"identity": "off"})
    assert curl(lab, URL, "-H", "Host: other.test").reason == "host_not_allowed"
    assert origin.connections == 0
    assert curl(lab, URL).body == "ok"
    assert "binary" not in postern.record(decision="allow")
