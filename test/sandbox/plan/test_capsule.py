"""Murmur's manifests, in its older shape and its newer."""

import json

import pytest
from support import postern
from support.origin import Origin
from support.policies import HOST
from support.sandbox import python

from lab.network import OTHER_ORIGIN

OLD = f"""\
name: reviewer
version: 1.0.0
artifacts:
  - {{name: murmur-driver-anthropic, version: 1.0.0}}
inference:
  endpoint: https://models.example.test
  model: small
  api_key: ${{MODEL_KEY}}
  max_turns: 10
  driver: {{artifact: murmur-driver-anthropic}}
capabilities:
  containment: sealed
  network:
    allow:
      - https://models.example.test
      - https://{HOST}
  filesystem: {{scope: out}}
  shell:
    allow: [curl, python3, grep, env]
    baseline_env: [RUST_LOG, GH_TOKEN, MODEL_KEY, CI_SECRET]
    strip_env: ["CI_*"]
  env: {{allow: [FOR_WASM]}}
  resources: {{max_open_files: 64, max_file_size_bytes: 4096}}
"""
NEW = f"""\
name: reviewer
version: 2.0.0
artifacts:
  - name: murmur-driver-openai
    version: 1.0.0
    gateway: {{endpoint: "https://models.example.test/v1", api_key: decoy-key}}
inference:
  model: small
  driver: {{artifact: murmur-driver-openai}}
capabilities:
  network: {{allow: ["{HOST}:443"], unix_sockets: true}}
  filesystem: {{read_only: [src/tests], workdir_exec: true}}
  shell: {{allow: [curl, python3, grep, env, cp, mv]}}
  harness:
    paths: [{{path: /srv/shared/notes, access: read}}]
"""


@pytest.fixture
def model(box):
    def answer(request):
        request.read_body()
        request.reply("{}", headers={"Content-Type": "application/json"})

    box.origin = Origin(box.lab, names=(HOST, "other.example.test"))
    box.write(box.project / "src/tests/one", "text")
    box.write(box.shared / "notes/today", "text")
    return Origin(box.lab, answer, names=("models.example.test",), address=OTHER_ORIGIN)


def common_actions(box):
    # The connection is not opened, so the client must trust the origin itself.
    fetch = f"curl -sSf --cacert {box.origin_ca}"
    return {
        "listed": f"{fetch} https://{HOST}/",
        "unlisted": f"{fetch} https://other.example.test/",
        "key": "env | grep decoy || grep decoy murmur.yaml",
        "manifest": "echo >> murmur.yaml",
        "program": "/usr/bin/id",
        "socket": python("import socket; socket.socket(socket.AF_UNIX)"),
        "write": "echo > new",
        "notes": "grep text /srv/shared/notes/today",
    }


def confined(box, text):
    return ("--capsule", box.write(box.project / "murmur.yaml", text), "--read", box.origin_ca)


def test_an_old_manifest(box, model):
    box.env |= dict.fromkeys(("MODEL_KEY", "GH_TOKEN", "CI_SECRET", "FOR_WASM"), "decoy-key")
    box.env["RUST_LOG"] = "debug"
    call = """curl -sSf -d '{"model": "large"}'"""
    actions = {
        **common_actions(box),
        "scope": "echo > out/new",
        "variable": "env | grep RUST_LOG=debug",
        "model": f"{call} https://models.example.test/v1/messages",
        "by_sdk": f"{call} $ANTHROPIC_BASE_URL/v1/messages",
        "exists": "test -e /srv/shared/notes",
        "large_file": python("open('out/large', 'wb', 0).truncate(5000)"),
        "descriptors": python("held = [open('/dev/null') for _ in range(70)]"),
    }
    flags = confined(box, OLD)
    assert box.succeeding(actions, *flags) == {"listed", "scope", "variable", "model", "by_sdk"}
    assert [seen.target for seen in model.requests] == ["/v1/messages"] * 2
    assert model.requests[0].headers["x-api-key"] == "decoy-key"
    assert json.loads(model.requests[0].body)["model"] == "small"
    [said] = box.sh("exit 0", *flags).stderr.splitlines()
    assert said.endswith("not applied: artifacts, inference.max_turns, capabilities.env")


def test_a_new_manifest(box, model):
    actions = {
        **common_actions(box),
        "model": """curl -sSf -d '{"model": "large"}' $OPENAI_BASE_URL/chat/completions""",
        "written_program": "cp /usr/bin/true own && ./own",
        "read_only": "echo > src/tests/one",
        "move_read_only": "mv src old",
    }
    met = box.succeeding(actions, *confined(box, NEW))
    assert met == {"listed", "socket", "write", "notes", "model", "written_program"}
    assert model.requests[0].headers["Authorization"] == "Bearer decoy-key"


def test_a_folder_that_outgrows_its_limit_ends_the_command(box):
    text = "{name: a, version: 1, capabilities: {resources: {workdir_max_bytes: 100000}}}"
    assert box.output("printf %50000s > small; echo fits", *confined(box, text)) == "fits"
    process = box.begin("echo started; printf %200000s > large; read line", *confined(box, text))
    assert process.wait(60) == 125 and "workdir_max_bytes" in process.stderr.read()


def test_check_explain_and_authority_read_a_manifest_however_it_was_saved(tmp_path):
    manifest = tmp_path / "murmur.yaml"
    manifest.write_bytes(b"\xef\xbb\xbf" + OLD.replace("\n", "\r\n").encode())
    assert postern("check", manifest).stdout == "ok: 1 entry, 1 endpoint\n"
    shown = postern("explain", "--capsule", manifest, "--binary", "/a", f"https://{HOST}/").stdout
    assert "murmur.yaml:16" in shown
    ways = postern("authority", "--capsule", manifest, "--json").stdout.splitlines()
    assert HOST in {json.loads(way)["host"] for way in ways}


@pytest.mark.parametrize(
    "capabilities, complaint",
    [
        ("{netwrok: {}}", "did you mean 'network'"),
        ("{network: {deny: [a.test]}}", "unknown key"),
        ("{network: {allow: ['https://a.test/path']}}", "no path"),
        ("{network: {allow: ['*.a.test']}}", "no '*'"),
        ("{filesystem: {scope: ../up}}", "inside the working folder"),
        ("{filesystem: {workdir_exec: true}, containment: sealed}", "advisory"),
        ("{shell: {allow: []}}", "at least one program"),
        ("{shell: {allow: [/bin/sh]}}", "bare name"),
        ("{resources: {max_processes: 0}}", "max_processes"),
        ("[network]", "a mapping"),
    ],
)
def test_a_manifest_that_may_mean_something_else_is_refused(tmp_path, capabilities, complaint):
    manifest = tmp_path / "capsule.yaml"
    manifest.write_text(f"name: a\nversion: 1\ncapabilities: {capabilities}\n")
    result = postern("check", "--capsule", manifest)
    assert result.returncode == 2 and complaint in result.stderr
    assert f"{manifest}:3:" in result.stderr
