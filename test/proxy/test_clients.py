"""The programs that agents run, unchanged, through a redirect."""

import filecmp
import hashlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support.clients import curl
from support.git import GitOrigin, clone
from support.origin import Origin
from support.policies import HOST, allow, endpoint, everything, policy
from support.wire import H1, H2, dial, start_tls

from lab.nginx import Nginx, tls_settings

URL = f"https://{HOST}"
PROGRAMS = Path(__file__).parent / "programs"


def file_server(lab, http2=True):
    """nginx, which takes PUT too. Gives the folder that it serves, and its log."""
    lab.name(HOST)
    root = lab.folder / "www"
    root.mkdir()
    nginx = Nginx(
        lab,
        f"""access_log access.log; client_max_body_size 0;
        server {{ listen 80; listen 443 ssl {"http2" * http2}; {tls_settings(lab, HOST)}
                  root {root}; dav_methods PUT; }}""",
    )
    return root, nginx.folder / "access.log"


@pytest.mark.parametrize("origin_version", ["1.1", "2.0"])
def test_curl_uploads_to_nginx_and_downloads_again(lab, serve, tmp_path, origin_version):
    root, log = file_server(lab, origin_version == "2.0")
    serve(policy(endpoint(access="read-write", protocol="rest"), binaries=["/usr/bin/curl"]))
    sent, received = tmp_path / "sent", tmp_path / "received"
    sent.write_bytes(os.urandom(2 << 20))
    # Without a 100, curl would wait for longer than it is given.
    patient = ["-H", "Expect: 100-continue", "--expect100-timeout", "100"]
    for flag, version in [("--http1.1", "1.1"), ("--http2", "2")]:
        url = f"{URL}/{version}"
        put = curl(lab, flag, *patient, "-T", sent, url)
        assert (put.status, put.version) == (201, version)
        assert curl(lab, flag, "-o", received, url).exit == 0
        assert filecmp.cmp(sent, received, shallow=False)
        assert curl(lab, flag, "-I", url).headers["content-length"] == str(2 << 20)
        assert curl(lab, flag, "-z", root / version, url).status == 304
        assert curl(lab, flag, "-XDELETE", url).reason == "no_rule_matched"
    assert f"HTTP/{origin_version}" in log.read_text()
    assert "DELETE" not in log.read_text()


def test_git_clones_many_refs_and_pushes_a_large_commit(lab, serve):
    origin = GitOrigin(lab)
    bare = origin.create()
    commits = (
        f"commit refs/heads/branch-{number}\ncommitter t <t@example.test> {number} +0000\ndata 0\n"
        for number in range(500)
    )
    bare.must("fast-import", "--quiet", input="".join(commits))
    serve(policy(endpoint(rules=[allow("GET"), allow("POST")]), binaries=["/usr/bin/git"]))

    work = clone(lab, bare.url, "--config", "http.version=HTTP/2")
    assert sum("/origin/branch-" in name for name in work.refs()) == 500
    assert origin.requests[-1].headers["Content-Encoding"] == "gzip"

    # A send buffer that fills up is what breaks libcurl 7.88's pushes over HTTP/2.
    with lab.workload.entered():
        Path("/proc/sys/net/ipv4/tcp_wmem").write_text("4096 16384 16384")
    work.must("config", "core.compression", "0")
    commit = work.commit("large", os.urandom(20_000_000))
    work.must("push", "-q")
    assert bare.refs()["refs/heads/main"] == commit
    assert origin.requests[-1].headers["Transfer-Encoding"] == "chunked"


def test_git_may_be_allowed_to_fetch_and_not_to_push(lab, serve):
    origin = GitOrigin(lab)
    bare = origin.create()
    fetch = allow("GET", "/**/info/refs", query={"service": "git-upload-pack"})
    serve(policy(endpoint(rules=[fetch, allow("POST", "/**/git-upload-pack")])))
    work = clone(lab, bare.url)
    work.commit()
    assert work.run("push").returncode != 0
    assert not [seen for seen in origin.requests if "receive-pack" in seen.target]


def publish_packages(root, names):
    index = ""
    for name in names:
        content = os.urandom(100_000)
        (root / f"{name}_1+b~c_all.deb").write_bytes(content)
        index += (
            f"Package: {name}\nVersion: 1+b~c\nArchitecture: all\nSize: {len(content)}\n"
            f"Filename: ./{name}_1+b~c_all.deb\nSHA256: {hashlib.sha256(content).hexdigest()}\n\n"
        )
    (root / "Packages").write_text(index)


