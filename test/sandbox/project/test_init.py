"""What `postern init` writes, the first time and after."""

import json
import shutil

import yaml
from support.projects import CALL_MODEL, SHELL, anthropic, fake_tools, init

CLAUDE_ROUTES = ["anthropic", "claude-token", "claude-login"]
PACKAGE = "node_modules/@anthropic-ai/claude-code"
FIRST_RELEASE_CONFIG = """policy: policy.yaml

credentials:
  CODEX_API_KEY:
    from: {env: OPENAI_API_KEY}
    exclusive: true
    endpoints:
      - {host: api.openai.com}

inference:
  hosts: [api.openai.com]
  binaries: ["/opt/codex"]
  # budget: {tokens: 5000000, per: 24h}
  routes:
    - name: openai
      endpoint: https://api.openai.com/v1
      provider_type: openai
      protocols: [openai_responses, model_discovery]
      credential: CODEX_API_KEY
"""


def loaded(file):
    return yaml.safe_load(file.read_text())


def routes(config):
    return {route["name"]: route for route in loaded(config)["inference"]["routes"]}


def test_run_again_it_adds_and_keeps_the_users_edits(box):
    fake_tools(box, "claude", "codex", "opencode")
    box.must("git", "init", "-q")
    policy, config = init(box, "--agent", "claude")
    check = "          - allow: {method: GET, path: /api/web/domain_info}\n"
    assert check in policy.read_text()
    policy.write_text(policy.read_text().replace(check, "          # Not that one.\n"))
    edited = config.read_text().replace("other_tools: remove", "other_tools: refuse  # Mine.")
    config.write_bytes(edited.replace("\n", "\r\n").encode())

    flags = ("--agent", "codex", "--agent", "opencode", "--repo", "acme/a", "--repo", "acme/b")
    assert init(box, *flags, cwd=box.folder(box.project / "src")) == [policy, config]
    before = policy.read_bytes(), config.read_bytes()
    assert "Nothing to add" in box.must("postern", "init", "--agent", "claude", *flags)
    assert (policy.read_bytes(), config.read_bytes()) == before

    assert "# Not that one." in policy.read_text() and "domain_info" not in policy.read_text()
    assert "acme/a" in policy.read_text() and "acme/b" in policy.read_text()
    assert b"other_tools: refuse  # Mine.\r\n" in before[1]
    assert before[1].count(b"\n") == before[1].count(b"\r\n")
    assert list(routes(config)) == [*CLAUDE_ROUTES, "openai", "codex-login"]
    assert box.run("postern", "check", "--config", config).stderr == ""


def test_it_adds_to_files_of_any_style_and_of_the_first_release(box):
    fake_tools(box, "claude", "codex")
    policy, config = init(box, "--agent", "claude")
    own_route = {"name": "own", "endpoint": "mock://", "protocols": "openai_completions"}
    in_json = json.dumps({"policy": "policy.yaml", "inference": {"routes": [own_route]}})
    for text in (FIRST_RELEASE_CONFIG, in_json):
        (config.parent / "init.json").unlink()
        policy.write_text("version: 1\n\nnetwork_policies:\n")
        config.write_text(text)
        init(box, "--agent", "claude", "--agent", "codex")
        assert "claude" in loaded(policy)["network_policies"]
        assert routes(config)["anthropic"]["credential"] == "ANTHROPIC_API_KEY"
        inference = loaded(config)["inference"]
        if text == in_json:
            assert "inference.local" in inference["hosts"] and "binaries" not in inference
        else:
            assert routes(config)["openai"]["credential"] == "CODEX_API_KEY"
            assert {"/opt/codex", str(box.home / "bin/claude")} <= set(inference["binaries"])


