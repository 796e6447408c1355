"""Placeholders become secrets where a credential is bound, and nowhere else."""

import gzip
import json
from urllib.parse import parse_qs, quote

import pytest
from support import postern as run
from support import websocket as ws
from support.clients import curl
from support.credentials import (
    BEARER,
    PLACEHOLDER,
    SECRET,
    URL,
    also_in,
    basic,
    credential,
    rest,
    serve_token,
)
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy

OTHER = "other.example.test"
OPENSHELL = "openshell:resolve:env:TOKEN"
MISUSE = (403, "credential_misuse")


def outcome(lab, *words, **options):
    answer = curl(lab, *words, **options)
    return answer.status, answer.reason


def test_every_form_of_placeholder_is_replaced_in_a_header(lab, serve):
    origin = Origin(lab)
    names = [f"X-{number}" for number in range(5)]
    postern = serve_token(serve, **also_in(headers=[*names, "cookie"]))
    forms = [
        PLACEHOLDER,
        OPENSHELL,
        "openshell:resolve:env:v12_TOKEN",
        f"openshell:resolve:env:s{'0f' * 32}_TOKEN",
        "xoxb-OPENSHELL-RESOLVE-ENV-TOKEN",
    ]
    headers = [f"-HX-{number}: token {form}" for number, form in enumerate(forms)]
    cookie = f"-HCookie: a={PLACEHOLDER}-x; b={quote(OPENSHELL)}"
    for version in ("--http1.1", "--http2"):
        assert curl(lab, version, *headers, cookie, f"-HX-Api-Key: {PLACEHOLDER}", URL).body == "ok"
        seen = origin.requests[-1].headers
        assert {seen[f"X-{number}"] for number in range(len(forms))} == {f"token {SECRET}"}
        assert seen["X-Api-Key"] == SECRET
        assert seen["Cookie"] == f"a={SECRET}-x; b={quote(SECRET, safe='')}"
    assert postern.record(decision="allow")["credentials"] == ["TOKEN"]
    assert postern.metric("postern_credential_uses_total", credential="TOKEN") == 2


def test_a_placeholder_is_found_in_basic_auth_the_query_and_the_path(lab, serve):
    origin = Origin(lab)
    secret = SECRET.replace(":", " ")
    rules = [allow(path="/"), allow(path=r"/bot\[CREDENTIAL\]/send")]
    places = also_in(query=["key"], path="/bot{secret}/**")
    postern = serve_token(serve, endpoint(protocol="rest", rules=rules), secret=secret, **places)

    def sent(*words):
        assert curl(lab, *words).status == 200
        return origin.requests[-1]

    assert sent("-u", f"bot:{PLACEHOLDER}", URL).headers["Authorization"] == basic(f"bot:{secret}")
    for form in (PLACEHOLDER, OPENSHELL):
        assert sent(f"https://{form}@{HOST}").headers["Authorization"] == basic(f"{secret}:")
    for form in (PLACEHOLDER, OPENSHELL, quote(OPENSHELL), OPENSHELL.replace(":", "%3a")):
        target = sent(f"{URL}/?a=%2f+b&key={form}&z").target
        assert target == f"/?a=%2f+b&key={quote(secret, safe='')}&z"
    assert sent(f"{URL}/bot{PLACEHOLDER}/send").target == f"/bot{quote(secret, '+=&')}/send"
    assert postern.record(path="/bot[CREDENTIAL]/send")["credentials"] == ["TOKEN"]


def test_a_secret_that_would_change_the_path_is_not_put_there(lab, serve):
    origin = Origin(lab)
    serve_token(serve, secret="../../admin", **also_in(path="/{secret}/x"))
    assert outcome(lab, f"{URL}/{PLACEHOLDER}/x") == MISUSE
    assert origin.connections == 0


