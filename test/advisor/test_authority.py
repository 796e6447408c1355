"""postern authority."""

import json
from pathlib import Path

import pytest
import yaml
from support import need_root, postern
from support.projects import fake_tools, init
from support.sandbox import Box

from lab.postern import ROOT

HOST = "api.example.test"
FULL = {"protocol": "rest", "access": "full"}  # With no protocol it would not be inspected.
LISTED = {"allowed_ips": ["10.0.0.0/8"]}
TOKEN = {"from": {"env": "TOKEN"}, "endpoints": [{"host": HOST}]}
ROUTE = {"name": "a", "endpoint": "https://llm.example.test", "protocols": ["openai_responses"]}


def entry(*endpoints, binaries=("/usr/bin/curl",), **keys):
    places = [{"host": HOST, "port": 443} | one for one in endpoints]
    return {"binaries": list(binaries), "endpoints": places, **keys}


def allow(method, path):
    return {"rules": [{"allow": {"method": method, "path": path}}]}


def save(name, content):
    Path(name).write_text(json.dumps(content))
    return name


def set_up(entries, **config):
    save("p.yaml", {"network_policies": entries})
    save("c.yaml", {"policy": "p.yaml", **config})


def ways(*flags, files=("--config", "c.yaml")):
    """Each witness is put to the chain."""
    result = postern("authority", "--json", *files, *flags)
    found = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == int("--since" in flags and bool(found)), result.stderr
    for workload in {way["workload"] for way in found if way["witness"]}:
        cases = [way["witness"] for way in found if way["witness"] and way["workload"] == workload]
        Path("cases").write_text("\n".join(map(json.dumps, cases)))
        tested = postern("test", *files, "--workload", workload, "cases")
        assert tested.returncode == 0, tested.stdout + tested.stderr
    return found


def summary(*flags):
    return [(way["kind"], way["cause"], way["host"]) for way in ways(*flags)]


def test_each_kind_comes_worst_first():
    endpoints = [
        {"access": "read-write"},
        {"host": "own.example.test", "access": "read-only", "follow_redirects": True},
        {"host": "own.example.test", "port": 8443, "access": "read-only", "enforcement": "audit"},
        {"host": "github.com", "access": "read-only"},
        {"host": "raw.githubusercontent.com", "access": "read-only"},
        {"host": "docs.example.test", "access": "read-only"},
        {"host": "db.example.test", "protocol": "tcp"},
        {"host": "*.cdn.example.test", "access": "read-only"},
    ]
    set_up(
        {"all": entry(*endpoints)},
        credentials={"TOKEN": TOKEN | {"exclusive": True}},
        one_party_hosts=["OWN.example.test", "db.example.test"],
        inference={"routes": [ROUTE], "allow_tools": ["web_search*"]},
        sandbox={"host_ports": [5432], "publish": [3000]},
    )
    assert summary() == [
        ("anyone", "wildcard_host", "*.cdn.example.test"),
        ("anyone", "uninspected", "db.example.test"),
        ("anyone", "shared_host", "github.com"),
        ("anyone", "unknown_host", "docs.example.test"),
        ("anyone", "redirects", "own.example.test"),
        ("anyone", "provider_tools", "llm.example.test"),
        ("anyone", "host_port", "localhost"),
        ("anyone", "published_port", "localhost"),
        ("write", "audit_mode", "own.example.test"),
        ("write", "model_route", "llm.example.test"),
        ("write", "write_rule", HOST),
        ("read", "read_rule", HOST),
        ("read", "read_rule", "own.example.test"),
        ("read", "read_rule", "raw.githubusercontent.com"),
    ]
    found = {way["cause"]: way for way in ways()}
    assert all(way["fix"] and way["decided"] for way in found.values())
    assert found["write_rule"]["credentials"] == ["TOKEN"]
    assert found["audit_mode"]["witness"]["expect"] == "audit"
    assert "web_search" in found["provider_tools"]["witness"]["body"]


