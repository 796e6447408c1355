"""Grants and questions of a server that has been taken over."""

import json

from support.approvals import Person, meanwhile
from support.clients import curl
from support.policies import HOST
from support.streams import StreamingOrigin


def test_the_old_process_hears_of_answers_revocations_and_expiry(lab, serve):
    origin = StreamingOrigin(lab)
    postern = serve("version: 1")
    person = Person(lab, postern)
    person.watch()
    held = {path: meanwhile(curl, lab, f"https://{HOST}{path}") for path in ("/a", "/b", "/c")}
    names = {path: person.held(path=path)["id"] for path in held}

    def grant(name, *words):
        return json.loads(person.must("allow", f"https://{HOST}/stream/{name}", "--json", *words))

    revoked, _ = grant("revoked"), grant("kept")
    streams = [origin.download(name) for name in ("revoked", "kept")]
    grant("expiring", "--for", "3s")
    expiring = origin.download("expiring")
    old = postern.start_another("--take-over")

    person.must("deny", revoked["id"])
    assert streams[0].wait(30) != 0 and expiring.wait(30) != 0
    # This changes what the other two lack, and their questions can be answered all the same.
    person.must("allow", names["/b"], "--always")
    person.question(path="/c", reason="no_rule_matched")
    person.must("allow", names["/a"], "--once")
    person.must("deny", names["/c"])
    assert [one.result(20).reason for one in held.values()] == [None, None, "approval_denied"]
    origin.release(streams[1])
    assert old.wait(30) == 0 and not person.listed("pending")
