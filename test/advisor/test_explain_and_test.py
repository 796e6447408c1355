"""postern explain and postern test."""

import codecs
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from support import postern

from lab.postern import BINARY, ROOT

POLICY = """\
network_policies:
  issues:
    binaries: [/usr/bin/curl]
    endpoints:
      - host: api.example.test
        port: 443
        rules:
          - allow: {method: GET, path: /repos/**}
          - allow: {method: POST, path: /search, query: {org: acme}}
        deny_rules:
          - {path: /repos/*/keys}
      - {host: trial.example.test, port: 443, access: read-only, enforcement: audit}
      - {host: open.example.test, port: 443}
      - {host: docs.example.test, port: 80, path: /v1/**, access: read-only}
"""
API = "https://api.example.test"
UPGRADE = "-H Connection:upgrade -H Upgrade:websocket"


@pytest.fixture(autouse=True)
def policy(in_a_folder_of_its_own):
    Path("p.yaml").write_text(POLICY)


def explain(words):
    binary = [] if "--binary" in words else ["--binary", "/usr/bin/curl"]
    return postern("explain", "--policy", "p.yaml", *binary, *words.split())


@pytest.mark.parametrize(
    "words, decision, line",
    [
        (f"{API}/repos/a", "allow", "rule GET /repos/**, at p.yaml:8"),
        (f"-d x {API}/search?org=acme", "allow", "rule POST /search org=acme, at p.yaml:9"),
        (f"--binary /bin/x --ancestor /usr/bin/curl {API}/repos/a", "allow", "entry issues"),
        ("-X PUT https://open.example.test/", "allow", "the endpoint is not inspected"),
        ("-X PUT https://trial.example.test/", "audit (no_rule_matched)", "nearest access: read-"),
        (f"{UPGRADE} https://trial.example.test/", "audit (no_rule_matched)", "'method: POST'"),
        (f"{API}/repos/a/x/../keys", "deny (deny_rule_matched)", "/repos/*/keys, at p.yaml:11"),
        (f"-X PUT {API}/repos/a", "deny (no_rule_matched)", "p.yaml:8: the method differs"),
        (f"{API}/repo/a", "deny (no_rule_matched)", "p.yaml:8: the path differs"),
        (f"-d x {API}/search?org=x", "deny (no_rule_matched)", "p.yaml:9: the query differs"),
        ("http://docs.example.test/v2/", "deny (no_rule_matched)", "p.yaml:14 covers only /v1/**"),
        ("https://apu.example.test/", "deny (host_not_allowed)", "p.yaml:5: the host differs"),
        (f"{API}:8443/", "deny (host_not_allowed)", "p.yaml:5: the port differs"),
        (f"--binary /bin/curl {API}/", "deny (binary_not_allowed)", "lists /usr/bin/curl"),
        (f"{API}/repos/a%2Fb", "deny (malformed_request)", "allow_encoded_slash"),
        (f"-H Host:b.test {API}/repos/a", "deny (authority_mismatch)", "names b.test:443"),
    ],
)
def test_explain_names_what_decided_or_came_nearest(words, decision, line):
    result = explain(words)
    assert result.stdout.splitlines()[0] == decision
    assert line in " ".join(result.stdout.split())
    assert result.returncode == (1 if decision.startswith("deny") else 0)


@pytest.mark.parametrize(
    "keys, why",
    [
        ("access: full", "so its own needs 'protocol: rest'"),
        ("access: read-only, path: '/{a,b}'", "its endpoint's path does not select the request"),
    ],
)
def test_explain_says_why_a_rule_that_fits_does_not_count(keys, why):
    Path("p.yaml").write_text(f"""\
network_policies:
  both:
    binaries: [/usr/bin/curl]
    endpoints:
      - {{host: api.example.test, port: 80, {keys}}}
      - {{host: api.example.test, port: 80, access: full, protocol: graphql, path: /graphql}}
""")
    said = explain("http://api.example.test/a").stdout
    assert said.startswith("deny (no_rule_matched)") and why in " ".join(said.split())


