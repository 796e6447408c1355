"""A client's own OAuth login, whose tokens postern keeps."""

import gzip
import json
import stat
import subprocess
import threading
import urllib.parse

import pytest
from support import wire
from support.credentials import URL, basic, credential, rest
from support.logins import ACCOUNT, JSON, OPENAI_CLAIMS, Issuer, claims_of, fields_of
from support.origin import Origin
from support.policies import HOST, endpoint, policy

from lab.namespace import wait_for
from lab.network import OTHER_ORIGIN
from lab.postern import BINARY, ROOT, Postern

LOGIN = "login.example.test"
TOKEN_URL = f"https://{LOGIN}/oauth/token"
CODE = {"grant_type": "authorization_code", "code": "the-code", "client_id": "agent"}
INJECT = {"header": "authorization", "value": "Bearer {secret}"}


def refresh_of(tokens, **more):
    return {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"], **more}


class Site:
    """The token endpoint runs `script`. The API echoes a request's token and all that are valid."""

    def __init__(self, lab):
        self.lab, self.issuer, self.state = lab, Issuer(), lab.folder / "state"
        self.script = self.issuer.answer
        self.server = Origin(lab, lambda one: self.script(one), (LOGIN,), address=OTHER_ORIGIN)
        self.api_script = self.echo
        self.api = Origin(lab, lambda one: self.api_script(one))
        self.postern = None

    def echo(self, request):
        request.read_body()
        status = 200 if self.issuer.accepts(request) else 401
        request.reply(json.dumps(self.issuer.issued[-1:]), status)

    def start(self, config=None, **keys):
        """One more postern on the same state folder."""
        listen = {"explicit": "127.0.0.1:3129", "transparent": [], "admin": "127.0.0.1:0"}
        source = {"login": {"token_url": TOKEN_URL}}
        usual = {"state_dir": self.state, "credentials": {"APP": credential(source, **keys)}}
        if self.postern:
            usual["listen"] = listen
        rules = policy(rest(), rest(LOGIN, allow_encoded_slash=True), rest(LOGIN, 80))
        postern = Postern(self.lab, rules, config=usual | (config or {}), env={"KEY": "a-real-key"})
        if not self.postern:
            self.postern = postern
            self.lab.workload.env |= dict.fromkeys(
                ("CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"),
                str(self.state / "ca.crt"),
            )
            self.lab.redirect()
        return postern

    def curl(self, url, *words):
        """The status, the whole reply, and its body."""
        text = self.lab.workload.must("curl", "-sSi", "--path-as-is", "--compressed", *words, url)
        return int(text.split()[1]), text, text.replace("\r", "").partition("\n\n")[2]

    def post(self, fields, *words, url=TOKEN_URL):
        body = fields if isinstance(fields, str) else urllib.parse.urlencode(fields)
        return self.curl(url, "--data-binary", body, *words)

    def tokens(self, fields=CODE, **options):
        status, text, body = self.post(fields, **options)
        assert status == 200, text
        self.issuer.assert_no_token_in(text)
        return fields_of(body.encode())

    def use(self, token, url=URL):
        status, text, _ = self.curl(url, "-H", f"Authorization: Bearer {token}")
        self.issuer.assert_no_token_in(text)
        return status

    def logout(self, *words):
        return self.lab.host.run(BINARY, "logout", "--state-dir", self.state, *words)


@pytest.fixture
def site(lab):
    return Site(lab)


def test_a_login_and_its_refresh_outlast_a_take_over(site):
    postern = site.start()
    first = site.tokens()
    old = wire.connect(site.lab)
    postern.start_another("--take-over")
    assert site.use(first["access_token"]) == 200
    site.tokens(refresh_of(first))
    old.request(headers={"authorization": "Bearer postern-secret-APP"})
    status, _, body = old.read_reply()
    assert status == 200
    site.issuer.assert_no_token_in(body.decode())


def test_a_login_is_kept_used_refreshed_and_forgotten(site):
    site.start(exclusive=True)
    assert "is not stored" in site.curl(URL, "-H", "Authorization: Bearer postern-secret-APP")[1]
    first = site.tokens()
    assert first["access_token"].startswith("sk-ant-oat01-") and first["expires_in"] == 3600
    assert site.use(first["access_token"]) == site.use("postern-secret-APP") == 200
    assert site.use(first["access_token"], f"https://{LOGIN}/elsewhere") == 403
    assert site.use(first["refresh_token"]) == 403

    second = site.tokens(json.dumps(refresh_of(first)))
    assert site.server.requests[-1].headers["Content-Type"] == "application/json"
    assert second["access_token"] != first["access_token"]
    site.tokens(refresh_of(first))
    assert site.use(first["access_token"]) == 200

    folder = site.state / "logins"
    assert {stat.S_IMODE(one.stat().st_mode) & 0o77 for one in (folder, *folder.iterdir())} == {0}
    assert [json.loads(one.read_text())["version"] for one in folder.glob("*.json")] == [1]
    site.issuer.assert_no_token_in(site.postern.audit_log.read_text() + site.postern.stderr())

    assert site.logout("OTHER").returncode == 1 and site.use(first["access_token"]) == 200
    assert site.logout("APP").stdout == "forgot the login APP\n"
    assert site.use(first["access_token"]) == 403
    status, _, body = site.post(refresh_of(second))
    assert (status, json.loads(body)["error"], len(site.issuer.asked)) == (400, "invalid_grant", 3)
    assert site.use(site.tokens()["access_token"]) == 200
    assert [site.logout().stdout for _ in range(2)][1] == "no login is stored\n"


def test_jwts_keep_their_claims_and_other_secrets_are_dropped(site):
    site.issuer.jwts = True
    site.issuer.extra = {"api_key": "minted", "user": {"name": "ann", "access_token": "minted"}}

    def script(request):
        _, reply = site.issuer.grant(fields_of(request.read_body()))
        body = json.dumps(reply | {"note": f"yours is {reply['refresh_token']}"})
        headers = {"Content-Encoding": "gzip", "Set-Cookie": "session=minted", **JSON}
        request.reply(gzip.compress(body.encode()), 200, headers)

    site.script = script
    site.start()
    _, text, body = site.post(CODE)
    site.issuer.assert_no_token_in(text)
    tokens = json.loads(body)
    assert "minted" not in text and tokens["user"] == {"name": "ann"}
    for name in ("access_token", "id_token"):
        assert claims_of(tokens[name])[OPENAI_CLAIMS]["chatgpt_account_id"] == ACCOUNT
        assert site.issuer.issued[0][name].split(".")[1] not in text
    assert site.use(tokens["access_token"]) == 200
    exchange = {"grant_type": "token-exchange", "subject_token": tokens["id_token"]}
    assert (site.post(exchange)[0], len(site.issuer.asked)) == (400, 1)


def test_a_device_login_with_replies_that_are_forms(site):
    replies = [(400, {"error": "authorization_pending"}), (200, {"error": "slow_down"})]

    def script(request):
        fields = fields_of(request.read_body())
        status, reply = replies.pop(0) if replies else site.issuer.grant(fields)
        request.reply(urllib.parse.urlencode(reply), status)

    site.script = script
    site.start()
    poll = {"grant_type": "urn:ietf:params:oauth:grant-type:device_code", "device_code": "d"}
    assert site.post(poll)[::2] == (400, "error=authorization_pending")
    assert site.post(poll)[::2] == (200, "error=slow_down")
    assert site.use(site.tokens(poll)["access_token"]) == 200


def test_once_one_is_stored_only_its_own_refresh_passes(site):
    site.start()
    own = site.tokens()
    spellings = "/oauth/token/ /OAuth/Token //oauth//token /oauth/%74oken /oauth%2Ftoken"
    spellings += " /oauth/token;a /oauth/token.json /oauth/token?a=b /oauth/x/../token"
    urls = [f"https://{LOGIN}{path}" for path in spellings.split()]
    for url in (*urls, f"https://{LOGIN.upper()}:443/oauth/token", f"http://{LOGIN}/oauth/token"):
        assert site.post(CODE, url=url)[0] in (400, 403), url
    assert "postern logout APP" in site.post(refresh_of({"refresh_token": "a-stranger's"}))[1]
    assert site.post({**CODE, "refresh_token": own["refresh_token"]})[0] == 403
    assert site.curl(f"{TOKEN_URL}?{urllib.parse.urlencode(CODE)}")[0] == 403
    assert site.curl(TOKEN_URL, "-F", "grant_type=authorization_code")[0] == 403
    assert len(site.server.requests) == 1

    both = urllib.parse.urlencode(CODE) + "&" + urllib.parse.urlencode(refresh_of(own))
    site.tokens(both, url=f"{TOKEN_URL}/?code=the-code")
    seen = site.server.requests[-1]
    assert seen.target == "/oauth/token" and b"code" not in seen.body


def test_a_reply_that_cannot_be_read_never_reaches_the_client(site):
    site.start()
    whole = json.dumps({"access_token": "the-real-token"})
    for body, status, headers in [
        (whole[:-1], 200, JSON),
        (f"[{whole}]", 200, JSON),
        ("<p>the-real-token</p>", 200, {}),
        ('{"accessToken": "the-real-token"}', 200, JSON),
        ('{"access_token": "the-real-token\\n"}', 200, JSON),
        ('{"access_token": "a", "refresh_token": ["the-real-token"]}', 200, JSON),
        (whole, 200, {"Content-Encoding": "gzip"}),
        (whole, 200, {"Content-Encoding": "compress"}),
        (whole + " " * 300_000, 200, JSON),
        (gzip.compress(whole.encode() + b" " * 300_000), 200, {"Content-Encoding": "gzip"}),
        ("", 302, {"Location": "/#access_token=the-real-token"}),
        ("<p>the-real-token</p>", 503, {}),
        (whole, 400, JSON),
    ]:
        site.script = lambda one: (one.read_body(), one.reply(body, status, headers))
        got, text, _ = site.post(CODE)
        assert got == (status if status >= 400 else 502) and "the-real-token" not in text, text
    assert not list(site.state.glob("logins/*.json"))


def test_two_processes_refresh_at_once_and_a_client_leaves(site):
    site.start()
    tokens = site.tokens()
    other = site.start()
    is_open = threading.Event()
    site.script = lambda request: (is_open.wait(60), site.issuer.answer(request))
    words = ("curl", "-sSf", "-d", urllib.parse.urlencode(refresh_of(tokens)), TOKEN_URL)
    leaving = site.lab.workload.start(*words)
    wait_for(lambda: len(site.server.requests) == 2, "the first refresh")
    through_other = ("-x", "127.0.0.1:3129", "--cacert", site.state / "ca.crt")
    waiting = [
        site.lab.host.start(*words, *through_other, stdout=subprocess.DEVNULL) for _ in range(3)
    ]
    leaving.kill()
    leaving.wait()
    is_open.set()
    assert [one.wait(60) for one in waiting] == [0, 0, 0]
    assert len(site.issuer.issued) == len(site.issuer.asked) == 5
    assert site.use(tokens["access_token"]) == 200 and other.stop() == 0


def test_a_server_that_issues_its_own_tokens_gets_the_clients_secret(site):
    site.start(inject=INJECT, endpoints=[{"host": LOGIN}])
    site.post(refresh_of(site.tokens()), "--user", "agent:its-secret")
    assert site.server.requests[-1].headers["Authorization"] == basic("agent:its-secret")
    assert len(site.issuer.issued) == 2


def test_the_token_server_is_never_reached_unread(site, serve):
    config = {"credentials": {"APP": credential({"login": {"token_url": TOKEN_URL}})}}
    postern = serve(policy(endpoint(LOGIN, tls="skip")), config=config)
    trust = ("--cacert", site.lab.origin_ca.certificate)
    site.lab.workload.run("curl", *trust, "-d", "a=b", TOKEN_URL)
    assert postern.record(decision="deny")["reason"] == "credential_misuse"
    assert site.server.requests == []


def test_a_damaged_file_is_named_and_never_replaced(site):
    site.start()
    tokens = site.tokens()
    (file,) = site.state.glob("logins/*.json")
    file.write_text('{"version": 2, "access_token": "from-the-future"}')
    used = site.curl(URL, "-H", f"Authorization: Bearer {tokens['access_token']}")
    for status, text, _ in (used, site.post(CODE), site.post(refresh_of(tokens))):
        assert status == 403 and "is damaged, or from a newer postern" in text
    assert site.logout().returncode == 0 and site.use(site.tokens()["access_token"]) == 200


def test_a_model_call_goes_to_the_account_that_the_client_presents(site):
    usage = {"usage": {"input_tokens": 5, "output_tokens": 7}}
    site.api_script = lambda one: (one.read_body(), one.reply(json.dumps(usage), 200, JSON))
    route = {"endpoint": f"{URL}/v1", "provider_type": "anthropic"}
    route["protocols"] = ["anthropic_messages"]
    names = ("KEY", "CLAUDE_CODE_OAUTH_TOKEN")
    credentials = dict.fromkeys(names, credential({"env": "KEY"}))
    credentials["APP"] = credential({"login": {"token_url": TOKEN_URL}})
    routes = [{"name": name, "credential": name, **route} for name in credentials]
    site.start({"credentials": credentials, "inference": {"hosts": [HOST], "routes": routes}})

    def sent(header):
        call = json.dumps({"model": "m", "max_tokens": 9, "messages": []})
        assert site.post(call, "-H", header, url=f"{URL}/v1/messages")[0] == 200
        headers = site.api.requests[-1].headers
        return [headers[name] for name in ("authorization", "x-api-key", "anthropic-beta")]

    login = sent(f"Authorization: Bearer {site.tokens()['access_token']}")
    assert login == [f"Bearer {site.issuer.access_token}", None, "oauth-2025-04-20"]
    assert site.postern.record(route="APP")["output_tokens"] == 7
    assert sent("x-api-key: postern-secret-KEY") == [None, "a-real-key", None]
    variable = sent("Authorization: Bearer postern-secret-CLAUDE_CODE_OAUTH_TOKEN")
    assert variable == ["Bearer a-real-key", None, "oauth-2025-04-20"]


def test_the_mcp_sdk_logs_in_and_a_client_with_no_token_shares_the_login(site):
    def authorization_server(request):
        if request.path == "/oauth/token":
            return site.issuer.answer(request)
        body = request.read_body()
        if request.path == "/register":
            return request.reply(json.dumps(json.loads(body) | {"client_id": "made"}), 201, JSON)
        metadata = {"issuer": f"https://{LOGIN}", "token_endpoint": TOKEN_URL}
        metadata["authorization_endpoint"] = f"https://{LOGIN}/authorize"
        metadata["registration_endpoint"] = f"https://{LOGIN}/register"
        request.reply(json.dumps(metadata | {"response_types_supported": ["code"]}), 200, JSON)

    def mcp_server(request):
        message = json.loads(request.read_body() or "{}")
        if request.path.startswith("/.well-known/"):
            metadata = {"resource": f"{URL}/mcp", "authorization_servers": [f"https://{LOGIN}"]}
            return request.reply(json.dumps(metadata), 200, JSON)
        if request.command != "POST":
            return request.reply("", 405)
        if "id" not in message:
            return request.reply("", 202)
        if not site.issuer.accepts(request):
            return request.reply("", 401, {"WWW-Authenticate": "Bearer"})
        result = {}
        if message["method"] == "initialize":
            result = {"protocolVersion": "2025-06-18", "capabilities": {}}
            result["serverInfo"] = {"name": "guarded", "version": "1"}
            site.issuer.access_token = "revoked"
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": result}
        request.reply(json.dumps(reply), 200, JSON)

    site.script, site.api_script = authorization_server, mcp_server
    site.start(inject=INJECT)
    held = site.lab.workload.must("node", ROOT / "test/node/mcp_login.js", f"{URL}/mcp")
    site.issuer.assert_no_token_in(held)
    assert [one["grant_type"] for one in site.issuer.asked] == [CODE["grant_type"], "refresh_token"]

    site.api_script = site.echo
    assert site.curl(URL)[0] == 200 and len(site.issuer.asked) == 2
    (file,) = site.state.glob("logins/*.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"expires_at": 1}))
    site.issuer.access_token = "expired"
    assert [site.curl(URL)[0] for _ in range(2)] == [200, 200]
    assert [one["client_id"] for one in site.issuer.asked[2:]] == ["made"]


def test_audit_required_holds_a_token_call_until_it_is_recorded(site):
    def answer(request):
        seen.extend(site.postern.audit_log.read_text().splitlines())
        site.issuer.answer(request)

    seen, site.script = [], answer
    site.start({"audit_required": True})
    site.tokens()
    assert [json.loads(line).get("path") for line in seen] == ["/oauth/token"]
