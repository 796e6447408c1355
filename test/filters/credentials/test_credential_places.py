"""A placeholder is replaced only where an origin expects a key, so it cannot be stored and read."""

import re
import socket
import ssl

import yaml
from support import postern as run
from support.clients import curl
from support.credentials import PLACEHOLDER as P
from support.credentials import SECRET, URL, also_in, basic, credential, rest, serve_token
from support.origin import Origin
from support.policies import HOST, policy

USUAL = (
    "Authorization X-Api-Key api-key APIKEY x-goog-api-key X-Auth-Token Private-Token Job-Token "
    "X-Vault-Token Ocp-Apim-Subscription-Key"
).split()
PLACES = also_in(headers=["X-Bot-Key"], cookies=["session"], query=["key"], path="/bot{secret}/**")


def test_the_usual_headers_and_the_injected_one_need_no_key(lab, serve):
    origin = Origin(lab)
    serve_token(serve, inject={"header": "X-Own", "value": "Key id=1, key={secret}"})
    values = [(name, word + P) for name in (*USUAL, "x-own") for word in ("", "Bearer ")]
    for name, value in [*values, ("X-Own", f"Key id=1, key={P}")]:
        assert curl(lab, f"-H{name}: {value}", URL).status == 200, name
        assert origin.requests[-1].headers[name] == value.replace(P, SECRET)


def test_each_refusal_shows_the_key_that_lifts_it(lab, serve):
    origin = Origin(lab)
    postern = serve_token(serve)
    for words in (
        (f"-HX-Note: {P}", URL),
        (f"-HUser-Agent: tool/1 ({P})", URL),
        (f"-HX-Note: {basic(f'a:{P}')}", URL),
        (f'-HAuthorization: Token token="{P}"', URL),
        (f"-HCookie: a=b; sid={P}", URL),
        (f"{URL}/?a=b&api_key={P}",),
        ("-g", f"{URL}/?auth[key]={P}"),
        (f"{URL}/v1/bot{P}/send",),
        (f"{URL}/feeds/{P}.json",),
    ):
        origin.requests.clear()
        refused = curl(lab, *words)
        assert (refused.status, refused.reason, origin.requests) == (403, "credential_misuse", [])
        advice = re.search("`(in: .*)` in credentials.TOKEN", refused.json()["error"])[1]
        postern.configure({"credentials": {"TOKEN": credential(**yaml.safe_load(advice))}})
        assert run("reload", "--config", postern.config).returncode == 0
        assert curl(lab, *words).status == 200, advice
        assert P not in origin.requests[0].target + str(origin.requests[0].headers)


def test_a_place_is_no_wider_than_it_is_written(lab, serve):
    origin = Origin(lab)
    credentials = {"TOKEN": credential(**PLACES), "PLAIN": credential()}
    serve(policy(rest()), config={"credentials": credentials}, env={"TOKEN": SECRET})
    headers = [
        f"Authorization: Bearer a {P}",
        f"Authorization: Bearer {P} a",
        f"Authorization: Bearer {P}-a",
        f"Authorization: {P} {P}",
        f"Authorization: note={P}",
        f"Authorization: {basic(f'a:b{P}')}",
        f"Authorization: {basic(f'a:b:{P}')}",
        f"Authorization: {basic(f'{P} a:b')}",
        f"X_Api_Key: {P}",
        f"X-Bot-Key-2: {P}",
        "X-Bot-Key: postern-secret-PLAIN",
        "X-Note: %70ostern-secret-TOKEN",
        "X-Note: openshell:resolve:env:TOKEN",
        f"Cookie: Session={P}",
        f"Cookie: session=a, note={P}",
        f"Cookie: session={P}; note={P}",
        f"Cookie: {P}",
    ]
    targets = [
        f"/?key={P}&note={P}",
        f"/?key=a;note={P}",
        f"/?key=a{P}",
        f"/?{P}",
        f"/?{P}=key",
        f"/files/bot{P}/a",
        f"/bot{P}.a/send",
        f"/bot{P}/files/{P}",
        f"/bota/{P}",
        f"/bot/../files/{P}",
        f"/bot;{P}/a",
        "/botpostern-secret-PLAIN/a",
    ]
    requests = [(f"-H{one}", URL) for one in headers] + [(URL + one,) for one in targets]
    for words in (*requests, (f"-X{P}", URL)):
        assert curl(lab, "--path-as-is", *words).reason == "credential_misuse", words
    assert origin.connections == 0

    words = f"-Hx-bot-key: id=1, key={P}", f'-HCookie: a=b; session="{P}"'
    assert curl(lab, *words, f"{URL}/bot{P}/a/b?a=b&%6bey={P}").status == 200
    assert origin.requests[0].headers["Cookie"] == f'a=b; session="{SECRET}"'


def test_exclusive_covers_the_places_under_in(lab, serve):
    origin = Origin(lab)
    places = also_in(headers="x-bot", query="k", path="/bot{secret}/**")
    serve_token(serve, exclusive=True, **places)
    for words in (("-HX-Bot: theirs", URL), (f"{URL}/?k=theirs",), (f"{URL}/bottheirs/send",)):
        assert curl(lab, *words).reason == "credential_misuse", words
    assert origin.connections == 0
    for words in ((f"-HX-Bot: {P}", f"{URL}/bot{P}/send?k={P}"), (f"{URL}/status",)):
        assert curl(lab, *words).status == 200


def test_a_placeholder_in_a_trailer_is_refused(lab, serve):
    origin = Origin(lab)
    postern = serve_token(serve, **also_in(headers=["x-sum"]))
    context = ssl.create_default_context(cafile=postern.ca)
    head = f"POST / HTTP/1.1\r\nHost: {HOST}\r\nTransfer-Encoding: chunked\r\n\r\n"
    for value, status in ((P, b"403"), ("plain", b"200")):
        with lab.workload.entered():
            plain = socket.create_connection((HOST, 443), timeout=60)
        with context.wrap_socket(plain, server_hostname=HOST) as client:
            client.sendall(f"{head}1\r\na\r\n0\r\nX-Sum: {value}\r\n\r\n".encode())
            assert client.recv(4096).split()[1] == status
    assert postern.record(status=403)["reason"] == "credential_misuse"
    assert [seen.trailers["X-Sum"] for seen in origin.requests if seen.trailers] == ["plain"]