def test_only_an_exclusive_credential_makes_a_host_one_partys():
    exempt = {"exclusive": True, "endpoints": [{"host": HOST, "exclusive": False}]}
    for credential in (TOKEN, TOKEN | exempt):
        set_up({"a": entry(FULL)}, credentials={"TOKEN": credential})
        assert summary() == [("anyone", "unknown_host", HOST)]


def test_workloads_and_learning():
    workloads = {
        "one": {"sources": ["10.0.0.1"], "credentials": ["TOKEN"]},
        "two": {"sources": ["10.0.0.2"], "routes": ["a"], "learn": True},
    }
    set_up(
        {"a": entry(allow("POST", "/a"))},
        credentials={"TOKEN": TOKEN | {"exclusive": True}},
        inference={"routes": [ROUTE]},
        workloads=workloads,
    )
    assert summary("--workload", "one") == [("write", "write_rule", HOST)]
    causes = [way["cause"] for way in ways() if way["workload"] == "two"]
    assert causes == ["learning", "unknown_host", "model_route"]
    assert "learning" in postern("authority", "--policy", "p.yaml", "--learn").stdout


def test_what_a_deny_rule_closes_is_not_listed():
    closed = allow("POST", "/admin/{a,b}/*") | {"deny_rules": [{"path": "/ADMIN/**"}]}
    set_up({"a": entry(closed)})
    assert ways() == []
    set_up({"a": entry(allow("POST", "/a/*") | {"deny_rules": [{"path": "/a/[!q]*"}]})})
    assert ways()[0]["witness"]["url"] in (f"https://{HOST}/a/q", f"https://{HOST}/a/")
    # Another program's deny rule does not hold for curl.
    other = entry({"access": "read-only", "deny_rules": [{"path": "/**"}]}, binaries=["/bin/x"])
    set_up({"a": entry(allow("POST", "/a")), "b": other})
    assert [way["entry"] for way in ways()] == ["a"]


def test_a_ceiling_closes_and_narrows():
    wide = entry({"host": "*.example.test", "access": "full"}, {"host": "other.test"})
    save("top.yaml", {"network_policies": {"t": entry(allow("GET", "/v1/*"), binaries=["/**"])}})
    set_up({"a": wide}, ceiling="top.yaml", one_party_hosts=[HOST])
    assert summary() == [("read", "read_rule", HOST)]


def test_taints_and_binaries():
    entries = {
        "crm": entry({"host": "crm.example.test", "access": "read-only"}, taints=["private"]),
        "web": entry({"access": "read-only"}, binaries=["/usr/bin/python3*", "/usr/bin/curl"]),
    }
    set_up(entries, inference={"routes": [ROUTE | {"tolerates": ["private"]}]})
    found = {way["entry"]: way for way in ways()}
    assert [found[key]["taints"] for key in ("crm", "web", "inference")] == [
        ["private"],
        [],
        ["private"],
    ]
    assert found["web"]["interpreters"] == ["/usr/bin/python3*"]
    text = postern("authority", "--config", "c.yaml", "--long").stdout
    assert text.index("tainting it private: crm.example.test") < text.index("survives private")
    save("p.yaml", {"taints": ["private"], "network_policies": entries})
    assert [way["entry"] for way in ways()] == ["crm", "inference"]