def test_a_new_agent_gets_the_route_that_was_taken_from_another(box):
    fake_tools(box, "codex", "opencode")
    _, config = init(box, "--agent", "opencode")
    content = loaded(config)
    del content["credentials"]["OPENAI_API_KEY"], content["inference"]["routes"][1]
    config.write_text(yaml.safe_dump(content))
    init(box)
    assert list(routes(config)) == ["anthropic"]
    init(box, "--agent", "codex")
    assert routes(config)["openai"]["credential"] in loaded(config)["credentials"]


def test_bad_input(box):
    fake_tools(box, "claude")
    result = box.run("postern", "init", "--agent", "codex", "--agent", "claude")
    assert result.returncode == 0 and "Next: postern run -- claude" in result.stdout
    assert "codex is not on the PATH" in result.stderr and "init --agent codex" in result.stderr
    policy, config = init(box)
    assert list(routes(config)) == CLAUDE_ROUTES

    fake_tools(box, "codex")
    before = policy.read_text()
    config.write_text("credentials: [")
    result = box.run("postern", "init", "--agent", "codex")
    assert result.returncode == 2 and f"{config}:" in result.stderr
    assert (policy.read_text(), config.read_text()) == (before, "credentials: [")


def test_a_missing_key_stops_only_the_calls_that_need_it(box):
    fake_tools(box, "claude", "codex")
    provider = anthropic(box)
    _, config = init(box, "--agent", "claude", "--agent", "codex")
    script = f"{CALL_MODEL}; curl -s https://api.anthropic.com/api/claude_code/settings"
    refused = box.run(*box.words(), "claude", "-c", script)
    assert refused.stdout.endswith(" 403\n{}") and "credential_unavailable" in refused.stderr
    (log,) = (box.state / "logs").rglob("*.log")
    assert "ANTHROPIC_API_KEY is not set" in log.read_text()
    assert [seen.method for seen in provider.requests] == ["GET"]

    box.env["ANTHROPIC_API_KEY"] = "decoy-key"
    assert box.must(*box.words(), "claude", "-c", CALL_MODEL) == "{} 200\n"
    served = box.run("postern", "serve", "--config", config)
    assert served.returncode != 0 and "OPENAI_API_KEY is not set" in served.stderr


def link(box, path, target):
    box.folder(path.parent)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def by_nvm(box, version):
    prefix = box.home / f".nvm/versions/node/v2{version}.0.0"
    box.write(prefix / f"lib/{PACKAGE}/bin/claude.exe", SHELL, 0o755)
    link(box, prefix / "bin/claude", f"../lib/{PACKAGE}/bin/claude.exe")
    return prefix / "bin"


def by_its_installer(box, version):
    program = box.write(box.home / f".local/share/claude/versions/2.1.{version}", SHELL, 0o755)
    link(box, box.home / ".local/bin/claude", program)
    return box.home / ".local/bin"


def by_npm_and_then_its_installer(box, version):
    return (by_nvm if version == 1 else by_its_installer)(box, version)


def by_pnpm(box, version):
    program = f"global/5/.pnpm/@anthropic-ai+claude-code@2.1.{version}/{PACKAGE}/bin/claude.exe"
    box.write(box.home / ".local/share/pnpm" / program, SHELL, 0o755)
    shim = f'#!/bin/sh\nbasedir=$(dirname "$0")\nexec "$basedir/{program}" "$@"\n'
    return box.write(box.home / ".local/share/pnpm/claude", shim, 0o755).parent


def by_newer_pnpm(box, version):
    top = box.home / "pnpm"
    package = top / f"store/v11/links/@anthropic-ai/claude-code/2.1.{version}/f{version}/{PACKAGE}"
    box.write(package / "bin/claude.exe", SHELL, 0o755)
    link(box, top / f"global/v11/a{version}/{PACKAGE}", package)
    shim = f'#!/bin/sh\nexec {top}/global/v11/a{version}/{PACKAGE}/bin/claude.exe "$@"\n'
    return box.write(top / "bin/claude", shim, 0o755).parent