def test_a_placeholder_quoted_in_a_chat_stays_text_and_a_plain_request_is_untouched(lab, serve):
    origin = Origin(lab)
    postern = serve_token(serve)
    chat = json.dumps({"content": f"env says TOKEN={PLACEHOLDER} {OPENSHELL} postern-secret-NO"})
    assert curl(lab, *BEARER, "--json", chat, URL).status == 200
    assert origin.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert origin.requests[0].body == chat.encode()

    own = {"Authorization": "Bearer mine", "Cookie": "a=b", "Accept-Encoding": "gzip, br"}
    curl(lab, *(f"-H{name}: {value}" for name, value in own.items()), f"{URL}/plain?a=%2f")
    assert origin.requests[1].target == "/plain?a=%2f"
    assert {name: origin.requests[1].headers[name] for name in own} == own
    assert "credentials" not in postern.record(path="/plain")


def test_a_body_is_rewritten_where_the_endpoint_opts_in_and_escaped_for_its_type(lab, serve):
    origin = Origin(lab)
    secret = 'a "quoted" \\ secret & more'
    serve_token(serve, rest(request_body_credential_rewrite=True), secret=secret)

    def send(kind, body, *words):
        (lab.folder / "body").write_bytes(body if isinstance(body, bytes) else body.encode())
        options = (f"-HContent-Type: {kind}", "--data-binary", f"@{lab.folder}/body")
        return outcome(lab, *options, *words, URL)

    def sent(*words):
        assert send(*words) == (200, None)
        return origin.requests[-1].body.decode()

    text = json.dumps([PLACEHOLDER, "a\nsk-OPENSHELL-RESOLVE-ENV-TOKEN"])
    assert json.loads(sent("Application/JSON; charset=utf-8", text)) == [secret, f"a\n{secret}"]
    zipped = sent("application/json", gzip.compress(text.encode()), "-HContent-Encoding: gzip")
    assert json.loads(zipped)[0] == secret
    assert "Content-Encoding" not in origin.requests[-1].headers
    form = sent("application/x-www-form-urlencoded", f"a=1&key={quote(OPENSHELL)}")
    assert parse_qs(form) == {"a": ["1"], "key": [secret]}
    assert sent("text/plain", f"<{PLACEHOLDER}>", "-HTransfer-Encoding: chunked") == f"<{secret}>"
    assert sent("application/octet-stream", PLACEHOLDER) == PLACEHOLDER

    count = len(origin.requests)
    assert send("text/plain", "postern-secret-NO") == (403, "credential_unavailable")
    for coding in ("gzip", "compress", "gzip, gzip"):
        assert send("text/plain", "x", f"-HContent-Encoding: {coding}")[0] == 400
    assert len(origin.requests) == count


def test_websocket_text_is_rewritten_where_the_endpoint_opts_in(lab, serve):
    origin = Origin(lab, ws.echo)
    secret = 'a "quoted" secret'
    rewriting = rest(path="/on", websocket_credential_rewrite=True)
    serve_token(serve, rewriting, rest(path="/off"), secret=secret)

    client = ws.Client(lab, "/on")
    text = json.dumps({"token": PLACEHOLDER})
    client.send(ws.frame(ws.TEXT, text[:20], final=False), ws.frame(ws.CONTINUATION, text[20:]))
    assert json.loads(client.receive().payload) == {"token": "*" * (len(secret) + 2)}
    assert json.loads(origin.requests[0].frames[0].payload) == {"token": secret}
    client.send(ws.frame(ws.TEXT, "postern-secret-NO"))
    assert client.closing()[0] == 1008

    client = ws.Client(lab, "/off")
    client.send(ws.frame(ws.TEXT, PLACEHOLDER))
    assert client.receive().payload == PLACEHOLDER.encode()
    client.send(ws.frame(ws.BINARY, "unreadable"))
    assert client.closing()[0] == 1008


