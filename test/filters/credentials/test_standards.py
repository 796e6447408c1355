"""SigV4 and RFC 6749."""

import json
from urllib.parse import parse_qsl

import pytest
from support import postern as command
from support.clients import curl
from support.credentials import (
    AWS_ENV,
    AWS_SOURCE,
    BEARER,
    URL,
    check_signature,
    credential,
    rest,
    serve_token,
)
from support.origin import Origin
from support.policies import HOST, policy
from support.wire import H2, Listener, connect

from lab.namespace import wait_for

SIGNED_CHUNKS = "-HX-Amz-Content-SHA256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER"


def serve_s3(serve, host=HOST, **keys):
    signing = rest(host, credential_signing="sigv4", signing_service="s3", **keys)
    bound = credential(AWS_SOURCE, endpoints=[{"host": host}])
    return serve(policy(signing), config={"credentials": {"AWS": bound}}, env=AWS_ENV)


def test_a_chunked_upload_that_lacks_a_part_is_not_signed_as_whole(lab, serve):
    origin = Origin(lab, check_signature)
    serve_s3(serve, signing_region="eu-west-1")
    chunks, checksum = "5\r\nhello\r\n0\r\n", "x-amz-checksum-crc32:AA==\r\n"

    def upload(length, body):
        declared = f"-HX-Amz-Decoded-Content-Length: {length}", "-HX-Amz-Trailer: " + checksum[:20]
        return curl(lab, SIGNED_CHUNKS, *declared, "--data-binary", body + "\r\n", URL).status

    assert [upload(10, chunks + checksum), upload(4, chunks + checksum)] == [400, 400]
    assert upload(5, chunks) == 400
    assert origin.requests == []
    assert upload(5, chunks + checksum) == 200


def test_signed_events_are_refused_before_their_stream_ends(lab, serve):
    serve_s3(serve, signing_region="eu-west-1")
    client = connect(lab, H2)
    client.request("POST", "/", {"x-amz-content-sha256": "STREAMING-AWS4-HMAC-SHA256-EVENTS"}, None)
    assert client.read_reply()[:2] == (400, "malformed_request")


def test_a_signature_covers_only_fields_that_reach_the_origin(lab, serve):
    origin = Listener(lab, H2)
    serve_s3(serve)
    claim = "AWS4-HMAC-SHA256 Credential=k/20260101/eu-west-1/s3/aws4_request, "
    claim += "SignedHeaders=expect;host;range;te, Signature=0"
    headers = {"authorization": claim, "expect": "100-continue", "te": "trailers", "range": "a"}
    connect(lab).request("PUT", "/", headers | {"x-amz-content-sha256": "UNSIGNED-PAYLOAD"}, b"x")
    head = origin.accept().read_head()
    signed = set(head["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";"))
    assert "range" in signed and "te" not in signed and signed - {"host"} <= head.keys()


def test_the_region_is_found_in_older_names_and_never_in_a_buckets(lab, serve):
    regions = {
        "s3-external-1.amazonaws.com": "us-east-1",
        "s3-fips-us-gov-west-1.amazonaws.com": "us-gov-west-1",
        "my-app-1.s3-accelerate.amazonaws.com": "us-east-1",
        "--.s3.eu-west-1.amazonaws.com": "eu-west-1",
    }
    origin = Origin(lab, check_signature, names=tuple(regions))
    serve_s3(serve, "**.amazonaws.com")
    for host, region in regions.items():
        client = connect(lab, name=host)
        client.request()
        assert client.read_reply()[0] == 200
        assert origin.requests[-1].scope == (region, "s3")


def oauth2(**keys):
    return {"oauth2": {"token_url": f"https://{HOST}:8443/token", "client_id": "app", **keys}}


def token_endpoint(lab, *answers):
    """Gives these answers in turn, and then the last again."""

    def answer(request):
        request.seen.form = dict(parse_qsl(request.read_body().decode()))
        request.reply(json.dumps(answers[min(len(server.requests), len(answers)) - 1]))

    server = Origin(lab, answer, port=8443)
    return server


def test_a_new_refresh_token_is_kept_though_its_access_token_is_of_no_use(lab, serve):
    origin = Origin(lab)
    tokens = token_endpoint(
        lab,
        {"access_token": "first", "token_type": "bearer", "expires_in": 1},
        {"access_token": "two\nlines", "refresh_token": "second"},
        {"access_token": "needs-proof", "token_type": "DPoP", "refresh_token": "third"},
        {"access_token": "last", "token_type": "Bearer"},
    )
    postern = serve_token(serve, source=oauth2(refresh_token={"env": "TOKEN"}), secret="given")
    wait_for(lambda: "was refreshed" in postern.stderr(), "a token that can be used")
    sent = [seen.form["refresh_token"] for seen in tokens.requests]
    assert sent == ["given", "given", "second", "third"]
    assert "is not a bearer token" in postern.stderr()
    assert curl(lab, *BEARER, URL).status == 200
    assert origin.requests[0].headers["Authorization"] == "Bearer last"


@pytest.mark.parametrize("name", ["grant_type", "client_id", "scope"])
def test_no_parameter_of_a_token_request_can_be_given_twice(tmp_path, name):
    source = oauth2(client_secret={"env": "TOKEN"}, scopes=["a"], parameters={name: "b"})
    config = tmp_path / "postern.yaml"
    config.write_text(json.dumps({"credentials": {"TOKEN": credential(source)}}))
    result = command("check", "--config", config)
    assert result.returncode == 2 and "postern sends this parameter itself" in result.stderr
