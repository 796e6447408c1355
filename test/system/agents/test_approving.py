"""Claude Code is refused, a person answers at another terminal, and it goes on."""

import json
import re
from types import SimpleNamespace

import pytest
import yaml
from support import agents
from support.agents import LAST_WORDS, PROMPT, Provider, Screen, install_under_nvm, play_model
from support.approvals import meanwhile
from support.git import GIT_ENV, GitOrigin
from support.origin import Origin
from support.policies import endpoint
from support.projects import init
from support.rpc import rule
from support.wire import Listener

DOCS, MCP, DATABASE = (f"{name}.example.test" for name in ("docs", "mcp", "db"))
TOOL = "mcp__mail__send"
SETTINGS = {"permissions": {"allow": ["Bash", TOOL]}}
GREETED = f"import socket; print(socket.create_connection(('{DATABASE}', 5432)).recv(999))"


def mcp_server(request):
    message = json.loads(request.read_body() or "{}")
    if "id" not in message:
        return request.reply("", 202 if request.command == "POST" else 405)
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "mail", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "send", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "the mail is sent"}]},
    }.get(message["method"], {})
    reply = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})
    request.reply(reply, headers={"Content-Type": "application/json"})


def set_up(box):
    install_under_nvm(box)
    box.write(box.home / ".claude/settings.json", json.dumps(SETTINGS))
    box.env["ANTHROPIC_API_KEY"] = "made-up-key-0123456789"
    file, _ = init(box, "--agent", "claude")
    policy = yaml.safe_load(file.read_text())
    methods = ("initialize", "notifications/initialized", "tools/list", "tools/call")
    asks = [{"method": "tools/call", "tool": "send"}]
    policy["network_policies"]["work"] = {
        "binaries": ["/**"],
        "endpoints": [
            endpoint(access="full", ask_rules=[{"refs": ["refs/heads/**"]}]),
            endpoint(MCP, 9443, protocol="mcp", rules=[*map(rule, methods)], ask_rules=asks),
        ],
    }
    file.write_text(yaml.safe_dump(policy))
    box.must("git", "commit", "-qm", "Start", "--allow-empty", env=GIT_ENV)


def last_result(call):
    blocks = [b for m in call["messages"] if isinstance(m["content"], list) for b in m["content"]]
    return json.dumps([block for block in blocks if block["type"] == "tool_result"][-1:])


@pytest.mark.parametrize("way", ["held", "retried"])
def test_a_fetch_a_push_a_tool_and_a_tunnel_each_take_one_answer(box, monkeypatch, way):
    bare = GitOrigin(box.lab).create()
    Origin(box.lab, lambda request: request.reply("the guide"), names=(DOCS,), port=8443)
    mail = Origin(box.lab, mcp_server, names=(MCP,), port=9443)
    database = Listener(box.lab, names=(DATABASE,), port=5432, tls=False)
    database.socket.settimeout(120)
    meanwhile(lambda: database.accept_socket().sendall(b"the database"))
    set_up(box)
    chores = [
        ("Bash", {"command": f"curl -s https://{DOCS}:8443/guide"}),
        ("Bash", {"command": f"git push {bare.url} HEAD:refs/heads/work 2>&1"}),
        (TOOL, {"to": "ann"}),
        ("Bash", {"command": f'python3 -c "{GREETED}"'}),
    ]
    script = [chore for chore in chores for _ in range(1 if way == "held" else 2)]
    monkeypatch.setattr(agents, "chores", lambda tools, _: script if "Bash" in tools else [])
    answered = []

    def tell_the_user(request, folder):
        """The model is handed the refusal, and the user does what that says."""
        call = json.loads(body := request.read_body() or "{}")
        again = {"read_body": lambda: body, "reply": request.reply}
        asked = "messages" in call and re.search(r"postern allow (\w+)", last_result(call))
        if asked and asked[1] not in answered:
            answered.append(asked[1])
            box.must("postern", "allow", asked[1])
        play_model(SimpleNamespace(**{**vars(request), **again}), folder)

    provider = Provider(box, script=tell_the_user)
    servers = {"mcpServers": {"mail": {"type": "http", "url": f"https://{MCP}:9443/mcp"}}}
    words = (*box.words(), "claude", "-p", PROMPT, "--mcp-config", json.dumps(servers))
    if way == "held":
        screen = Screen(box, "postern", "approvals", "--follow")
        screen.wait_for("Waiting for questions")
    running = meanwhile(box.run, *words)
    if way == "held":
        for shown in ("/guide", "push refs/heads/work", '"to":"ann"', "a tunnel to"):
            screen.wait_until(lambda: shown in screen.text(), timeout=20)
            count = screen.output.count(b" allowed ")
            screen.wait_until(
                lambda: screen.output.count(b" allowed ") > count, keys="y", timeout=20
            )
        screen.wait_until(lambda: screen.process.poll() is not None, keys="q")

    result = running.result()
    assert result.returncode == 0 and LAST_WORDS in result.stdout, result.stdout + result.stderr
    told = b"".join(call.body for call in provider.model_calls()[-2:])
    assert all(words in told for words in (b"the guide", b"the mail is sent", b"the database"))
    assert "refs/heads/work" in bare.refs()
    assert sum(b"tools/call" in (seen.body or b"") for seen in mail.requests) == 1
    assert len(answered) == (0 if way == "held" else 4)
