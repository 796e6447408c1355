"""The console can grant authority, so it is a lock."""

import json
import re

from support import need_root
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, endpoint, policy
from support.sandbox import Box

from lab.namespace import wait_for
from lab.postern import BINARY, ROOT

ROUTES = re.findall(r'\{"(\w+)", "(/api/\S+)",', (ROOT / "console/console.cpp").read_text())


def test_every_data_request_needs_the_token_and_this_origin(lab, serve, console):
    lab.name(HOST)
    serve("version: 1")
    curl(lab, f"https://{HOST}/")
    page, other = console(), console()
    assert page.port != other.port and page.token != other.token and len(page.token) >= 32
    [question] = page.get("approvals")["questions"]
    body = json.dumps({"key": question["key"], "life": "for"})
    right = {"Authorization": f"Bearer {page.token}"}
    wrong_tokens = [
        {},
        {"Authorization": "Bearer "},
        {"Authorization": f"Bearer {other.token}"},
        {"Authorization": f"Bearer {page.token[:-1]}"},
        {"Authorization": f"Basic {page.token}"},
        {"Cookie": f"token={page.token}"},
    ]
    strangers = [
        {"Host": f"rebound.example.test:{page.port}"},
        {"Host": f"localhost.example.test:{page.port}"},
        {"Host": other.address},
        {"Origin": f"http://{other.address}"},
        {"Origin": f"https://{page.address}"},
        {"Origin": "null"},
    ]
    assert len(ROUTES) > 10
    for method, path in [*ROUTES, ("GET", "/api/unknown")]:
        sent = body if method == "POST" else None
        for headers in wrong_tokens:
            assert page.send(f"{path}?token={page.token}", headers, sent)[0].status == 401
        for headers in strangers:
            assert page.send(path, {**right, **headers}, sent)[0].status == 403
    assert page.send("/", strangers[0])[0].status == 403
    assert page.send(f"/api/allow?key={question['key']}&life=for", right)[0].status == 405
    assert page.get("approvals")["grants"] == []

    local = {"Host": f"localhost:{page.port}", "Origin": f"http://localhost:{page.port}"}
    assert page.send("/api/allow", {**right, **local}, body)[0].status == 200
    assert len(page.get("approvals")["grants"]) == 1


def test_every_reply_is_confined_and_only_the_pages_files_are_served(console):
    page = console("--listen", "[::1]:0")
    files = {"/": 200, "/main.js": 200, "/api/runs": 401, "/../main.js": 404, "/types.d.ts": 404}
    for target, status in files.items():
        response, text = page.send(target, {})
        assert response.status == status and page.token not in text
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and response.headers["X-Content-Type-Options"] == "nosniff"
        assert not [name for name in response.headers if re.match("Set-Cookie|Access-", name)]
    right = {"Authorization": f"Bearer {page.token}"}
    for body in ("", "[]", "{", '{"key": "a", "life": "ever"}', '{"life": "for", "seconds": -1}'):
        assert page.send("/api/allow", right, body)[0].status == 400
    for query in ("limit=1001", "limit=x", "q=%zz", "q=a&q=b"):
        assert page.call(f"traffic?{query}")[0] == 400
    assert page.call("diff?project=../..&run=1")[0] == 404
    assert page.send("/api/allow", {**right, "Content-Length": "9999999"}, "")[0].status == 413


def test_it_listens_on_loopback_only(lab, console):
    taken = console("--listen", "localhost:7001").address
    complaints = {
        **dict.fromkeys(("0.0.0.0:7000", "[::]:7000", "10.77.0.1:7000"), "loopback only"),
        **dict.fromkeys(("example.test:7000", "70000", "127.0.0.1"), "an address and port"),
        taken: "in use",
    }
    for address, complaint in complaints.items():
        result = lab.host.run(BINARY, "console", "--listen", address)
        assert (result.returncode, result.stdout) == (2, "") and complaint in result.stderr


def test_no_sandbox_reaches_the_console_whichever_started_first(lab, console):
    need_root("becoming an ordinary user")
    box = Box(lab)
    script = "echo; while read n; do curl -so /dev/null -w '%{http_code}\\n' localhost:$n; done"
    first = console("--listen", "7001")  # Another user's, with another state folder.
    sandbox = box.begin(script, *(f"--host-port={port}" for port in (7001, 7002, 7003)))
    later = console("--listen", "[::1]:7002", desk=box)
    Origin(lab, names=(), port=7003, tls=False, address="127.0.0.1", where=lab.host)

    def status(port):
        print(port, file=sandbox.stdin)
        return sandbox.stdout.readline().strip()

    assert [status(port) for port in (7001, 7002, 7003)] == ["000", "000", "200"]
    rows = wait_for(lambda: later.get("traffic", outcome="refused", q="7002")["rows"], "a record")
    assert rows[0]["record"]["reason"] == "address_not_allowed"
    first.stop()
    Origin(lab, names=(), port=7001, tls=False, address="127.0.0.1", where=lab.host)
    assert status(7001) == "200"


def test_nor_does_a_name_that_is_pinned_to_its_port(lab, serve, console):
    lab.name(HOST)
    serve(policy(endpoint(port=80, access="full")), "--host", f"{HOST}=127.0.0.1:7001")
    console("--listen", "7001")
    answer = curl(lab, f"http://{HOST}/")
    assert answer.status == 502 and "postern console" in answer.body
