"""Real git and a real agent do a piece of work on each backend."""

import json

import pytest
from support.agents import (
    LAST_WORDS,
    PROMPT,
    Provider,
    assert_chores_are_done,
    assert_tokens_are_counted,
    install_under_nvm,
    installed_agents,
    start_project,
)
from support.boxes import BACKENDS, EngineBox, box_for
from support.git import GitOrigin
from support.policies import HOST
from support.repository import IDENTITY
from support.sandbox import allowing, python

KEY = "made-up-key-0123456789"


def test_git_commits_and_pushes_with_a_token_that_it_never_holds(box):
    origin = GitOrigin(box.lab, authorization="Bearer decoy-token").create()
    box.write(box.home / ".gitconfig", IDENTITY)
    box.must("sh", "-ec", f"git init -qb work; git remote add origin {origin.url}")
    box.env["TOKEN"] = "decoy-token"
    config = {"credentials": {"TOKEN": {"from": {"env": "TOKEN"}, "endpoints": [{"host": HOST}]}}}
    database = """import sqlite3; one = sqlite3.connect('notes.db')
one.executescript('pragma journal_mode=wal; create table a(b); insert into a values (1)')"""
    script = f"""set -e; env | grep decoy && exit 1
        git config http.extraHeader "Authorization: Bearer $TOKEN"
        git pull -q origin main; {python(database)}; echo new > added; ln -s added link
        chmod +x added; git add .; git commit -qm 'Add a file'; git push -qu origin work
        git config core.fsmonitor planted; ! echo > .git/hooks/pre-commit"""
    policy = allowing("/usr/bin/git")
    result = box.sh(script, policy=policy, config=config)
    assert result.returncode == 0, result.stderr
    assert origin.must("log", "-1", "--format=%s", "work") == "Add a file"
    assert box.must("git", "status", "--short", "--branch") == "## work...origin/work\n"
    assert "planted" not in (box.project / ".git/config").read_text()
    assert "core.fsmonitor" in result.stderr
    assert {path.lstat().st_uid for path in box.project.rglob("*")} == {box.project.stat().st_uid}


def with_claude_in_an_image(lab, backend):
    """Where its own installer puts it when a Dockerfile runs that as root."""
    box = EngineBox(lab, backend)
    program = (installed_agents() / "bin/claude").resolve()
    more = f"""mkdir -p root/root/.local/{{bin,share/claude/versions}}; chmod 700 root/root
        cp {program} root/root/.local/share/claude/versions/2.0.0
        ln -s /root/.local/share/claude/versions/2.0.0 root/root/.local/bin/claude
        ldd {program} | grep -o '/lib[^ :]*\\.so[^ :]* ' | sed 's|^|/usr|' |
            xargs cp --dereference --parents -t root"""
    box.make_image(more, ["ENV PATH=/root/.local/bin:/usr/bin"])
    return box


@pytest.mark.parametrize("backend", BACKENDS)
def test_claude_code_runs_a_command_and_edits_a_file(lab, backend):
    is_in_image = backend in ("docker", "podman")
    box = with_claude_in_an_image(lab, backend) if is_in_image else box_for(lab, backend)
    if not is_in_image:
        install_under_nvm(box)
    provider = Provider(box)
    start_project(box)
    settings = {"permissions": {"allow": ["Bash", "Edit"]}}
    box.write(box.home / ".claude/settings.json", json.dumps(settings))
    box.env["ANTHROPIC_API_KEY"] = KEY
    box.must("postern", "init", "--agent", "claude", *["--in-image"] * is_in_image)
    result = box.run(*box.words(), "claude", "-p", PROMPT, timeout=900)
    assert result.returncode == 0 and LAST_WORDS in result.stdout, result.stdout + result.stderr
    assert "postern refused" not in result.stderr and "postern: " not in result.stderr
    assert_chores_are_done(box)
    assert_tokens_are_counted(box)
    assert all(KEY in str(call.headers) for call in provider.model_calls())
