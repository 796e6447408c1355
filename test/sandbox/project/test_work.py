"""Real work inside, starting from `postern init`."""

import base64
import io
import json
import tarfile
from pathlib import Path

from support.git import GitOrigin
from support.origin import Origin
from support.projects import written_by

from lab.network import OTHER_ORIGIN

REGISTRY = "registry.example.test"


def test_clone_edit_compile_and_push(each_box):
    box = each_box
    basic = "Basic " + base64.b64encode(b"x-access-token:decoy-token").decode()
    origin = GitOrigin(box.lab, basic, names=("github.com",))
    app = origin.create("acme/app.git")
    origin.create("acme/other.git")
    box.write(box.home / "bin/gh", "#!/bin/sh\necho decoy-token", 0o755)
    box.write(box.home / ".gitconfig", "[user]\nname = Some One\nemail = one@example.test")
    box.write(box.home / "bin/npm", "#!/bin/sh\nexit 1", 0o755)
    assert "github.com/acme/app" in box.must("postern", "init", "--repo", "acme/app")

    work = """set -e; git clone -q git@github.com:acme/app.git; cd app
        echo 'int main(void) { return 42; }' > main.c; clang-19 main.c -o main; ./main || echo $?
        git add main.c; git commit -qm 'Add main'; git push -q origin HEAD:agent/one
        git clone -q https://github.com/acme/other.git || echo refused; echo $GH_TOKEN"""
    assert box.output(work).split() == ["42", "refused", "postern-secret-GH_TOKEN"]
    assert app.must("log", "-1", "--format=%an: %s", "agent/one") == "Some One: Add main"


def test_npm_installs_from_the_users_registry(box):
    files = {"package.json": '{"name": "@acme/util", "version": "1.0.0"}', "index.js": "this.a=7"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    version = json.loads(files["package.json"])
    version |= {"dist": {"tarball": f"https://{REGISTRY}/u.tgz"}}
    listing = json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}})
    Origin(
        box.lab,
        lambda request: request.reply(packed.getvalue() if ".tgz" in request.path else listing),
        names=(REGISTRY,),
    )
    box.write(box.home / ".npmrc", f"registry=https://{REGISTRY}/\n//{REGISTRY}/:_authToken=decoy")
    box.write(box.project / ".npmrc", "registry=https://planted.example.test/")
    report = box.must("postern", "init")
    assert f"npm's registry {REGISTRY}:443" in report and "planted" not in report

    (box.project / ".npmrc").unlink()
    box.write(box.project / "package.json", "{}")
    script = """npm i --silent @acme/util && node -p 'require("@acme/util").a'; cat ~/.npmrc"""
    for containment in ("scoped", "sealed"):
        output = box.output(f"rm -rf node_modules ~/.npm; {script}", "--containment", containment)
        assert output.split() == ["7", f"registry=https://{REGISTRY}/"]


def test_init_routes_the_agents_model_calls(box):
    def answer(request):
        request.read_body()
        request.reply('{"content": []}', headers={"Content-Type": "application/json"})

    provider = Origin(box.lab, answer, names=("api.anthropic.com",), address=OTHER_ORIGIN)
    box.write(box.home / "bin/npm", "#!/bin/sh\nexit 1", 0o755)
    assert "not on the PATH" in box.run("postern", "init", "--agent", "claude").stderr
    assert "claude, codex" in box.run("postern", "init", "--agent", "other").stderr
    assert "OWNER/NAME" in box.run("postern", "init", "--repo", "acme/*").stderr

    # A shell stands in for the agent.
    real = box.write(box.home / "versions/1.0", Path("/usr/bin/dash").read_bytes(), 0o755)
    (box.home / "bin/claude").symlink_to(real)
    report = box.must("postern", "init", "--agent", "Claude")
    policy, config = written_by(report)
    assert f"{real.parent}/*" in report and "Set ANTHROPIC_API_KEY" in report
    assert box.project not in policy.parents and list(box.project.iterdir()) == []
    assert box.run("postern", "check", "--config", config).stderr == ""

    box.env["ANTHROPIC_API_KEY"] = "decoy-key"
    call = """curl -so /dev/null -w '%{http_code} ' -H "x-api-key: $ANTHROPIC_API_KEY" \
        https://api.anthropic.com/v1/messages -d"""
    search = '{"model": "m", "tools": [{"type": "web_search_20250305", "name": "web_search"}]}'
    script = f"""{call} '{{"model": "m"}}'; {call} '{search}'; echo $ANTHROPIC_API_KEY"""
    below = box.folder(box.project / "src")
    output = box.must(*box.words(), "claude", "-c", script, cwd=below)
    assert output.split() == ["200", "200", "postern-secret-ANTHROPIC_API_KEY"]
    assert box.output(script).startswith("403 403")
    assert [request.headers["x-api-key"] for request in provider.requests] == ["decoy-key"] * 2
    assert json.loads(provider.requests[1].body) == {"model": "m", "tools": []}