def by_bun(box, version):
    """A launcher, and the program in its platform's package."""
    top = box.home / ".bun/install/global"
    program = box.write(top / f"{PACKAGE}-linux-x64/claude", SHELL + bytes(version), 0o755)
    launcher = box.write(top / PACKAGE / "cli.js", f'#!/bin/sh\n{program} "$@"', 0o755)
    link(box, box.home / ".bun/bin/claude", launcher)
    return box.home / ".bun/bin"


def by_volta(box, version):
    top = box.home / ".volta"
    prefix = top / "tools/image/packages/@anthropic-ai/claude-code"
    box.write(prefix / f"lib/{PACKAGE}/bin/claude.exe", SHELL + bytes(version), 0o755)
    link(box, prefix / "bin/claude", f"../lib/{PACKAGE}/bin/claude.exe")
    box.write(top / "bin/volta", f"#!/bin/sh\necho {prefix}/bin/$2", 0o755)
    box.write(top / "bin/volta-shim", f'#!/bin/sh\n{prefix}/bin/claude "$@"', 0o755)
    link(box, top / "bin/claude", "volta-shim")
    return top / "bin"


def test_an_agent_is_known_however_it_is_installed_and_after_its_update(box):
    fake_tools(box)
    anthropic(box)
    box.env["ANTHROPIC_API_KEY"] = "decoy-key"
    impostor = box.write(box.project / PACKAGE / "bin/claude.exe", SHELL, 0o755)
    script = f"{CALL_MODEL}; true"
    ways = (by_nvm, by_its_installer, by_npm_and_then_its_installer)
    for install in (*ways, by_pnpm, by_newer_pnpm, by_bun, by_volta):
        policy, _ = init(box, env={"PATH": f"{install(box, 1)}:{box.env['PATH']}"})
        env = {"PATH": f"{install(box, 2)}:{box.env['PATH']}"}
        assert box.must(*box.words(), "claude", "-c", script, env=env) == "{} 200\n", install
        assert box.must(*box.words(), impostor, "-c", script, env=env).endswith(" 403\n"), install
        shutil.rmtree(policy.parent)


def test_it_lists_the_targets_of_links_once_and_hides_untracked_env_files(box):
    fake_tools(box)
    python = box.home / ".local/share/pythons/3.13.1"
    box.write(python / "bin/python3", SHELL, 0o755)
    box.write(python / "lib/os.py", "the library")
    box.write(box.shared / "data/set.csv", "the data")
    box.write(box.home / ".ssh/id_rsa", "a key")
    box.write(box.home / "diary/today", "private")
    link(box, box.project / ".venv/bin/python", python / "bin/python3")
    link(box, box.project / "data", box.shared / "data")
    link(box, box.project / "keys", box.home / ".ssh")
    link(box, box.project / "up", "..")
    link(box, box.project / "cloned", "../diary")
    for name in (".env", "api/.env.local", "[odd]/.env", ".env.example", "tracked/.env"):
        box.write(box.project / name, "A=1")
    box.must("sh", "-c", "git init -q && git add cloned tracked")

    report = box.must("postern", "init")
    assert f"The link cloned points to {box.home}/diary" in report
    script = f".venv/bin/python -c 'cat {python}/lib/os.py data/*'; cat keys/* cloned/* || true"
    assert box.output(script) == "the librarythe data"

    box.output(f"ln -s {box.home}/diary planted")
    _, config = init(box)
    sandbox = loaded(config)["sandbox"]
    assert set(sandbox["read"]) == {f"{python}/bin", f"{python}/lib", f"{box.shared}/data"}
    assert set(sandbox["hide"]) == {".env", "api/.env.local", "\\[odd\\]/.env"}

    # Nor is a link trusted that a sandbox made before the first init.
    box.project = box.folder(box.home / "other")
    box.output(f"ln -s {box.home}/diary planted")
    assert "sandbox" not in loaded(init(box)[1])