def test_inject_sets_its_header_only_where_bound_and_yields_to_a_placeholder(lab, serve):
    origin = Origin(lab, names=(HOST, OTHER))
    inject = {"header": "Authorization", "value": "Bearer {secret}"}
    bound = [{"host": HOST, "path": "/acme/**"}]
    serve_token(serve, rest(), rest(OTHER), inject=inject, endpoints=bound)
    curl(lab, f"{URL}/acme/a")
    curl(lab, "-HAuthorization: dummy", "-HAuthorization: two", f"{URL}/acme/a")
    curl(lab, "-u", f"git:{PLACEHOLDER}", f"{URL}/acme/a")
    curl(lab, f"{URL}/else")
    curl(lab, f"https://{OTHER}/acme/a")
    assert [seen.headers.get_all("Authorization") for seen in origin.requests] == [
        [f"Bearer {SECRET}"],
        [f"Bearer {SECRET}"],
        [basic(f"git:{SECRET}")],
        None,
        None,
    ]


def test_a_credential_goes_only_to_its_host_port_and_path(lab, serve):
    origins = [Origin(lab, names=(HOST, OTHER)), Origin(lab, port=8443)]
    denying = rest(deny_rules=[{"method": "DELETE"}])
    bound = [{"host": HOST, "path": "/acme/**"}]
    postern = serve_token(serve, denying, rest(OTHER), rest(port=8443), endpoints=bound)
    for url in (
        f"https://{OTHER}/acme/a",
        f"{URL}:8443/acme/a",
        f"{URL}/acme-not/a",
        f"{URL}/acme/../evil",
        f"{URL}/acme/%2e%2e/evil",
        f"{URL}/acme;x/a",
    ):
        assert outcome(lab, "--path-as-is", *BEARER, url) == MISUSE, url
    assert outcome(lab, f"https://{OTHER}/?k={quote(OPENSHELL)}") == MISUSE
    assert outcome(lab, "-u", f"a:{PLACEHOLDER}", f"https://{OTHER}/") == MISUSE
    assert outcome(lab, "-XTRACE", *BEARER, f"{URL}/acme/a") == MISUSE
    assert outcome(lab, f"-H{PLACEHOLDER}: x", f"{URL}/acme/a") == MISUSE
    assert outcome(lab, "-XDELETE", *BEARER, f"{URL}/acme/a") == (403, "deny_rule_matched")
    assert [origin.connections for origin in origins] == [0, 0]
    assert "TOKEN" in postern.record(host=OTHER)["message"]
    assert postern.metric("postern_credential_uses_total") == 0
    assert outcome(lab, *BEARER, f"{URL}/acme/a") == (200, None)


def test_plain_http_carries_a_credential_only_where_the_operator_names_it(lab, serve):
    origin = Origin(lab, port=8080, tls=False, names=(HOST, OTHER))
    bound = [{"host": HOST, "port": 8080}, {"host": OTHER, "port": 8080, "scheme": "http"}]
    serve_token(serve, rest(port=8080), rest(OTHER, 8080), endpoints=bound)
    refused = curl(lab, *BEARER, f"http://{HOST}:8080/")
    assert refused.reason == "credential_misuse" and "without TLS" in refused.body
    assert curl(lab, *BEARER, f"http://{OTHER}:8080/").status == 200
    assert [seen.headers["Authorization"] for seen in origin.requests] == [f"Bearer {SECRET}"]


def test_an_unresolved_placeholder_never_reaches_the_origin(lab, serve):
    origin = Origin(lab)
    serve(policy(endpoint()))
    for words in (
        (*BEARER, URL),
        ("-u", f"a:{OPENSHELL}", URL),
        (f"{URL}/{OPENSHELL}",),
        (f"{URL}/?k=%70ostern%2Dsecret-TOKEN",),
    ):
        answer = curl(lab, *words)
        assert (answer.status, answer.reason) == (403, "credential_unavailable")
        assert "'TOKEN'" in answer.json()["error"]
    assert curl(lab, "-HX: openshell:resolve:env:", URL).status == 403
    assert origin.connections == 0


