"""`git.push.own_branches`."""

import gzip
import os

from support.clients import curl
from support.git import GitOrigin, clone, packet
from support.origin import Origin
from support.policies import HOST, endpoint, policy

ZERO, FIRST, SECOND = (digit * 40 for digit in (b"0", b"a", b"b"))


def own_branches(**keys):
    return policy(endpoint(access="full", git={"push": {"own_branches": True, **keys}}))


def push(lab, old, new, ref, capabilities=b"report-status", pack=b"", repository="acme/app.git"):
    """Returns the answer's body."""
    path = lab.folder / "push"
    path.write_bytes(packet(b"%s %s %s\0%s" % (old, new, ref, capabilities)) + b"0000" + pack)
    kind = "Content-Type: application/x-git-receive-pack-request"
    url = f"https://{HOST}/{repository}/git-receive-pack"
    return curl(lab, "-H", kind, "--data-binary", f"@{path}", url).body


def test_only_branches_that_it_created_change(lab, serve):
    origin = GitOrigin(lab)
    bare, other = origin.create(), origin.create("acme/other.git")
    postern = serve(own_branches(delete=True, refs=["refs/**"]))
    work = clone(lab, bare.url)
    start = work.must("rev-parse", "HEAD")

    def refusal(*words):
        result = work.run("push", "--force", *words)
        assert result.returncode == 1 and "git.push.own_branches" in result.stderr
        return result.stderr

    work.commit()
    work.must("push", "origin", "HEAD:refs/heads/mine", "HEAD:refs/heads/old")
    work.commit()
    work.must("push", "origin", "HEAD:mine")
    assert "did not create it" in refusal("origin", "HEAD:main")
    assert "did not create it" in refusal("origin", ":main")
    assert "not a branch" in refusal("origin", "HEAD:refs/tags/v1")
    other.must("fetch", bare.folder, "mine:mine")
    assert "did not create it" in refusal(other.url, "HEAD~:mine")

    # The origin refuses to create what exists, so the claim gains nothing.
    empty = work.run("pack-objects", "--stdout", input=b"", text=False).stdout
    assert "ng refs/heads/main" in push(lab, ZERO, start.encode(), b"refs/heads/main", pack=empty)
    assert "postern: " in push(lab, ZERO, ZERO, b"refs/heads/main")
    assert "did not create it" in refusal("origin", "HEAD:main")

    postern.stop()
    state = {"state_dir": str(postern.ca.parent)}
    serve(own_branches(delete=True), redirect=False, config=state)
    lab.workload.env["GIT_SSL_CAINFO"] = str(postern.ca)
    work.must("push", "--force", bare.url.removesuffix(".git"), "HEAD~:mine", ":old")

    # A reviewer's commit leaves it the same branch, however large it is.
    work.commit("large", os.urandom(1 << 20))
    work.must("push", "origin", "HEAD:mine", "HEAD:refs/heads/merged")
    reviewer = clone(lab, bare.folder, "--branch", "mine")
    reviewer.commit("review")
    reviewer.must("push", "origin", "mine")
    work.must("pull", "origin", "mine")
    work.commit()
    work.must("push", "origin", "HEAD:mine")

    # Somebody else makes them anew: at the very commit that one had, elsewhere, and after a merge.
    reviewer.must("push", "origin", "mine:main", "mine:merged")
    bare.must("branch", "old", "mine")
    bare.must("branch", "--force", "mine", start)
    before = bare.refs()
    work.commit()
    assert "did not create it" in refusal("origin", "HEAD:old")
    assert "somebody else" in refusal("origin", "HEAD:mine")
    assert "somebody else" in refusal("origin", "HEAD:merged")
    assert bare.refs() == before


def test_only_a_whole_report_of_ok_makes_a_branch_its_own(lab, serve):
    def report(*lines):
        return b"".join(packet(line + b"\n") for line in (b"unpack ok", *lines)) + b"0000"

    def banded(data, band=b"\1"):
        return b"".join(packet(band + data[at:][:7]) for at in range(0, len(data), 7))

    ok, plain, second = b"ok refs/heads/@", b"report-status", b"report-status-v2"
    band = b"report-status-v2 side-band-64k"
    cases = [
        (True, plain, report(ok), {}),
        (True, plain, report(ok), {"gzip": True}),
        (True, second, report(ok, b"option forced-update"), {}),
        (True, band, packet(b"\1") + banded(b"hi", b"\2") + banded(report(ok)) + b"0000", {}),
        (False, band, banded(report(ok), b"\2") + b"0000", {}),
        (False, band, packet(b"\3fatal") + banded(report(ok)), {}),
        (False, second, report(ok, b"option refname refs/changes/1"), {}),
        (False, second, report(ok, b"option old-oid " + SECOND), {}),
        (False, second, report(ok, b"option new-oid " + SECOND), {}),
        (False, plain, report(b"ng refs/heads/@ declined"), {}),
        (False, plain, report(ok, b"ng refs/heads/@ declined"), {}),
        (False, plain, report(ok + b"2"), {}),
        (False, plain, report(ok)[:-4], {}),
        (False, plain, report(ok).replace(b"unpack ok", b"unpack no"), {}),
        (False, plain, report(ok), {"status": 500}),
        (False, plain, b"<html>", {}),
        (False, b"quiet", b"", {}),
    ]
    waiting = []

    def answer(request):
        request.read_body()
        body, options = waiting.pop() if waiting else (b"passed", {})
        coding = {"Content-Encoding": "gzip"} if "gzip" in options else {}
        request.begin(options.get("status", 200), coding)
        for byte in gzip.compress(body) if coding else body:
            request.chunk(bytes([byte]))
        request.chunk("")

    Origin(lab, answer)
    serve(own_branches())
    for number, (is_own, capabilities, body, options) in enumerate(cases):
        letter = bytes([ord("A") + number])
        ref, body = b"refs/heads/" + letter, body.replace(b"@", letter)
        waiting.append((body, options))
        assert push(lab, ZERO, FIRST, ref, capabilities) == body.decode()
        update = push(lab, FIRST, SECOND, ref, repository="ACME/App")
        assert (update == "passed") == is_own, cases[number]
