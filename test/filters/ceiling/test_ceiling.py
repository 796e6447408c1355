"""A ceiling must allow a request too."""

import json

import pytest
from support import postern, websocket
from support.clients import curl
from support.git import GitOrigin, clone
from support.origin import Origin
from support.policies import HOST, allow, endpoint
from support.rpc import rule, tool_call
from support.taints import CRM, PRIVATE, PUBLIC, RECORD, crm, entries, entry

from lab.network import OTHER_ORIGIN, PRIVATE_ORIGIN

ABOVE = "deny (above_ceiling)"


@pytest.fixture
def offline(tmp_path):
    def run(command, policy, ceiling, /, *words, **config):
        (tmp_path / "policy.yaml").write_text(policy)
        (tmp_path / "ceiling.yaml").write_text(ceiling)
        config = {"policy": "policy.yaml", "ceiling": "ceiling.yaml", **config}
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        return postern(command, "--config", "config.yaml", *words, cwd=tmp_path)

    return run


@pytest.fixture
def explain(offline):
    def decide(policy, ceiling, path, *words, host=HOST, binary="/usr/bin/curl", **config):
        words = (*words, "--binary", binary, f"https://{host}{path}")
        result = offline("explain", policy, ceiling, *words, **config)
        assert result.returncode in (0, 1), result.stderr
        return result.stdout.splitlines()[0]

    return decide


def only(*endpoints, **keys):
    return entries(only=entry(*endpoints, **keys))


def under(lab, serve, policy, ceiling, **config):
    (lab.folder / "ceiling.yaml").write_text(ceiling)
    return serve(policy, config={"ceiling": lab.folder / "ceiling.yaml", **config})


def test_hosts_binaries_and_rules_count_whatever_the_policy_waives(explain):
    secret = {"method": "GET", "path": "/secret"}
    reads = endpoint(access="read-only", deny_rules=[secret], enforcement="audit")
    ceiling = only(reads, binaries=["/usr/bin/curl"])
    audited = only(endpoint(access="read-only", enforcement="audit"))
    for policy, config in (
        (only(endpoint(access="full")), {}),
        (only(endpoint()), {}),
        (audited, {}),
        (entries(), {"learn": True}),
    ):
        assert not explain(policy, ceiling, "/", **config).startswith("deny")
        assert explain(policy, ceiling, "/", "-XPUT", **config) == ABOVE
        assert explain(policy, ceiling, "/SECRET/", **config) == ABOVE
        assert explain(policy, ceiling, "/", binary="/usr/bin/wget", **config) == ABOVE
        assert explain(policy, ceiling, "/", host=CRM, **config) == ABOVE
    assert explain(entries(), ceiling, "/") == "deny (host_not_allowed)"
    assert explain(only(endpoint(tls="skip")), ceiling, "/") == ABOVE


def test_it_reads_protocols_that_the_policy_does_not(explain):
    mcp = endpoint(protocol="mcp", path="/mcp", rules=[rule("tools/call", tool="read")])
    ceiling = only(mcp, endpoint(protocol="graphql", path="/graphql", access="read-only"))
    policy = entries(public=PUBLIC)

    def post(path, body):
        headers = ("-HMCP-Protocol-Version: 2025-11-25", "-HContent-Type: application/json")
        return explain(policy, ceiling, path, *headers, "-d", json.dumps(body))

    assert [post("/mcp", tool_call(name)) for name in ("read", "write")] == ["allow", ABOVE]
    operations = ("{ a }", "mutation { a }")
    assert [post("/graphql", {"query": one}) for one in operations] == ["allow", ABOVE]


def test_its_taints_hold_whatever_the_policy_tolerates(explain):
    ceiling = entries(crm=PRIVATE, public=PUBLIC)
    both = (endpoint(CRM, access="full"), endpoint(access="full"))
    for policy in (only(*both), only(*both, tolerates=["private"])):
        assert explain(policy, ceiling, "/", "--taint=private") == "deny (tainted)"
        assert explain(policy, ceiling, "/", "--taint=private", host=CRM) == "allow"
    assert explain(only(*both, taints=["own"]), ceiling, "/", "--taint=own") == "allow"


def test_a_workload_has_its_own_beside_the_top_level_one(explain, tmp_path):
    (tmp_path / "team.yaml").write_text(only(endpoint(rules=[allow(path="/team/**")])))
    workloads = {"team": {"sources": "10.0.0.1", "ceiling": "team.yaml"}}
    files = (entries(public=PUBLIC), only(endpoint(access="read-only")))
    requests = (("/team/a",), ("/other",), ("/team/a", "-XPUT"))
    said = [explain(*files, *request, workloads=workloads) for request in requests]
    assert said == ["allow", ABOVE, ABOVE]


