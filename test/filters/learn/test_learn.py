"""A run under --learn becomes a policy under which the same run passes, and little else."""

import io
import json
import select
import socket
import tarfile

from filters.mcp.test_mcp_sdk import NODE, start_server, use
from support import postern as command
from support.clients import curl
from support.git import GitOrigin, clone
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy

from lab.network import ORIGIN, WORKLOAD

NOTHING = "version: 1\n"
REGISTRY = "registry.example.test"
JSON = ("-H", "Content-Type: application/json")


def registry(request):
    request.read_body()
    package = {"name": "@acme/util", "version": "1.0.0"}
    if not request.path.endswith(".tgz"):
        dist = {"tarball": f"https://{REGISTRY}:8443/@acme/util/-/util-1.0.0.tgz"}
        versions = {"1.0.0": {**package, "dist": dist}}
        return request.reply(json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": versions}))
    archive, manifest = io.BytesIO(), json.dumps(package).encode()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        member = tarfile.TarInfo("package/package.json")
        member.size = len(manifest)
        tar.addfile(member, io.BytesIO(manifest))
    request.reply(archive.getvalue())


def adopt_suggestion(postern):
    """Ends learning, under the policy that is suggested."""
    suggested = command("suggest", "--policy", postern.policy, "--config", postern.config)
    print(suggested.stdout, suggested.stderr)
    postern.policy.write_text(suggested.stdout)
    postern.configure({"watch": False})
    assert command("reload", "--config", postern.config).returncode == 0


def test_git_npm_and_mcp_pass_again_under_the_suggested_policy(lab, serve):
    start_server(lab, "streamableHttp")
    repository = GitOrigin(lab, names=("git.example.test",), port=8444).create()
    Origin(lab, registry, names=(REGISTRY,), port=8443)
    postern = serve(NOTHING, config={"learn": True, "watch": False})
    assert "is learning" in postern.stderr()

    def work(*more_steps):
        folder = clone(lab, repository.url).folder
        source = ("--registry", f"https://{REGISTRY}:8443", "--cache", folder / "cache")
        quiet = ("--no-audit", "--no-fund", "--no-update-notifier")
        lab.workload.must("npm", "install", "--prefix", folder, *source, *quiet, "@acme/util")
        assert (folder / "node_modules/@acme/util/package.json").exists()
        steps = json.dumps([["listTools", {}], use("echo", message="hi"), *more_steps])
        output = lab.workload.must("node", NODE / "mcp_client.js", f"https://{HOST}/mcp", steps)
        tools, echo, *more = json.loads(output)
        assert "hi" in echo["result"]["content"][0]["text"]
        return [tool["name"] for tool in tools["result"]["tools"]], more

    assert "get-env" in work()[0]
    assert {one["decision"] for one in postern.records()} == {"audit"}
    adopt_suggestion(postern)

    tools, [other_tool] = work(use("get-env"))
    assert tools == ["echo"] and "not allowed" in other_tool["error"]
    delete = f"fetch('https://{REGISTRY}:8443/@acme%2futil', {{method: 'DELETE'}})"
    assert lab.workload.must("node", "-e", delete + ".then(r => console.log(r.status))") == "403\n"
    postern.record(method="DELETE", host=REGISTRY, reason="no_rule_matched")
    assert len(postern.records(decision="deny")) == 2


def test_graphql_json_rpc_and_raw_bytes_are_recognised_and_other_json_is_not(lab, serve):
    origin = Origin(lab)
    with lab.outside.entered():
        database = socket.create_server((ORIGIN, 5432))
    postern = serve(policy(endpoint(access="read-only")), config={"learn": True, "watch": False})
    bodies = {
        "/graphql": {"query": "mutation { star }"},
        "/rpc": {"jsonrpc": "2.0", "id": 1, "method": "eth_call"},
        "/search": {"query": "not GraphQL at all"},
    }

    def post(path, body):
        return curl(lab, *JSON, "-d", json.dumps(body), f"https://{HOST}{path}")

    def greeting():
        with lab.workload.entered(), socket.create_connection((ORIGIN, 5432), 30) as client:
            with database.accept()[0] as server:
                server.sendall(b"hello")
            return client.recv(10)

    assert [post(*one).body for one in bodies.items()] == ["ok"] * 3
    assert [json.loads(seen.body) for seen in origin.requests] == [*bodies.values()]
    protocols = [postern.record(path=path)["protocol"] for path in bodies]
    assert protocols == ["graphql", "json-rpc", "rest"]
    assert greeting() == b"hello"
    postern.record(port=5432, decision="audit")

    adopt_suggestion(postern)
    assert [post(*one).body for one in bodies.items()] == ["ok"] * 3
    assert greeting() == b"hello"
    assert post("/graphql", {"query": "mutation { rm }"}).reason == "no_rule_matched"
    assert post("/rpc", {**bodies["/rpc"], "method": "eth_send"}).reason == "no_rule_matched"


def test_address_and_credential_rules_still_hold_and_deny_rules_are_remembered(lab, serve):
    origin = Origin(lab, names=(HOST, "other.example.test"))
    with lab.host.entered():
        local = socket.create_server(("127.0.0.1", 8080))
    lab.name("local.example.test", address="127.0.0.1")
    credential = {"from": {"env": "TOKEN"}, "endpoints": [{"host": HOST}]}
    postern = serve(
        policy(endpoint(rules=[allow("GET")], deny_rules=[{"path": "/admin"}])),
        "--learn",
        config={"credentials": {"TOKEN": credential}},
        env={"TOKEN": "real-value-of-the-token"},
    )
    misuse = ("-H", "Authorization: Bearer postern-secret-TOKEN", "https://other.example.test/")
    assert curl(lab, *misuse).reason == "credential_misuse"
    loopback = ("-H", "Host: local.example.test:8080", f"http://{ORIGIN}:8080/")
    assert curl(lab, *loopback).reason == "address_not_allowed"
    assert origin.connections == 0 and not select.select([local], [], [], 0)[0]

    assert curl(lab, f"https://{HOST}/admin").status == 200
    assert postern.record(path="/admin", decision="audit")["reason"] == "deny_rule_matched"
    suggested = command("suggest", "--policy", postern.policy, "--config", postern.config)
    assert suggested.stdout == postern.policy.read_text()


def test_one_workload_can_learn_alone(lab, serve):
    Origin(lab)
    lab.workload.ip("address add 10.77.0.3/24 dev eth0")
    workloads = {"new": {"sources": WORKLOAD, "learn": True}, "old": {"sources": "10.77.0.3"}}
    serve(NOTHING, config={"workloads": workloads})
    assert curl(lab, f"https://{HOST}/").status == 200
    assert curl(lab, "--interface", "10.77.0.3", f"https://{HOST}/").reason == "host_not_allowed"


def test_a_refused_call_gets_no_rest_rule_whatever_its_address(lab, serve):
    Origin(lab)
    postern = serve(NOTHING)
    bodies = {
        "/shop/data": {"query": "mutation { deleteAll }"},
        "/shop/large": {"query": "mutation { deleteAll }", "variables": {"a": "x" * 100_000}},
        "/chain/main": [{"jsonrpc": "2.0", "id": 1, "method": "send"}],
        "/shop/orders": {"item": 1},
    }
    for path, body in bodies.items():
        curl(lab, f"https://{HOST}{path}", *JSON, "--data", json.dumps(body))
    # This client sends its head and its body apart.
    post = "import sys, urllib.request as r; r.urlopen(sys.argv[1], sys.argv[2].encode())"
    lab.workload.run("python3", "-c", post, f"http://{HOST}/shop/late", '{"query": "{ a }"}')

    seen = {path: postern.record(path=path).get("looks_like") for path in [*bodies, "/shop/late"]}
    assert list(seen.values()) == ["graphql", "graphql", "json-rpc", None, "graphql"]
    suggested = command("suggest", "--policy", postern.policy, "--config", postern.config)
    assert [path for path in seen if path in suggested.stdout] == ["/shop/orders"]
    assert suggested.stderr.count("--learn") == 4