def test_since():
    graphql = {"path": "/graphql", "protocol": "graphql", "access": "read-only"}
    denial = {"access": "full", "deny_rules": [{"path": "/admin/**"}]}
    push = {"access": "full", "git": {"push": {"refs": ["refs/heads/agent/*"]}}}
    wider_and_narrower = [
        (entry(allow("GET", "/a/**")), entry(allow("GET", "/a/{b,c}/*"))),
        (entry({"access": "read-write"}), entry({"access": "read-only"})),
        (entry(FULL), entry(denial)),
        (entry(FULL), entry(FULL | {"deny_rules": [{"path": "/v1/admin/**"}]})),
        (entry(FULL), entry(push)),
        (entry(FULL), entry(FULL, graphql)),
        (entry({}), entry(FULL)),
        (entry({"host": "*.example.test"} | LISTED), entry(LISTED)),
        (entry({}, {"host": "*.example.test"}), entry({"host": "*.example.test"})),
        (entry({}, tolerates=["private"]), entry({"path": "/a/**"}, tolerates=["private"])),
        (entry(FULL), entry(FULL | {"ask_rules": [{"method": "POST"}]})),
        (entry({"ports": [443, 80]}), entry({})),
        (entry({}, binaries=["/usr/bin/*"]), entry({})),
        (entry({}, tolerates=["private"]), entry({})),
        (entry(denial | {"enforcement": "audit"}), entry(denial)),
        (entry(denial | {"follow_redirects": True}), entry(denial)),
    ]
    for wider, narrower in wider_and_narrower:
        save("wide", {"network_policies": {"a": wider}})
        save("narrow", {"network_policies": {"b": narrower}})
        assert ways("--since", "narrow", files=("--policy", "wide")), wider
        assert not ways("--since", "wide", files=("--policy", "narrow")), narrower
    same = postern("authority", "--policy", "wide", "--since", "wide")
    assert (same.returncode, same.stdout) == (0, "No new way out.\n")


def test_an_exact_name_under_an_old_wildcard_is_new():
    save("old", {"network_policies": {"a": entry({"host": "*.example.test"})}})
    set_up({"a": entry({})})
    result = postern("authority", "--config", "c.yaml", "--since", "old")
    assert result.returncode == 1 and "may lead to a private address" in result.stdout


def test_a_taint_that_is_taken_off_a_path_is_new():
    private = entry(FULL | {"path": "/v1/customers/**"}, taints=["private"])
    save("old", {"network_policies": {"a": entry(FULL), "b": private}})
    set_up({"a": entry(FULL)})
    assert ways("--since", "old")


def test_a_tunnel_that_a_credential_closes_is_not_listed():
    for keys, count in (({}, 0), ({"allow_uninspected_credentials": True}, 1)):
        set_up({"a": entry({"protocol": "tcp"} | keys)}, credentials={"TOKEN": TOKEN})
        assert [way["decided"] for way in ways()] == [True] * count


def test_what_replaces_a_tunnel_is_new_if_that_was_closed():
    for name, place in (("old", {"tls": "skip"}), ("top.yaml", FULL)):
        save(name, {"network_policies": {"a": entry(place)}})
    for config in ({}, {"ceiling": "top.yaml"}, {"credentials": {"TOKEN": TOKEN}}):
        set_up({"a": entry(FULL)}, **config)
        assert bool(ways("--since", "old")) == bool(config)


def test_what_an_ask_rule_holds_is_not_listed():
    set_up({"a": entry(allow("POST", "/mail/*") | {"ask_rules": [{"path": "/mail/**"}]})})
    assert ways() == []
    assert "ask_rules" in postern("authority", "--config", "c.yaml").stdout


def test_a_providers_tools_survive_only_the_taints_that_they_tolerate():
    route = ROUTE | {"tolerates": ["private", "untrusted"]}
    inference = {"routes": [route], "allow_tools": ["web_search"], "tools_tolerate": ["untrusted"]}
    set_up({}, inference=inference)
    survived = {way["cause"]: way["taints"] for way in ways()}
    assert survived == {"provider_tools": ["untrusted"], "model_route": ["private", "untrusted"]}
    save("old", {"taints": ["private"]})
    assert [way["cause"] for way in ways("--since", "old")] == ["provider_tools"]
    save("p.yaml", {"taints": ["private"]})
    assert [way["cause"] for way in ways()] == ["model_route"]


def test_a_ceilings_taint_is_survived_where_it_is_given():
    crm = {"host": "crm.example.test"} | FULL
    top = {"crm": entry(crm, taints=["private"]), "rest": entry(FULL)}
    save("top.yaml", {"network_policies": top})
    set_up({"a": entry(crm, FULL)}, ceiling="top.yaml")
    assert [(way["host"], way["taints"]) for way in ways()] == [
        (crm["host"], ["private"]),
        (HOST, []),
    ]
    # While the policy named the taint, its own entry had to tolerate it.
    save("old", {"network_policies": {"a": entry(crm, FULL), "b": entry({}, taints=["private"])}})
    assert crm["host"] in [way["host"] for way in ways("--since", "old")]