def test_a_model_call_goes_only_to_a_backend_under_it(offline):
    def call(*backends):
        apis = {"protocols": ["openai_chat_completions"]}
        routes = [{"name": f"r{n}", "endpoint": url, **apis} for n, url in enumerate(backends)]
        words = ("--binary", "/bin/x", "-d", '{"model": "m"}')
        url = "https://inference.local/v1/chat/completions"
        ceiling = only(endpoint(rules=[allow("POST", "/v1/**")]))
        said = offline("explain", entries(), ceiling, *words, url, inference={"routes": routes})
        return said.stdout

    assert call("https://other.test/v1").startswith(ABOVE)
    assert "the route r2" in call("https://other.test/v1", f"https://{HOST}/v2", f"https://{HOST}")
    assert call("http://127.0.0.1:8080/v1").startswith("allow")


def test_check_warns_of_what_it_makes_useless(offline):
    admin = {"method": "*", "path": "/admin/**"}
    ceiling = only(endpoint(access="read-only", deny_rules=[admin]), endpoint(port=22, access="full"))
    rules = [allow("GET", "/a/*"), allow("POST", "/a"), allow("GET", "/admin/users/*"), allow()]
    policy = entries(
        a=entry(endpoint(rules=rules)),
        b=entry(endpoint(access="read-write"), endpoint("*.example.test", access="full")),
        c=entry(endpoint("other.test"), endpoint(port=22, protocol="tcp")),
    )
    result = offline("check", policy, ceiling)
    warnings = [line.split("network_policies.")[1] for line in result.stderr.splitlines()]
    assert result.returncode == 0 and [line.split(" at ")[0] for line in warnings] == [
        "a: the ceiling makes 'POST /a' useless: the endpoint",
        "a: the ceiling makes 'GET /admin/users/*' useless: the rule",
        "c: the ceiling makes this endpoint useless: it lists no such host and port",
        "c: the ceiling makes this endpoint useless: it inspects what this would relay unread",
    ]
    assert offline("check", policy, ceiling, ceiling="missing.yaml").returncode == 2


def test_redirects_addresses_paths_and_long_forms_are_held_to_it(lab, serve):
    def redirect(request):
        request.read_body()
        request.reply("", 302, {"Location": "https://files.test/file"})

    origin = Origin(lab, redirect)
    files = Origin(lab, names=("files.test",), address=OTHER_ORIGIN)
    inside = Origin(lab, names=("db.corp.test",), address=PRIVATE_ORIGIN)
    policy = only(endpoint(follow_redirects=True), endpoint("db.corp.test", access="full"))
    ceiling = only(
        endpoint(rules=[allow("GET", "/open/**"), allow("POST", "/open/**")]),
        endpoint("*.corp.test", access="full"),
        endpoint("files.test", rules=[allow("GET", "/other")]),
    )
    under(lab, serve, policy, ceiling)
    assert curl(lab, "-L", f"https://{HOST}/open/a").reason == "above_ceiling"
    assert curl(lab, "https://db.corp.test/").reason == "address_not_allowed"
    assert not files.requests and not inside.connections
    curl(lab, "--path-as-is", f"https://{HOST}/closed/../open/b")
    assert origin.requests[-1].target == "/open/b"
    (lab.folder / "form").write_text("a=" + "x" * 300_000 + "&_method=DELETE&b=1")
    sent = curl(lab, "--data-binary", f"@{lab.folder}/form", f"https://{HOST}/open/c")
    assert sent.reason == "above_ceiling"


def test_messages_and_refs_are_held_to_it(lab, serve):
    origin = Origin(lab, websocket.echo)
    bare = GitOrigin(lab, names=("git.test",), address=OTHER_ORIGIN).create()
    own = {"push": {"refs": ["refs/heads/agent/*"], "own_branches": True}}
    ceiling = only(
        endpoint(protocol="websocket", access="read-only"),
        endpoint("git.test", access="full", git=own),
    )
    server = under(lab, serve, only(endpoint(access="full"), endpoint("git.test")), ceiling)
    client = websocket.Client(lab)
    client.send(websocket.frame(websocket.TEXT, "hello"))
    assert "ceiling" in client.closing()[1] and "hello" not in str(origin.requests[0].frames)
    assert server.record(reason="above_ceiling")["method"] == "WEBSOCKET_TEXT"

    work = clone(lab, bare.url)
    for _ in range(2):
        work.commit()
        work.must("push", "origin", "HEAD:refs/heads/agent/fix")
    refused = work.run("push", "origin", "main")
    assert "remote rejected" in refused.stderr and "ceiling" in refused.stderr


def test_it_is_reloaded_and_its_taints_are_given(lab, serve):
    crm(lab)
    Origin(lab, websocket.echo)
    policy = only(endpoint(access="full"), endpoint(CRM, access="full"))
    server = under(lab, serve, policy, policy)
    client = websocket.Client(lab)
    (lab.folder / "ceiling.yaml").write_text(entries(crm=PRIVATE))
    assert "ceiling" in client.closing()[1]
    assert server.record(event="reload")["details"] == ["changed the ceiling"]
    assert curl(lab, f"https://{CRM}/").body == RECORD
    assert server.record(event="taint")["taint"] == "private"