@pytest.mark.parametrize(
    "words, part",
    [
        ("api.example.test", "is not an http:// or https:// URL"),
        (f"--binary curl {API}", "--binary needs a full path"),
        (f"-H nonsense {API}", "'Name: value'"),
        (f"--policy absent.yaml {API}", "absent.yaml"),
    ],
)
def test_explain_tells_wrong_usage_from_a_denial(words, part):
    result = explain(words)
    assert (result.returncode, result.stdout) == (2, "")
    assert part in result.stderr


def case(**changes):
    usual = {"binary": "/usr/bin/curl", "url": f"{API}/repos/a", "expect": "allow"}
    return json.dumps(usual | changes)


def run_cases(*lines, flags=("--policy", "p.yaml")):
    Path("c.jsonl").write_text("\n".join(lines))
    return postern("test", *flags, "c.jsonl")


def test_each_failure_is_named_and_counted():
    result = run_cases(
        case(),
        case(id="too-wide", expect="deny"),
        case(method="PUT"),
        case(method="PUT", url="https://trial.example.test/", expect="audit"),
    )
    assert result.returncode == 1
    assert result.stdout.splitlines() == [
        "FAIL too-wide at c.jsonl:2: expected deny, got allow (by the rule at p.yaml:8)",
        "FAIL line 3 at c.jsonl:3: expected allow, got deny (no_rule_matched: "
        "PUT /repos/a on api.example.test is not allowed for /usr/bin/curl)",
        "2 passed, 2 failed",
    ]


def test_a_case_names_its_policy_relative_to_its_file_unless_a_flag_replaces_it():
    Path("cases").mkdir()
    lines = f"{case(policy='../p.yaml')}\r\n\r\n"
    Path("cases/c.jsonl").write_bytes(codecs.BOM_UTF8 + lines.encode())
    assert postern("test", "cases/c.jsonl", "cases/c.jsonl").stdout == "2 passed, 0 failed\n"
    Path("none.yaml").write_text("version: 1")
    assert postern("test", "--policy", "none.yaml", "cases/c.jsonl").returncode == 1


def test_every_bad_case_is_reported_and_nothing_counts_as_passed():
    rows = [
        ("{", "one JSON object"),
        ("[]", "expected a JSON object"),
        (case(metod="GET"), "did you mean 'method'?"),
        (case(expect="pass"), "expect: expected allow, deny or audit"),
        (case(url=None), "url: a value is required"),
        (case(url="ftp://a.test/"), "url: "),
        (case(ancestors="/bin/sh"), "ancestors: expected a list"),
        (case(headers={"a": 1}), "headers: expected text"),
        (case()[:-1] + ', "expect": "deny"}', "'expect' is repeated"),
    ]
    result = run_cases(*(line for line, _ in rows), case())
    assert (result.returncode, result.stdout) == (2, "")
    for number, (said, (_, part)) in enumerate(zip(result.stderr.splitlines(), rows, strict=True)):
        assert said.startswith(f"c.jsonl:{number + 1}:1: error: ") and part in said


def test_a_run_that_would_prove_nothing_says_so():
    for result, part in [
        (run_cases(""), "holds no case"),
        (run_cases(case(), flags=()), "--policy was not given"),
        (run_cases(case(policy="absent.yaml"), flags=()), "absent.yaml"),
    ]:
        assert result.returncode == 2 and part in result.stderr
    assert "warning: binary: 'curl'" in run_cases(case(binary="curl", expect="deny")).stderr
    assert "warning: method: 'GET '" in run_cases(case(method="GET ", expect="deny")).stderr


def test_identity_off_ignores_the_binary_as_the_server_does():
    Path("c.yaml").write_text("{policy: p.yaml, identity: off}")
    assert run_cases(case(binary="/bin/x"), flags=("--config", "c.yaml")).returncode == 0
    assert explain(f"--config c.yaml --binary /bin/x {API}/repos/a").returncode == 0


def test_the_manual_shows_what_the_commands_print():
    page = (ROOT / "docs" / "reference/policy-testing.md").read_text()
    Path("policy.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    Path("cases.jsonl").write_text(re.search(r"```json\n(.*?)```", page, re.S)[1])
    examples = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", page, re.M)
    assert examples
    environment = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    for command, output in examples:
        result = subprocess.run(command, shell=True, env=environment, capture_output=True)
        assert (result.stderr + result.stdout).decode() == output
