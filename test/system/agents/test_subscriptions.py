"""Claude Code and Codex, with no API key, after their own login to a scripted server."""

import json

import pytest
from support.agents import (
    BEFORE,
    LAST_WORDS,
    NOTES,
    PROMPT,
    Provider,
    Screen,
    assert_chores_are_done,
    assert_tokens_are_counted,
    install_under_nvm,
    play_model,
    records,
)
from support.logins import ACCOUNT, JSON, Issuer

NAMES = "api.anthropic.com platform.claude.com api.openai.com auth.openai.com chatgpt.com".split()
KEY = "made-up-key-0123456789"
SCOPES = "user:profile user:inference"
WORKSPACE = {
    "id": ACCOUNT,
    "workspace_backend_origin": "https://chatgpt.com",
    "account_routing_override": "NO_CONSTRAINT",
}
PAGES = {
    "/api/hello": {},
    "/v1/oauth/hello": {},
    "/api/oauth/profile": {
        "account": {"uuid": "user", "email": "user@example.test"},
        "organization": {"uuid": "team", "organization_type": "claude_max"},
    },
    "/api/oauth/claude_cli/roles": {"organization_role": "admin"},
    "/backend-api/wham/accounts/check": {"accounts": [WORKSPACE]},
    "/api/accounts/deviceauth/usercode": {"device_auth_id": "d", "user_code": "U", "interval": "1"},
    "/api/accounts/deviceauth/token": dict.fromkeys(
        ("authorization_code", "code_challenge", "code_verifier"), "made-up"
    ),
}
# What a browser does once the user has agreed.
CALLBACK = r"""codex login 2>&1 | while read -r line; do
  state=$(echo "$line" | sed -n 's/.*[?&]state=\([^&]*\).*/\1/p')
  [ -z "$state" ] || curl -sSL "http://127.0.0.1:1455/auth/callback?code=the-code&state=$state"
done; cat ~/.codex/auth.json"""
EVERYTHING_READABLE = "env; cat /proc/[0-9]*/environ; find ~ /tmp . {} -type f -exec cat {{}} +"


class Service(Provider):
    """A model call needs the newest access token, or the API key."""

    def __init__(self, box, issuer):
        self.issuer = issuer
        super().__init__(box, NAMES, self.answer)

    def answer(self, request, folder):
        path = request.path.partition("?")[0]
        if path.endswith("/oauth/token"):
            return self.issuer.answer(request)
        if path in PAGES:
            request.read_body()
            return request.reply(json.dumps(PAGES[path]), 200, JSON)
        if request.command == "GET" or self.issuer.accepts(request) or KEY in str(request.headers):
            return play_model(request, folder)
        request.read_body()
        error = {"type": "authentication_error", "message": "The token has expired"}
        request.reply(json.dumps({"type": "error", "error": error}), 401, JSON)


def log_in_claude(box):
    screen = Screen(box, *box.words(), "claude", "auth", "login")
    screen.wait_for("Paste code")
    screen.type("the-code#the-state\r")
    screen.wait_until(lambda: screen.process.poll() is not None)
    assert screen.process.returncode == 0, screen.text()
    return screen.output.decode()


def log_in_codex(box):
    result = box.run(*box.words(), "codex", "login", "--device-auth")
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


AGENTS = {
    "claude": (log_in_claude, ("-p",), "❯", "ANTHROPIC_API_KEY"),
    "codex": (log_in_codex, ("exec",), "›", "OPENAI_API_KEY"),
}


def set_up(box, agent):
    install_under_nvm(box)
    settings = {"permissions": {"allow": ["Bash", "Edit"]}}
    box.write(box.home / ".claude/settings.json", json.dumps(settings))
    box.must("postern", "init", "--agent", agent)


def do_chores(box, agent, on_screen=False, **options):
    """Gives what the user saw."""
    _, headless, prompt, _ = AGENTS[agent]
    box.write(box.project / NOTES, BEFORE + "\n")
    (box.project / "ran.txt").unlink(missing_ok=True)
    if on_screen:
        screen = Screen(box, *box.words(), agent)
        screen.wait_for(prompt)
        screen.say(PROMPT, until=LAST_WORDS)
        output = screen.leave()
    else:
        result = box.run(*box.words(), agent, *headless, PROMPT, **options)
        output = result.stdout + result.stderr
        assert result.returncode == 0 and LAST_WORDS in result.stdout, output
    assert_chores_are_done(box)
    return output


