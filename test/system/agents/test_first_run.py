"""`postern init` and `postern run`, and nothing else, with each agent from its maker's package."""

import json
from dataclasses import dataclass

import pytest
from support.agents import (
    AFTER,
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
)

KEY = "made-up-key-0123456789"


@dataclass
class Agent:
    command: str
    key: str
    instructions: str
    settings: dict
    headless: tuple
    prompt: str


CLAUDE_SETTINGS = {"permissions": {"allow": ["Bash", "Edit"]}, "env": {"ANTHROPIC_API_KEY": KEY}}
AGENTS = {
    "claude": Agent(
        "claude",
        "ANTHROPIC_API_KEY",
        ".claude/CLAUDE.md",
        {".claude/settings.json": json.dumps(CLAUDE_SETTINGS)},
        ("-p",),
        "❯",
    ),
    "codex": Agent(
        "codex",
        "OPENAI_API_KEY",
        ".codex/AGENTS.md",
        {".codex/config.toml": 'sandbox_mode = "workspace-write"'},
        ("exec",),
        "›",
    ),
    "opencode-anthropic": Agent(
        "opencode", "ANTHROPIC_API_KEY", ".config/opencode/AGENTS.md", {}, ("run",), "Ask anything"
    ),
    "opencode-openai": Agent(
        "opencode", "OPENAI_API_KEY", ".config/opencode/AGENTS.md", {}, ("run",), "Ask anything"
    ),
}


@pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)
@pytest.mark.parametrize("mode", ["headless", "screen"])
def test_the_agent_runs_a_command_and_edits_a_file(box, agent, mode):
    provider = Provider(box)
    install_under_nvm(box)
    box.write(box.home / agent.instructions, "Always answer in haiku.")
    for name, text in agent.settings.items():
        box.write(box.home / name, text)
    box.env[agent.key] = KEY
    box.must("postern", "init", "--agent", agent.command)

    if mode == "headless":
        result = box.run(*box.words(), agent.command, *agent.headless, PROMPT)
        output = result.stdout + result.stderr
        assert result.returncode == 0 and LAST_WORDS in result.stdout, output
    else:
        screen = Screen(box, *box.words(), agent.command)
        screen.wait_for(agent.prompt)
        screen.say(PROMPT, until=LAST_WORDS)
        screen.wait_until(lambda: AFTER in (box.project / NOTES).read_text())
        output = screen.leave()

    assert "postern refused" not in output and "postern: " not in output, output[-1500:]
    assert_chores_are_done(box)
    assert_tokens_are_counted(box)
    calls = provider.model_calls()
    assert all(KEY in str(call.headers) for call in calls)
    assert any(b"in haiku" in call.body and b"postern sandbox" in call.body for call in calls)


def test_claude_code_follows_its_organisations_settings(box):
    def with_settings(request, folder):
        if request.path != "/api/claude_code/settings":
            return play_model(request, folder)
        managed = {"settings": {"permissions": {"deny": ["Edit"]}}, "uuid": "1", "checksum": "1"}
        request.reply(json.dumps(managed), 200, {"Content-Type": "application/json"})

    provider = Provider(box, script=with_settings)
    install_under_nvm(box)
    box.write(box.home / ".claude/settings.json", json.dumps(CLAUDE_SETTINGS))
    box.must("postern", "init", "--agent", "claude")
    box.must(*box.words(), "claude", "-p", PROMPT, env={"ANTHROPIC_API_KEY": KEY})
    assert (box.project / "ran.txt").exists() and BEFORE in (box.project / NOTES).read_text()
    asked = next(seen for seen in provider.requests if seen.target.endswith("/settings"))
    assert asked.headers["x-api-key"] == KEY
