"""What each run puts in the sandbox's home."""

import json
import tomllib

from support.projects import fake_tools, init

SECRET = "decoy0secret0value"


def test_it_has_the_users_instructions_and_settings_without_their_secrets(box):
    fake_tools(box, "claude", "codex", "opencode")
    box.env["DEPLOY_TOKEN"] = "plain-words-decoy"
    claude = {
        "model": "opus",
        "sandbox": {"enabled": True},
        "env": {"ANYTHING": SECRET, "ANTHROPIC_MODEL": "haiku", "DISABLE_AUTOUPDATER": "0"},
        "apiKeyHelper": f"echo {SECRET}",
        "newFeature": {"accessToken": SECRET},
        "permissions": {"allow": [f"Bash(curl -H 'Authorization: Bearer {SECRET}')"]},
        "statusLine": {"command": f"{box.home}/.claude/hooks/line.sh"},
    }
    files = {
        "dotfiles/CLAUDE.md": "Be brief. Deploy with plain-words-decoy.\n@style.md",
        ".claude/style.md": f"No tabs. The database is postgres://me:{SECRET}@db/app.",
        ".claude/settings.json": "\ufeff" + json.dumps(claude),
        ".claude/.credentials.json": SECRET,
        ".claude/skills/ship/SKILL.md": f"Ship it, with ghp_{SECRET}0123456789.",
        ".claude/skills/ship/.env": SECRET,
        ".claude.json": json.dumps({"theme": "light", "mcpServers": {"a": {"args": [SECRET]}}}),
        "elsewhere/auth.json": SECRET,
        "elsewhere/config.toml": (
            'model = "gpt-5"\r\nsandbox_mode = "read-only"\r\n[tui]\r\nanimations = false\r\n'
            f'[mcp_servers.a]\r\nargs = ["{SECRET}"]\r\n'
        ),
        ".config/opencode/opencode.jsonc": (
            '{"model": "a/b", // Mine.\n"provider": {"a": {"options": {"apiKey": "%s"}}},}' % SECRET
        ),
    }
    for name, text in files.items():
        box.write(box.home / name, text)
    box.write(box.home / ".claude/hooks/line.sh", "#!/bin/sh\necho the line", 0o755)
    (box.home / ".claude/CLAUDE.md").symlink_to("../dotfiles/CLAUDE.md")
    box.env["CODEX_HOME"] = str(box.home / "elsewhere")
    init(box, "--agent", "claude", "--agent", "codex", "--agent", "opencode")

    def read(name):
        return box.output(f"cat ~/{name}")

    assert box.output("grep -rl decoy ~ || true") == ""
    texts = read(".claude/CLAUDE.md ~/.claude/style.md ~/.claude/skills/ship/SKILL.md")
    for words in ("Be brief", "No tabs", "Ship it", str(box.project), "postern allow"):
        assert words in texts
    settings = json.loads(read(".claude/settings.json"))
    assert (settings["model"], settings["sandbox"]) == ("opus", {"enabled": False})
    assert settings["env"].items() >= {("ANTHROPIC_MODEL", "haiku"), ("DISABLE_AUTOUPDATER", "1")}
    assert box.output(settings["statusLine"]["command"]) == "the line"
    assert json.loads(read(".claude.json"))["theme"] == "light"
    codex = tomllib.loads(read(".codex/config.toml"))
    assert (codex["model"], codex["sandbox_mode"]) == ("gpt-5", "danger-full-access")
    assert codex["tui"]["animations"] is False
    assert json.loads(read(".config/opencode/opencode.json"))["model"] == "a/b"


def test_it_follows_the_users_changes_and_keeps_the_agents_own(box):
    fake_tools(box, "claude")
    instructions = box.write(box.home / ".claude/CLAUDE.md", "First.")
    settings = box.write(box.home / ".claude/settings.json", '{"model": "opus"}')
    command = box.write(box.home / ".claude/commands/old.md", "Old.")
    init(box)
    box.output(
        """cd ~/.claude; echo Remembered. >> CLAUDE.md; echo Own. > commands/own.md
        sed -i 's/^{/{"theme":"dark",/; s/"enabled":false/"enabled":true/' settings.json"""
    )
    instructions.write_text("Second.")
    settings.write_text("{}")
    command.unlink()

    text = box.output("cat ~/.claude/CLAUDE.md ~/.claude/commands/*")
    assert "Second." in text and "Remembered." in text and "Own." in text
    assert "First." not in text and "Old." not in text and text.count("postern sandbox") == 1
    now = json.loads(box.output("cat ~/.claude/settings.json"))
    assert "model" not in now and now["theme"] == "dark" and not now["sandbox"]["enabled"]

    settings.write_text(f'{{"a": {SECRET}')
    result = box.sh("grep -c DISABLE_AUTOUPDATER ~/.claude/settings.json")
    assert result.stdout == "1\n" and f"{settings}: it is not a JSON object" in result.stderr


def test_no_link_of_the_sandboxs_is_followed(box):
    fake_tools(box, "claude", "codex")
    private = box.write(box.shared / "private/settings.json", '{"private": true}')
    box.write(box.project / "AGENTS.md", "From the project.")
    (box.folder(box.home / ".codex") / "AGENTS.md").symlink_to(box.project / "AGENTS.md")
    init(box, "--agent", "claude", "--agent", "codex")
    box.output(
        f"""set -e; grep 'From the project' ~/.codex/AGENTS.md; ln -sf {private} AGENTS.md; cd
        rm -r .claude .codex/config.toml; ln -s {private.parent} .claude
        ln -sf {private} .claude.json; mkfifo .codex/auth.json; mkdir -p .codex/config.toml/x"""
    )
    result = box.sh("cd; cat .claude.json .claude/settings.json .codex/config.toml .codex/*.md")
    assert result.returncode == 0 and '"private"' not in result.stdout
    assert "hasCompletedOnboarding" in result.stdout and "danger-full-access" in result.stdout
    assert "AGENTS.md is a link that the sandbox can change" in result.stderr
    assert list(private.parent.iterdir()) == [private]
    assert private.read_text() == '{"private": true}'