@pytest.fixture(autouse=True)
def show_requests(box):
    yield
    for one in records(box):
        print(*(one.get(key) for key in ("decision", "method", "host", "path", "status", "reason")))


@pytest.mark.parametrize("agent", AGENTS)
def test_one_login_serves_across_a_refresh_a_restart_and_projects(box, agent):
    log_in, _, _, key = AGENTS[agent]
    issuer = Issuer(jwts=agent == "codex", scope=SCOPES)
    service = Service(box, issuer)
    set_up(box, agent)
    greeting = log_in(box)
    assert f"postern logout {agent.upper()}" in greeting and "postern refused" not in greeting
    issuer.assert_no_token_in(greeting)

    issuer.access_token = "expired"
    seen = do_chores(box, agent)
    assert issuer.asked[-1]["grant_type"] == "refresh_token"
    readable = box.sh(EVERYTHING_READABLE.format(box.state), errors="replace").stdout
    assert "postern-refresh-" in readable
    issuer.assert_no_token_in(readable)

    box.project = box.folder(box.home / "other")
    box.must("git", "init", "-q")
    box.must("postern", "init", "--agent", agent)
    seen += do_chores(box, agent, on_screen=True)
    issuer.assert_no_token_in(seen)
    assert "postern refused" not in seen and "postern: " not in seen, seen[-1500:]
    assert len(issuer.issued) == len(issuer.asked)
    assert_tokens_are_counted(box, at_least=6)
    last = service.model_calls()[-1]
    assert last.headers["Authorization"] == f"Bearer {issuer.access_token}"
    if agent == "claude":
        assert "oauth-2025-04-20" in last.headers["anthropic-beta"]
        assert "x-api-key" not in last.headers
    else:
        assert last.headers["Host"] + last.target == "chatgpt.com/backend-api/codex/responses"
        assert last.headers["ChatGPT-Account-ID"] == ACCOUNT

    do_chores(box, agent, env={key: KEY})
    assert KEY in str(service.model_calls()[-1].headers)


def test_claude_code_logs_in_on_its_screen(box):
    issuer = Issuer(scope=SCOPES)
    Service(box, issuer)
    set_up(box, "claude")
    screen = Screen(box, *box.words(), "claude")
    screen.wait_for("❯")
    screen.say("/login", until="Paste code")
    screen.type("the-code#the-state")
    screen.wait_for("Login successful", keys="\r")
    screen.wait_until(lambda: "to continue" not in screen.text(), keys="\r")
    screen.say(PROMPT, until=LAST_WORDS)
    assert "postern refused" not in screen.leave()
    assert_chores_are_done(box)
    assert box.must("postern", "logout") == "forgot the login CLAUDE\n"
    assert "postern-" not in box.output("cat ~/.claude/.credentials.json")


def test_codex_logs_in_by_its_callback_and_is_logged_out(box):
    issuer = Issuer(jwts=True)
    Service(box, issuer)
    set_up(box, "codex")
    result = box.sh(CALLBACK)
    assert result.returncode == 0 and "postern refused" not in result.stderr, result.stderr
    assert [one["grant_type"] for one in issuer.asked] == ["authorization_code"]
    assert "postern-refresh-" in result.stdout
    issuer.assert_no_token_in(result.stdout)
    assert box.must("postern", "logout", "CODEX") == "forgot the login CODEX\n"
    assert "Not logged in" in box.sh("codex login status").stderr


def test_claude_code_takes_a_token_from_its_variable(box):
    issuer = Issuer()
    issuer.grant({})
    Service(box, issuer)
    set_up(box, "claude")
    box.env["CLAUDE_CODE_OAUTH_TOKEN"] = issuer.access_token
    seen = do_chores(box, "claude")
    assert "postern refused" not in seen and "postern: " not in seen, seen
    assert_tokens_are_counted(box)
    issuer.assert_no_token_in(box.sh(EVERYTHING_READABLE.format(""), errors="replace").stdout)