def test_a_route_is_listed_only_if_the_ceiling_lets_its_calls_through():
    route = ROUTE | {"protocols": ["openai_chat_completions"]}
    set_up({}, inference={"routes": [route]}, ceiling="top.yaml")
    for rules, count in (
        (allow("POST", "/v1/chat/*"), 1),
        (allow("POST", "/v1/embeddings"), 0),
        ({"access": "read-only"}, 0),
        (FULL | {"deny_rules": [{"method": "POST"}]}, 0),
    ):
        save("top.yaml", {"network_policies": {"t": entry({"host": "llm.example.test"} | rules)}})
        assert [way["decided"] for way in ways()] == [True] * count, rules


def test_on_a_host_with_many_endpoints_each_still_has_its_say():
    entries = {f"e{n}": entry(allow("POST", f"/p{n}/**")) for n in range(40)}
    closing = entry(allow("POST", "/q") | {"deny_rules": [{"path": "/P7/**"}]})
    save("old", {"network_policies": entries | {"z": closing}})
    listed = {way["entry"] for way in ways(files=("--policy", "old"))}
    assert listed == entries.keys() - {"e7"} | {"z"}
    set_up(entries)
    assert [way["entry"] for way in ways("--since", "old")] == ["e7"]


def test_a_new_ways_witness_is_one_that_the_old_policy_refused():
    save("old", {"network_policies": {"a": entry(allow("GET", "/a/x*"))}})
    set_up({"a": entry(allow("GET", "/a/*"), {"host": "b.test"})})
    cases = [way["witness"] | {"expect": "deny"} for way in ways("--since", "old")]
    Path("cases").write_text("\n".join(map(json.dumps, cases)))
    assert postern("test", "--policy", "old", "cases").stdout == "2 passed, 0 failed\n"


def test_every_example_is_decided_and_unchanged_under_other_names():
    for example in (ROOT / "config/examples").glob("*.yaml"):
        content = yaml.safe_load(example.read_text())
        if "network_policies" not in content:
            continue
        assert all(way["witness"] for way in ways(files=("--policy", example))), example
        entries = {f"old-{key}": one for key, one in content["network_policies"].items()}
        save("old", content | {"network_policies": entries})
        assert not ways("--since", "old", files=("--policy", example)), example


def test_text_from_files_stays_text():
    set_up({"a": entry({}, binaries=["/bin/\x1b[2J\nfix: \u202e"])})
    for flags in ([], ["--json"]):
        text = postern("authority", "--config", "c.yaml", *flags).stdout
        assert "[2J" in text and not any(odd in text for odd in ("\x1b", "\u202e", "\nfix"))


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "nothing to report on"),
        ("--policy p.yaml --since missing.yaml", "missing.yaml"),
        ("--config c.yaml", "no scheme, port or path"),
    ],
)
def test_bad_input(words, message):
    set_up({}, one_party_hosts=[f"https://{HOST}"])
    result = postern("authority", *words.split())
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


def test_the_report_for_inits_policy_fits_on_one_screen(lab):
    need_root("becoming an ordinary user")
    box = Box(lab)
    agents = ("claude", "codex", "gemini", "opencode")
    fake_tools(box, *agents)
    npm = "#!/bin/sh\necho 'registry = \"https://registry.example.test/\"'"
    box.write(box.home / "bin/npm", npm, 0o755)
    box.must("git", "init", "-q")
    init(box, *(f"--agent={name}" for name in agents), "--repo=acme/app", "--repo=acme/docs")
    text = box.must("postern", "authority")
    print(text)
    assert len(text.splitlines()) < 24 and max(map(len, text.splitlines())) <= 80
    assert "api.anthropic.com" in text
    assert "registry.example.test" in box.must("postern", "authority", "--long")
    found = [json.loads(line) for line in box.must("postern", "authority", "--json").splitlines()]
    assert all(way["witness"] for way in found)
    box.write(box.project / "cases", "\n".join(json.dumps(way["witness"]) for way in found))
    box.must("postern", "test", "cases")
