"""Requests to AWS are signed again with the real keys. botocore checks each signature."""

import datetime
import gzip
import hashlib
import json

import pytest
from support.clients import curl
from support.credentials import AWS_ENV, AWS_SOURCE, URL, check_signature, credential, rest
from support.origin import Origin
from support.policies import HOST, policy

PLACEHOLDER = "postern-secret-AWS"
UNSIGNED, CHUNKS = "UNSIGNED-PAYLOAD", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
SMALL, LARGE = b"small", b"0123456789" * 300_000
BOTO3 = f"""if True:
    import boto3
    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    keys = dict.fromkeys(names, "{PLACEHOLDER}")
    s3 = boto3.client("s3", "eu-west-1", endpoint_url="{URL}", **keys)
    s3.put_object(Bucket="b", Key="a b//c/d+e=é", Body=b"small", Metadata={{"a": "two  spaces"}})
    s3.put_object(Bucket="b", Key="k", Body=b"0123456789" * 300_000, ChecksumAlgorithm="CRC32")
    s3.get_object(Bucket="b", Key="k", VersionId="a b/+", ResponseContentType="text/x; a=b")
"""


def serve_aws(serve, *endpoints, source=AWS_SOURCE, **keys):
    config = {"credentials": {"AWS": credential(source, **keys)}}
    return serve(policy(*endpoints), config=config, env=AWS_ENV)


def signing(mode="sigv4", service="s3", **keys):
    return rest(credential_signing=mode, signing_service=service, **keys)


def sha256(body):
    return hashlib.sha256(body).hexdigest()


def signed_by_curl(key_id=PLACEHOLDER, service="s3"):
    return "--aws-sigv4", f"aws:amz:eu-west-1:{service}", "-u", f"{key_id}:none"


@pytest.mark.parametrize(
    "mode, hashes",
    [
        ("sigv4", [UNSIGNED, CHUNKS, sha256(b"")]),
        ("sigv4:body", [sha256(SMALL), sha256(LARGE), sha256(b"")]),
        ("sigv4:no_body", [UNSIGNED, CHUNKS, UNSIGNED]),
    ],
)
def test_boto3s_uploads_and_downloads_are_signed_in_each_mode(lab, serve, mode, hashes):
    origin = Origin(lab, check_signature)
    postern = serve_aws(serve, signing(mode))
    lab.workload.must("python3", "-c", BOTO3)
    assert [seen.headers["X-Amz-Content-SHA256"] for seen in origin.requests] == hashes
    assert [seen.payload for seen in origin.requests] == [SMALL, LARGE, b""]
    assert origin.requests[0].target == "/b/a%20b//c/d%2Be%3D%C3%A9"
    upload = origin.requests[1]
    assert "x-amz-checksum-crc32" in upload.headers or b"x-amz-checksum-crc32:" in upload.body
    assert ("Content-Encoding" in upload.headers) == (hashes[1] == CHUNKS)
    assert postern.record(method="GET")["credentials"] == ["AWS"]


def test_the_policy_gives_the_scope_and_a_client_need_not_sign_at_all(lab, serve):
    origin = Origin(lab, check_signature)
    bedrock = signing(service="bedrock", signing_region="us-west-2", allow_encoded_slash=True)
    serve_aws(serve, bedrock)
    url = f"{URL}/model/arn%3Aaws%3Abedrock%2Fm//invoke?b=2&a=1&a-b="
    for words in ((), signed_by_curl("openshell%3Aresolve%3Aenv%3AAWS_ACCESS_KEY_ID")):
        answer = curl(lab, *words, "--json", "{}", url)
        assert answer.status == 200 and set(answer.headers["x-echo"]) == {"*"}
        assert origin.requests[-1].scope == ("us-west-2", "bedrock")
        assert origin.requests[-1].headers["X-Amz-Content-SHA256"] == sha256(b"{}")


