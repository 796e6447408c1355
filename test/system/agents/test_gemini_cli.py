"""`postern init` and `postern run`, and nothing else, with Gemini CLI from Google's package."""

import json

import pytest
from support import gemini
from support.agents import (
    AFTER,
    BEFORE,
    COMMAND,
    LAST_WORDS,
    NOTES,
    PROMPT,
    Provider,
    Screen,
    assert_chores_are_done,
    assert_tokens_are_counted,
    install_under_nvm,
)

KEY = "made-up-key-0123456789"
POLICY = """
[[rule]]
toolName = ["run_shell_command", "replace"]
decision = "allow"
priority = 100
allowRedirection = true
allowCommandSubstitution = true
"""
# Before a turn, it asks a small model which model the task needs.
ROUTING = {"complexity_reasoning": "Easy", "complexity_score": 1}
ROUTING |= {"reasoning": "Easy", "model_choice": "flash"}


def play_gemini(request, folder):
    body = request.read_body()
    if ":streamGenerateContent" not in request.path:
        return gemini.reply(request, [{"text": json.dumps(ROUTING)}])
    change = {"old_string": BEFORE, "new_string": AFTER, "instruction": "Finish"}
    chores = [
        {"name": "run_shell_command", "args": {"command": COMMAND}},
        {"name": "replace", "args": {"file_path": f"{folder}/{NOTES}", **change}},
    ]
    parts = [part for turn in json.loads(body)["contents"] for part in turn["parts"]]
    done = sum("functionResponse" in part for part in parts)
    steps = [*({"functionCall": chore} for chore in chores), {"text": LAST_WORDS}]
    gemini.reply(request, [steps[done]])


@pytest.mark.parametrize("mode", ["headless", "screen"])
def test_gemini_cli_runs_a_command_and_edits_a_file(box, mode):
    provider = Provider(box, [gemini.HOST], play_gemini)
    install_under_nvm(box)
    box.write(box.home / ".gemini/GEMINI.md", "Always answer in haiku.")
    box.write(box.home / ".gemini/policies/chores.toml", POLICY)
    box.env["GEMINI_API_KEY"] = KEY
    box.must("postern", "init", "--agent", "gemini")

    if mode == "headless":
        result = box.run(*box.words(), "gemini", "-p", PROMPT)
        output = result.stdout + result.stderr
        assert result.returncode == 0 and LAST_WORDS in result.stdout, output
    else:
        screen = Screen(box, *box.words(), "gemini")
        screen.wait_for("Type your message")
        screen.say(PROMPT, until=LAST_WORDS)
        output = screen.leave("/quit")

    assert "postern refused" not in output and "postern: " not in output, output[-1500:]
    assert_chores_are_done(box)
    assert_tokens_are_counted(box)
    calls = provider.requests
    assert all(call.headers["x-goog-api-key"] == KEY for call in calls)
    assert any(b"in haiku" in call.body and b"postern sandbox" in call.body for call in calls)


def test_a_page_is_fetched_through_the_policy(box):
    site = "docs.example.test"

    def play(request, folder):
        if request.path == "/guide":
            return request.reply("The guide's own words")
        body = request.read_body()
        if ":streamGenerateContent" not in request.path:
            return gemini.reply(request, [{"text": json.dumps(ROUTING)}])
        fetch = {"name": "web_fetch", "args": {"url": f"https://{site}/guide"}}
        is_done = "functionResponse" in json.loads(body)["contents"][-1]["parts"][0]
        gemini.reply(request, [{"text": LAST_WORDS} if is_done else {"functionCall": fetch}])

    provider = Provider(box, [gemini.HOST, site], play)
    install_under_nvm(box)
    box.write(box.home / ".gemini/policies/web.toml", POLICY.replace("replace", "web_fetch"))
    box.env["GEMINI_API_KEY"] = KEY
    box.must("postern", "init", "--agent", "gemini")

    refused = box.run(*box.words(), "gemini", "-p", PROMPT)
    assert site in refused.stderr
    assert "/guide" not in [seen.target for seen in provider.requests]
    box.must("postern", "suggest", "--apply")
    allowed = box.run(*box.words(), "gemini", "-p", PROMPT)
    assert "postern refused" not in allowed.stderr and "deprecated" not in allowed.stderr
    last_call = provider.requests[-1].body
    assert b"own words" in last_call
    declared = json.loads(last_call)["tools"][0]["functionDeclarations"]
    assert "google_web_search" not in [one["name"] for one in declared]
