"""A file as people save it gives the same result as a clean one, or a message with the cause."""

import json
import re
from pathlib import Path

import pytest
from support import postern

POLICY = """\
version: 1
network_policies:
  issues:
    binaries: [/usr/bin/curl]
    endpoints:
      - host: api.example.test
        port: 443
        protocol: rest
        enforcement: enforce
        rules:
          - allow: {method: GET, path: /repos/**}
"""
CONFIGURATION = """\
policy: policy.yaml
workers: 2
identity: proc
watch: false
limits:
  max_head_bytes: 16KiB
  connect_timeout: 5s
"""
ROUTES = """\
routes:
  - name: main
    endpoint: http://models.example.test/v1
    provider_type: openai
    model: small
    api_key: a-key-for-tests
    protocols: [openai_chat_completions]
"""
URL = "https://api.example.test/repos/a"
CASES = "".join(
    json.dumps({"binary": "/usr/bin/curl", "url": URL, "method": method, "expect": expect}) + "\n"
    for method, expect in [("GET", "allow"), ("PUT", "deny")]
)
EXPLAIN = ("explain", "--binary", "/usr/bin/curl")
CHAT = ("-d", '{"model": "any"}', "https://inference.local/v1/chat/completions")
KINDS = {
    "policy": (POLICY, [*EXPLAIN, "--policy", "saved", URL]),
    "configuration": (CONFIGURATION, [*EXPLAIN, "--config", "saved", URL]),
    "routes": (ROUTES, [*EXPLAIN, "--inference-routes", "saved", *CHAT]),
    "cases": (CASES, ["test", "--policy", "policy.yaml", "saved"]),
}
KEYWORDS = r"\b(rest|enforce|proc|false|16KiB|5s|api\.example\.test|openai\w*|deny)\b"
SAME = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "a byte order mark": lambda text: "\ufeff" + text,
    "no last line end": str.rstrip,
    "empty lines": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
    "blanks at the ends of lines": lambda text: text.replace("\n", " \t\n"),
    "tabs after colons": lambda text: text.replace(": ", ":\t"),
    "quoted numbers": lambda text: re.sub(r": (\d+)\n", r': "\1"\n', text),
    "capitals": lambda text: re.sub(KEYWORDS, lambda word: word[0].upper(), text),
}


def run(kind, content):
    Path("policy.yaml").write_text(POLICY)
    Path("saved").write_bytes(content if isinstance(content, bytes) else content.encode())
    result = postern(*KINDS[kind][1])
    return result.returncode, re.sub(r"saved:\d+", "saved", result.stdout), result.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_the_way_that_a_file_was_saved_changes_nothing(kind):
    text = KINDS[kind][0]
    clean = run(kind, text)
    assert (clean[0], clean[2]) == (0, "")
    for way, save in SAME.items():
        assert run(kind, save(text)) == clean, way


@pytest.mark.parametrize("kind", KINDS)
def test_what_cannot_be_read_is_refused_with_its_cause(kind):
    text = KINDS[kind][0]
    causes = [
        (text.encode("utf-16"), "not UTF-8"),
        (text.encode("utf-16-le"), "not UTF-8"),
        (f"{text}# caf\xe9".encode("latin-1"), "not UTF-8"),
        (f"```\n{text}```\n", "fence"),
        (re.sub(r"\w+", lambda key: key[0].title(), text, count=1), "did you mean"),
        ("", "holds no"),
    ]
    if kind != "cases":
        causes += [
            (text.replace("\n  ", "\n\t"), "indented with a tab"),
            (text.replace(": ", ":\u00a0", 1), "no-break space"),
        ]
    for content, cause in causes:
        status, output, errors = run(kind, content)
        assert (status, output) == (2, "") and cause in errors, cause


def test_a_tab_behind_a_dash_is_named():
    assert "indented with a tab" in run("policy", POLICY.replace("- host", "-\thost"))[2]


def test_a_pasted_value_that_would_never_match_gets_a_warning():
    rules = "rules: [allow: {method: tools/call}], deny_rules: [{method: tools/call, tool: %s}]"
    any_name = "strict_tool_names: false"
    endpoint = f"{{host: a.test, port: 443, protocol: mcp, mcp: {{{any_name}}}, {rules}}}"
    for tool, cause in [
        ("\u201cwipe\u201d", "typographic quote"),
        ("wipe\u00a0", "no-break space"),
        ("\u200bwipe", "invisible character"),
    ]:
        assert cause in run("policy", f"{POLICY}      - {endpoint % tool}")[2]
        assert run("policy", f"{POLICY}      - {endpoint % json.dumps(tool)}")[2] == ""


def test_a_case_whose_method_no_rule_could_allow_gets_a_warning():
    assert "such as POST in capitals" in run("cases", CASES.replace("PUT", "put"))[2]


def test_a_path_in_the_configuration_may_start_at_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert run("configuration", CONFIGURATION.replace("policy.yaml", "~/policy.yaml"))[0] == 0
