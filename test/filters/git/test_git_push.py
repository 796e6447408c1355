"""git against git http-backend, under `git.push`."""

import gzip
import os
import socket

import pytest
from support.clients import curl
from support.git import GitOrigin, Repository, clone, commands, packet
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.rpc import post
from support.wire import H2, connect

from lab.namespace import wait_for

AGENT = {"push": {"refs": ["refs/heads/agent/*"]}}
READING = [allow("GET", "/acme/**"), allow("POST", "/acme/*/git-upload-pack")]
PUSHING = [*READING, allow("POST", "/acme/app.git/git-receive-pack")]
PAST_THE_BODY_LIMIT = 6 << 20


def push_policy(**keys):
    return policy(endpoint(rules=PUSHING, git=AGENT, **keys))


def rejections(result):
    assert result.returncode == 1
    return [line for line in result.stderr.splitlines() if "[remote rejected]" in line]


def test_only_the_listed_refs_change(lab, serve):
    bare = GitOrigin(lab).create()
    postern = serve(push_policy())
    work = clone(lab, bare.url)
    before, new = bare.refs(), work.commit()

    work.must("push", "origin", "HEAD:agent/x")
    assert postern.record(operation="push refs/heads/agent/x")["decision"] == "allow"

    [line] = rejections(work.run("push", "origin", "main"))
    assert f"(postern: a push to refs/heads/main (git.push.refs) on {HOST} is not allowed" in line
    assert postern.record(operation="push refs/heads/main")["reason"] == "no_rule_matched"
    assert len(rejections(work.run("push", "origin", "HEAD:agent/y", "main"))) == 2
    [line] = rejections(work.run("push", "origin", ":agent/x"))
    assert "deleting refs/heads/agent/x (git.push.delete)" in line

    # Their report needs more than one packet.
    many = [f"HEAD:refs/tags/v{number}" for number in range(600)]
    assert len(rejections(work.run("push", "origin", *many))) == 600
    assert bare.refs() == {**before, "refs/heads/agent/x": new}


def test_a_large_push_passes_or_is_rejected_with_its_reason(lab, serve):
    origin = GitOrigin(lab)
    bare, read_only = origin.create(), origin.create("acme/docs.git")
    serve(push_policy())
    work = clone(lab, bare.url, "-c", "core.compression=0")
    new = work.commit(content=os.urandom(PAST_THE_BODY_LIMIT))

    [line] = rejections(work.run("push", "origin", "main"))
    assert "a push to refs/heads/main" in line
    [line] = rejections(work.run("push", read_only.url, "HEAD:refs/heads/agent/x"))
    assert "POST /acme/docs.git/git-receive-pack" in line

    work.must("push", "origin", "HEAD:agent/x")
    assert bare.refs()["refs/heads/agent/x"] == new


def test_a_large_push_over_http2_passes_or_is_rejected_with_its_reason(lab, serve):
    bare = GitOrigin(lab).create()
    serve(push_policy())
    work = clone(lab, bare.url)
    new = work.commit(content=os.urandom(PAST_THE_BODY_LIMIT))
    name = work.must("pack-objects", "-q", "--revs", "--compression=0", "out", input="HEAD\n")
    pack = (work.folder / f"out-{name}.pack").read_bytes()
    client = connect(lab, H2)

    def push(ref):
        command = packet(f"{'0' * 40} {new} {ref}\0report-status".encode()) + b"0000"
        kind = {"content-type": "application/x-git-receive-pack-request"}
        client.request("POST", "/acme/app.git/git-receive-pack", kind, command + pack)
        return client.read_reply()[2].decode()

    assert "ng refs/heads/x postern: a push to refs/heads/x" in push("refs/heads/x")
    assert "ok refs/heads/agent/x" in push("refs/heads/agent/x")
    assert bare.refs()["refs/heads/agent/x"] == new and "refs/heads/x" not in bare.refs()