def test_the_region_of_an_unsigned_request_comes_from_its_host(lab, serve):
    regions = {
        "bucket.s3.eu-west-2.amazonaws.com": "eu-west-2",
        "my-app-1.s3.amazonaws.com": "us-east-1",
        "s3-ap-south-1.amazonaws.com": "ap-south-1",
    }
    origin = Origin(lab, check_signature, names=tuple(regions))
    bound = [{"host": "**.amazonaws.com"}]
    serve_aws(serve, *(signing(host=host) for host in regions), endpoints=bound)
    for host, region in regions.items():
        assert curl(lab, f"https://{host}/").status == 200
        assert origin.requests[-1].scope == (region, "s3")


def test_a_placeholder_as_the_key_id_is_enough_and_keys_may_come_from_a_command(lab, serve):
    origin = Origin(lab, check_signature)
    later = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(hours=1)
    keys = dict(zip(("AccessKeyId", "SecretAccessKey", "SessionToken"), AWS_ENV.values()))
    output = json.dumps({**keys, "Expiration": later.isoformat()}, indent=1)
    serve_aws(serve, rest(), source={"aws": {"command": ["echo", output]}})
    assert curl(lab, *signed_by_curl(service="sts"), "-dAction=Get", URL).status == 200
    assert origin.requests[0].scope == ("eu-west-1", "sts")


def test_signed_chunks_are_sent_as_a_plain_upload(lab, serve):
    origin = Origin(lab, check_signature)
    serve_aws(serve, signing(signing_region="eu-west-1"))
    headers = (
        "-HX-Amz-Content-SHA256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER",
        "-HContent-Encoding: aws-chunked, gzip",
        "-HX-Amz-Decoded-Content-Length: 5",
    )
    body = "5;chunk-signature=00\r\nhello\r\n0;chunk-signature=00\r\nx-amz-checksum-crc32:AA==\r\n"
    body += "x-amz-acl:public-read\r\nx-amz-trailer-signature:00\r\n\r\n"
    assert curl(lab, *headers, "--data-binary", body, URL).status == 200
    seen = origin.requests[0]
    assert (seen.body, seen.headers["Content-Encoding"]) == (b"hello", "gzip")
    assert (seen.headers["x-amz-checksum-crc32"], seen.headers["x-amz-acl"]) == ("AA==", None)
    assert curl(lab, *headers, "--data-binary", "ff\r\nshort", URL).status == 400


def test_an_object_that_was_stored_compressed_arrives_byte_for_byte(lab, serve):
    stored = gzip.compress(b"content")
    Origin(lab, lambda request: request.reply(stored, headers={"Content-Encoding": "gzip"}))
    serve_aws(serve, signing())
    curl(lab, *signed_by_curl(), "-o", lab.folder / "object", f"{URL}/b/k")
    assert (lab.folder / "object").read_bytes() == stored


def test_aws_keys_sign_only_where_they_are_bound_and_are_never_sent(lab, serve):
    other = "other.example.test"
    origin = Origin(lab, names=(HOST, other))
    serve_aws(serve, signing(), signing(host=other), exclusive=True)
    for words in (
        (*signed_by_curl(), f"https://{other}/"),
        (f"https://{other}/",),
        (*signed_by_curl("AKIDOFASTRANGER"), URL),
        (*signed_by_curl(), f"-HX-Amz-Meta-Key: {PLACEHOLDER}", URL),
        (f"{URL}/?X-Amz-Credential={PLACEHOLDER}%2F20260101",),
    ):
        assert curl(lab, *words).reason == "credential_misuse", words
    assert "signing_region" in curl(lab, URL).json()["error"]
    assert origin.connections == 0


def test_an_endpoint_that_signs_is_refused_without_an_aws_credential(lab, serve):
    origin = Origin(lab)
    serve(policy(signing()))
    assert curl(lab, *signed_by_curl(), URL).reason == "credential_unavailable"
    assert origin.connections == 0
