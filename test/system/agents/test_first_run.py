"""`postern init` and `postern run`, and nothing else, with each agent from its maker's package."""

import json
from dataclasses import dataclass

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
    records,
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

    try:
        if mode == "headless":
            result = box.run(*box.words(), agent.command, *agent.headless, PROMPT)
            output = result.stdout + result.stderr
            assert result.returncode == 0 and LAST_WORDS in result.stdout, output
        else:
            screen = Screen(box, *box.words(), agent.command)
            screen.wait_for(agent.prompt)
            screen.say(PROMPT, until=LAST_WORDS)
            output = screen.leave()
    finally:
        for r in records(box): print({k: r.get(k) for k in "decision method host path reason binary operation".split()})

    assert "postern refused" not in output and "postern: " not in output, output[-1500:]
    assert_chores_are_done(box)
    assert_tokens_are_counted(box)
    assert not [r for r in records(box) if r.get("decision") == "deny"]
    calls = provider.model_calls()
    assert all(KEY in str(call.headers) for call in calls)
    assert any(b"in haiku" in call.body and b"postern sandbox" in call.body for call in calls)