def test_two_teams_each_have_their_own_token_under_one_name(lab, serve):
    origin = Origin(lab)
    lab.workload.ip(*(f"address add 10.77.0.{last}/24 dev eth0" for last in (3, 4)))
    config = {
        "credentials": {"TOKEN": credential(), "ci-token": credential({"env": "CI"})},
        "workloads": {
            "dev": {"sources": "10.77.0.2", "credentials": ["TOKEN"]},
            "ci": {"sources": "10.77.0.3", "credentials": {"TOKEN": "ci-token"}},
            "guest": {"sources": "10.77.0.4"},
        },
    }
    postern = serve(policy(rest()), config=config, env={"TOKEN": SECRET, "CI": "the-ci-secret"})
    for last in (2, 3):
        assert curl(lab, "--interface", f"10.77.0.{last}", *BEARER, URL).status == 200
    assert outcome(lab, "--interface", "10.77.0.4", *BEARER, URL) == MISUSE
    theirs = "-HX-Api-Key: postern-secret-ci-token"
    assert outcome(lab, "--interface", "10.77.0.2", theirs, URL) == MISUSE
    tokens = [seen.headers["Authorization"] for seen in origin.requests]
    assert tokens == [f"Bearer {SECRET}", "Bearer the-ci-secret"]
    assert postern.record(workload="ci")["credentials"] == ["ci-token"]


def test_exclusive_refuses_a_strangers_credential_anywhere_on_the_host(lab, serve):
    origin = Origin(lab, names=(HOST, OTHER))
    bound = [{"host": HOST, "path": "/acme/**"}]
    places = also_in(query=["access_token"])
    serve_token(serve, rest(), rest(OTHER), exclusive=True, endpoints=bound, **places)
    theirs, url = "tok_of_a_stranger_0123456789", f"{URL}/acme/a"
    for words in (
        (f"-HAuthorization: Bearer {theirs}", url),
        (f"-HAuthorization: Bearer {theirs}", f"{URL}/stranger/upload"),
        (*BEARER, f"-HAuthorization: Bearer {theirs}", url),
        (f"-HAuthorization: Bearer {theirs} {PLACEHOLDER}", url),
        (*BEARER, f"-HX_API_KEY: {theirs}", url),
        ("-u", "stranger:password", url),
        ("-u", f"{theirs}:{PLACEHOLDER}", url),
        (*BEARER, f"{url}?%61ccess_token={theirs}"),
    ):
        answer = curl(lab, *words)
        assert answer.reason == "credential_misuse" and theirs not in answer.body, words
    assert origin.connections == 0
    for words in (
        (url,),
        ("-u", f"x-access-token:{PLACEHOLDER}", url),
        (f"{url}?access_token={PLACEHOLDER}",),
        (f"-HAuthorization: Bearer {theirs}", f"https://{OTHER}/"),
        (*BEARER, "-HCookie: session=theirs", url),
    ):
        assert outcome(lab, *words) == (200, None), words
    assert "Cookie" not in origin.requests[-1].headers


def test_a_policy_binds_a_credential_that_has_no_endpoints_of_its_own(lab, serve):
    origin = Origin(lab, names=(HOST, OTHER))
    binding = {"credential_binding": {"provider": "TOKEN"}}
    text = policy(rest(**binding), rest(OTHER, credential_binding={"provider": "OWN"}))
    config = {"credentials": {"TOKEN": credential(endpoints=[]), "OWN": credential()}}
    serve(text, config=config, env={"TOKEN": SECRET})
    assert outcome(lab, *BEARER, f"https://{OTHER}/") == MISUSE
    assert outcome(lab, "-HX-Api-Key: postern-secret-OWN", f"https://{OTHER}/") == MISUSE
    assert outcome(lab, *BEARER, URL) == (200, None)
    assert [seen.headers["Authorization"] for seen in origin.requests] == [f"Bearer {SECRET}"]


@pytest.mark.parametrize("allowed", [False, True])
def test_an_uninspected_endpoint_needs_allow_uninspected_credentials(lab, serve, allowed):
    origin = Origin(lab, names=(HOST, OTHER))
    keys = {"allow_uninspected_credentials": allowed}
    ends = endpoint(**keys), endpoint(OTHER, tls="skip", **keys)
    postern = serve_token(serve, *ends, endpoints=[{"host": HOST}, {"host": OTHER}])
    assert ("allow_uninspected_credentials" in postern.stderr()) != allowed
    assert outcome(lab, *BEARER, URL) == ((200, None) if allowed else MISUSE)
    curl(lab, "--cacert", lab.origin_ca.certificate, f"https://{OTHER}/")
    assert postern.record(host=OTHER).get("reason") == (None if allowed else "credential_misuse")
    tokens = [seen.headers["Authorization"] for seen in origin.requests]
    assert tokens == ([f"Bearer {SECRET}", None] if allowed else [])


