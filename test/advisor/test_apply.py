"""`suggest --apply` changes the user's files, and loses nothing of them."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml
from advisor.test_suggest import CURL, record
from support import postern

from lab.postern import BINARY


def apply(records, *flags):
    lines = "".join(json.dumps(one) + "\n" for one in records)
    return postern("suggest", "--apply", *flags, "-", input=lines)


def test_a_link_the_mode_and_the_bytes_stay_and_a_second_time_adds_nothing():
    before = "\ufeff# mine\r\nversion: 1  # too\r\n".encode()
    Path("real.yaml").write_bytes(before)
    Path("real.yaml").chmod(0o640)
    Path("link.yaml").symlink_to("real.yaml")
    records = [record(path=f"/items/{number}") for number in range(9)]
    records += [record(path="/simple/a/", host="files.test"), record("", "", port=5432)]
    for protocol, path, operation in [
        ("graphql", "/g", "mutation {star}"),
        ("mcp", "/m", "initialize, tools/call read"),
        ("json-rpc", "/j", "eth_call"),
    ]:
        records.append(record("POST", path, protocol=protocol, operation=operation))
    records.append(record(path="/w", protocol="websocket"))
    result = apply(records, "--policy", "link.yaml")
    assert "+ network_policies:" in result.stdout and "postern reload" in result.stdout
    after = Path("real.yaml").read_bytes()
    assert after.startswith(before) and after.count(b"\n") == after.count(b"\r\n")
    assert Path("link.yaml").is_symlink() and Path("real.yaml").stat().st_mode & 0o777 == 0o640
    assert apply(records, "--policy", "link.yaml").stderr == "there is nothing to add\n"
    assert Path("real.yaml").read_bytes() == after
    assert sorted(os.listdir()) == ["link.yaml", "real.yaml"]


def test_a_file_that_was_saved_meanwhile_stays():
    Path("policy.yaml").write_text("version: 1\n")
    os.mkfifo("log")
    words = [BINARY, "suggest", "--apply", "--policy", "policy.yaml", "log"]
    process = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
    with open("log", "w") as log:  # It opens the log once it has read the policy.
        Path("policy.yaml").write_text("version: 1 # newer\n")
        print(json.dumps(record()), file=log)
    assert "changed meanwhile" in process.communicate()[1] and process.returncode == 2
    assert Path("policy.yaml").read_text() == "version: 1 # newer\n"


def test_it_needs_a_valid_policy_and_adds_to_one_of_several_files():
    assert "needs a policy" in apply([record()]).stderr
    Path("d").mkdir()
    Path("c.yaml").write_text("policy: d\n")
    Path("d/2.yaml").write_text("verson: 1\n")
    assert apply([record()], "--config", "c.yaml").returncode == 2
    Path("d/1.yaml").write_text("version: 1\n")
    Path("d/2.yaml").write_text("version: 1\n")
    apply([record(path="/a")], "--config", "c.yaml", "--policy", "d/1.yaml")
    apply([record(path="/a"), record(path="/b")], "--config", "c.yaml")
    assert [Path(f"d/{n}.yaml").read_text().count("allow:") for n in (1, 2)] == [1, 1]
    assert postern("check", "--config", "c.yaml").stdout == "ok: 2 entries, 2 endpoints\n"


MODEL_CALL = record("POST", "/v1/messages", host="inference.local", reason="binary_not_allowed")


@pytest.mark.parametrize(
    "config",
    [
        "inference:\n  binaries: /opt/a  # one\npolicy: p.yaml\n",
        "inference:\n  binaries:\n  - /opt/a\n\n  # why\n  cooldown: 1s\npolicy: p.yaml",
        "policy: p.yaml\ninference:\n    binaries:\n      - path: /opt/a\n        harness: true\n",
        '{"inference": {"binaries": "/opt/a"}, "policy": "p.yaml"}',
    ],
)
def test_inference_binaries_grows_however_it_is_written(config):
    Path("p.yaml").write_text("version: 1\n")
    Path("c.yaml").write_text(config)
    result = apply([MODEL_CALL], "--config", "c.yaml")
    assert result.returncode == 0, result.stderr
    text = Path("c.yaml").read_text()
    first, second = yaml.safe_load(text)["inference"]["binaries"]
    assert "/opt/a" in str(first) and second == CURL
    rest = iter(text)
    assert all(letter in rest for letter in config)
    assert Path("p.yaml").read_text() == "version: 1\n"


def test_a_model_call_never_gets_a_rule_that_bypasses_its_route():
    Path("p.yaml").write_text("version: 1\n")
    result = apply([{**MODEL_CALL, "host": "models.test"}], "--policy", "p.yaml")
    assert "inference.binaries" in result.stderr and Path("p.yaml").read_text() == "version: 1\n"
