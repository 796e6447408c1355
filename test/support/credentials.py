"""A credential to test with, and an origin that checks AWS signatures."""

import base64
import hashlib
import re
import urllib.parse

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from support.policies import HOST, endpoint, policy

SECRET = "tok_7Hq2+Zx9=Lm4&Vb8~Rt1:Nc6Kd3Wp5Ys0"
PLACEHOLDER = "postern-secret-TOKEN"
BEARER = ("-H", f"Authorization: Bearer {PLACEHOLDER}")
URL = f"https://{HOST}"

AWS_ENV = {
    "KEY_ID": "AKIDTESTONLY00000001",
    "KEY": "made/up+for+tests/0123456789abcdefghijkl",
    "SESSION": "session/made+up+for+tests/0123456789==",
}
AWS_KEYS = {"access_key_id": "KEY_ID", "secret_access_key": "KEY", "session_token": "SESSION"}
AWS_SOURCE = {"aws": {key: {"env": name} for key, name in AWS_KEYS.items()}}


def rest(host=HOST, port=443, **keys):
    return endpoint(host, port, protocol="rest", access="full", **keys)


def credential(source=None, **keys):
    return {"from": source or {"env": "TOKEN"}, "endpoints": [{"host": HOST}], **keys}


def also_in(**places):
    """The key `in`, which Python cannot write as an argument."""
    return {"in": places}


def serve_token(serve, *endpoints, secret=SECRET, **keys):
    """With the one credential TOKEN, which has these keys."""
    config = {"credentials": {"TOKEN": credential(**keys)}}
    return serve(policy(*endpoints or [rest()]), config=config, env={"TOKEN": secret})


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


def forms_of(secret):
    """Raw, percent-encoded, and the middle of its base64 at each offset."""
    shifted = (base64.b64encode(bytes(shift) + secret.encode()).decode() for shift in range(3))
    return [secret, urllib.parse.quote(secret, safe=""), *(text[4:-4] for text in shifted)]


def assert_no_trace(secret, text):
    assert [form for form in forms_of(secret) if form in text] == []


def unchunk(body):
    payload = b""
    while size := int(re.match(rb"[0-9a-fA-F]+", body)[0], 16):
        body = body.partition(b"\r\n")[2]
        payload, body = payload + body[:size], body[size:].removeprefix(b"\r\n")
    return payload


def check_signature(request):
    """A script for Origin. It answers 200 only if botocore makes the same signature, and notes the
    `scope` and the `payload`."""
    body, headers = request.read_body(), request.headers
    key_id, day, region, service, names, signature = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(.+)/(\d+)/(.+)/(.+)/aws4_request, "
        r"SignedHeaders=(.+), Signature=(.+)",
        headers["Authorization"],
    ).groups()
    signed = {name: headers[name] for name in names.split(";")}
    again = AWSRequest(request.command, f"https://{headers['Host']}{request.path}", signed, body)
    again.context["timestamp"] = headers["X-Amz-Date"]
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(
        Credentials(*AWS_ENV.values()), service, region
    )
    expected = signer.signature(
        signer.string_to_sign(again, signer.canonical_request(again)), again
    )
    claimed = headers["X-Amz-Content-SHA256"]
    request.seen.scope = (region, service)
    request.seen.payload = unchunk(body) if claimed.startswith("STREAMING-") else body
    checks = [
        signature == expected and headers["X-Amz-Date"].startswith(day),
        (key_id, headers["X-Amz-Security-Token"]) == (AWS_ENV["KEY_ID"], AWS_ENV["SESSION"]),
        all(name.lower() in signed for name in headers if name.lower().startswith("x-amz-")),
        "UNSIGNED" in claimed or claimed == hashlib.sha256(body).hexdigest(),
    ]
    echo = {"X-Echo": headers["X-Amz-Security-Token"]}
    request.reply("", 200 if all(checks) else 403, echo)
