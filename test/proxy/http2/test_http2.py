"""HTTP/2 on the wire: streams that share a connection and nothing else."""

import pytest
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, everything, policy
from support.wire import H2, Listener, connect

from lab.nginx import Nginx, tls_settings


def test_streams_are_judged_stalled_and_cancelled_one_by_one(lab, serve):
    listener = Listener(lab, H2)
    serve(policy(endpoint(rules=[allow("GET")])))
    client = connect(lab, H2)
    client.request("GET", "/unread")
    origin = listener.accept()
    origin.read_head()
    unread = client.stream, origin.stream
    origin.respond(body=None)
    origin.write(b"x" * 200_000)

    client.request("DELETE", "/refused")
    assert client.read_reply()[:2] == (403, "no_rule_matched")

    client.request("GET", "/cancelled")
    assert (origin.read_head()[":path"], origin.read_body()) == ("/cancelled", b"")
    client.cut()
    origin.await_end()

    client.request("GET", "/served")
    assert origin.answer()[0][":path"] == "/served"
    assert client.read_reply() == (200, None, b"ok")

    client.stream, origin.stream = unread
    origin.finish()
    assert client.read_reply() == (200, None, b"x" * 200_000)
    assert not listener.has_caller()


def test_a_refused_upload_is_stopped_only_after_the_refusal_can_be_read(lab, serve, tmp_path):
    origin = Listener(lab)
    serve(policy(endpoint(rules=[allow("GET")])))
    upload = tmp_path / "upload"
    for size in (1, 3_000_000):
        upload.write_bytes(b"x" * size)
        for _ in range(3):
            answer = curl(lab, "--http2", "-T", upload, f"https://{HOST}/")
            assert (answer.exit, answer.json()["reason"]) == (0, "no_rule_matched")

    client = connect(lab, H2)
    client.request("PUT", body=None)
    assert client.read_reply()[:2] == (403, "no_rule_matched")
    with pytest.raises(ConnectionError, match="NO_ERROR"):
        client.read()
    assert not origin.has_caller()


def test_what_would_be_another_request_in_http1_is_reset(lab, serve):
    origin = Listener(lab)
    postern = serve(everything())
    faults = [
        {"x": "a\r\nTransfer-Encoding: chunked"},
        {"x: a\r\ny": "b"},
        {"transfer-encoding": "chunked"},
        {"connection": "close"},
        {"Upper": "case"},
        {"content-length": "5"},
        {":path": "/ HTTP/1.1\r\nHost: other.test\r\n\r\nGET /"},
        {":path": "/a b"},
        {":path": "http://other.test/"},
        {":method": "GET /other"},
        {":authority": f"{HOST}\r\nX: y"},
    ]
    client = connect(lab, H2)
    for fields in faults:
        client.request("POST", headers=fields)
        with pytest.raises(ConnectionError, match="PROTOCOL_ERROR"):
            client.read_head()
    client.request("POST", headers={"host": "other.test"})
    assert client.read_reply()[:2] == (403, "authority_mismatch")
    postern.record(reason="authority_mismatch")
    assert len(postern.records(reason="malformed_request")) == len(faults)
    assert not origin.has_caller()


@pytest.mark.parametrize("rest", [b"", b"too much"])
def test_a_body_that_disagrees_with_its_length_is_cut_for_the_origin(lab, serve, rest):
    listener = Listener(lab)
    serve(everything())
    client = connect(lab, H2)
    client.request("POST", "/", {"content-length": 4}, None)
    client.write(b"ab")
    origin = listener.accept()
    assert (origin.read_head()["content-length"], origin.read()) == ("4", b"ab")
    client.write(rest)
    client.finish()
    origin.await_end()


def test_a_request_is_put_as_http1_origins_expect_it(lab, serve):
    origin = Origin(lab)
    serve(everything())
    client = connect(lab, H2)
    client.stream = 1
    first = [(":method", "POST"), (":scheme", "https"), (":authority", HOST), (":path", "/")]
    client.h2.send_headers(1, [*first, ("cookie", "a=1"), ("cookie", "b=2")], end_stream=True)
    client.flush()
    assert client.read_reply()[0] == 200
    assert origin.requests[0].headers.get_all("Cookie") == ["a=1; b=2"]
    assert origin.requests[0].headers["Content-Length"] == "0"


def test_prior_knowledge_without_tls_is_judged_and_kept(lab, serve):
    listener = Listener(lab, H2, port=80, tls=False)
    serve(policy(endpoint(port=80, rules=[allow("GET")])))
    client = connect(lab, H2, port=80, tls=False)
    client.request("POST")
    assert client.read_reply()[:2] == (403, "no_rule_matched")
    assert not listener.has_caller()
    client.request()
    assert listener.accept().answer()[0][":scheme"] == "http"
    assert client.read_reply() == (200, None, b"ok")


def test_prior_knowledge_reaches_an_origin_that_speaks_only_http1(lab, serve):
    origin = Origin(lab, port=80, tls=False)
    serve(everything())
    client = connect(lab, H2, port=80, tls=False)
    for _ in range(2):
        client.request("POST", body=b"once")
        assert client.read_reply() == (200, None, b"ok")
    assert [seen.body for seen in origin.requests] == [b"once"] * 2
    assert origin.connections == 2


def test_a_burst_of_streams_shares_a_few_connections_to_the_origin(lab, serve):
    lab.name(HOST)
    nginx = Nginx(
        lab,
        f"""log_format serial $connection; access_log access.log serial; keepalive_requests 9999;
        server {{ listen 443 ssl http2; {tls_settings(lab, HOST)} return 200 ok; }}""",
    )
    serve(everything(), config={"workers": 1})
    report = lab.workload.must("h2load", "-n1200", "-c4", "-m100", f"https://{HOST}/")
    assert "1200 2xx" in report
    assert len(set((nginx.folder / "access.log").read_text().split())) <= 4
