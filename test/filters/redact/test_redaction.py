"""The `openshell/regex` middleware."""

import gzip
import json

import pytest
from support import postern as run
from support import websocket as ws
from support.clients import curl
from support.credentials import URL, rest
from support.origin import Origin
from support.policies import HOST, endpoint, policy

KEY = "sk-0123456789abcdef"
OTHER = "other.example.test"


def redacting(*endpoints, **keys):
    stage = {"middleware": "openshell/regex", "endpoints": {"include": [HOST]}, **keys}
    return policy(*endpoints or [rest()], network_middlewares={"keys": stage})


def post(lab, body, *words, url=URL):
    (lab.folder / "body").write_bytes(body)
    return curl(lab, "--http1.1", "--data-binary", f"@{lab.folder}/body", *words, url)


def test_keys_and_the_operators_own_patterns_are_redacted_on_the_stages_hosts(lab, serve):
    origin = Origin(lab, names=(HOST, OTHER))
    serve(redacting(endpoint(), endpoint(OTHER), config={"patterns": [r"(?i)ticket-\d+"]}))
    text = f"a {KEY}, sk-short, TICKET-42 é".encode()
    post(lab, text)
    post(lab, text, "-HTransfer-Encoding: chunked")
    post(lab, gzip.compress(text), "-HContent-Encoding: gzip")
    redacted = "a [REDACTED], sk-short, [REDACTED] é".encode()
    assert [seen.body for seen in origin.requests] == [redacted] * 3
    assert "Content-Encoding" not in origin.requests[-1].headers
    harmless = gzip.compress(b"nothing to hide")
    post(lab, harmless, "-HContent-Encoding: gzip")
    post(lab, text, url=f"https://{OTHER}/")
    assert [seen.body for seen in origin.requests[3:]] == [harmless, text]


@pytest.mark.parametrize("on_error", ["fail_closed", "fail_open"])
def test_on_error_decides_about_a_body_that_is_too_long_or_not_text(lab, serve, on_error):
    origin = Origin(lab)
    serve(redacting(on_error=on_error))
    at_limit = KEY.encode().ljust(256 << 10)
    long, binary = at_limit + b" ", b"\xff" + KEY.encode()
    chunked = "-HTransfer-Encoding: chunked"
    assert post(lab, at_limit, chunked).status == 200
    assert origin.requests.pop().body.strip() == b"[REDACTED]"
    statuses = [post(lab, *words).status for words in ((long,), (long, chunked), (binary,))]
    is_open = on_error == "fail_open"
    assert statuses == ([200] * 3 if is_open else [413, 413, 400])
    assert [seen.body for seen in origin.requests] == ([long, long, binary] if is_open else [])


def test_a_changed_body_is_judged_again(lab, serve):
    origin = Origin(lab)
    rules = [{"allow": {"method": "say"}}, {"allow": {"method": KEY}}]
    postern = serve(redacting(endpoint(protocol="json-rpc", rules=rules)))

    def call(method):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": [KEY]}
        return curl(lab, "--json", json.dumps(body), URL)

    assert call(KEY).reason == "no_rule_matched"
    assert call("say").reason is None
    assert [json.loads(seen.body)["params"] for seen in origin.requests] == [["[REDACTED]"]]
    assert postern.record(decision="allow")["operation"] == "say"


def test_websocket_text_is_redacted_and_a_binary_message_is_an_error(lab, serve):
    Origin(lab, ws.echo)
    serve(redacting())
    client = ws.Client(lab)
    client.send(ws.frame(ws.TEXT, KEY[:8], final=False), ws.frame(ws.CONTINUATION, KEY[8:] + "!"))
    assert client.receive().payload == b"[REDACTED]!"
    client.send(ws.frame(ws.BINARY, KEY))
    assert client.closing()[0] == 1008


def test_a_pattern_that_cannot_work_is_an_error(tmp_path):
    (tmp_path / "policy.yaml").write_text(redacting(config={"patterns": ["(?=a)", "a*"]}))
    result = run("check", tmp_path / "policy.yaml")
    assert result.returncode == 2
    assert "not an RE2 pattern" in result.stderr and "matches empty text" in result.stderr