def test_offline_commands_judge_a_binding_without_the_secret(tmp_path):
    (tmp_path / "policy.yaml").write_text(policy(rest(), rest(OTHER)))
    source = {"command": ["touch", "ran"]}
    config = {"policy": "policy.yaml", "credentials": {"my-token": credential(source)}}
    (tmp_path / "postern.yaml").write_text(json.dumps({**config, "state_dir": "state"}))
    flags = ("--config", tmp_path / "postern.yaml")
    explain = ("explain", *flags, "--binary", "/bin/x", "-H", "Api-Key: postern-secret-my-token")
    assert run("check", *flags).returncode == 0
    assert run(*explain, URL).returncode == 0
    assert "credential_misuse" in run(*explain, f"https://{OTHER}/").stdout
    assert "export my_token='postern-secret-my-token'\n" in run("env", *flags).stdout
    assert not (tmp_path / "ran").exists()


def test_mistakes_in_the_configuration_are_named_and_a_pasted_secret_is_not_shown(tmp_path):
    env = {"from": {"env": "A"}}
    oauth2 = {"token_url": URL, "client_id": "id"}
    mistakes = [
        ("pasted_secret", "no secret is written here"),
        ({"from": "pasted_secret"}, "expected one source"),
        ({"from": {"env": "A", "file": "b"}}, "expected one source"),
        ({"from": {"evn": "A"}}, "did you mean 'env'"),
        ({"from": {"env": "$A"}}, "bare name"),
        ({"from": {"command": "gh auth token"}}, "list of arguments"),
        ({"from": {"command": ["a"], "refresh": "2m", "expires": "1m"}}, "shorter"),
        ({"from": {"oauth2": oauth2}}, "'client_secret', 'refresh_token' or both"),
        ({"from": {"oauth2": {**oauth2, "client_secret": "pasted_secret"}}}, "expected one source"),
        ({"from": {"aws": {"access_key_id": "a"}}}, "secret_access_key"),
        ({**env, "endpoints": [{"host": URL}]}, "no scheme"),
        ({**env, "endpoints": [{"host": "*.com"}]}, "three labels"),
        ({**env, "endpoints": [{"host": HOST, "path": "acme"}]}, "start with '/'"),
        ({**env, "inject": {"header": "a", "value": "Bearer"}}, "{secret} once"),
        ({**env, "inject": {"header": "Host"}}, "name of a header"),
        ({**env, **also_in(header=["a"])}, "did you mean 'headers'"),
        ({**env, **also_in(headers=["x-*"])}, "name of a header"),
        ({**env, **also_in(query=["a, b"])}, "one exact name"),
        ({**env, **also_in(path="/bot/**")}, "{secret} once"),
        ({**env, **also_in(path="{secret}/**")}, "{secret} once"),
        ({**env, "in": ["headers"]}, "mapping"),
        ({"from": {"aws": {"command": ["a"]}}, **also_in(query="k")}, "is never sent"),
    ]
    credentials = {f"C{number}": keys for number, (keys, _) in enumerate(mistakes)}
    workloads = {"w": {"sources": "10.0.0.1", "credentials": ["MISSING"]}}
    config = tmp_path / "postern.yaml"
    config.write_text(json.dumps({"credentials": credentials, "workloads": workloads}))
    result = run("check", "--config", config)
    assert result.returncode == 2 and "pasted_secret" not in result.stderr
    assert "'credentials' has no 'MISSING'" in result.stderr
    for number, (_, message) in enumerate(mistakes):
        own = (f"credentials.C{number}.", f"credentials.C{number}:")
        lines = [line for line in result.stderr.splitlines() if own[0] in line or own[1] in line]
        assert message in "".join(lines)