@pytest.mark.parametrize(("identity", "version"), [("proc", "HTTP/1.1"), ("off", "HTTP/2")])
def test_git_is_offered_http2_only_where_it_is_not_recognised(lab, serve, identity, version):
    bare = GitOrigin(lab).create()
    serve(push_policy(), config={"identity": identity})
    work = clone(lab, bare.url, "-c", "http.version=HTTP/2")
    new = work.commit()
    assert len(rejections(work.run("push", "origin", "main"))) == 1
    traced = work.run("push", "origin", "HEAD:agent/x", env={"GIT_TRACE_CURL": "1"})
    assert f"Recv header: {version} 200" in traced.stderr
    assert bare.refs()["refs/heads/agent/x"] == new


def test_shallow_and_signed_pushes_are_read(lab, serve):
    bare = GitOrigin(lab).create()
    bare.must("config", "receive.certNonceSeed", "seed")
    serve(push_policy())
    work = clone(lab, bare.url, "--depth=1")
    new = work.commit()
    signer = lab.folder / "sign"
    signer.write_text(
        "#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED D\\n' >&2\n"
        "printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nAAAA\\n-----END PGP SIGNATURE-----\\n'\n"
    )
    signer.chmod(0o755)
    work.must("config", "gpg.program", signer)

    for flag, branch in [("--no-signed", "agent/plain"), ("--signed", "agent/signed")]:
        assert len(rejections(work.run("push", flag, "origin", "main"))) == 1
        work.must("push", flag, "origin", f"HEAD:{branch}")
        assert bare.refs()[f"refs/heads/{branch}"] == new


def test_git_shows_why_it_cannot_clone(lab, serve):
    url = GitOrigin(lab).create().url
    lab.name("unlisted.example.test")
    serve(policy(endpoint(rules=[allow("GET", "/acme/**")])))
    for place, shown in [
        ("https://unlisted.example.test/a.git", "remote: postern: unlisted.example.test"),
        (f"https://{HOST}/other/a.git", "remote: postern: GET /other/a.git/info/refs"),
        (url, "remote error: postern: POST /acme/app.git/git-upload-pack"),
    ]:
        assert shown in Repository(lab).run("clone", place).stderr
    assert curl(lab, f"https://{HOST}/other/info/refs?service=git-upload-pack").status == 403


def test_the_pack_is_streamed_once_the_commands_have_passed(lab, serve):
    arrived = []
    start = commands("refs/heads/agent/x") + b"PACK"
    Origin(lab, lambda request: arrived.append(request.rfile.read(len(start))), port=80, tls=False)
    serve(push_policy(port=80))
    with lab.workload.entered(), socket.create_connection((HOST, 80)) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        head = f"POST /acme/app.git/git-receive-pack HTTP/1.1\r\nHost: {HOST}\r\n"
        client.sendall(f"{head}Content-Length: {1 << 30}\r\n\r\n".encode())
        for byte in start:
            client.sendall(bytes([byte]))
        assert wait_for(lambda: arrived, "the start of the push") == [start]


def test_a_compressed_push_is_read(lab, serve):
    origin = Origin(lab)
    serve(push_policy())
    url, zipped = f"https://{HOST}/acme/app.git/git-receive-pack", {"Content-Encoding": "gzip"}
    own = [f"refs/heads/agent/{number}" for number in range(99)]

    refused = post(lab, gzip.compress(commands(*own, "refs/heads/x")), headers=zipped, url=url)
    assert refused.body.startswith("000eunpack ok\n") and "ng refs/heads/x postern" in refused.body
    assert origin.connections == 0

    body = gzip.compress(commands(*own) + bytes(PAST_THE_BODY_LIMIT))
    assert post(lab, body, headers=zipped, url=url).body == "ok"
    assert origin.requests[0].body == body


@pytest.mark.parametrize("options", [[], ["merge_request.*"]])
def test_a_push_option_that_merges_must_be_listed(lab, serve, options):
    bare = GitOrigin(lab).create()
    bare.must("config", "receive.advertisePushOptions", "true")
    serve(policy(endpoint(rules=PUSHING, git={"push": {**AGENT["push"], "options": options}})))
    work = clone(lab, bare.url)
    work.commit()
    work.must("push", "-o", "ci.skip", "-o", "merge_request.create", "origin", "HEAD:agent/x")
    result = work.run("push", "-o", "a", "-o", "merge_request.auto_merge", "origin", "HEAD:agent/y")
    assert ("refs/heads/agent/y" in bare.refs()) == bool(options)
    assert options or "(git.push.options)" in rejections(result)[0]
