"""postern check, and the loader that it shares with the server."""

from pathlib import Path

import pytest
from support import postern

HOST = "host: a.example.test, port: 443"
READS = "allow: {method: GET, path: /**}"


def policy(*endpoints, key="a"):
    lines = ["network_policies:", f"  {key}:", "    binaries: [/usr/bin/curl]", "    endpoints:"]
    return "\n".join(lines + [f"      - {{{endpoint}}}" for endpoint in endpoints]) + "\n"


def check(content, *flags):
    Path("p.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return postern("check", *flags, "p.yaml")


def assert_refused(result, *parts):
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    for part in parts:
        assert part in result.stderr


def assert_one_line_each(kind, rows):
    """Each row is an endpoint, and a part of the one message that it must get."""
    result = check(policy(*(f"port: {1 + at}, {row[0]}" for at, row in enumerate(rows))))
    for at, (endpoint, part) in enumerate(rows):
        said = [one for one in result.stderr.splitlines() if one.startswith(f"p.yaml:{5 + at}:")]
        assert len(said) == 1 and f": {kind}: " in said[0] and part in said[0], (endpoint, said)
    return result


def test_every_error_is_shown_at_once_with_its_place_and_a_guess():
    result = check(
        "netwrok_middlewares: {}\n"
        "network_policies:\n"
        "  a:\n"
        "    binaries: [/usr/bin/curl]\n"
        "    endpoints:\n"
        "      - host: a.example.test\n"
        "        port: https\n"
        "        enforcement: enforced\n"
    )
    assert result.returncode == 2
    assert result.stderr.splitlines() == [
        "p.yaml:1:1: error: netwrok_middlewares: unknown key; did you mean 'network_middlewares'?",
        "p.yaml:7:9: error: network_policies.a.endpoints[0].port: "
        "expected a whole number from 0 to 65535, not 'https'",
        "p.yaml:8:9: error: network_policies.a.endpoints[0].enforcement: "
        "'enforced' is not one of enforce, audit; did you mean 'enforce'?",
    ]


def test_each_mistake_in_an_endpoint_gets_one_error_that_names_its_field():
    mcp = "host: a.test, protocol: mcp, rules: [{allow: {%s}}]"
    rest = "host: a.test, access: read-only, "
    rows = [
        ("host: 'a.**.test'", ".host: '**' may only"),
        ("host: a.test, ports: [443, 0]", ".ports[1]: "),
        ("host: a.test, allowed_ips: [0.0.0.0/0]", ".allowed_ips[0]: "),
        ("host: a.test, tls: none", ".tls: "),
        ("host: 10.0.0.1, protocol: tcp", ".host: "),
        ("host: '*.a.test.', protocol: tcp", ".host: "),
        ("host: a.test, protocol: tcp, path: /a", ".path: "),
        ("host: a.test, deny_rules: [{path: /a}]", "needs 'access' or 'rules'"),
        (rest + "deny_rules: [{path: '/[a'}]", ".path: '/[a' is not a valid glob"),
        (rest + "deny_rules: [{deny: {path: /a}}]", "is the rule itself"),
        (rest + "deny_rules: [{query: {a: ''}}]", ".query.a: "),
        (rest + "deny_rules: [{tool: a}]", ".tool: "),
        (rest + "mcp: {strict_tool_names: true}", ".mcp.strict_tool_names: "),
        (rest + "credential_binding: {}", ".provider: "),
        (rest + "credential_signing: sigv2, signing_service: s3", ".credential_signing: "),
        (
            "host: a.test, credential_signing: sigv4, signing_service: s3, access: read-only, "
            "request_body_credential_rewrite: true",
            "cannot be combined",
        ),
        (mcp % "method: 'resources/*'", ".method: "),
        (mcp % "method: tools/list, tool: a", ".tool: "),
        (mcp % "method: ping, path: /a", ".path: "),
        (mcp % "method: tools/call, tool: 'a*'" + ", mcp: {strict_tool_names: no}", ".tool: "),
        ("host: a.test, protocol: json-rpc", ".rules: "),
        (
            "host: a.test, protocol: websocket, rules: [{allow: {operation_type: query, path: /}}]",
            ".path: ",
        ),
    ]
    assert assert_one_line_each("error", rows).returncode == 2


def test_a_rule_that_cannot_do_what_it_seems_to_gets_a_warning():
    allows = "host: a.test, rules: [{allow: {method: GET, path: '%s'}}]"
    rows = [
        ("host: 'https://a.test'", "never matches"),
        ("host: '*.a.test:443'", "never matches"),
        ("host: localhost", "upstream.hosts"),
        ("host: a.test, tls: passthrough", "changes nothing"),
        ("host: a.test, tls: skip, access: read-only", "every request passes"),
        ("host: a.test, rules: [{allow: {method: GET}}]", "matches nothing"),
        ("host: a.test, rules: [{allow: {method: GTE, path: /}}]", "unusual method"),
        ("host: a.test, access: read-only, path: '/a b/**'", "never matches"),
        (allows % "/a?b=c", "under 'query'"),
        *(
            (allows % path, "never matches")
            for path in ("admin/**", "/café", "/a%2fb", "/%61", "/100%", "/a//b", "/a/../b", "/a|b")
        ),
    ]
    assert assert_one_line_each("warning", rows).returncode == 0


def test_unusual_but_sound_endpoints_load_in_silence():
    endpoints = [
        "host: A.Test., protocol: REST, access: Read-Only, enforcement: AUDIT",
        "host: '[2001:db8::1]', rules: [], deny_rules: [], path: '', tls: ''",
        "allowed_ips: [10.0.0.0/8]",
        "host: 'api.*.test', rules: [{allow: {method: get, path: '/caf%C3%A9/%2F/%*'}}]",
        "host: a.test, protocol: json-rpc, rules: [{allow: {method: a, query: {}, params: {}}}]",
        "host: a.test, protocol: mcp, mcp: {allow_all_known_mcp_methods: on}, rules: [{allow: {}}]",
        "host: a.test, protocol: graphql, access: full, graphql_max_body_bytes: 0",
    ]
    result = check(policy(*(f"port: {1 + at}, {one}" for at, one in enumerate(endpoints))))
    assert (result.stderr, result.stdout) == ("", "ok: 1 entry, 7 endpoints\n")


@pytest.mark.parametrize(
    "first, second, key",
    [
        ("host: '*.a.test', tls: skip", "host: 'x.*.test'", "tls"),
        ("host: a.test", "allowed_ips: [10.0.0.0/8]", "allowed_ips"),
        ("host: '**.a.test', protocol: tcp", "host: x.y.a.test", "protocol"),
        (
            "host: a.test, access: read-only, path: '/a/*'",
            "host: a.test, access: read-only, path: '/*/b', enforcement: audit",
            "enforcement",
        ),
    ],
)
def test_endpoints_that_overlap_must_agree(first, second, key):
    result = check(policy(f"ports: [80, 443], {first}", f"port: 443, {second}"))
    assert_refused(result, "p.yaml:6:", f"the one at p.yaml:5, so they must agree on {key}")
    assert check(policy(f"port: 80, {first}", f"port: 443, {second}")).returncode == 0


def test_overlapping_endpoints_of_one_file_state_their_enforcement_both_or_neither():
    silent = HOST + ", access: read-only"
    stated = silent + ", enforcement: enforce"
    assert_refused(check(policy(silent, stated)), "write it on both or on neither")
    Path("other.yaml").write_text(policy(silent, silent, key="b"))
    assert check(policy(stated, stated), "other.yaml").returncode == 0


BAD_YAML = {
    "holds no YAML document": "# nothing\n",
    "expected a mapping": "- a\n",
    "a second YAML document": "version: 1\n---\nversion: 1\n",
    "version: this key is repeated": "version: 1\nversion: 1\n",
    "starts with '*' in quotes": policy("host: *.example.test, port: 443"),
    "never closed": "preset: 'a\nversion: 1\n",
    "inside its own anchor": "preset: &a [*a]\n",
}


@pytest.mark.parametrize("cause", BAD_YAML)
def test_bad_yaml_is_refused_with_its_cause(cause):
    assert_refused(check(BAD_YAML[cause]), "p.yaml:", cause)


def test_a_message_cannot_drive_the_terminal():
    result = check('"\\e[2J\\n": 1\n')
    assert_refused(result, r"\x1b[2J\x0a: unknown key")


def test_files_and_folders_merge_by_entry_key():
    Path("more").mkdir()
    Path("more/b.yaml").write_text(policy(HOST, key="b"))
    Path("more/c.yml").write_text(policy(HOST, key="c"))
    Path("more/notes.txt").write_text("[")
    Path("more/.#b.yaml").write_text("[")
    assert check(policy(HOST), "more").stdout == "ok: 3 entries, 3 endpoints\n"
    assert_refused(check(policy(HOST, key="b"), "more"), "repeated; it is also at more/b.yaml:2")
    assert_refused(check(policy(HOST + ", tls: skip"), "more"), "overlaps the one at more/b.yaml:5")
    assert_refused(check("a: 1", "absent.yaml"), "absent.yaml:1:1: error: cannot read", "p.yaml:1:")


def test_the_server_refuses_with_the_same_words_and_starts_nothing():
    checked = check(policy(HOST + ", protocol: rest"))
    served = postern("serve", "--policy", "p.yaml", "--listen", "off", "--admin", "off")
    assert_refused(served, "it needs 'access' or 'rules'")
    assert served.stderr == checked.stderr
    assert not Path("state").exists()


def test_a_host_with_a_trailing_dot_both_validates_and_decides():
    assert check(policy(f"host: mcp.test., port: 443, rules: [{{{READS}}}]")).returncode == 0
    for url in ("https://mcp.test/", "https://mcp.test./"):
        result = postern("explain", "--policy", "p.yaml", "--binary", "/usr/bin/curl", url)
        assert result.returncode == 0, result.stdout


def test_the_paths_of_a_configuration_are_relative_to_it():
    Path("etc").mkdir()
    Path("etc/p.yaml").write_text(policy(HOST))
    Path("etc/c.yaml").write_text("policy: p.yaml\nlimits: {connect_timeout: 5s}\n")
    assert postern("check", "--config", "etc/c.yaml").stdout == "ok: 1 entry, 1 endpoint\n"


def test_errors_in_the_configuration_and_the_policy_are_shown_together():
    Path("c.yaml").write_text(
        "listen: {explicit: nowhere, transparnet: 1}\n"
        "workers: 0\n"
        "limits: {connect_timeout: 5, max_head_bytes: 1MiB}\n"
        "upstream: {proxy: 'socks5://a.test', hosts: {a.test: 'a b'}}\n"
        "ca: {cert: ca.crt}\n"
        "tracing: {enabled: true}\n"
    )
    assert_refused(
        check("a: 1", "--config", "c.yaml"),
        "c.yaml:1:10: error: listen.explicit: expected an address and port",
        "did you mean 'transparent'?",
        "c.yaml:2:1: error: workers: ",
        "limits.connect_timeout: expected a duration",
        "limits.max_head_bytes: it must be from",
        "upstream.proxy: ",
        "upstream.hosts.a.test: ",
        "ca.key: a value is required",
        "c.yaml:6:1: error: tracing: unknown key",
        "p.yaml:1:1: error: a: unknown key",
    )


def test_files_that_the_server_would_stop_at_are_checked_too():
    Path("roots.pem").write_text("not a certificate")
    Path("c.yaml").write_text("upstream: {ca: roots.pem}\nca: {cert: a.crt, key: a.key}")
    result = postern("check", "--config", "c.yaml")
    assert_refused(result, "roots.pem is not a file of PEM", "a.crt:1:1: error: cannot read")


@pytest.mark.parametrize(
    "words, part",
    [
        ("", "Usage"),
        ("check", "nothing to check"),
        ("check --strict p.yaml", "--strict"),
        ("serve --workers many", "--workers: error: expected a whole number"),
        ("serve --listen 127.0.0.1:99999", "--listen: error: "),
        ("serve --host a.test", "--host: error: "),
        ("serve --identity prok", "did you mean 'proc'?"),
    ],
)
def test_wrong_usage_exits_with_2(words, part):
    assert_refused(postern(*words.split()), part)