@pytest.mark.parametrize("scheme, port", [("http", 80), ("https", 443)])
def test_apt_updates_and_downloads_and_shows_a_refusal(lab, serve, tmp_path, scheme, port):
    root, log = file_server(lab)
    names = [f"tool{number}" for number in range(8)]
    publish_packages(root, [*names, "banned"])
    ban = [{"method": "GET", "path": "/banned*"}]
    rules = endpoint(port=port, rules=[allow("GET")], deny_rules=ban)
    postern = serve(policy(rules, binaries=["/usr/bin/apt-get"]))

    home = tmp_path / "apt"
    for folder in ("etc/apt", "var/lib/apt/lists/partial", "var/cache/apt"):
        (home / folder).mkdir(parents=True)
    (home / "etc/apt/sources.list").write_text(f"deb [trusted=yes] {scheme}://{HOST} ./\n")
    (home / "apt.conf").write_text(
        f'Dir "{home}"; Dir::State::status "/dev/null"; APT::Sandbox::User "root";'
        f'Acquire::https::CaInfo "{postern.ca}";\n'
    )
    options = {"env": {"APT_CONFIG": str(home / "apt.conf")}, "cwd": home}
    lab.workload.must("apt-get", "update", **options)
    lab.workload.must("apt-get", "download", *names, **options)
    assert len(list(home.glob("*.deb"))) == len(names)
    refused = lab.workload.run("apt-get", "download", "banned", **options)
    assert "deny_rule_matched" in refused.stderr
    assert "banned" not in log.read_text()


@pytest.mark.parametrize(
    "command",
    [(sys.executable, PROGRAMS / "use_requests.py"), ("node", PROGRAMS / "use_fetch.mjs")],
    ids=["requests", "fetch"],
)
def test_a_library_streams_both_ways_and_can_read_a_refusal(lab, serve, command):
    has_first_event = threading.Event()

    def script(request):
        if request.path == "/events":
            request.begin(headers={"Content-Type": "text/event-stream"})
            request.chunk("data: 1\n\n")
            request.chunk("data: 2\n\n" if has_first_event.wait(30) else "held back")
            request.chunk("")
        else:
            has_first_event.set()
            request.reply(request.read_body())

    origin = Origin(lab, script)
    serve(policy(endpoint(rules=[allow("GET", "/events"), allow("POST", "/echo")])))
    assert json.loads(lab.workload.must(*command, URL)) == {
        "events": "data: 1\n\ndata: 2\n\n",
        "echo": "one two",
        "refusal": [403, "no_rule_matched"],
    }
    assert [seen.method for seen in origin.requests] == ["GET", "POST"]


def test_grpc_calls_are_judged_one_by_one_and_keep_their_status(lab, serve):
    lab.name(HOST)
    program = (sys.executable, PROGRAMS / "use_grpc.py")
    server = lab.outside.start(
        *program, "serve", *lab.origin_ca.issue(HOST), stdout=subprocess.PIPE, text=True
    )
    assert server.stdout.readline() == "ready\n"
    postern = serve(policy(endpoint(rules=[allow("POST", "/test.Open/*")])))
    assert json.loads(lab.workload.must(*program, "call", HOST, postern.ca)) == {
        "/test.Open/Echo": ["OK", 3],
        "/test.Open/FailAtOnce": ["NOT_FOUND", 0],
        "/test.Open/FailLater": ["ABORTED", 1],
        "/test.Closed/Echo": ["PERMISSION_DENIED", 0],
    }
    server.kill()
    assert "Closed" not in server.stdout.read()


def test_strict_verifiers_accept_the_certificates(lab, serve, tmp_path):
    long_name = f"{'a' * 60}.example.test"
    postern = serve(everything())
    for name, version in [(HOST, H1), (long_name, H2), ("192.88.99.10", H1)]:
        client = start_tls(lab, dial(lab), name, version)
        assert client.selected_alpn_protocol() == version
        leaf = tmp_path / "leaf.der"
        leaf.write_bytes(client.getpeercert(binary_form=True))
        strictly = ["-x509_strict", "-purpose", "sslserver", "-auth_level", "2"]
        lab.workload.must("openssl", "verify", *strictly, "-CAfile", postern.ca, leaf)


def test_a_client_that_does_not_trust_the_ca_leaves_a_hint(lab, serve):
    origin = Origin(lab)
    postern = serve(everything())
    assert curl(lab, "--cacert", lab.origin_ca.certificate, URL).exit == 60
    assert "does not trust" in postern.record(reason="client_tls", host=HOST)["message"]
    assert origin.connections == 0
